"""Reading an image file: its format, its header, its pixels, and what is doubtful about them."""

import logging
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageFile, PngImagePlugin
from PIL.AvifImagePlugin import AvifImageFile
from PIL.BmpImagePlugin import BmpImageFile
from PIL.GifImagePlugin import GifImageFile
from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PpmImagePlugin import PpmImageFile
from PIL.WebPImagePlugin import WebPImageFile

from harness import vision
from harness.arrays import Array, Bytes
from harness.data.imaging.pixels import (
    CONVERT,
    IS_RAW,
    TOO_LARGE,
    Picture,
    Raster,
    RefusalError,
    as_orientation,
    as_srgb,
    has_unusable_profile,
    refuse_if_too_large,
    stated_levels,
)
from harness.data.imaging.scales import spread_of
from harness.data.imaging.tiff import open_tiff
from harness.errors import Problem, UnreadableError
from harness.methods.samples import Fingerprint, Levels, Region


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


# A suffix says that a file is meant as an image. Its content says of what kind.
IMAGE_SUFFIXES = _suffixes(
    "jpg jpeg jpe jfif mpo png apng tif tiff btf bmp gif webp avif "
    "jp2 j2k j2c jpc jpf jpx pnm pbm pgm ppm pfm"
)
HEIC_SUFFIXES = _suffixes("heic heif hif")
RAW_SUFFIXES = _suffixes("3fr arw cr2 cr3 crw dng nef nrw orf pef raf raw rw2 srw x3f")

_RAW = "camera RAW"
# How each format's files begin. The first match counts. The libraries that tell formats apart miss
# BigTIFF and microscopes' files, and take a table that starts with "BM" for an image.
_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    _RAW: rb"II\*\0.{4}CR\x02|IIR[OS]|IIU\0|FUJIFILMCCD-RAW|FOVb|.{4}ftypcrx |.{6}HEAPCCDR",
    "TIFF": rb"II[*+]\0|MM\0[*+]|II\0\*|MM\*\0",
    "BMP": rb"BM.{12}[\x0c\x10\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "GIF": rb"GIF8[79]a",
    "WebP": rb"RIFF.{4}WEBP",
    "AVIF": rb".{4}ftyp(avi[fs]|m[is]f1(.{4}){1,6}avi[fs])",
    "HEIC": rb".{4}ftyp(hei[cxms]|hev[cxms]|m[is]f1)",
    "JPEG 2000": rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51",
    "PNM": rb"P[1-6f]\s+[#\d]",
    "JPEG XL": rb"\xff\x0a|\0\0\0\x0cJXL \r\n\x87\n",
    "JPEG XR": rb"II\xbc\x01",
    "Photoshop": rb"8BPS\0",
    "OpenEXR": rb"\x76\x2f\x31\x01",
    "Netpbm PAM or colour PFM": rb"P7\n|PF\n\d",
    "FITS": rb"SIMPLE  =",
    "Zeiss CZI": rb"ZISRAWFILE",
    "Nikon ND2": rb"\xda\xce\xbe\x0a",
    "DICOM": rb".{128}DICM",
}
_SIGNATURE_BYTES = 132
# `Image.open` would hide why a reader refuses a file, so the format's own reader is called.
_PILLOW_READERS: dict[str, type[ImageFile.ImageFile]] = {
    "JPEG": JpegImageFile,
    "PNG": PngImagePlugin.PngImageFile,
    "BMP": BmpImageFile,
    "GIF": GifImageFile,
    "WebP": WebPImageFile,
    "AVIF": AvifImageFile,
    "JPEG 2000": Jpeg2KImageFile,
    "PNM": PpmImageFile,
}
READABLE_FORMATS = (*_PILLOW_READERS, "TIFF")
"""HEIC is read as well where its extra is installed."""

_THUMBNAIL_SIDE = 16
_REPLACE = "Replace it with a good copy, or move it out of the dataset."
_SAVE_AGAIN = "If another program opens it, save it from there as PNG. If not, replace it."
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


