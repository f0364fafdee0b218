"""From sparse codes to one vector per image.

A code is sparse: `columns` (n, k) says where its `values` (n, k) go. No dense code is ever made.
"""

from collections.abc import Sequence

import numpy as np

from harness.arrays import Array, Floats, Ints
from harness.vision._jit import kernel


def average_pool(
    columns: Ints, values: Floats, xy: Floats, *, width: int, pyramid: Sequence[int] = (1,)
) -> Floats:
    """The mean code in each cell of each grid of the pyramid, (cells * width,).

    Grids come in the order given, and their cells row by row. An empty cell is zero.
    """
    if columns.size and not 0 <= columns.min() <= columns.max() < width:
        raise ValueError(f"code columns must be in 0..{width - 1}")
    if columns.shape != values.shape or len(xy) != len(columns):
        raise ValueError("columns, values and xy must have a row for each descriptor")
    levels = []
    for side in pyramid:
        column, row = np.clip((xy * side).astype(np.int64), 0, side - 1).T
        cells = row * side + column
        sums = np.zeros((side * side, width))
        _add_codes(cells, columns.astype(np.int32, copy=False), values, sums)
        levels.append(sums / np.maximum(np.bincount(cells, minlength=len(sums)), 1)[:, None])
    return np.concatenate(levels, dtype=np.float32).ravel()


def unit_length(features: Floats) -> Floats:
    """Each row scaled to length 1. A row of zeros stays so."""
    lengths = np.linalg.norm(features, axis=-1, keepdims=True)
    return np.asarray(features / np.where(lengths > 0, lengths, 1))


@kernel
def _add_codes(cells: Array, columns: Array, values: Array, sums: Array) -> None:
    for i in range(len(cells)):
        for j in range(columns.shape[1]):
            sums[cells[i], columns[i, j]] += values[i, j]
