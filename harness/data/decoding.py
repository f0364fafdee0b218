"""Reading image files into arrays."""

import math
from pathlib import Path

import numpy as np
from PIL import Image

from harness import vision
from harness.arrays import Bools, Bytes
from harness.data.imaging.colour import as_srgb, profile_to_apply, stated_levels
from harness.data.imaging.depth import fitting_levels, outer_values, storage_of
from harness.data.imaging.masks import marked_specimen, turn_to_fit
from harness.data.imaging.opening import opened
from harness.data.imaging.picture import MAX_PIXELS as MAX_PIXELS
from harness.data.imaging.picture import Raster, RefusalError, upright
from harness.errors import UnreadableError
from harness.methods.samples import Levels


class MisfitError(UnreadableError):
    """A mask has another aspect ratio than its photograph."""


def image_size(path: Path) -> tuple[int, int]:
    """(width, height) as displayed, from the header."""
    with opened(path) as picture:
        return picture.upright_size


def read_image(
    path: Path,
    *,
    max_side: int | None = None,
    frame: int | None = None,
    levels: Levels | None = None,
    region: tuple[int, int, int, int] | None = None,
) -> Bytes:
    """Read an image as upright sRGB, with white in place of transparency.

    Args:
        path: the file. Its content decides its format.
        max_side: shrink it if its long side is longer.
        frame: scale it, up or down, to this long side.
        levels: the values that stand for black and white, for a file of more than 8 bits whose
            tags do not say. Give those of its dataset, `Fingerprint.levels`. Without them, the
            image is taken for a dataset of its own.
        region: read only this (x, y, width, height) of the upright image, as if it were all of it.

    Returns:
        Bytes of shape (height, width, 3).

    Raises:
        UnreadableError: with the cause and a remedy.
    """
    with opened(path) as picture:
        size = region[2:] if region else picture.upright_size
        if region:
            _refuse_if_outside(region, picture.upright_size)
        side = min(frame or max(size), max_side or frame or max(size))
        scale = side / max(size)
        pixels = picture.decode(1 if region else scale)
        if isinstance(pixels, Raster):
            levels = stated_levels(picture, pixels) or _levels_of(pixels, levels)
        rgb = upright(as_srgb(pixels, profile_to_apply(picture), levels), picture.orientation)
    if region:
        x, y, width, height = region
        rgb = rgb.crop((x, y, x + width, y + height))
    target = (max(1, round(size[0] * scale)), max(1, round(size[1] * scale)))
    if scale > 1:
        return vision.enlarged(np.asarray(rgb), target)
    return np.array(rgb.resize(target, Image.Resampling.BICUBIC))


def read_mask(
    path: Path,
    shape: tuple[int, int],
    *,
    photograph: Path | None = None,
    region: tuple[int, int, int, int] | None = None,
) -> Bools:
    """Read a mask of any resolution: two values, labels, a palette or transparency.

    Args:
        path: the mask's file.
        shape: the (height, width) to scale it to.
        photograph: the image that it belongs to. A mask that fits the photograph's stored
            pixels is turned as the photograph's EXIF tag turns those.
        region: read only what lies on this (x, y, width, height) of the upright `photograph`.

    Returns:
        True on the specimen.

    Raises:
        MisfitError: if it would have to be stretched.
    """
    size, orientation = (shape[1], shape[0]), 1
    if photograph:
        with opened(photograph) as picture:
            size, orientation = picture.upright_size, picture.orientation
            if region:
                _refuse_if_outside(region, size)
    elif region:
        raise TypeError("A region is in a photograph's pixels, so `photograph` must be given.")
    with opened(path) as picture:
        specimen = marked_specimen(picture)
    binary = upright(Image.fromarray(specimen * np.uint8(255)), picture.orientation)
    turn = turn_to_fit(binary.size, size, orientation)
    if turn is None:
        cause = f"it is {binary.width}x{binary.height}, which does not fit {size[0]}x{size[1]}"
        remedy = "Export it for the whole photograph, at any scale."
        raise MisfitError(f"Cannot use the mask {path}", cause, remedy)
    binary, box = upright(binary, turn), None
    if region:
        binary, box = _around(region, binary, size)
    return np.asarray(binary.resize(shape[::-1], Image.Resampling.BILINEAR, box)) > 127


def _around(
    region: tuple[int, int, int, int], mask: Image.Image, photograph: tuple[int, int]
) -> tuple[Image.Image, tuple[float, float, float, float]]:
    """The mask's pixels that touch a region of its photograph, and the region's box in those."""
    x, y, width, height = region
    left, right = (edge * mask.width / photograph[0] for edge in (x, x + width))
    top, bottom = (edge * mask.height / photograph[1] for edge in (y, y + height))
    x, y = int(left), int(top)
    touched = mask.crop((x, y, math.ceil(right), math.ceil(bottom)))
    return touched, (left - x, top - y, right - x, bottom - y)


def _refuse_if_outside(region: tuple[int, int, int, int], size: tuple[int, int]) -> None:
    x, y, width, height = region
    if not (0 <= x < x + width <= size[0] and 0 <= y < y + height <= size[1]):
        cause = (
            f"the region of {width}x{height} at ({x}, {y}) is not within its {size[0]}x{size[1]}"
        )
        raise RefusalError(cause, "Give the region in the upright photograph's pixels.")


def _levels_of(raster: Raster, given: Levels | None) -> Levels:
    if given is not None:
        return Levels(*given)  # a worker gets them as a list
    return fitting_levels(storage_of(raster.values), *outer_values(raster.values))
