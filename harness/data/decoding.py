"""Reading image files into arrays."""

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
from harness.data.imaging.picture import Raster, upright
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
) -> Bytes:
    """Read an image as upright sRGB, with white in place of transparency.

    Args:
        path: the file. Its content decides its format.
        max_side: shrink it if its long side is longer.
        frame: scale it, up or down, to this long side.
        levels: the values that stand for black and white, for a file of more than 8 bits whose
            tags do not say. Give those of its dataset, `Fingerprint.levels`. Without them, the
            image is taken for a dataset of its own.

    Returns:
        Bytes of shape (height, width, 3).

    Raises:
        UnreadableError: with the cause and a remedy.
    """
    with opened(path) as picture:
        size = picture.upright_size
        side = min(frame or max(size), max_side or frame or max(size))
        scale = side / max(size)
        pixels = picture.decode(scale)
        if isinstance(pixels, Raster):
            levels = stated_levels(picture, pixels) or _levels_of(pixels, levels)
        rgb = upright(as_srgb(pixels, profile_to_apply(picture), levels), picture.orientation)
    target = (max(1, round(size[0] * scale)), max(1, round(size[1] * scale)))
    if scale > 1:
        return vision.enlarged(np.asarray(rgb), target)
    return np.array(rgb.resize(target, Image.Resampling.BICUBIC))


def read_mask(path: Path, shape: tuple[int, int], *, photograph: Path | None = None) -> Bools:
    """Read a mask of any resolution: two values, labels, a palette or transparency.

    Args:
        path: the mask's file.
        shape: the (height, width) to scale it to.
        photograph: the image that it belongs to. A mask that fits the photograph's stored
            pixels is turned as the photograph's EXIF tag turns those.

    Returns:
        True on the specimen.

    Raises:
        MisfitError: if it would have to be stretched.
    """
    size, orientation = (shape[1], shape[0]), 1
    if photograph:
        with opened(photograph) as picture:
            size, orientation = picture.upright_size, picture.orientation
    with opened(path) as picture:
        specimen = marked_specimen(picture.decode(1), is_lossy=picture.is_lossy).specimen
    binary = upright(Image.fromarray(specimen * np.uint8(255)), picture.orientation)
    turn = turn_to_fit(binary.size, size, orientation)
    if turn is None:
        cause = f"it is {binary.width}x{binary.height}, which does not fit {size[0]}x{size[1]}"
        remedy = "Export it for the whole photograph, at any scale."
        raise MisfitError(f"Cannot use the mask {path}", cause, remedy)
    return np.asarray(upright(binary, turn).resize(shape[::-1], Image.Resampling.BILINEAR)) > 127


def _levels_of(raster: Raster, given: Levels | None) -> Levels:
    if given is not None:
        return Levels(*given)  # a worker gets them as a list
    return fitting_levels(storage_of(raster.values), *outer_values(raster.values))
