"""An image as a method sees it, and cutting a specimen out of its frame in a canonical pose.

OpenCV is imported on use: it is slow to import, and listing the methods needs this module.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from harness.arrays import Bools, Bytes, Floats

SMALLEST_MASK = 16
"""With fewer pixels, a mask counts as empty."""
Flaw = Literal["several", "furniture", "empty"]
"""Why a cut-out is in doubt; see `find_specimen`."""


@dataclass(frozen=True)
class Prepared:
    """An image as methods see it: RGB, and for a specimen its mask."""

    pixels: Bytes
    mask: Bools | None = None

    def relative(self, centres: Floats) -> Floats:
        """Pixel positions (n, 2) as 0..1 across the box."""
        corner, size = self.box()
        return np.asarray(np.clip((centres + np.float32(0.5) - corner) / size, 0, 1))

    def box(self) -> Floats:
        """The corner and the size of the specimen's box, or of the image."""
        height, width = self.pixels.shape[:2]
        box = (0, 0, width, height)
        if self.mask is not None and self.mask.any():
            import cv2

            x, y, box_width, box_height = cv2.boundingRect(self.mask.view(np.uint8))
            box = (x, y, box_width, box_height)
        return np.array(box, np.float32).reshape(2, 2)


def without_specks(mask: Bools) -> Bools:
    """Drop pieces under a tenth of the largest. Dust would stretch the box and tilt the axis."""
    import cv2

    # OpenCV's own statistics take ten times as long as finding the pieces.
    pieces = np.asarray(cv2.connectedComponents(mask.astype(np.uint8), connectivity=8)[1])[mask]
    areas, kept = np.bincount(pieces, minlength=1), np.zeros(mask.shape, np.bool_)
    kept[mask] = (areas * 10 >= areas.max())[pieces]
    return kept


def cut_out(pixels: Bytes, mask: Bools, *, turn: bool, margin: int) -> Prepared:
    """The specimen's box with `margin` pixels around it, so that patches reach its outline.

    With `turn`, its long axis becomes horizontal with the heavy end on the left. It is never
    mirrored or rescaled: handedness and size tell taxa apart.
    """
    import cv2

    rotation, turned = pose(mask, turn=turn)
    corner = np.floor(turned.min(axis=1)) - margin
    width, height = (np.ceil(turned.max(axis=1)) - corner + margin + 1).astype(int).tolist()
    warp = np.column_stack([rotation, -corner])
    posed = cv2.warpAffine(
        pixels, warp, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    posed_mask = cv2.warpAffine(mask.astype(np.uint8) * 255, warp, (width, height))
    return Prepared(np.asarray(posed, np.uint8), np.asarray(posed_mask) > 127)


def pose(mask: Bools, *, turn: bool) -> tuple[Floats, Floats]:
    """The rotation that `cut_out` applies, and the mask's pixels under it, as (2, n)."""
    import cv2

    points = np.asarray(cv2.findNonZero(mask.astype(np.uint8))).reshape(-1, 2)
    points = np.ascontiguousarray(points.T, np.float64)
    rotation = _upright_rotation(points) if turn else np.eye(2)
    return rotation, rotation @ points


def _upright_rotation(points: Floats) -> Floats:
    """`points` has a row of x and a row of y."""
    x, y = points - points.mean(axis=1, keepdims=True)
    angle = 0.5 * np.arctan2(2 * np.mean(x * y), np.mean(x * x) - np.mean(y * y))
    cos, sin = np.cos(angle), np.sin(angle)
    along = x * cos + y * sin
    # The thin end is the long tail of the distribution along the axis.
    direction = 1 if np.mean(along * along * along) >= 0 else -1
    return np.asarray(direction * np.array([[cos, sin], [-sin, cos]]))
