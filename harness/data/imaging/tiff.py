"""TIFF: which of a file's pages is the picture, and what its values mean by its tags."""

import logging
import re
from itertools import islice
from typing import Any, BinaryIO, NamedTuple

import imagecodecs
import numpy as np
import tifffile
from PIL import Image, TiffImagePlugin
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TIFF, TiffFile, TiffPage

from harness.arrays import Array
from harness.data.imaging.pixels import (
    CONVERT,
    IS_RAW,
    MAX_PIXELS,
    ColourSpace,
    Picture,
    Raster,
    RefusalError,
    as_orientation,
    refuse_if_too_large,
    upright,
)
from harness.data.imaging.scales import outer_values

_PAGES_LOOKED_AT = 32
_MAX_BYTES = 16 * MAX_PIXELS  # four channels of 32 bits
_SENSOR_DATA = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
_SPACES: dict[int, ColourSpace] = {
    PHOTOMETRIC.MINISWHITE: "inverted grey",
    PHOTOMETRIC.MINISBLACK: "grey",
    PHOTOMETRIC.MASK: "grey",
    PHOTOMETRIC.PALETTE: "grey",
    PHOTOMETRIC.RGB: "RGB",
    PHOTOMETRIC.YCBCR: "RGB",
    PHOTOMETRIC.CIELAB: "RGB",
    PHOTOMETRIC.ICCLAB: "RGB",
    PHOTOMETRIC.SEPARATED: "CMYK",
}
_COLOURS = {"inverted grey": 1, "grey": 1, "RGB": 3, "CMYK": 4}
_LAB = (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB)
_ALPHA = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA, 999)  # the last is Corel's
_OLD_COMPRESSIONS = (2, 3, 4, 6, 32771, 32809)  # those of faxes, the first JPEG and ThunderScan
# As OME and Micro-Manager write it.
_STATED_BITS = re.compile(r"""(?:SignificantBits=["']|"BitDepth": ?"?)(\d\d?)\b""")

# It logs every odd tag without the file's name, and raises an error for what matters.
logging.getLogger(tifffile.__name__).setLevel(logging.CRITICAL)


class _Channels(NamedTuple):
    """How a page's channels are used: the first `colours`, and the one numbered `alpha`.

    `are_bands` says that the file calls the colours grey and extras. `left_out` counts the rest.
    """

    space: ColourSpace
    colours: int
    alpha: int | None
    is_premultiplied: bool
    are_bands: bool
    left_out: int
    is_deep: bool


def open_tiff(file: BinaryIO) -> Picture:
    """The header of the file's main page. The file must stay open until it is decoded."""
    # These flags would have tifffile read every page in advance, or only a part of each.
    tiff = TiffFile(file, is_lsm=False, is_ndpi=False, is_scanimage=False)
    pages = _pages(tiff)
    if not pages:
        raise ValueError("it has no page")
    if any(page.is_dng or page.photometric in _SENSOR_DATA for page in pages):
        raise RefusalError(*IS_RAW)
    full_size = [page for page in pages if not (page.is_reduced or page.is_mask)] or pages
    # Not every program marks its thumbnail, so a page far smaller than another is never taken.
    largest = max(_area(page) for page in full_size)
    main = next(page for page in full_size if _area(page) > largest / 4)
    refuse_if_too_large(main.imagewidth, main.imagelength)
    refuse_if_too_large(main.tilewidth, main.tilelength)
    if main.nbytes > _MAX_BYTES:
        cause = f"its {main.samplesperpixel} channels take more than {_MAX_BYTES / 1e9:.1f} GB"
        raise RefusalError(cause, "Shrink it, or export the channels that matter.")
    channels, profile = _channels_of(main), main.tags.valueof("InterColorProfile")
    picture = Picture(
        (main.imagewidth, main.imagelength),
        lambda _: _decode_page(main, file),
        orientation=as_orientation(main.tags.valueof("Orientation")),
        profile=profile if isinstance(profile, bytes) else None,
        colours=3 if main.photometric == PHOTOMETRIC.PALETTE else channels.colours,
        is_deep=channels.is_deep,
        is_lossy=main.compression in _JPEG,
    )
    previews = [page for page in pages if not (page in full_size or page.is_subifd)]
    count = max(len(tiff.pages) - len(previews), main.imagedepth, _imagej_planes(tiff))
    if count > 1:
        picture.doubts["several pages"] = f"{count} pages"
    if channels.are_bands or channels.left_out:
        picture.doubts["extra channels"] = f"{main.samplesperpixel} channels"
    return picture


