"""Elliptical image regions, as detectors give them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from harness.arrays import Array, Bools, Floats

_CHORDS = 48


@dataclass(frozen=True)
class Regions:
    """Ellipses in an image.

    Attributes:
        centres: (n, 2) float32, x and y in pixels.
        shapes: (n, 2, 2) float32. Each maps the unit circle onto the ellipse that SIFT describes.
    """

    centres: Floats
    shapes: Floats

    def __len__(self) -> int:
        return len(self.centres)

    def __getitem__(self, which: int | slice | Array) -> "Regions":
        return Regions(self.centres[which].reshape(-1, 2), self.shapes[which].reshape(-1, 2, 2))

    @classmethod
    def joined(cls, parts: Iterable["Regions"]) -> "Regions":
        every = [cls(np.empty((0, 2)), np.empty((0, 2, 2))), *parts]
        return cls(
            np.concatenate([part.centres for part in every], dtype=np.float32),
            np.concatenate([part.shapes for part in every], dtype=np.float32),
        )

    @property
    def radii(self) -> Floats:
        """(n,): the radius of the circle with each ellipse's area."""
        a, b, c, d = self.shapes.reshape(-1, 4).T
        return np.asarray(np.sqrt(np.abs(a * d - b * c)))

    def magnified(self, factor: float | Floats) -> "Regions":
        """Each ellipse grown about its centre, by one factor or by one each."""
        factors = np.asarray(factor, np.float32).reshape(-1, 1, 1)
        return Regions(self.centres, self.shapes * factors)

    def mapped(self, affine: Floats) -> "Regions":
        """Where the regions lie after the image is warped by a (2, 3) matrix."""
        linear, shift = affine[:, :2].astype(np.float32), affine[:, 2].astype(np.float32)
        return Regions(self.centres @ linear.T + shift, linear @ self.shapes)

    def centred_on(self, mask: Bools | None) -> Bools:
        """(n,): which are centred on the mask. Without one, all are."""
        if mask is None:
            return np.ones(len(self), np.bool_)
        x, y = np.rint(self.centres).astype(np.int64).T
        inside = (x >= 0) & (x < mask.shape[1]) & (y >= 0) & (y < mask.shape[0])
        inside[inside] = mask[y[inside], x[inside]]
        return np.asarray(inside)

    def on(self, mask: Bools | None) -> "Regions":
        return self[self.centred_on(mask)]


def overlaps(first: Regions, second: Regions) -> Floats:
    """(n,): intersection over union of the ellipses, pair by pair, to within 0.01."""
    # Where the first is the unit circle, add up what the two share of each level chord.
    back = np.linalg.inv(first.shapes.astype(np.float64))
    x, y = (back @ (second.centres - first.centres)[..., None]).transpose(1, 0, 2)
    shapes = back @ second.shapes
    area = np.abs(np.linalg.det(shapes))[:, None]
    height_squared = np.square(shapes[:, 1]).sum(axis=1, keepdims=True)
    slant = (shapes[:, 0] * shapes[:, 1]).sum(axis=1, keepdims=True) / height_squared
    top = np.maximum(y - np.sqrt(height_squared), -1)
    span = np.maximum(np.minimum(y + np.sqrt(height_squared), 1) - top, 0)
    levels = top + span * (np.arange(_CHORDS) + 0.5) / _CHORDS
    own = np.sqrt(np.maximum(1 - levels**2, 0))
    middle = x + slant * (levels - y)
    half = area / height_squared * np.sqrt(np.maximum(height_squared - (levels - y) ** 2, 0))
    chords = np.maximum(np.minimum(own, middle + half) - np.maximum(-own, middle - half), 0)
    shared = chords.mean(axis=1) * span[:, 0] / np.pi
    return np.asarray(shared / (1 + area[:, 0] - shared))


def check_image(grey: Array, mask: Bools | None = None) -> None:
    if grey.ndim != 2 or grey.dtype != np.uint8 or (mask is not None and mask.shape != grey.shape):
        raise ValueError("Regions need a 2-D uint8 image, and any mask must have its shape")
