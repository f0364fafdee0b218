"""Sparse codes, and pooling them into one vector per image.

A code is sparse: `columns` (n, k) says where its `values` (n, k) go. No dense code is ever made.
Each function returns (cells * width,): the pyramid's grids in the order given, cells row by row.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from harness.arrays import Array, Floats, Ints
from harness.vision._jit import kernel

if TYPE_CHECKING:
    from scipy import sparse


@dataclass(frozen=True)
class Codes:
    """A sparse row of length `width` per descriptor: `values` (n, k) go into `columns` (n, k)."""

    columns: Ints
    values: Floats
    width: int

    @staticmethod
    def of_dense(rows: Floats) -> "Codes":
        width = rows.shape[1]
        return Codes(np.broadcast_to(np.arange(width, dtype=np.int32), rows.shape), rows, width)

    def matrix(self) -> "sparse.csr_matrix":
        """(n, width)."""
        from scipy import sparse

        n, k = self.columns.shape
        parts = self.values.flatten(), self.columns.flatten(), np.arange(n + 1) * k
        matrix = sparse.csr_matrix(parts, (n, self.width), dtype=np.float32)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return matrix


def average_pool(
    columns: Ints, values: Floats, xy: Floats, *, width: int, pyramid: Sequence[int] = (1,)
) -> Floats:
    """Take the mean code in each cell of a pyramid.

    Args:
        columns, values: the sparse codes, both (n, k).
        xy: each code's place, from 0 to 1.
        width: the length of a dense code.
        pyramid: the number of cells along the side of each grid.

    Returns:
        The cells' means, end to end. An empty cell is zero.
    """
    grids = _grids(columns, values, xy, width, pyramid, maximum=False)
    return _joined([sums / np.maximum(sizes, 1)[:, None] for sums, sizes in grids])


def max_pool(
    columns: Ints, values: Floats, xy: Floats, *, width: int, pyramid: Sequence[int] = (1,)
) -> Floats:
    """Take the largest value of each column in each cell of a pyramid.

    Args:
        columns, values, xy, width, pyramid: as for `average_pool`.

    Returns:
        The cells' largest values, end to end. None is below zero.
    """
    return _joined([top for top, _ in _grids(columns, values, xy, width, pyramid, maximum=True)])


def pyramid_match_pool(
    columns: Ints, values: Floats, xy: Floats, *, width: int, pyramid: Sequence[int] = (1, 2, 4)
) -> Floats:
    """Pool codes as in equation 3 of Lazebnik, Schmid & Ponce (2006).

    The finest grid weighs 1/2 and each coarser one half of that, but the coarsest weighs the same
    as the next: 1/4, 1/4, 1/2 for three.

    Args:
        columns, values, xy, width, pyramid: as for `average_pool`.

    Returns:
        The cells' weighted sums over the image's number of descriptors, end to end.
    """
    ranks = np.argsort(np.argsort(pyramid))
    weights = 0.5 ** (len(pyramid) - np.maximum(ranks, 1)) / max(len(xy), 1)
    grids = _grids(columns, values, xy, width, pyramid, maximum=False)
    return _joined([sums * weight for (sums, _), weight in zip(grids, weights, strict=True)])


def cell_fullness(xy: Floats, pyramid: Sequence[int]) -> Floats:
    """Measure how full each cell of a pyramid is.

    Args:
        xy, pyramid: as for `average_pool`.

    Returns:
        Each cell's number of descriptors, over the mean for its grid.
    """
    nothing = np.empty((len(xy), 0), np.int32)
    grids = _grids(nothing, nothing.astype(np.float32), xy, 0, pyramid, maximum=False)
    return _joined([sizes * len(sizes) / max(len(xy), 1) for _, sizes in grids])


def unit_length(features: Floats) -> Floats:
    """Scale vectors to length 1.

    Args:
        features: one vector, or one in each row.

    Returns:
        The scaled vectors. A row of zeros stays so.
    """
    lengths = np.linalg.norm(features, axis=-1, keepdims=True)
    return np.asarray(features / np.where(lengths > 0, lengths, 1))


def signed_root(features: Floats) -> Floats:
    """Damp large values.

    Args:
        features: an array of any shape.

    Returns:
        The square root of each value's size, with its sign.
    """
    return np.asarray(np.sign(features) * np.sqrt(np.abs(features)))


def _grids(
    columns: Ints, values: Floats, xy: Floats, width: int, pyramid: Sequence[int], *, maximum: bool
) -> Iterator[tuple[Floats, Ints]]:
    """For each grid: the pooled codes (cells, width), and how many descriptors each cell has."""
    if columns.size and not 0 <= columns.min() <= columns.max() < width:
        raise ValueError(f"code columns must be in 0..{width - 1}")
    if columns.shape != values.shape or len(xy) != len(columns):
        raise ValueError("columns, values and xy must have a row for each descriptor")
    columns, values = (
        np.ascontiguousarray(columns, np.int32),
        np.ascontiguousarray(values, np.float32),
    )
    for side in pyramid:
        pooled, sizes = np.zeros((side * side, width)), np.zeros(side * side, np.int64)
        _pool(columns, values, np.ascontiguousarray(xy, np.float32), side, maximum, pooled, sizes)
        yield pooled, sizes


def _joined(grids: list[Floats]) -> Floats:
    return np.concatenate(grids, dtype=np.float32).ravel()


@kernel
def _pool(
    columns: Array, values: Array, xy: Array, side: int, maximum: bool, pooled: Array, sizes: Array
) -> None:
    for i in range(len(columns)):
        across = min(max(int(xy[i, 0] * np.float32(side)), 0), side - 1)
        cell = min(max(int(xy[i, 1] * np.float32(side)), 0), side - 1) * side + across
        sizes[cell] += 1
        for j in range(columns.shape[1]):
            held = pooled[cell, columns[i, j]]
            pooled[cell, columns[i, j]] = (
                max(held, values[i, j]) if maximum else held + values[i, j]
            )
