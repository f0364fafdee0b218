"""How well a method's confidence in its answers matches how often they are right."""

from typing import NamedTuple

import numpy as np

from harness.arrays import Bools, Floats, Ints

_BINS = 10
_MOST_FITTED = 1000
_HALVINGS = 20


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
