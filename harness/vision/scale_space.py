"""The Gaussian scale space that the Hessian-affine and PCBR detectors search."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from harness.arrays import Array, Bytes, Floats
from harness.vision._jit import inline

_CAMERA_BLUR = 0.5
_MIN_SIDE = 13
_SINGLE = np.float32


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
    while min(source.shape) >= _MIN_SIDE:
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
