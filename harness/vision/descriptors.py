"""Local descriptors with their places, and points: their integer form for the search and k-means.

A point is one uint8 row: the descriptor, padded to a multiple of four bytes, then its weighted
x and y as two little-endian int16. Distances between points are exact integers.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from harness.arrays import Array, Bytes, Floats, Ints

UNIT = 512
"""A descriptor of unit length has this length in bytes, as in Lowe's SIFT."""
_ZERO = 128
_REACH = np.float32(127 / UNIT)
"""The byte that stands for a float of zero, and the largest float that a byte can then hold."""
_SPREAD = 0.7
"""About how far SIFT's unit vectors lie from their mean. The coders' defaults suit that."""
_UNCLIPPED = 0.9999

_MAX_LOCATION_WEIGHT = 16.0
MAX_DIMENSIONS = 4096
"""Together these keep every squared distance inside 30 bits."""
MAX_POINTS = 2**31 - 1
"""The most that an index can hold, since its ids are int32."""


@dataclass(frozen=True)
class Descriptors:
    """An image's local descriptors.

    Attributes:
        values: (n, d). uint8 like SIFT's, or float32 of any sign and scale.
        xy: (n, 2), each in 0..1 across the image or the specimen.
    """

    values: Array
    xy: Floats

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Array) -> "Descriptors":
        return Descriptors(self.values[rows], self.xy[rows])

    @property
    def are_floats(self) -> bool:
        return self.values.dtype.kind == "f"

    @property
    def zero_byte(self) -> int:
        """What stands for zero in `as_bytes`."""
        return _ZERO if self.are_floats else 0

    def unit_vectors(self) -> Floats:
        """The values as float32: bytes over 512, so that SIFT has length 1; floats as they are."""
        return self.values.astype(np.float32) / np.float32(1 if self.are_floats else UNIT)

    def as_bytes(self) -> Bytes:
        """The values for kernels that work on bytes. Floats must have been through `Scaling`."""
        if not self.are_floats:
            return self.values
        if not np.abs(self.values).max(initial=0) <= _REACH:
            raise ValueError(
                "descriptors must be uint8 rows, or floats that are scaled to fit them: "
                "derive the method from harness.ScalingMethod, or use vision.learn_scaling"
            )
        return np.asarray(np.rint(self.values * np.float32(UNIT)) + _ZERO, np.uint8)

    @staticmethod
    def join(parts: Iterable["Descriptors"]) -> "Descriptors":
        listed = list(parts)
        return Descriptors(np.concatenate(_alike(listed)), np.concatenate([p.xy for p in listed]))

    @staticmethod
    def side_by_side(parts: Sequence["Descriptors"]) -> "Descriptors":
        """Several kinds of descriptor of the same patches, as one longer kind."""
        return Descriptors(np.hstack(_alike(parts)), parts[0].xy) if parts[1:] else parts[0]


@dataclass(frozen=True)
class Scaling:
    """Brings descriptors to floats that bytes can hold, keeping the ratios of their distances."""

    mean: Floats
    factor: float

    def __call__(self, found: Descriptors) -> Descriptors:
        scaled = (found.unit_vectors() - self.mean) * np.float32(self.factor)
        return Descriptors(np.clip(scaled, -_REACH, _REACH), found.xy)


def learn_scaling(sample: Descriptors) -> Scaling:
    """Learn how to fit float descriptors into bytes.

    They are centred, and spread as widely as SIFT's. They are spread less if more than one value in
    10,000 would be cut off.

    Args:
        sample: some training descriptors.

    Returns:
        A scaling, which is called on descriptors.
    """
    vectors = sample.unit_vectors().astype(np.float64)
    if not (vectors != vectors[:1]).any():
        return Scaling(np.zeros(vectors.shape[1], np.float32), 1.0)
    mean = vectors.mean(axis=0)
    vectors -= mean
    length = np.sqrt(np.square(vectors).sum(axis=1).mean())
    size = max(length / _SPREAD, np.quantile(np.abs(vectors), _UNCLIPPED) / _REACH)
    return Scaling(mean.astype(np.float32), float(1 / size))


def _alike(parts: Sequence[Descriptors]) -> list[Array]:
    if len({part.are_floats for part in parts}) > 1:
        return [part.unit_vectors() for part in parts]
    return [part.values for part in parts]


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
    if not 0 <= location_weight <= _MAX_LOCATION_WEIGHT:
        raise ValueError(f"location_weight must be between 0 and {_MAX_LOCATION_WEIGHT:g}")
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
