"""Elliptical image regions, and what their detectors share.

That is a Gaussian scale space to search, and a measure of how many regions a detector finds
again in a warped image (Mikolajczyk et al. 2005).
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from harness.arrays import Array, Bools, Bytes, Floats, Ints
from harness.vision._jit import inline

_SINGLE = np.float32
_CHORDS = 48
_CAMERA_BLUR = 0.5
_SMALLEST_OCTAVE = 13
_COMPARED_RADIUS = 30.0
_MIN_OVERLAP = 0.6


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


@dataclass(frozen=True)
class Octave:
    """Blurred copies (levels + 2, height, width) of every `step`th pixel of an image.

    `sigmas` are their blurs, in the octave's own pixels.
    """

    images: Floats
    sigmas: Floats
    step: int


def octaves(grey: Bytes, *, sigma: float, levels: int) -> Iterator[Octave]:
    """From the finest to the coarsest. Each has a spare level at either end, for comparisons."""
    if levels < 1 or sigma <= _CAMERA_BLUR:
        raise ValueError(f"A scale space takes at least 1 level and a sigma above {_CAMERA_BLUR}")
    sigmas = sigma * 2 ** (np.arange(levels + 2) / levels)
    added = np.sqrt(np.diff(sigmas**2, prepend=_CAMERA_BLUR**2))
    source, step = grey.astype(np.float32), 1
    while min(source.shape) >= _SMALLEST_OCTAVE:
        images = np.empty((levels + 2, *source.shape), np.float32)
        for level, image in enumerate(images):
            if level == 0 and step > 1:
                image[:] = source
            else:
                width = 2 * int(np.ceil(3 * added[level])) + 1
                cv2.GaussianBlur(
                    source, (width, width), added[level], image, borderType=cv2.BORDER_REPLICATE
                )
            source = image
        yield Octave(images, sigmas, step)
        source, step = images[levels, ::2, ::2], 2 * step


@inline
def hessian(image: Array, y: int, x: int) -> tuple[np.float32, np.float32, np.float32]:
    """The second derivatives xx, xy and yy at a pixel that is not on the image's edge."""
    twice = image[y, x] + image[y, x]
    across = image[y + 1, x + 1] - image[y + 1, x - 1] - image[y - 1, x + 1] + image[y - 1, x - 1]
    return (
        image[y, x - 1] + image[y, x + 1] - twice,
        across * _SINGLE(0.25),
        image[y - 1, x] + image[y + 1, x] - twice,
    )


@inline
def bilinear(image: Array, x: float, y: float) -> float:
    """The value between pixels, repeating the edge of an image that is at least 2 x 2."""
    height, width = image.shape
    x, y = min(max(x, 0.0), width - 1.001), min(max(y, 0.0), height - 1.001)
    # Unsigned indices spare numba's check for negative ones.
    left, top, one = np.uint32(x), np.uint32(y), np.uint32(1)
    across, down = x - left, y - top
    upper = image[top, left] + across * (image[top, left + one] - image[top, left])
    lower = image[top + one, left] + across * (
        image[top + one, left + one] - image[top + one, left]
    )
    return float(upper + down * (lower - upper))


def warped(
    grey: Bytes, *, degrees: float = 0.0, scale: float = 1.0, squeeze: float = 1.0
) -> tuple[Bytes, Floats]:
    """The whole image turned, scaled and then squeezed in height, and the (2, 3) matrix of that."""
    affine = np.asarray(cv2.getRotationMatrix2D((0, 0), degrees, scale) * [[1], [squeeze]])
    height, width = grey.shape
    corners = affine[:, :2] @ [[0, width - 1, 0, width - 1], [0, 0, height - 1, height - 1]]
    affine[:, 2] = -corners.min(axis=1)
    size = (np.ceil(np.ptp(corners, axis=1)).astype(int) + 1).tolist()
    image = cv2.warpAffine(
        grey, affine, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    return np.asarray(image, np.uint8), affine


def correspondences(first: Regions, second: Regions) -> Ints:
    """(n, 2): one-to-one pairs with an overlap error under 40%, for regions in the same frame.

    Each pair is first magnified so that the first has a radius of 30 pixels. Otherwise a detector
    could score higher just by giving larger regions.
    """
    from scipy.spatial import KDTree  # slow to import, and a grid does not need it

    if not len(first) or not len(second):
        return np.empty((0, 2), np.int64)
    near = KDTree(first.centres).sparse_distance_matrix(
        KDTree(second.centres), _COMPARED_RADIUS, output_type="ndarray"
    )
    pairs = np.column_stack([near["i"], near["j"]])
    areas = (first.radii[pairs[:, 0]] / second.radii[pairs[:, 1]]) ** 2
    pairs = pairs[np.minimum(areas, 1 / areas) > _MIN_OVERLAP]
    ones, others = first[pairs[:, 0]], second[pairs[:, 1]]
    factors = _COMPARED_RADIUS / ones.radii
    shared = overlaps(ones.magnified(factors), others.magnified(factors))
    best_first = np.argsort(-shared, kind="stable")[: np.count_nonzero(shared > _MIN_OVERLAP)]
    partners: dict[int, int] = {}
    taken = set()
    for one, other in pairs[best_first].tolist():
        if one not in partners and other not in taken:
            partners[one] = other
            taken.add(other)
    return np.array(list(partners.items()), np.int64).reshape(-1, 2)
