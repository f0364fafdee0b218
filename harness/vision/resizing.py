"""Pillow's resizing, to the last bit, in a fraction of its time."""

import math
from functools import lru_cache
from typing import Literal

import cv2
import numpy as np

from harness.arrays import Array, Bools, Bytes
from harness.vision._jit import kernel

_Curve = Literal["linear", "cubic"]
_FRACTION_BITS = 22


def enlarged(pixels: Bytes, size: tuple[int, int]) -> Bytes:
    """Enlarge an image, with the same result as Pillow's bicubic filter.

    It is several times as fast. OpenCV's cubic is another curve, and would change every descriptor
    of an enlarged image.

    Args:
        pixels: RGB, (height, width, 3).
        size: a width and a height that are no less than its own.

    Returns:
        The enlarged image.
    """
    for length in size:
        pixels = _mixed(pixels, *_taps(pixels.shape[1], length, "cubic"))
    return pixels


def resized_mask(mask: Bools, size: tuple[int, int]) -> Bools:
    """Where the bilinear filter, across and then down, gives over a half."""
    resized = np.zeros(size[::-1], np.bool_)
    # A specimen fills a small part of its frame, and the rest needs no work.
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    if not width:
        return resized
    levels, places = mask[top : top + height, left : left + width] * np.uint8(255), []
    for first, old, new in zip((left, top), mask.shape[::-1], size, strict=True):
        sources, weights = _taps(old, new, "linear")
        last = first + levels.shape[1] - 1
        is_in_box = (first <= sources) & (sources <= last)
        reached = np.flatnonzero(is_in_box.any(axis=1))
        places.append(place := slice(reached[0], reached[-1] + 1))
        levels = _mixed(
            levels, sources[place].clip(first, last) - first, (weights * is_in_box)[place]
        )
    resized[places[1], places[0]] = levels > 127
    return resized


def _mixed(pixels: Array, sources: Array, weights: Array) -> Bytes:
    """Mixes columns, and gives them as rows, so that a second call turns the image back."""
    rows = cv2.transpose(pixels)
    out = np.empty((len(sources), *rows.shape[1:]), np.uint8)
    _mix_rows(rows.reshape(len(rows), -1), sources, weights, out.reshape(len(out), -1))
    return out


@lru_cache(maxsize=64)
def _taps(old: int, new: int, curve: _Curve) -> tuple[Array, Array]:
    """For each new row, the old rows that it mixes, in fours, and their weights in fixed point."""
    centres, stretch = (np.arange(new)[:, None] + 0.5) * (old / new), max(old / new, 1)
    reach = stretch * (2 if curve == "cubic" else 1)
    sources = np.floor(centres - reach + 0.5).astype(np.int64) + np.arange(4 * math.ceil(reach / 2))
    x = np.abs((sources - centres + 0.5) * (1 / stretch))
    weights = np.maximum(1 - x, 0)
    if curve == "cubic":
        weights = np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, (((x - 5) * x + 8) * x - 4) * -0.5)
    weights[(x >= 2) | (sources < 0) | (sources >= old)] = 0
    weights /= weights.sum(axis=1, keepdims=True)
    fixed = np.trunc(weights * (1 << _FRACTION_BITS) + np.copysign(0.5, weights))
    return np.clip(sources, 0, old - 1), fixed.astype(np.int32)


@kernel
def _mix_rows(rows: Array, sources: Array, weights: Array, out: Array) -> None:
    sums = np.empty(out.shape[1], np.int32)
    for y in range(len(out)):
        sums.fill(1 << (_FRACTION_BITS - 1))
        for tap in range(0, sources.shape[1], 4):
            first, second = rows[sources[y, tap]], rows[sources[y, tap + 1]]
            third, fourth = rows[sources[y, tap + 2]], rows[sources[y, tap + 3]]
            a, b = weights[y, tap], weights[y, tap + 1]
            c, d = weights[y, tap + 2], weights[y, tap + 3]
            for x in range(len(sums)):
                sums[x] += np.int32(a * first[x] + b * second[x] + c * third[x] + d * fourth[x])
        target = out[y]
        for x in range(len(sums)):
            target[x] = min(max(np.int32(sums[x] >> _FRACTION_BITS), np.int32(0)), np.int32(255))
