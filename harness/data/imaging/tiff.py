"""TIFF: which of a file's pages is the picture, and what is doubtful about the choice."""

import logging
from itertools import islice
from typing import Any, BinaryIO

import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPage

from harness.data.imaging.picture import (
    IS_RAW,
    MAX_PIXELS,
    Picture,
    RefusalError,
    as_orientation,
    refuse_if_too_large,
)
from harness.data.imaging.tiff_pixels import channels_of, decode_page

_PAGES_LOOKED_AT = 32
_MAX_BYTES = 16 * MAX_PIXELS  # four channels of 32 bits
_SENSOR_DATA = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)

# It logs every odd tag without the file's name, and raises an error for what matters.
logging.getLogger(tifffile.__name__).setLevel(logging.CRITICAL)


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
    channels, profile = channels_of(main), main.tags.valueof("InterColorProfile")
    picture = Picture(
        (main.imagewidth, main.imagelength),
        lambda _: decode_page(main, file),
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