def image_format(path: Path) -> str | None:
    """The image format that a file's first bytes show, whatever its name.

    Returns:
        One of `READABLE_FORMATS`, the name of another image format such as "JPEG XL", or None
        for a file that is no image or cannot be opened.
    """
    if not path.is_file():  # opening a pipe would wait for ever
        return None
    try:
        with path.open("rb") as file:
            return _format_of(file)
    except OSError:
        return None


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
    region: Region | None = None,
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
        return _pixels(picture, max_side, frame, levels, region)


def read_array(
    pixels: Bytes,
    *,
    max_side: int | None = None,
    frame: int | None = None,
    region: Region | None = None,
) -> Bytes:
    """Do as `read_image` would if these grey, RGB or RGBA bytes were in a PNG file."""
    image = Image.fromarray(pixels)
    try:
        return _pixels(Picture(image.size, lambda _: image), max_side, frame, None, region)
    except RefusalError as error:
        raise UnreadableError("Cannot read an image in memory", *error.args) from error


def _pixels(
    picture: Picture,
    max_side: int | None,
    frame: int | None,
    levels: Levels | None,
    region: Region | None,
) -> Bytes:
    box = picture.box_of(region) if region else None
    size = region[2:] if region else picture.upright_size
    side = min(frame or max(size), max_side or frame or max(size))
    scale = side / max(size)
    rgb = as_srgb(picture, 1, levels).crop(box) if box else as_srgb(picture, scale, levels)
    target = (max(1, round(size[0] * scale)), max(1, round(size[1] * scale)))
    if scale > 1:
        return vision.enlarged(np.asarray(rgb), target)
    return np.array(rgb.resize(target, Image.Resampling.BICUBIC))


def inspect_image(path: Path, content: str, *, decode: bool) -> Fingerprint:
    """Read the header, and the pixels too if `decode` is set or they have more than 8 bits."""
    with opened(path) as picture:
        is_decoded = decode or picture.is_deep
        pixels = picture.decode(_THUMBNAIL_SIDE / max(picture.size)) if is_decoded else None
        if has_unusable_profile(picture):
            picture.doubts["unusable profile"] = ""
        if not (picture.is_deep and isinstance(pixels, Raster)):
            return picture.fingerprint(content, is_decoded)
        if not np.isfinite(pixels.values).all():
            picture.doubts["not a number"] = ""
        spread, levels = spread_of(pixels.values), stated_levels(picture, pixels)
        return picture.fingerprint(content, is_decoded)._replace(spread=spread, levels=levels)


@contextmanager
def opened(path: Path) -> Iterator[Picture]:
    """The file's picture. A failure to open or to decode it raises `UnreadableError`."""
    failure, kind = f"Cannot decode the image {path}", None
    try:
        with path.open("rb") as file:
            kind = _format_of(file)
            yield _picture(file, kind, path)
    except RefusalError as error:
        raise UnreadableError(failure, *error.args) from error
    except Image.DecompressionBombError as error:
        raise UnreadableError(failure, *TOO_LARGE) from error
    except MemoryError as error:
        raise UnreadableError(failure, "it does not fit into memory", "Shrink it.") from error
    except Exception as error:  # decoders raise every kind of error on content they do not expect
        if kind is None and isinstance(error, OSError):
            raise UnreadableError(failure, str(error.strerror), _REPLACE) from error
        detail = " ".join(str(error).split()).rstrip(".")[:200] or type(error).__name__
        cause = f"its {kind} data cannot be read ({detail})"
        raise UnreadableError(failure, cause, _SAVE_AGAIN) from error


def _format_of(file: BinaryIO) -> str | None:
    start = file.read(_SIGNATURE_BYTES)
    file.seek(0)
    return next((kind for kind, sign in _SIGNATURES.items() if re.match(sign, start, re.S)), None)


