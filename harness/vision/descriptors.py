"""Local descriptors with their places in the image."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from harness.arrays import Array, Bytes, Floats

UNIT = 512
"""A descriptor of unit length has this length in bytes, as in Lowe's SIFT."""
_ZERO = 128
_REACH = np.float32(127 / UNIT)
"""The byte that stands for a float of zero, and the largest float that a byte can then hold."""
_SPREAD = 0.7
"""About how far SIFT's unit vectors lie from their mean. The coders' defaults suit that."""
_UNCLIPPED = 0.9999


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
