"""Which pixels of a mask file are the specimen, and how the mask lies on its photograph."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from harness.arrays import Array, Bools
from harness.data.imaging.pixels import ON_ITS_SIDE, Picture, Raster, upright
from harness.data.imaging.reading import opened
from harness.errors import UnreadableError
from harness.methods.samples import Fingerprint, Region

_SMALL_LABEL = 64
"""Values below this are numbers of parts or of animals, and never shades of white."""
_MOST_LABELS = 32
"""More values than this, unless they are all small, are the shades of a soft edge."""
_VOID, _VOID_COLOUR = 255, 0xE0E0C0
"""How Pascal VOC, and the tools that follow it, mark the unsure rim around an object."""
_ASPECT_SLACK = 0.01


class MisfitError(UnreadableError):
    """A mask has another aspect ratio than its photograph."""


def read_mask(
    path: Path,
    shape: tuple[int, int],
    *,
    photograph: Path | None = None,
    region: Region | None = None,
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
    size, orientation, box = (shape[1], shape[0]), 1, None
    if photograph:
        with opened(photograph) as picture:
            size, orientation = picture.upright_size, picture.orientation
            box = picture.box_of(region) if region else None
    elif region:
        raise TypeError("A region is in a photograph's pixels, so `photograph` must be given.")
    with opened(path) as picture:
        specimen = _marked_specimen(picture)
    specimen = _turned(specimen, picture.orientation)
    height, width = specimen.shape
    turn = _turn_to_fit((width, height), size, orientation)
    if turn is None:
        cause = f"it is {width}x{height}, which does not fit {size[0]}x{size[1]}"
        remedy = "Export it for the whole photograph, at any scale."
        raise MisfitError(f"Cannot use the mask {path}", cause, remedy)
    specimen = _turned(specimen, turn)
    if box:
        binary, within = _around(box, Image.fromarray(specimen * np.uint8(255)), size)
        return np.asarray(binary.resize(shape[::-1], Image.Resampling.BILINEAR, within)) > 127
    if specimen.shape == shape:
        return specimen
    from harness.vision.resizing import resized_mask  # Numba is slow to import

    return resized_mask(specimen, shape[::-1])


def _turned(mask: Bools, orientation: int) -> Bools:
    if orientation == 1:
        return mask
    return np.asarray(upright(Image.fromarray(mask.view(np.uint8)), orientation)) > 0


def inspect_mask(path: Path, content: str, *, decode: bool) -> Fingerprint:
    """Read the pixels too, unless `decode` is not set and they have one bit each."""
    with opened(path) as picture:
        is_decoded = decode or not picture.is_binary
        if is_decoded:
            _marked_specimen(picture)
        return picture.fingerprint(content, is_decoded)


def with_fits(
    contents: Mapping[Path, Fingerprint], pairs: Iterable[tuple[Path, Path]]
) -> dict[Path, Fingerprint]:
    """The fingerprints, with the doubts about how the mask of each (photograph, mask) lies."""
    fitted = dict(contents)
    for photo_path, path in pairs:
        photo, mask = contents.get(photo_path), contents.get(path)
        if not (photo and mask and photo.width):
            continue
        size, photo_size = (mask.width, mask.height), (photo.width, photo.height)
        turn = _turn_to_fit(size, photo_size, photo.orientation)
        if turn is None:
            sizes = f"{mask.width}x{mask.height} for {photo.width}x{photo.height}"
            fitted[path] = mask._replace(doubts=(("mask does not fit", sizes),))
        elif turn == 1 and _fits_either_way(mask, photo):
            fitted[path] = mask._replace(doubts=(*mask.doubts, ("mask either way", "")))
    return fitted


def _turn_to_fit(
    mask: tuple[int, int], photograph: tuple[int, int], orientation: int
) -> int | None:
    """The EXIF turn that lays a mask on its photograph, or None if their shapes differ.

    Args:
        mask, photograph: (width, height) of each, upright by its own tag.
        orientation: the photograph's tag, which some annotation tools ignore.
    """
    if _same_shape(mask, photograph):
        return 1
    if orientation in ON_ITS_SIDE and _same_shape((mask[1], mask[0]), photograph):
        return orientation
    return None


def _fits_either_way(mask: Fingerprint, photo: Fingerprint) -> bool:
    """Whether the photograph's tag turns it without changing its shape, and the mask has none."""
    if photo.orientation == 1 or mask.orientation != 1:
        return False
    is_square = _same_shape((photo.width, photo.height), (photo.height, photo.width))
    return is_square or photo.orientation not in ON_ITS_SIDE


def _same_shape(one: tuple[int, int], other: tuple[int, int]) -> bool:
    """Whether one (width, height) is the other scaled, but for rounding to whole pixels."""
    small, large = sorted((one, other), key=max)
    scale = max(small) / max(large)
    slack = 1 + _ASPECT_SLACK * min(small)
    return all(abs(side - scale * full) <= slack for side, full in zip(small, large, strict=True))


def _around(
    box: tuple[int, int, int, int], mask: Image.Image, photograph: tuple[int, int]
) -> tuple[Image.Image, tuple[float, float, float, float]]:
    """The mask's pixels that touch a box on its photograph, and that box within those pixels."""
    left, right = (edge * mask.width / photograph[0] for edge in box[::2])
    top, bottom = (edge * mask.height / photograph[1] for edge in box[1::2])
    x, y = int(left), int(top)
    touched = mask.crop((x, y, math.ceil(right), math.ceil(bottom)))
    return touched, (left - x, top - y, right - x, bottom - y)


