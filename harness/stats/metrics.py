"""Scores of one fold's predictions."""

from collections.abc import Callable

import numpy as np

from harness.arrays import Floats, Ints


def accuracy(truth: Ints, predicted: Ints) -> float:
    return float(np.mean(truth == predicted))


def balanced_accuracy(truth: Ints, predicted: Ints) -> float:
    """The mean of the recalls of the classes that occur in `truth`."""
    sizes, correct = np.bincount(truth), np.bincount(truth, weights=truth == predicted)
    return float(np.mean(correct[sizes > 0] / sizes[sizes > 0]))


def macro_f1(truth: Ints, predicted: Ints) -> float:
    """The mean F1 of the classes that occur in `truth` or in `predicted`."""
    mentions = np.bincount(np.concatenate([truth, predicted]))
    correct = np.bincount(truth[truth == predicted], minlength=len(mentions))
    return float(np.mean(2 * correct[mentions > 0] / mentions[mentions > 0]))


def top_k_accuracy(truth: Ints, predicted: Ints, scores: Floats, classes: Ints, k: int) -> float:
    """The share of images whose class is among the `k` best. `classes` names the score columns.

    Ties go to the first column. `predicted` always comes first, whatever rounding did to `scores`.
    """
    is_true = classes == truth[:, None]
    column = is_true.argmax(axis=1)[:, None]
    own = np.take_along_axis(scores, column, axis=1)
    ahead = (scores > own) | ((scores == own) & (np.arange(len(classes)) < column))
    ahead |= classes == predicted[:, None]
    in_top = is_true.any(axis=1) & (np.count_nonzero(ahead, axis=1) < k)
    return float(np.mean(in_top | (truth == predicted)))


def confusion(truth: Ints, predicted: Ints, n_classes: int) -> Ints:
    """Counts, with a row per true class and a column per predicted one."""
    pairs = truth.astype(np.int64) * n_classes + predicted
    return np.bincount(pairs, minlength=n_classes**2).reshape(n_classes, n_classes)


def image_weights(truth: Ints, metric: str) -> Floats:
    """What each image adds to one of `METRICS` when it is right. They sum to 1."""
    weights = np.ones(len(truth))
    if metric == "balanced_accuracy":
        weights /= np.bincount(truth)[truth]
    return weights / float(weights.sum())


METRICS: dict[str, Callable[[Ints, Ints], float]] = {
    "accuracy": accuracy,
    "balanced_accuracy": balanced_accuracy,
}
"""The metrics that a protocol can rank by."""
