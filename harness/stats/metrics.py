"""Scores of one fold's predictions, and how well their confidence matches them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from harness.arrays import Bools, Floats, Ints

_BINS = 10
_MOST_FITTED = 1000
_HALVINGS = 20
LEAST_PROBABILITY = 1e-4
"""The store keeps no smaller probability exactly, so a metric takes any smaller one for this."""


def accuracy(truth: Ints, predicted: Ints) -> float:
    return float(np.mean(truth == predicted))


def balanced_accuracy(truth: Ints, predicted: Ints) -> float:
    """The mean of the recalls of the classes that occur in `truth`."""
    sizes, correct = np.bincount(truth), np.bincount(truth, weights=truth == predicted)
    return float(np.mean(correct[sizes > 0] / sizes[sizes > 0]))


def macro_f1(truth: Ints, predicted: Ints) -> float:
    """Measure the F1 of each class, and average them.

    Args:
        truth, predicted: a class number for each image.

    Returns:
        The mean over the classes that occur in either.
    """
    mentions = np.bincount(np.concatenate([truth, predicted]))
    correct = np.bincount(truth[truth == predicted], minlength=len(mentions))
    return float(np.mean(2 * correct[mentions > 0] / mentions[mentions > 0]))


def top_k_accuracy(truth: Ints, predicted: Ints, scores: Floats, classes: Ints, k: int) -> float:
    """Measure how often an image's class is among the `k` best.

    Ties go to the first column. `predicted` always comes first, whatever rounding did to `scores`.

    Args:
        truth, predicted: a class number for each image.
        scores: (images, columns).
        classes: the class of each column.
        k: how many answers count.

    Returns:
        The share of images.
    """
    return float(np.mean(in_top_k(truth, predicted, scores, classes, k)))


def in_top_k(truth: Ints, predicted: Ints, scores: Floats, classes: Ints, k: int) -> Bools:
    """For each image, what `top_k_accuracy` is the mean of."""
    is_true = classes == truth[:, None]
    column = is_true.argmax(axis=1)[:, None]
    own = np.take_along_axis(scores, column, axis=1)
    ahead = (scores > own) | ((scores == own) & (np.arange(len(classes)) < column))
    ahead |= classes == predicted[:, None]
    in_top = is_true.any(axis=1) & (np.count_nonzero(ahead, axis=1) < k)
    return np.asarray(in_top | (truth == predicted))


def confusion(truth: Ints, predicted: Ints, n_classes: int) -> Ints:
    """Count which classes are taken for which.

    Args:
        truth, predicted: a class number for each image.
        n_classes: the number of classes.

    Returns:
        A row for each true class, and a column for each predicted one.
    """
    pairs = truth.astype(np.int64) * n_classes + predicted
    return np.bincount(pairs, minlength=n_classes**2).reshape(n_classes, n_classes)


METRICS: dict[str, Callable[[Ints, Ints], float]] = {
    "accuracy": accuracy,
    "balanced_accuracy": balanced_accuracy,
}
"""The metrics that a protocol can name, and that settings are chosen by."""


class Bin(NamedTuple):
    confidence: float
    accuracy: float
    tests: int


def are_probabilities(scores: Floats) -> bool:
    """Tell probabilities from other scores.

    Args:
        scores: (images, classes).

    Returns:
        Whether all lie from 0 to 1 and each row sums to 1, up to rounding.
    """
    is_in_range = bool(scores.min() >= -0.01 and scores.max() <= 1.01)
    return is_in_range and np.allclose(scores.sum(axis=1), 1, atol=0.02)


def confidences(scores: Floats, columns: Ints, specimens: Ints) -> Floats:
    """Turn scores into confidences, by a softmax whose temperature the other specimens set.

    The specimens are dealt into two halves, and each half takes the temperature of the other.

    Args:
        scores: (images, columns).
        columns: each image's true column, or -1 if its class has none.
        specimens: each image's specimen.

    Returns:
        The best class's share, for each image.
    """
    return np.asarray(softened(scores, columns, specimens).max(axis=1))


def softened(scores: Floats, columns: Ints, specimens: Ints) -> Floats:
    """Every class's share, of which `confidences` gives the best."""
    below = scores / 2 - scores.max(axis=1, keepdims=True) / 2  # so that no range overflows
    margins = -np.sort(below, axis=1)[:, -min(2, below.shape[1])]
    unit = float(np.median(margins[margins > 0])) if margins.any() else 1.0
    below = np.maximum(below, -1e6 * unit) / unit
    half, found = np.unique(specimens, return_inverse=True)[1] % 2, np.empty(scores.shape)
    for side in (0, 1):
        others = np.flatnonzero((half != side) & (columns >= 0))
        others = others[:: len(others) // _MOST_FITTED + 1]
        sharpness = _likeliest_sharpness(below[others], columns[others])
        found[half == side] = np.exp(sharpness * below[half == side])
    return np.asarray(found / found.sum(axis=1, keepdims=True))


def reliability_bins(confidence: Floats, is_right: Bools) -> list[Bin]:
    """Sort answers into ten equally wide bins of confidence.

    Args:
        confidence, is_right: for each answer.

    Returns:
        For each bin that holds any: its mean `confidence`, its `accuracy` and its `tests`.
    """
    return bins_of(reliability_sums(confidence, is_right))


def reliability_sums(confidence: Floats, is_right: Bools) -> Floats:
    """(3, bins): each bin's confidences, right answers and tests. Those of folds add up."""
    number = np.clip(confidence * _BINS, 0, _BINS - 1).astype(np.int64)
    return np.array([np.bincount(number, own, _BINS) for own in (confidence, is_right, None)])


def bins_of(sums: Floats) -> list[Bin]:
    """Turn the `reliability` sums of a fold's `measures` into bins.

    Args:
        sums: those of one fold, or of several added together.

    Returns:
        As `reliability_bins` does.
    """
    return [Bin(sure / n, right / n, int(n)) for sure, right, n in sums.T.tolist() if n]


def calibration_error(bins: list[Bin]) -> float:
    """Measure the expected calibration error.

    Args:
        bins: from `reliability_bins`.

    Returns:
        The mean gap between confidence and accuracy.
    """
    gaps = [abs(each.confidence - each.accuracy) for each in bins]
    return float(np.average(gaps, weights=[each.tests for each in bins]))


def _likeliest_sharpness(below: Floats, columns: Ints) -> float:
    """By bisection, since the likelihood's slope only falls as the softmax sharpens."""
    low, high, truth = -8.0, 8.0, below[np.arange(len(below)), columns].sum()
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        weights = np.exp(np.exp(middle) * below)
        expected = np.sum((weights * below).sum(axis=1) / weights.sum(axis=1))
        low, high = (middle, high) if expected < truth else (low, middle)
    return float(np.exp(low))
