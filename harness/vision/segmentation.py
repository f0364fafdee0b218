"""Separating a specimen from a plain background of any colour."""

import cv2
import numpy as np

from harness.arrays import Array, Bools, Bytes, Floats

_WORKING_SIDE = 320
_MIN_DIFFERENCE = 0.08
_EDGE = 0.08


def segment(pixels: Bytes) -> Bools:
    """The mask of the specimen in an RGB image. It is empty if nothing stands out."""
    height, width = pixels.shape[:2]
    scale = _WORKING_SIDE / max(height, width)
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    how = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    difference = _unlike_background(cv2.resize(pixels, size, interpolation=how))
    middle = _inner(difference.shape)
    levels = np.minimum(difference[middle] * 255, 255).astype(np.uint8)
    otsu = cv2.threshold(levels, 0, 255, cv2.THRESH_OTSU)[0] / 255
    # Otsu's level is too low when the specimen lies in the rim and the middle is all background.
    level = max(0.7 * otsu, 0.3 * float(np.quantile(difference, 0.998)), _MIN_DIFFERENCE)
    found = (difference > level).astype(np.uint8)
    found = _without_frame_edges(found)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (3, 3))
    closed = cv2.morphologyEx(found, cv2.MORPH_CLOSE, disc)
    specimen = _strongest_piece(closed, difference**2 * np.where(middle, 1, 0.1))
    return np.asarray(cv2.resize(specimen, (width, height))) > 127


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


def _without_frame_edges(found: Array) -> Array:
    """Clear the outer rows and columns that stand out for most of their length."""
    kept = found.copy()
    for source, target in ((found, kept), (found.T, kept.T)):
        is_wall = source.mean(axis=1) > 0.6
        reach = int(len(source) * _EDGE)
        is_wall[reach : len(source) - reach] = False
        target[is_wall] = 0
    return kept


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
