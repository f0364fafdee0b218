"""The local feature-to-class distances of Local NBNN and LDC."""

import numpy as np

from harness.arrays import Array, Floats, Ints
from harness.vision._jit import kernel
from harness.vision.descriptors import UNIT
from harness.vision.neighbours import Neighbours


def class_saliency(found: Neighbours, point_labels: Ints) -> tuple[Ints, Floats]:
    """Equation 12 of Yang, Zhang & Xu (2013), as sparse codes (n, k), from k + 1 neighbours.

    Each class among the first k gets its nearest squared distance minus that of neighbour k + 1,
    in units where a descriptor has length 1. Where fewer exist, the last stands in for k + 1.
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
