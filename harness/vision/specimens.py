"""Cutting a specimen out of its frame and turning it to a canonical pose."""

from typing import Literal

import cv2
import numpy as np

from harness.arrays import Bools, Bytes, Floats
from harness.vision.prepared import Prepared as Prepared

SMALLEST_MASK = 16
"""With fewer pixels, a mask counts as empty."""
Flaw = Literal["several", "furniture", "empty"]
"""Why a cut-out is in doubt; see `find_specimen`."""


def without_specks(mask: Bools) -> Bools:
    """Drop pieces under a tenth of the largest. Dust would stretch the box and tilt the axis."""
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8), connectivity=8)
    areas = stats[:, cv2.CC_STAT_AREA].copy()
    areas[0] = 0
    keep = (areas * 10 >= areas.max()) & (areas > 0)
    return np.asarray(keep[np.asarray(pieces, np.int32)], np.bool_)


def cut_out(pixels: Bytes, mask: Bools, *, turn: bool, margin: int) -> Prepared:
    """The specimen's box with `margin` pixels around it, so that patches reach its outline.

    With `turn`, its long axis becomes horizontal with the heavy end on the left. It is never
    mirrored or rescaled: handedness and size tell taxa apart.
    """
    points = np.asarray(cv2.findNonZero(mask.astype(np.uint8))).reshape(-1, 2)
    points = np.ascontiguousarray(points.T, np.float64)
    rotation = _upright_rotation(points) if turn else np.eye(2)
    turned = rotation @ points
    corner = np.floor(turned.min(axis=1)) - margin
    width, height = (np.ceil(turned.max(axis=1)) - corner + margin + 1).astype(int).tolist()
    warp = np.column_stack([rotation, -corner])
    posed = cv2.warpAffine(
        pixels, warp, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    posed_mask = cv2.warpAffine(mask.astype(np.uint8) * 255, warp, (width, height))
    return Prepared(np.asarray(posed, np.uint8), np.asarray(posed_mask) > 127)


def _upright_rotation(points: Floats) -> Floats:
    """`points` has a row of x and a row of y."""
    x, y = points - points.mean(axis=1, keepdims=True)
    angle = 0.5 * np.arctan2(2 * np.mean(x * y), np.mean(x * x) - np.mean(y * y))
    cos, sin = np.cos(angle), np.sin(angle)
    along = x * cos + y * sin
    # The thin end is the long tail of the distribution along the axis.
    direction = 1 if np.mean(along * along * along) >= 0 else -1
    return np.asarray(direction * np.array([[cos, sin], [-sin, cos]]))
