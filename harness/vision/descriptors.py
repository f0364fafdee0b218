"""Local descriptors with their places in the image."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from harness.arrays import Array, Bytes, Floats

UNIT = 512
"""A descriptor of unit length has this length in bytes, as in Lowe's SIFT."""


@dataclass(frozen=True)
class Descriptors:
    """`values` is (n, d) uint8. `xy` is (n, 2), each in 0..1 across the image or the specimen."""

    values: Bytes
    xy: Floats

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Array) -> "Descriptors":
        return Descriptors(self.values[rows], self.xy[rows])

    def unit_vectors(self) -> Floats:
        """The values as float32 vectors of unit length."""
        return self.values.astype(np.float32) / np.float32(UNIT)

    @staticmethod
    def join(parts: Iterable["Descriptors"]) -> "Descriptors":
        listed = list(parts)
        return Descriptors(
            np.concatenate([part.values for part in listed]),
            np.concatenate([part.xy for part in listed]),
        )