def _pages(tiff: TiffFile) -> list[TiffPage]:
    """The first pages, and those that hang from a preview, as in cameras' and scanners' files."""
    pages = [page.aspage() for page in islice(tiff.pages, _PAGES_LOOKED_AT)]
    if pages and pages[0].is_reduced and pages[0].pages:
        pages += [page.aspage() for page in islice(pages[0].pages, _PAGES_LOOKED_AT)]
    return [page for page in pages if page.imagewidth and page.imagelength]


def _area(page: TiffPage) -> int:
    return page.imagewidth * page.imagelength


def _imagej_planes(tiff: TiffFile) -> int:
    """ImageJ may describe a whole stack in one page."""
    metadata: dict[str, Any] = tiff.imagej_metadata or {}
    planes = metadata.get("images")
    return planes if isinstance(planes, int) else 1


def _channels_of(page: TiffPage) -> _Channels:
    """From the tags alone. A layout that we cannot read is refused by name."""
    space, total = _SPACES.get(_photometric(page)), page.samplesperpixel
    if space is None or page.dtype is None or page.dtype.kind == "c":
        name = getattr(page.photometric, "name", f"photometric interpretation {page.photometric}")
        values = "complex values" if page.sampleformat in (5, 6) else f"{page.bitspersample} bits"
        raise RefusalError(
            f"it is a TIFF of {name} with {values}, which harness does not read", CONVERT
        )
    if space == "RGB" and total < 3:  # the lightness of Lab or YCbCr may stand alone
        space = "grey"
    colours = _COLOURS[space]
    if space == "CMYK" and (total < colours or page.tags.valueof("InkSet", 1) != 1):
        raise RefusalError(
            "it is a TIFF of other inks than CMYK, which harness does not read", CONVERT
        )
    extras = list(page.extrasamples)[: total - colours]
    if not extras and (colours, total) in ((1, 2), (3, 4)):  # OpenCV does not tag its alpha
        extras = [EXTRASAMPLE.UNASSALPHA]
    alpha = next((colours + n for n, extra in enumerate(extras) if extra in _ALPHA), None)
    is_premultiplied = alpha is not None and extras[alpha - colours] == EXTRASAMPLE.ASSOCALPHA
    are_bands = _photometric(page) == PHOTOMETRIC.MINISBLACK and (alpha or total) >= 3
    if are_bands:
        space, colours = "RGB", 3
    is_deep = page.dtype not in (np.bool_, np.uint8) and page.photometric != PHOTOMETRIC.PALETTE
    left_out = total - colours - (alpha is not None)
    return _Channels(space, colours, alpha, is_premultiplied, are_bands, left_out, is_deep)


def _decode_page(page: TiffPage, file: BinaryIO) -> Image.Image | Raster:
    """The page's pixels as stored. `file` is the one that it was found in."""
    if _needs_libtiff(page):
        return _through_pillow(page, file)
    if page.compression not in TIFF.DECOMPRESSORS:
        name = getattr(page.compression, "name", page.compression)
        cause = f"it is a TIFF with the compression {name}, which harness does not read"
        raise RefusalError(cause, "Save it with LZW or without compression.")
    _refuse_if_cut_short(page)
    channels = _channels_of(page)
    # The axes are planes, depth, height, width and interleaved channels.
    stored = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    values = stored[0] if len(stored) == 1 else np.moveaxis(stored[..., 0], 0, -1)
    colours = values[..., : channels.colours]
    alpha = None if channels.alpha is None else values[..., channels.alpha]
    if page.photometric == PHOTOMETRIC.PALETTE:
        return _with_palette(colours[..., 0], alpha, page)
    if page.photometric in _LAB and channels.colours == 3:
        return Raster(_from_lab(colours, page), alpha, white=1)
    if isinstance(page.bitspersample, tuple):  # such as 5, 6 and 5, which tifffile scales to 8
        return Raster(colours, alpha, channels.space, 255)
    return Raster(colours, alpha, channels.space, _white(page, colours), channels.is_premultiplied)