def _picture(file: BinaryIO, kind: str | None, path: Path) -> Picture:
    # Many RAW files are TIFFs whose first page is a small preview, so they are told by suffix.
    if kind == _RAW or (kind in ("TIFF", None) and path.suffix.lower() in RAW_SUFFIXES):
        raise RefusalError(*IS_RAW)
    if kind is None and not file.read(1):
        raise RefusalError("the file is empty", _REPLACE)
    if kind is None:
        raise RefusalError(f"its content is not {', '.join(READABLE_FORMATS)}", _SAVE_AGAIN)
    if kind not in (*READABLE_FORMATS, "HEIC"):
        raise RefusalError(f"its format is {kind}, which harness does not read", CONVERT)
    return open_tiff(file) if kind == "TIFF" else _open_with_pillow(file, kind)


def _open_with_pillow(file: BinaryIO, kind: str) -> Picture:
    """The header of a file in the format `kind`. It must stay open until it is decoded."""
    image = _open_heic(file) if kind == "HEIC" else _PILLOW_READERS[kind](file)
    refuse_if_too_large(*image.size)
    picture = Picture(
        image.size,
        partial(_decoded, image),
        profile=image.info.get("icc_profile"),
        colours=4 if image.mode == "CMYK" else 1 if image.mode in _GREY_MODES else 3,
        is_binary=image.mode == "1" and not image.has_transparency_data,
        is_lossy=kind in ("JPEG", "AVIF", "HEIC"),
    )
    # A JPEG's further images (MPO) are previews, depth maps or a second lens, and are not counted.
    if getattr(image, "is_animated", False):
        picture.doubts["several pages"] = ""
    if kind == "PNG":
        _complete_png(picture, image, _content(file))
    elif kind == "JPEG 2000":
        _complete_jpeg_2000(picture, _content(file))
    elif kind == "PNM":
        _complete_pnm(picture, image, file)
    try:
        # The base method reads the header alone; a PNG's own would decode the whole image.
        tag = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    except Exception:  # whatever is wrong with the tags, the pixels are still good
        picture.doubts["unreadable EXIF"] = ""
    else:
        picture.orientation = as_orientation(tag)
    return picture


def _open_heic(file: BinaryIO) -> ImageFile.ImageFile:
    try:
        import pillow_heif
    except ModuleNotFoundError:
        remedy = "Run `pip install pillow-heif`, or export it as JPEG."
        raise RefusalError("it is a HEIC file", remedy) from None
    pillow_heif.options.DECODE_THREADS = 1
    image: ImageFile.ImageFile = pillow_heif.HeifImageFile(file)
    return image


def _decoded(image: Image.Image, scale: float) -> Image.Image:
    # A JPEG decodes several times faster at a half or a quarter of its size.
    image.draft(None, (max(1, round(image.width * scale)), max(1, round(image.height * scale))))
    image.load()
    return image


def _content(file: BinaryIO) -> bytes:
    file.seek(0)  # Pillow seeks to the pixels when it decodes them
    return file.read()


def _complete_png(picture: Picture, image: ImageFile.ImageFile, content: bytes) -> None:
    """Pillow cuts 16-bit colours down to 8 bits, so libpng decodes those files."""
    after_header = image.tile[0][2] if image.tile else 0
    if any(content.find(name, after_header) >= 0 for name in (b"eXIf", b"profile type exif")):
        image.load()  # ImageMagick writes the tags after the pixels, where only decoding finds them
    if content[_PNG_DEPTH_AT] == 16:
        picture.is_deep = True
        if content[_PNG_COLOUR_TYPE_AT] == _PNG_GREY_WITH_ALPHA:  # which Pillow calls RGBA
            picture.colours = 1
        picture.decode = lambda _: _raster(imagecodecs.png_decode(content))


def _complete_jpeg_2000(picture: Picture, content: bytes) -> None:
    """Pillow gives neither its profile nor its depth, and cuts colours down to 8 bits."""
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


