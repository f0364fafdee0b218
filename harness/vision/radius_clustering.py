"""Clusters of one radius, which cover the descriptors evenly (Jurie & Triggs 2005)."""

import numpy as np

from harness.arrays import Bools, Bytes, Floats

_DRAWN = 1000
_SHIFTS = 8


def radius_clusters(values: Bytes, count: int, *, radius: float, seed: int) -> Bytes:
    """Up to `count` centres. Each is a mode of the rows that lie near no earlier one.

    Args:
        values: (n, d).
        count: the most centres. There are fewer if the rows run out.
        radius: in the units of `values`.
        seed: for the rows among which each mode is sought.

    Returns:
        The centres, one in each row.
    """
    random, left = np.random.default_rng(seed), values.astype(np.float32)
    lengths, is_free = np.einsum("ij,ij->i", left, left), np.ones(len(left), np.bool_)
    centres: list[Floats] = []
    while len(centres) < count and is_free.any():
        if 2 * np.count_nonzero(is_free) < len(left):
            left, lengths, is_free = left[is_free], lengths[is_free], is_free[is_free]
        free = np.flatnonzero(is_free)
        drawn = random.choice(free, min(_DRAWN, len(free)), replace=False)
        centres.append(_mode(left[drawn], lengths[drawn], radius))
        is_free &= ~_within(left, lengths, centres[-1], radius)
    return np.array(centres, np.uint8)


def _mode(rows: Floats, lengths: Floats, radius: float) -> Floats:
    """Mean shift from the first row, which is random and so likely to lie among many."""
    centre = rows[0]
    for _ in range(_SHIFTS):
        moved = np.rint(rows[_within(rows, lengths, centre, radius)].mean(axis=0))
        if np.array_equal(moved, centre) or not _within(rows, lengths, moved, radius).any():
            break
        centre = moved
    return np.asarray(centre)


def _within(rows: Floats, lengths: Floats, centre: Floats, radius: float) -> Bools:
    # The slack covers float32's rounding, so that a row is always within reach of itself.
    squares = lengths - 2 * (rows @ centre) + centre @ centre
    return np.asarray(squares <= radius**2 + 1e-6 * lengths)