def _photometric(page: TiffPage) -> int:
    """Without the tag, tifffile assumes a fax, where 0 is white."""
    if "PhotometricInterpretation" in page.tags or page.bitspersample == 1:
        return page.photometric
    return PHOTOMETRIC.RGB if page.samplesperpixel >= 3 else PHOTOMETRIC.MINISBLACK


def _needs_libtiff(page: TiffPage) -> bool:
    """tifffile does not convert YCbCr, and knows these old compressions only in part."""
    is_jpeg = page.compression == COMPRESSION.JPEG and page.planarconfig == 1
    if page.photometric == PHOTOMETRIC.YCBCR and not is_jpeg:
        return True
    return page.compression in _OLD_COMPRESSIONS


def _through_pillow(page: TiffPage, file: BinaryIO) -> Image.Image:
    file.seek(0)
    image = TiffImagePlugin.TiffImageFile(file)
    image.seek(page.index)
    image.load()
    # Pillow has turned it. Each turn undoes itself, but for the two quarter turns.
    turn = as_orientation(page.tags.valueof("Orientation"))
    return upright(image, {6: 8, 8: 6}.get(turn, turn))


def _refuse_if_cut_short(page: TiffPage) -> None:
    """A JPEG decoder would fill in the rest with grey, and tifffile a missing strip with black."""
    size = page.parent.filehandle.size
    ends = [start + n for start, n in zip(page.dataoffsets, page.databytecounts, strict=False)]
    if max(page.dataoffsets) >= size or (page.compression != COMPRESSION.NONE and max(ends) > size):
        raise ValueError("the file is truncated")


def _white(page: TiffPage, values: Array) -> float | None:
    """Full intensity by the tags. That 16 bits are stored says nothing of how many are used."""
    if values.dtype.kind not in "bu":
        return None
    if page.bitspersample not in (16, 32, 64):
        return float(2**page.bitspersample - 1)
    described = _STATED_BITS.search(f"{page.parent.pages.first.description} {_micro_manager(page)}")
    stated = 2 ** int(described[1]) - 1 if described else page.tags.valueof("MaxSampleValue", 0)
    # Some programs put the brightest pixel there, and some 255 whatever the values are.
    depths = [2**bits - 1 for bits in range(8, page.bitspersample)]
    white = float(np.max(stated))
    return white if white in depths and outer_values(values)[1] <= white else None


def _micro_manager(page: TiffPage) -> str:
    tags = page.tags.valueof("MicroManagerMetadata")
    return f'"BitDepth": {tags.get("BitDepth")}' if isinstance(tags, dict) else ""


def _with_palette(indices: Array, alpha: Array | None, page: TiffPage) -> Image.Image | Raster:
    if page.colormap is None:
        raise ValueError("its palette is missing")
    # The standard asks for 16 bits, but some programs write 8.
    palette = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
    if alpha is not None or len(palette) > 256:
        return Raster(palette[indices], alpha, white=255)
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(palette.tobytes())
    return image


def _from_lab(values: Array, page: TiffPage) -> Array:
    """CIELAB under D50, as TIFF and ICC define it, to sRGB from 0 to 1."""
    lab = values.astype(np.float32, order="C")
    if values.dtype.kind != "f":
        bits = 8 * values.itemsize
        unsigned = values.view(f"u{values.itemsize}")
        lab[..., 0] = unsigned[..., 0] * (100 / (2**bits - 1))
        if page.photometric == PHOTOMETRIC.CIELAB:
            lab[..., 1:] = values.view(f"i{values.itemsize}")[..., 1:] / 2 ** (bits - 8)
        else:
            lab[..., 1:] = unsigned[..., 1:] / 2 ** (bits - 8) - 128
    profiles = imagecodecs.cms_profile("lab4"), imagecodecs.cms_profile("srgb")
    rgb = imagecodecs.cms_transform(lab, *profiles, colorspace="lab", outcolorspace="rgb")
    return np.asarray(np.clip(rgb, 0, 1))
