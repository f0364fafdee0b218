"""Whole pictures: whether one has a plain background, which are copies, and enlarging them."""

from functools import lru_cache

import cv2
import numpy as np

from harness.arrays import Array, Bytes
from harness.vision._jit import kernel
from harness.vision.descriptors import from_parts
from harness.vision.neighbours import build_index

_THUMBNAIL = 32
_CANDIDATES = 4
_FRACTION_BITS = 22
_TAPS = 4


def has_plain_background(pixels: Bytes) -> bool:
    """Tell an object on a plain background from a scene.

    Args:
        pixels: an RGB image.

    Returns:
        Whether the rim of the frame is nearly free of detail, and the middle is not.
    """
    smooth = cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), 1)
    detail = np.abs(smooth - cv2.GaussianBlur(smooth, (0, 0), 2)).max(axis=2)
    top, left = (side // 5 for side in detail.shape)
    rim = np.ones(detail.shape, np.bool_)
    rim[top : len(rim) - top, left : rim.shape[1] - left] = False
    if not rim.any():
        return False
    return bool(np.quantile(detail[rim], 0.6) < 1.5 and np.quantile(detail[~rim], 0.98) > 3)


def thumbnail(pixels: Bytes) -> Bytes:
    """Shrink an image for `copies`.

    Args:
        pixels: an RGB image.

    Returns:
        A grey image of 32 x 32.
    """
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    return np.asarray(
        cv2.resize(grey, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_AREA), np.uint8
    )


def copies(thumbnails: Bytes) -> list[tuple[int, int]]:
    """Find the pairs that seem to show one picture, resized or saved again.

    Each image is compared with a few others only. `alike_everywhere` confirms a pair.

    Args:
        thumbnails: each image's `thumbnail`, stacked.

    Returns:
        Pairs of row numbers.
    """
    if len(thumbnails) < 2:
        return []
    halved = thumbnails.reshape(-1, _THUMBNAIL // 2, 2, _THUMBNAIL // 2, 2).mean(axis=(2, 4))
    points = from_parts(halved.reshape(len(halved), -1), np.zeros((len(halved), 2)))
    nearest = build_index(points).search(points, _CANDIDATES + 1, effort=4).ids
    pairs = {
        (min(i, j), max(i, j)) for i, row in enumerate(nearest.tolist()) for j in row if i != j >= 0
    }
    return [(i, j) for i, j in sorted(pairs) if _same_picture(thumbnails[i], thumbnails[j])]


def alike_everywhere(first: Bytes, second: Bytes) -> bool:
    """Confirm that two images show one picture.

    Thumbnails are not enough: a small animal is a few pixels there, and a scale bar that all the
    images share outweighs it.

    Args:
        first, second: RGB images of about one size.

    Returns:
        Whether they differ nowhere by much of the contrast at that place.
    """
    size = first.shape[1::-1]
    greys = (cv2.resize(cv2.cvtColor(each, cv2.COLOR_RGB2GRAY), size) for each in (first, second))
    one, other = (cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 1.2) for grey in greys)
    window = np.ones((7, 7), np.uint8)
    contrast = np.maximum(
        *(cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, window) for grey in (one, other))
    )
    change = one - other
    change -= cv2.blur(change, (41, 41))  # a copy may be a little brighter
    return bool((np.abs(change) < 8 + 0.25 * contrast).all())


def _same_picture(first: Bytes, second: Bytes) -> bool:
    """Close everywhere, and alike in detail: two specimens on one background are only the first."""
    if cv2.absdiff(first, second).max() > 24:
        return False
    one, other = _detail(first), _detail(second)
    return bool(
        one @ other > 0.97 * max(float(np.linalg.norm(one) * np.linalg.norm(other)), _THUMBNAIL**2)
    )


def _detail(small: Bytes) -> Array:
    grey = small.astype(np.float32)
    return np.ravel(grey - cv2.GaussianBlur(grey, (0, 0), 1.5))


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
    fixed = np.trunc(weights * (1 << _FRACTION_BITS) + np.copysign(0.5, weights))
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
            level = np.int32(np.int32(mixed + (1 << (_FRACTION_BITS - 1))) >> _FRACTION_BITS)
            target[x] = min(max(level, np.int32(0)), np.int32(255))
