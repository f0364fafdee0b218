"""Separating a specimen from a plain background of any colour."""

import cv2
import numpy as np

from harness.arrays import Array, Bools, Bytes, Floats
from harness.vision.background import middle_of, unlike_background, walls
from harness.vision.matting import bayesian_matte
from harness.vision.pieces import box_around, strongest_piece

_TRIMAP_SIDE = 320
_MATTE_SIDE = 640
_MIN_DIFFERENCE = 0.08
_SHADING = 0.05
_OPAQUE = 0.65
# In pixels of the trimap:
_REACH = 12
_SIGMA = 8.0
_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (3, 3))


def segment(pixels: Bytes) -> Bools:
    """The mask of the specimen in an RGB image. It is empty if nothing stands out.

    A colour threshold gives a trimap, Bayesian matting settles the outline, and morphology leaves
    one piece without small holes.
    """
    alpha, core = _small_matte(pixels)
    return _resized_mask(strongest_piece(_closed(alpha > _OPAQUE), core), pixels)


def matte(pixels: Bytes) -> Floats:
    """The specimen's opacity, 0..1, at each pixel of an RGB image."""
    return np.asarray(cv2.resize(_small_matte(pixels)[0], pixels.shape[1::-1]), np.float32)


def _small_matte(pixels: Bytes) -> tuple[Floats, Bools]:
    """The matte at the size it is solved at, and the part that was known to be specimen."""
    side = int(np.clip(max(pixels.shape[:2]), _TRIMAP_SIDE, _MATTE_SIDE))
    working = _resized(pixels, side)
    core, background = (
        _resized_mask(known, working) for known in _trimap(_resized(working, _TRIMAP_SIDE))
    )
    sigma = _SIGMA * side / _TRIMAP_SIDE
    return bayesian_matte(working, core, background, sigma=sigma, shading=_SHADING), core


def _resized(pixels: Bytes, side: int) -> Bytes:
    height, width = pixels.shape[:2]
    scale = side / max(height, width)
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    how = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(pixels, size, interpolation=how), np.uint8)


def _resized_mask(mask: Bools, like: Array) -> Bools:
    if mask.shape == like.shape[:2]:
        return mask
    return np.asarray(cv2.resize(mask * np.uint8(255), like.shape[1::-1])) > 127


def _closed(mask: Bools) -> Bools:
    return np.asarray(cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, _DISC)).view(np.bool_)


def _trimap(pixels: Bytes) -> tuple[Bools, Bools]:
    """The pixels that are surely specimen, and those that are surely background."""
    difference = unlike_background(pixels)
    middle = middle_of(difference.shape)
    levels = np.minimum(difference[middle] * 255, 255).astype(np.uint8)
    otsu = cv2.threshold(levels, 0, 255, cv2.THRESH_OTSU)[0] / 255
    # Otsu's level is too low when the specimen lies in the rim and the middle is all background.
    level = max(0.7 * otsu, 0.3 * _peak(difference), _MIN_DIFFERENCE)
    wall = walls(pixels, difference > level)
    found = (difference > level) & ~wall
    weights = 0.1 * difference**2
    weights[middle] *= 10
    rough = strongest_piece(_closed(found), weights)
    core = (cv2.erode(rough.view(np.uint8), _DISC) > 0) & found
    background = np.ones_like(rough)
    near = box_around(rough, _REACH + 2)
    distance = cv2.distanceTransform((~rough[near]).view(np.uint8), cv2.DIST_L2, 3)
    plain = difference[near] < level / 2
    background[near] = (distance > _REACH) | wall[near] | (plain & (distance > 2))
    return core, background


def _peak(difference: Floats) -> float:
    """The 0.998 quantile, from the highest values alone."""
    place = 0.998 * (difference.size - 1)
    highest = np.sort(np.partition(difference.ravel(), int(place))[int(place) :])
    return float(np.interp(place % 1, range(len(highest)), highest))
