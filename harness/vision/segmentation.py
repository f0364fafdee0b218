"""Separating a specimen from a plain background of any colour."""

import cv2
import numpy as np

from harness.arrays import Array, Bools, Bytes, Floats
from harness.vision.matting import bayesian_matte
from harness.vision.pieces import box_around, closed, eroded, strongest_piece
from harness.vision.scene import Scene, survey
from harness.vision.specimens import SMALLEST_MASK, Flaw

_TRIMAP_SIDE = 320
_MATTE_SIDE = 640
_SHADING = 0.05
_OPAQUE = 0.65
# In pixels of the trimap:
_REACH = 12
_SIGMA = 8.0


def segment(pixels: Bytes) -> Bools:
    """Separate a specimen from a plain background.

    A colour threshold gives a trimap, Bayesian matting settles the outline, and morphology leaves
    one piece without small holes. Scale bars, labels and captions are passed over.

    Args:
        pixels: an RGB image, of any size.

    Returns:
        A mask that is true on the specimen. It is empty if nothing stands out.

    Examples:
        >>> y, x = np.ogrid[:120, :160]
        >>> body = ((x - 80) / 40) ** 2 + ((y - 60) / 15) ** 2 < 1
        >>> pixels = np.where(body[..., None], [150, 100, 50], [80, 135, 240]).astype(np.uint8)
        >>> bool(np.mean(vision.segment(pixels) == body) > 0.98)
        True
    """
    return find_specimen(pixels)[0]


def find_specimen(pixels: Bytes) -> tuple[Bools, Flaw | None]:
    """Segment an image, and say whether the result is in doubt.

    Args:
        pixels: RGB, of any size.

    Returns:
        The mask that `segment` gives, and None or its flaw: "several" if another thing in the
        frame could be the animal, "furniture" if only a scale bar or a label was found, and
        "empty" if nothing stands out.
    """
    alpha, core, flaw = _small_matte(pixels)
    mask = _resized_mask(strongest_piece(closed(alpha > _OPAQUE), core), pixels)
    return mask, flaw if np.count_nonzero(mask) >= SMALLEST_MASK else "empty"


def matte(pixels: Bytes) -> Floats:
    """Find how opaque the specimen is at each pixel.

    Args:
        pixels: an RGB image.

    Returns:
        Opacities from 0 to 1, (height, width).
    """
    return np.asarray(cv2.resize(_small_matte(pixels)[0], pixels.shape[1::-1]), np.float32)


def _small_matte(pixels: Bytes) -> tuple[Floats, Bools, Flaw | None]:
    """The matte at the size it is solved at, the part known to be specimen, and any doubt."""
    side = int(np.clip(max(pixels.shape[:2]), _TRIMAP_SIDE, _MATTE_SIDE))
    working = _resized(pixels, side)
    scene, flaw = survey(_resized(working, _TRIMAP_SIDE))
    core, background = (_resized_mask(known, working) for known in _trimap(scene))
    sigma = _SIGMA * side / _TRIMAP_SIDE
    return bayesian_matte(working, core, background, sigma=sigma, shading=_SHADING), core, flaw


def _resized(pixels: Bytes, side: int) -> Bytes:
    height, width = pixels.shape[:2]
    scale = side / max(height, width)
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    if scale == 1:
        return pixels
    how = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(pixels, size, interpolation=how), np.uint8)


def _resized_mask(mask: Bools, like: Array) -> Bools:
    if mask.shape == like.shape[:2]:
        return mask
    return np.asarray(cv2.resize(mask * np.uint8(255), like.shape[1::-1])) > 127


def _trimap(scene: Scene) -> tuple[Bools, Bools]:
    """The pixels that are surely specimen, and those that are surely background."""
    core = eroded(scene.rough) & scene.found
    background = np.ones_like(core)
    near = box_around(scene.rough, _REACH + 2)
    distance = cv2.distanceTransform((~scene.rough[near]).view(np.uint8), cv2.DIST_L2, 3)
    plain = scene.difference[near] < scene.level / 2
    background[near] = (distance > _REACH) | scene.excluded[near] | (plain & (distance > 2))
    return core, background
