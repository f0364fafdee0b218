"""Bicubic enlargement that gives exactly Pillow's pixels, several times as fast.

OpenCV's cubic is another curve, and would change every descriptor of an enlarged image.
"""

from functools import lru_cache

import cv2
import numpy as np

from harness.arrays import Array, Bytes
from harness.vision._jit import kernel

_BITS = 22  # of a weight's fraction
_TAPS = 4


def enlarged(pixels: Bytes, size: tuple[int, int]) -> Bytes:
    """Enlarge an image, with the same result as Pillow's bicubic filter.

    Args:
        pixels: RGB, (height, width, 3).
        size: a width and a height that are no less than its own.

    Returns:
        The enlarged image.
    """
    wider = cv2.transpose(_taller(cv2.transpose(pixels), size[0]))
    return _taller(wider, size[1])


def _taller(pixels: Array, height: int) -> Bytes:
    out = np.empty((height, *pixels.shape[1:]), np.uint8)
    sources, weights = _taps(len(pixels), height)
    _mix_rows(pixels.reshape(len(pixels), -1), sources, weights, out.reshape(height, -1))
    return out


@lru_cache(maxsize=64)
def _taps(old: int, new: int) -> tuple[Array, Array]:
    """For each new row, the old rows that it mixes, and their weights in fixed point."""
    centres = (np.arange(new)[:, None] + 0.5) * (old / new)
    sources = np.floor(centres - 2 + 0.5).astype(np.int64) + np.arange(_TAPS)
    x = np.abs(sources - centres + 0.5)
    weights = np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, (((x - 5) * x + 8) * x - 4) * -0.5)
    weights[(x >= 2) | (sources < 0) | (sources >= old)] = 0
    weights /= weights.sum(axis=1, keepdims=True)
    fixed = np.trunc(weights * (1 << _BITS) + np.copysign(0.5, weights))
    return np.clip(sources, 0, old - 1), fixed.astype(np.int32)


@kernel
def _mix_rows(rows: Array, sources: Array, weights: Array, out: Array) -> None:
    for y in range(len(out)):
        first, second = rows[sources[y, 0]], rows[sources[y, 1]]
        third, fourth = rows[sources[y, 2]], rows[sources[y, 3]]
        a, b, c, d = weights[y, 0], weights[y, 1], weights[y, 2], weights[y, 3]
        target = out[y]
        for x in range(len(target)):
            mixed = a * first[x] + b * second[x] + c * third[x] + d * fourth[x]
            level = np.int32(np.int32(mixed + (1 << (_BITS - 1))) >> _BITS)
            target[x] = min(max(level, np.int32(0)), np.int32(255))
