"""Scores of one fold's predictions."""

from collections.abc import Callable

import numpy as np

from harness.arrays import Ints


def accuracy(truth: Ints, predicted: Ints) -> float:
    return float(np.mean(truth == predicted))


def balanced_accuracy(truth: Ints, predicted: Ints) -> float:
    """The mean of the recalls of the classes that occur in `truth`."""
    sizes, correct = np.bincount(truth), np.bincount(truth, weights=truth == predicted)
    return float(np.mean(correct[sizes > 0] / sizes[sizes > 0]))


METRICS: dict[str, Callable[[Ints, Ints], float]] = {
    "accuracy": accuracy,
    "balanced_accuracy": balanced_accuracy,
}
