"""One answer for a specimen from all its views."""

from collections.abc import Callable

import numpy as np

from harness.arrays import Floats, Ints


def specimen_scores(scores: Floats, specimens: Ints) -> Floats:
    """Combine the views of each specimen, by the mean of their standardised scores.

    Each view is brought to mean 0 and deviation 1 over the classes, so that no view outvotes the
    others by its scale. One that scores all classes alike abstains.

    Args:
        scores: (images, classes).
        specimens: each image's specimen number.

    Returns:
        (specimens, classes), in ascending order of specimen number.
    """
    values: Floats = np.asarray(scores, np.float64)
    if values.ndim != 2 or np.shape(specimens) != values.shape[:1]:
        raise ValueError("scores must be (images, classes), with a specimen for each image")
    values = values / 2 - values.max(axis=1, keepdims=True) / 2  # so that no range overflows
    values = _divided(values, -values.min(axis=1, keepdims=True))
    values -= values.mean(axis=1, keepdims=True)
    values = _divided(values, values.std(axis=1, keepdims=True))
    order = np.argsort(specimens, kind="stable")
    _, starts, views = np.unique(np.take(specimens, order), return_index=True, return_counts=True)
    means: Floats = np.add.reduceat(values[order], starts) / views[:, None]
    return means


def specimen_accuracy(
    truth: Ints, predicted: Ints, scores: Floats, classes: Ints, specimens: Ints
) -> float:
    """Measure how often a specimen's combined views are right.

    Args:
        truth, predicted, scores, classes: as for `top_k_accuracy`.
        specimens: each image's specimen number.

    Returns:
        The share of specimens.
    """
    first = np.unique(specimens, return_index=True)[1]
    answers = specimen_answers(predicted, lambda: scores, classes, specimens)
    return float(np.mean(answers[first] == truth[first]))


def specimen_answers(
    predicted: Ints, scores: Callable[[], Floats], classes: Ints, specimens: Ints
) -> Ints:
    """For each image, its specimen's class. The scores are read only if some views disagree."""
    _, first, owner = np.unique(specimens, return_index=True, return_inverse=True)
    # Views that agree decide the answer. Stored labels are exact, but stored scores are not.
    answers = predicted[first]
    if len(disputed := np.unique(owner[predicted != answers[owner]])):
        views = np.isin(owner, disputed)
        answers[disputed] = classes[specimen_scores(scores()[views], owner[views]).argmax(axis=1)]
    return np.asarray(answers[owner])


def mean_over_views(values: Floats, specimens: Ints) -> Floats:
    """Average the views of each specimen.

    Args:
        values: a row for each image.
        specimens: each image's specimen number.

    Returns:
        A row for each specimen, in ascending order of their numbers.
    """
    _, number, views = np.unique(specimens, return_inverse=True, return_counts=True)
    sums = np.zeros((len(views), *values.shape[1:]))
    np.add.at(sums, number, values)
    return np.asarray((sums.T / views).T)


def _divided(values: Floats, scale: Floats) -> Floats:
    return values / np.where(scale > 0, scale, 1)
