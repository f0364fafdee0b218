"""Points: descriptors in the integer form that the search and k-means work on.

A point is one uint8 row: the descriptor, padded to a multiple of four bytes, then its weighted
x and y as two little-endian int16. Distances between points are exact integers.
"""

import numpy as np

from harness.arrays import Array, Bytes, Ints
from harness.vision.descriptors import UNIT, Descriptors

MAX_LOCATION_WEIGHT = 16.0
MAX_DIMENSIONS = 4096
"""Together these keep every squared distance inside 30 bits."""
MAX_POINTS = 2**31 - 1
"""The most that an index can hold, since its ids are int32."""


def as_points(descriptors: Descriptors, *, location_weight: float = 0.0) -> Bytes:
    """Put descriptors into the integer form that the search and k-means work on.

    Args:
        descriptors: with values that are bytes, or that have been scaled to fit them.
        location_weight: how much a patch's x and y count in a distance.

    Returns:
        A row of bytes for each descriptor, which ends in its weighted x and y.
    """
    values = descriptors.as_bytes()
    if values.dtype != np.uint8 or values.ndim != 2 or values.shape[1] > MAX_DIMENSIONS:
        raise ValueError(f"descriptors must be uint8 rows of at most {MAX_DIMENSIONS} values")
    if not 0 <= location_weight <= MAX_LOCATION_WEIGHT:
        raise ValueError(f"location_weight must be between 0 and {MAX_LOCATION_WEIGHT:g}")
    location = np.clip(descriptors.xy, 0, 1) * np.float32(location_weight * UNIT)
    return from_parts(values, np.rint(location))


def from_parts(values: Array, location: Array) -> Bytes:
    points = np.empty((len(values), -(-values.shape[1] // 4) * 4 + 4), np.uint8)
    points[:, : values.shape[1]] = values
    points[:, values.shape[1] : -4] = 0
    points.view("<i2")[:, -2:] = location
    return points


def coordinates(points: Bytes) -> Ints:
    """Turn points into plain vectors, for other libraries.

    Args:
        points: from `as_points`.

    Returns:
        int32 rows of the padded descriptor, and then its weighted x and y.
    """
    return np.hstack([points[:, :-4], points.view("<i2")[:, -2:]], dtype=np.int32)