_SAY_THE_DEPTH = "give --bit-depth with the camera's number of bits"
# The message and the remedy of each kind. The files' details take the place of {}.
_DOUBTS = {
    "several pages": (
        "Some files have several pages or frames{}. Only the first of full size is read.",
        "If the pages are channels or a focus stack, merge them. If they are views, save each "
        "as a file.",
    ),
    "extra channels": (
        "Some files have channels that are neither colour nor transparency{}. The first three "
        "are read as red, green and blue, or the first of two as grey.",
        "If others matter, export those as an RGB image.",
    ),
    "unusable profile": (
        "The colour profile of some files cannot be applied to them, so they are read as sRGB.",
        "If their colours matter, export them as sRGB.",
    ),
    "unreadable EXIF": (
        "The EXIF tags of some files cannot be read, so they are not turned upright.",
        "If they lie on their side, turn them and save them again.",
    ),
    "not a number": (
        "Some images have pixels that are no finite number. NaN is read as black.",
        "If those lie on a specimen, fill them in.",
    ),
    "clipped": (
        "Some images have values outside the range that they are read on{}, and lose their "
        "highlights or shadows.",
        f"If that range is too narrow, {_SAY_THE_DEPTH}.",
    ),
    "faint": (
        "Some images fill under a sixteenth of the range that they are read on{}, so they are "
        "dark, or from a camera of fewer bits.",
        f"If all are from one camera, {_SAY_THE_DEPTH}. If not, export them at one depth.",
    ),
    "mask labels": (
        "Some masks have more than two values{}. Every label but the background counts as the "
        "specimen, and an unsure rim of 255 around numbered labels does not.",
        "If a label marks something else, such as a scale bar, erase it.",
    ),
    "shaded mask": (
        "Some masks have many shades. What is under half of the brightest is left out, and that "
        "is a large area in these.",
        "Save them as PNG, in black and white or with one value for each part.",
    ),
    "inverted mask": (
        "Some masks mark all four corners as the specimen, which is their bright or opaque part.",
        "If they mark the background, invert them. If not, clear a corner or remove them.",
    ),
    "blank mask": (
        "Some masks mark nothing, so their photographs are segmented.",
        "If they should mark a specimen, export them again.",
    ),
    "mask does not fit": (
        "Some masks have another aspect ratio than their photographs{}. They are not used, and "
        "those photographs are segmented.",
        "Export each mask for the whole photograph, at any scale.",
    ),
    "mask either way": (
        "Some masks fit their photographs both before and after those are turned by their EXIF "
        "tags, so they may lie beside the specimen.",
        "Save those photographs upright and without the tag, and turn their masks to match.",
    ),
}


def reading_doubts(contents: Mapping[Path, Fingerprint]) -> Iterator[Problem]:
    """A `Problem` for each kind of thing that is doubtful about files that can be read."""
    by_kind: dict[str, dict[Path, str]] = defaultdict(dict)
    for path, each in contents.items():
        for kind, detail in each.doubts:
            by_kind[kind][path] = detail
    counts = Counter(each.scale for each in contents.values() if each.scale)
    stopping = {"inverted mask", "mask either way"}  # the background may be scored
    if len(by_kind["faint"]) > max(2, counts.total() / 20):  # a few are badly exposed
        stopping.add("faint")
    for kind, (message, remedy) in _DOUBTS.items():
        if files := by_kind.get(kind):
            details = sorted(set(filter(None, files.values())))
            listed = "; ".join([*details[:3], "..."] if len(details) > 3 else details)
            told = message.format(f" ({listed})" if details else "")
            yield Problem(kind, told, remedy, sorted(files), kind in stopping)
    if len(counts) > 1:
        usual = max(sorted(counts), key=counts.__getitem__)
        yield Problem(
            "scales differ",
            f"Some images are read on another scale than those stored as {usual}, so their "
            "brightness may not be comparable.",
            "Export all images in one way, above all if the classes differ in it.",
            sorted(path for path, each in contents.items() if each.scale not in ("", usual)),
        )
