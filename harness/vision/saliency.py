"""The local feature-to-class distances of Local NBNN and LDC."""

import numpy as np

from harness.arrays import Array, Floats, Ints
from harness.vision._jit import kernel
from harness.vision.descriptors import UNIT
from harness.vision.neighbours import Neighbours


def class_saliency(found: Neighbours, point_labels: Ints) -> tuple[Ints, Floats]:
    """Make LDC's codes, by equation 12 of Yang, Zhang & Xu (2013).

    Each class among the first k neighbours gets its nearest squared distance minus that of
    neighbour k + 1, in units where a descriptor has length 1. Where fewer neighbours exist, the
    last stands in for k + 1.

    Args:
        found: each descriptor's k + 1 nearest points.
        point_labels: the class of each point in the index.

    Returns:
        The sparse codes' classes and values, both (n, k).
    """
    columns = np.zeros((len(found.ids), found.ids.shape[1] - 1), np.int32)
    values = np.zeros(columns.shape, np.float32)
    _fill(found.ids, found.squared_distances, point_labels, columns, values)
    return columns, values


@kernel
def _fill(ids: Array, distances: Array, labels: Array, columns: Array, values: Array) -> None:
    for i in range(len(ids)):
        last = ids.shape[1] - 1
        while last > 0 and ids[i, last] < 0:
            last -= 1
        for j in range(last):
            columns[i, j] = labels[ids[i, j]]
        for j in range(last):
            is_nearest_of_class = True
            for earlier in range(j):
                is_nearest_of_class &= columns[i, earlier] != columns[i, j]
            values[i, j] = is_nearest_of_class * (distances[i, j] - distances[i, last]) / UNIT**2
