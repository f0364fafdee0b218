"""Training images as points, and how far another image lies from the nearest of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from harness.arrays import Array, Floats, Ints
from harness.parallel import spans

_MOST_POINTS = 20_000
_MOST_AXES = 256
_SHRINKAGE = 0.1
_QUERIES_TOGETHER = 1024


@dataclass(frozen=True)
class Gallery:
    """Distances are measured in units of the spread within a class, as Mahalanobis's are.

    Attributes:
        mean, deviation: standardise a vector.
        axes: (length, axes), the standardised vectors' principal axes.
        spreads: the spread within classes along each axis, and last that off all the axes.
        points: the training images along the axes, in units of those spreads.
    """

    mean: Floats
    deviation: Floats
    axes: Array
    spreads: Floats
    points: Array

    @classmethod
    def of(cls, vectors: Floats, labels: Ints) -> Self:
        from sklearn.utils.extmath import randomized_svd  # slow to import

        every = -(-len(vectors) // _MOST_POINTS)
        vectors, labels = vectors[::every], labels[::every]
        mean, deviation = vectors.mean(axis=0), vectors.std(axis=0)
        deviation = np.maximum(deviation, 0.05 * np.median(deviation) + 1e-6)
        standard = (vectors - mean) / deviation
        axes = randomized_svd(standard, min(_MOST_AXES, *standard.shape), random_state=0)[2].T
        along = standard @ axes
        for label in np.unique(labels):
            along[labels == label] -= along[labels == label].mean(axis=0)
        variances, turn = linalg.eigh(along.T @ along / len(along))
        spreads = np.sqrt(variances.clip(0) + _SHRINKAGE * variances.mean() + 1e-6)
        axes = (axes @ turn).astype(np.float16)
        points = (standard @ axes.astype(np.float32) / spreads).astype(np.float16)
        return cls(mean, deviation, axes, np.append(spreads, np.median(spreads)), points)

    def distances(self, vectors: Floats) -> Floats:
        """The logarithm of each vector's squared distance from the nearest point."""
        axes, points = self.axes.astype(np.float32), self.points.astype(np.float32)
        lengths, found = np.square(points).sum(axis=1), []
        for span in spans(len(vectors), _QUERIES_TOGETHER):
            standard = (vectors[span] - self.mean) / self.deviation
            along = standard @ axes
            off = np.square(standard - along @ axes.T).sum(axis=1) / self.spreads[-1] ** 2
            along /= self.spreads[:-1]
            nearest = (lengths - 2 * along @ points.T).min(axis=1) + np.square(along).sum(axis=1)
            found.append(np.log1p(nearest.clip(0) + off))
        return np.concatenate(found)
