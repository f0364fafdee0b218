"""Every format but TIFF, read by Pillow except where it would drop bits."""

import logging
import re
import warnings
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageFile, PngImagePlugin

from harness.arrays import Array
from harness.data.imaging.picture import (
    Picture,
    Raster,
    RefusalError,
    as_orientation,
    refuse_if_too_large,
)

# `Image.open` would hide why a reader refuses a file, so each reader is called by itself.
_READERS = {
    "JPEG": "Jpeg",
    "PNG": "Png",
    "BMP": "Bmp",
    "GIF": "Gif",
    "WebP": "WebP",
    "AVIF": "Avif",
    "JPEG 2000": "Jpeg2K",
    "PNM": "Ppm",
}
_GREY_MODES = ("1", "L", "LA", "I", "I;16", "F")
_PNG_DEPTH_AT, _PNG_COLOUR_TYPE_AT, _PNG_GREY_WITH_ALPHA = 24, 25, 4
_JPEG_2000_HEADER = 4096
_JPEG_2000_PROFILE = re.compile(rb"(.{4})colr[\x02\x03]..(?=.{36}acsp)", re.DOTALL)
_JPEG_2000_DEPTH = re.compile(rb"\xff\x4f\xff\x51.{38}(.)", re.DOTALL)

# An editor's history outgrows Pillow's 1 MB. A limit remains, against text that never ends.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY = 256 * 2**20
logging.getLogger(imagecodecs.__name__).setLevel(logging.ERROR)  # libpng remarks on metadata
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # we have a limit
warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")  # of tags, which name no file


def open_common(file: BinaryIO, kind: str) -> Picture:
    """The header of a file in the format `kind`. It must stay open until it is decoded."""
    image = _reader(kind)(file)
    refuse_if_too_large(*image.size)
    picture = Picture(
        image.size,
        partial(_decoded, image),
        profile=image.info.get("icc_profile"),
        colours=4 if image.mode == "CMYK" else 1 if image.mode in _GREY_MODES else 3,
        is_binary=image.mode == "1" and not image.has_transparency_data,
        is_lossy=kind in ("JPEG", "AVIF", "HEIC"),
    )
    _find_orientation(picture, image)
    # A JPEG's further images (MPO) are previews, depth maps or a second lens, and are not counted.
    if getattr(image, "is_animated", False):
        picture.doubts["several pages"] = ""
    if kind == "PNG":
        _complete_png(picture, image, _content(file))
    elif kind == "JPEG 2000":
        _complete_jpeg_2000(picture, _content(file))
    elif kind == "PNM":
        _complete_pnm(picture, image, file)
    return picture


def _reader(kind: str) -> type[ImageFile.ImageFile]:
    if kind != "HEIC":
        module, name = f"PIL.{_READERS[kind]}ImagePlugin", f"{_READERS[kind]}ImageFile"
    elif find_spec("pillow_heif"):
        import_module("pillow_heif").options.DECODE_THREADS = 1
        module, name = "pillow_heif", "HeifImageFile"
    else:
        remedy = "Run `pip install pillow-heif`, or export it as JPEG."
        raise RefusalError("it is a HEIC file", remedy)
    reader: type[ImageFile.ImageFile] = getattr(import_module(module), name)
    return reader


def _decoded(image: Image.Image, scale: float) -> Image.Image:
    # A JPEG decodes several times faster at a half or a quarter of its size.
    image.draft(None, (max(1, round(image.width * scale)), max(1, round(image.height * scale))))
    image.load()
    return image


def _find_orientation(picture: Picture, image: Image.Image) -> None:
    try:
        # The base method reads the header alone; a PNG's own would decode the whole image.
        tag = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    except Exception:  # whatever is wrong with the tags, the pixels are still good
        picture.doubts["unreadable EXIF"] = ""
    else:
        picture.orientation = as_orientation(tag)


def _content(file: BinaryIO) -> bytes:
    position = file.tell()
    file.seek(0)
    content = file.read()
    file.seek(position)
    return content


def _complete_png(picture: Picture, image: ImageFile.ImageFile, content: bytes) -> None:
    after_header = image.tile[0][2] if image.tile else 0
    if any(content.find(name, after_header) >= 0 for name in (b"eXIf", b"profile type exif")):
        # ImageMagick writes the tags after the pixels, where only decoding finds them.
        late = Image.new("1", (1, 1))
        image.load()
        late.info = image.info
        _find_orientation(picture, late)
    if content[_PNG_DEPTH_AT] == 16:
        picture.is_deep = True
        if content[_PNG_COLOUR_TYPE_AT] == _PNG_GREY_WITH_ALPHA:  # which Pillow calls RGBA
            picture.colours = 1
        picture.decode = lambda _: _raster(imagecodecs.png_decode(content))


def _complete_jpeg_2000(picture: Picture, content: bytes) -> None:
    if profile := _JPEG_2000_PROFILE.search(content, endpos=_JPEG_2000_HEADER):
        picture.profile = content[profile.end() : profile.start() + int.from_bytes(profile[1])]
    found = _JPEG_2000_DEPTH.search(content)
    is_signed, bits_less_one = divmod(found[1][0], 128) if found else (0, 7)
    if bits_less_one >= 8:
        white = 2 ** (bits_less_one + 1) - 1 if bits_less_one < 15 and not is_signed else None
        picture.is_deep = True
        picture.decode = lambda _: _raster(imagecodecs.jpeg2k_decode(content), white)


def _complete_pnm(picture: Picture, image: ImageFile.ImageFile, file: BinaryIO) -> None:
    """Pillow scales by the header's highest value, which says nothing where it is 65535."""
    _, _, start, arguments = image.tile[0]
    if image.mode in ("I", "F"):
        is_stated = image.mode == "I" and arguments not in ("I;16B", ("L", 65535))
        number_type = np.uint16 if image.mode == "I" else np.float32
        picture.is_deep = True
        picture.decode = lambda _: _raster(
            np.asarray(image, number_type), 65535 if is_stated else None
        )
    elif image.tile[0][0] == "ppm" and arguments == ("RGB", 65535):
        shape = image.height, image.width, 3
        picture.is_deep = True
        picture.decode = lambda _: _raster(np.ndarray(shape, ">u2", _content(file), start))


def _raster(values: Array, white: int | None = None) -> Raster:
    """From grey or RGB, either of which may be followed by alpha."""
    values = np.atleast_3d(values.astype(values.dtype.newbyteorder("="), copy=False))
    colours = 3 if values.shape[2] >= 3 else 1
    alpha = values[..., colours] if values.shape[2] > colours else None
    return Raster(values[..., :colours], alpha, "RGB" if colours == 3 else "grey", white)