def _marked_specimen(picture: Picture) -> Bools:
    """Read a mask of two values, of labels, of shades or of transparency, and add to its doubts."""
    doubts = picture.doubts
    values, alpha = _channels(picture.decode(1))
    if alpha is not None and alpha.min() < alpha.max():
        specimen = _by_transparency(values, alpha > alpha.max() / 2, doubts)
    elif picture.is_lossy:
        specimen = _by_shade(values, doubts)
    else:
        specimen = _by_value(values, doubts)
    if specimen[np.ix_([0, -1], [0, -1])].all() and not specimen.all():
        doubts["inverted mask"] = ""
    if not specimen.any():
        doubts["blank mask"] = ""
    return specimen


def _channels(pixels: Image.Image | Raster) -> tuple[Array, Array | None]:
    """The values as (height, width, 1) if they are grey and as RGB otherwise, and the alpha."""
    if isinstance(pixels, Raster):
        values, alpha = np.nan_to_num(pixels.values[..., :3] * 1), pixels.alpha
        # A CMYK mask is read by how much ink it has.
        if pixels.space == "CMYK":
            values = pixels.values.sum(axis=2, keepdims=True, dtype=np.float64)
        if pixels.space in ("inverted grey", "CMYK"):
            values = values.max() - values
    else:
        if pixels.has_transparency_data:
            rgba = np.asarray(pixels.convert("RGBA"))
            values, alpha = rgba[..., :3], rgba[..., 3]
        else:
            mode = "L" if pixels.mode in ("1", "L") else "RGB"
            values, alpha = np.atleast_3d(np.asarray(pixels.convert(mode))), None
        if pixels.mode == "P" and (values == values[0, 0]).all():  # its palette tells nothing
            values = np.atleast_3d(np.asarray(pixels))
    is_grey = values.shape[2] == 1 or (values == values[..., :1]).all()
    return values[..., :1] if is_grey else values, alpha


def _by_transparency(values: Array, opaque: Bools, doubts: dict[str, str]) -> Bools:
    codes = _codes(values)[opaque]
    # A painted layer or a cut-out is opaque on the specimen alone. A drawing on black may merely
    # have transparent margins.
    if codes[0] == 0 and np.mean(codes == 0) > 0.5 and 1 < len(_distinct(codes)) <= _MOST_LABELS:
        return _by_value(values * opaque[..., None], doubts)
    return opaque


def _by_value(values: Array, doubts: dict[str, str]) -> Bools:
    codes = _codes(values)
    found = _distinct(codes)
    is_grey = values.shape[2] == 1
    if len(found) == 1:
        return np.asarray(codes > 0)
    if len(found) == 2 and (is_grey or found[0] == 0):
        return np.asarray(codes == found[1])
    are_numbers = is_grey and found[-1] > 1 and _are_numbered(found)
    may_be_shades = not are_numbers or _VOID in found
    if may_be_shades and (len(found) > _MOST_LABELS or _is_soft(values)):
        return _by_shade(values, doubts)
    specimen = codes != _background(codes, found)
    void = codes == (_VOID if is_grey else _VOID_COLOUR)
    if (are_numbers or not is_grey) and 0 < 2 * void.sum() < specimen.sum():
        specimen &= ~void
    if len(found) > 2:
        listed = ", ".join(f"{value:g}" for value in found)
        doubts["mask labels"] = listed if is_grey and len(found) < 6 else f"{len(found)} values"
    return np.asarray(specimen)


def _are_numbered(found: Array) -> bool:
    """Whether they are small whole numbers, of which 255 may be the last."""
    labels = found[found != _VOID]
    return bool((labels % 1 == 0).all() and labels[-1] < _SMALL_LABEL)


def _background(codes: Array, found: Array) -> Array:
    """Black where there is any, and otherwise what lines most of the frame."""
    if 0 in found:
        return np.asarray(0)
    lining, counts = np.unique(
        np.r_[codes[[0, -1]].flat, codes[:, [0, -1]].flat], return_counts=True
    )
    return np.asarray(lining[counts.argmax()])


def _is_soft(values: Array) -> bool:
    """Whether the dim pixels on a black ground are edges and noise, and make no part."""
    brightness = values.max(axis=2)
    dim = (brightness > 0) & (brightness <= brightness.max() / 2)
    return bool(brightness.min() == 0 and dim.any() and _flat(brightness)[dim].mean() < 0.2)


def _by_shade(values: Array, doubts: dict[str, str]) -> Bools:
    grey, brightness = _grey(values), values.max(axis=2)
    specimen = np.asarray(grey > grey.max() / 2)
    left_out = ~specimen & (brightness > brightness.max() / 8) & _flat(brightness)
    if left_out.sum() > specimen.sum() / 10:
        doubts["shaded mask"] = ""
    return specimen


def _flat(values: Array) -> Bools:
    """Where a pixel equals its four neighbours."""
    padded = np.pad(values, 1, mode="edge")
    sides = padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]
    return np.asarray(np.all([side == values for side in sides], axis=0))


def _distinct(codes: Array) -> Array:
    """As `np.unique`, but quicker, since a mask's values come in long runs."""
    flat = codes.ravel()
    return np.unique(np.r_[flat[:1], flat[1:][flat[1:] != flat[:-1]]])


def _codes(values: Array) -> Array:
    """One number for each colour."""
    if values.shape[2] == 1:
        return values[..., 0]
    return np.asarray(values @ np.array([2**16, 2**8, 1]))


def _grey(values: Array) -> Array:
    if values.shape[2] == 1:
        return values[..., 0]
    return np.asarray(values @ np.array([0.299, 0.587, 0.114], np.float32))
