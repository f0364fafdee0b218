"""Feature vectors that are too many to hold together, as blocks without their zeros."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from harness.arrays import Array, Floats, Ints
from harness.vision._jit import kernel

_VALUES_PER_BLOCK = 1 << 24


class SparseRows(NamedTuple):
    """Row i has `values` in `columns`, both from `starts[i]` up to `starts[i + 1]`."""

    starts: Ints
    columns: Ints
    values: Floats

    @staticmethod
    def of(dense: Floats) -> "SparseRows":
        return SparseRows(*_without_zeros(np.ascontiguousarray(dense, np.float32)))


@dataclass(frozen=True)
class RowBlocks:
    """A matrix of `shape`, of which `read` gives the rows that a slice from `slices` picks."""

    shape: tuple[int, int]
    read: Callable[[slice], SparseRows]

    @staticmethod
    def of(features: Floats) -> "RowBlocks":
        """A matrix that is in memory."""
        count, width = features.shape
        return RowBlocks((count, width), lambda rows: SparseRows.of(features[rows]))

    def slices(self) -> list[slice]:
        """Each block takes every n-th row, so it has all classes though the rows are sorted."""
        count = -(-self.shape[0] // rows_per_block(self.shape[1]))
        return [slice(first, self.shape[0], count) for first in range(count)]


def rows_per_block(width: int) -> int:
    """Say how many rows to handle together.

    Args:
        width: the length of a row.

    Returns:
        As many as take 64 MB with their zeros.
    """
    return max(1, _VALUES_PER_BLOCK // max(width, 1))


@kernel
def _without_zeros(dense: Array) -> tuple[Array, Array, Array]:
    starts = np.zeros(len(dense) + 1, np.int64)
    for i in range(len(dense)):
        row, count = dense[i], 0
        for j in range(len(row)):
            count += row[j] != 0
        starts[i + 1] = starts[i] + count
    columns, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
    for i in range(len(dense)):
        row, place = dense[i], starts[i]
        for j in range(len(row)):
            if row[j] != 0:
                columns[place], values[place] = j, row[j]
                place += 1
    return starts, columns, values
