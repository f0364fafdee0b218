"""Scores of one fold's predictions, and how well their confidence matches them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from harness.arrays import Bools, Floats, Ints

_BINS = 10
_MOST_FITTED = 1000
_HALVINGS = 20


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


class Bin(NamedTuple):
    confidence: float
    accuracy: float
    tests: int


def are_probabilities(scores: Floats) -> bool:
    is_in_range = bool(scores.min() >= -0.01 and scores.max() <= 1.01)
    return is_in_range and np.allclose(scores.sum(axis=1), 1, atol=0.02)


def confidences(scores: Floats, columns: Ints, specimens: Ints) -> Floats:
    """The best class's share of a softmax, whose temperature the other half of the specimens set.

    `columns` has each image's true column, or -1 if its class has none.
    """
    below = scores / 2 - scores.max(axis=1, keepdims=True) / 2  # so that no range overflows
    margins = -np.sort(below, axis=1)[:, -min(2, below.shape[1])]
    unit = float(np.median(margins[margins > 0])) if margins.any() else 1.0
    below = np.maximum(below, -1e6 * unit) / unit
    half, found = np.unique(specimens, return_inverse=True)[1] % 2, np.empty(len(scores))
    for side in (0, 1):
        others = np.flatnonzero((half != side) & (columns >= 0))
        others = others[:: len(others) // _MOST_FITTED + 1]
        sharpness = _likeliest_sharpness(below[others], columns[others])
        found[half == side] = 1 / np.exp(sharpness * below[half == side]).sum(axis=1)
    return found


def reliability_bins(confidence: Floats, is_right: Bools) -> list[Bin]:
    """Those of ten equally wide bins that hold a test."""
    number = np.clip(confidence * _BINS, 0, _BINS - 1).astype(np.int64)
    members = (number == each for each in np.unique(number))
    return [
        Bin(float(confidence[own].mean()), float(is_right[own].mean()), int(own.sum()))
        for own in members
    ]


def calibration_error(bins: list[Bin]) -> float:
    """The expected calibration error: the mean gap between confidence and accuracy."""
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
