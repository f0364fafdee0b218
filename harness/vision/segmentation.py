"""Separating a specimen from a plain background of any colour."""

import cv2
import numpy as np

from harness.arrays import Array, Bools, Bytes, Floats
from harness.vision.matting import bayesian_matte

_TRIMAP_SIDE = 320
_MATTE_SIDE = 640
_MIN_DIFFERENCE = 0.08
_EDGE = 0.08
_WALL_TOLERANCE = 24  # grey levels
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
    closed = cv2.morphologyEx((alpha > _OPAQUE).astype(np.uint8), cv2.MORPH_CLOSE, _DISC)
    specimen = _strongest_piece(closed, core.astype(np.float32))
    return np.asarray(cv2.resize(specimen, pixels.shape[1::-1])) > 127


def matte(pixels: Bytes) -> Floats:
    """The specimen's opacity, 0..1, at each pixel of an RGB image."""
    return np.asarray(cv2.resize(_small_matte(pixels)[0], pixels.shape[1::-1]), np.float32)


def _small_matte(pixels: Bytes) -> tuple[Floats, Bools]:
    """The matte at the size it is solved at, and the part that was known to be specimen."""
    side = int(np.clip(max(pixels.shape[:2]), _TRIMAP_SIDE, _MATTE_SIDE))
    working = _resized(pixels, side)
    core, background = (
        np.asarray(cv2.resize(known * np.uint8(255), working.shape[1::-1])) > 127
        for known in _trimap(_resized(working, _TRIMAP_SIDE))
    )
    sigma = _SIGMA * side / _TRIMAP_SIDE
    return bayesian_matte(working, core, background, sigma=sigma, shading=_SHADING), core


def _resized(pixels: Bytes, side: int) -> Bytes:
    height, width = pixels.shape[:2]
    scale = side / max(height, width)
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    how = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(pixels, size, interpolation=how), np.uint8)


def _trimap(pixels: Bytes) -> tuple[Bools, Bools]:
    """The pixels that are surely specimen, and those that are surely background."""
    difference = _unlike_background(pixels)
    middle = _inner(difference.shape)
    levels = np.minimum(difference[middle] * 255, 255).astype(np.uint8)
    otsu = cv2.threshold(levels, 0, 255, cv2.THRESH_OTSU)[0] / 255
    # Otsu's level is too low when the specimen lies in the rim and the middle is all background.
    level = max(0.7 * otsu, 0.3 * float(np.quantile(difference, 0.998)), _MIN_DIFFERENCE)
    walls = _walls(pixels, difference > level)
    found = ((difference > level) & ~walls).astype(np.uint8)
    closed = cv2.morphologyEx(found, cv2.MORPH_CLOSE, _DISC)
    rough = _strongest_piece(closed, difference**2 * np.where(middle, 1, 0.1))
    core = (cv2.erode(rough, _DISC) > 0) & (found > 0)
    distance = cv2.distanceTransform(~rough, cv2.DIST_L2, 3)
    plain = difference < level / 2
    return core, (distance > _REACH) | walls | (plain & (distance > 2))


def _unlike_background(pixels: Array) -> Floats:
    """Distance from the background's colour, with brightness counting for less than hue.

    Shadows change brightness alone. The background is read at the rim of the frame, which even
    a large specimen leaves mostly free.
    """
    colour = pixels.astype(np.float32) + 8
    brightness = colour.sum(axis=2)
    hue = colour / brightness[..., None]
    rim = ~_inner(brightness.shape)
    background_hue = np.median(hue[rim], axis=0)
    hue_change = 2.5 * np.linalg.norm(hue - background_hue, axis=2)
    # On white or grey there is no hue to lose, so brightness has to count for more.
    weight = np.interp(np.ptp(background_hue), (0.03, 0.15), (0.6, 0.12))
    brightness_change = weight * np.log(brightness / np.median(brightness[rim]))
    return np.asarray(np.hypot(hue_change, brightness_change), np.float32)


def _inner(shape: tuple[int, ...]) -> Bools:
    inner = np.zeros(shape, np.bool_)
    top, left = (int(side * _EDGE) for side in shape)
    inner[top : shape[0] - top, left : shape[1] - left] = True
    return inner


def _walls(pixels: Bytes, found: Bools) -> Bools:
    """The dish's walls and their shadows, which run along the frame.

    They are the outer rows and columns that stand out for most of their length, and the outer
    pixels that have the usual colour of their row or column.
    """
    walls = np.zeros_like(found)
    for lines, source, target in (
        (pixels, found, walls),
        (pixels.swapaxes(0, 1), found.T, walls.T),
    ):
        is_wall = source.mean(axis=1) > 0.6
        reach = int(len(source) * _EDGE)
        is_wall[reach : len(source) - reach] = False
        target[is_wall] = True
        outer = np.r_[: 2 * reach, len(source) - 2 * reach : len(source)]
        outer = outer[source[outer].mean(axis=1) < 0.45]  # or the usual colour is the specimen's
        usual = np.median(lines[outer], axis=1, keepdims=True)
        target[outer] |= np.abs(lines[outer] - usual).max(axis=2) < _WALL_TOLERANCE
    return walls


def _strongest_piece(found: Array, weights: Floats) -> Bytes:
    """The connected piece with the most weight, as 255, with its small holes filled."""
    count, pieces = cv2.connectedComponents(found, connectivity=8)
    if count == 1:
        return np.zeros(found.shape, np.uint8)
    strength = np.bincount(np.asarray(pieces, np.int32).ravel(), weights.ravel(), count)
    piece = pieces == 1 + np.argmax(strength[1:])
    _, gaps, stats, _ = cv2.connectedComponentsWithStats((~piece).astype(np.uint8), connectivity=4)
    is_hole = stats[:, cv2.CC_STAT_AREA] < 0.02 * piece.sum()
    return np.asarray((piece | is_hole[gaps]) * np.uint8(255), np.uint8)
