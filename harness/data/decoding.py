"""Reading image files into arrays."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from harness import vision
from harness._utils.errors import UnreadableError
from harness.arrays import Array, Bools, Bytes
from harness.data.listing import HEIC_SUFFIXES, RAW_SUFFIXES

MAX_PIXELS = 170_000_000
# Pillow's other readers include one that runs Ghostscript.
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "PPM")
_REPLACE = "Replace it with a good copy, or move it out of the dataset."
_TOO_LARGE = f"it has more than {MAX_PIXELS // 10**6} million pixels", "Shrink it."
_BITS_PER_SAMPLE = 258

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # we have a limit
warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")  # of tags, which name no file


def has_deep_colour(path: Path) -> bool:
    """Whether it has 16 bits in each of several channels."""
    if path.suffix.lower() in (".jpg", ".jpeg"):
        return False
    with _opened(path) as image:
        return _is_deep(image)


def image_size(path: Path) -> tuple[int, int]:
    """(width, height) as displayed, from the header."""
    with _opened(path) as image:
        return _displayed_size(image)


def read_image(path: Path, *, max_side: int | None = None, frame: int | None = None) -> Bytes:
    """Upright RGB, with its long side at `frame` and at most `max_side`."""
    with _opened(path) as image:
        size = _displayed_size(image)
        side = min(frame or max(size), max_side or frame or max(size))
        scale = side / max(size)
        # A JPEG decodes several times faster at a half or a quarter of its size.
        image.draft(None, (max(1, round(image.width * scale)), max(1, round(image.height * scale))))
        whole = _in_full_depth(image, path) if _is_deep(image) else image
        ImageOps.exif_transpose(whole, in_place=True)
        rgb = _as_rgb(whole)
        target = (max(1, round(size[0] * scale)), max(1, round(size[1] * scale)))
        if scale > 1:
            return vision.enlarged(np.asarray(rgb), target)
        return np.array(rgb.resize(target, Image.Resampling.BICUBIC))


def read_mask(path: Path, shape: tuple[int, int]) -> Bools:
    """A mask at any resolution, scaled to (height, width). The bright part is the specimen."""
    with _opened(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        levels = np.asarray(image if len(image.getbands()) == 1 else image.convert("L"))
        if image.mode == "P":
            levels = np.asarray(image.convert("L"))
    binary = Image.fromarray((levels > levels.max() / 2) * np.uint8(255))
    return np.asarray(binary.resize(shape[::-1], Image.Resampling.BILINEAR)) > 127


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    failure = f"Cannot decode the image {path}"
    formats = _formats_for(path, failure)
    try:
        # Given a name, Pillow maps a plain TIFF into memory, and scrambles one that is rotated.
        with path.open("rb") as file, Image.open(file, formats=formats) as image:
            if image.width * image.height > MAX_PIXELS:
                raise UnreadableError(failure, *_TOO_LARGE)
            yield image
    except Image.DecompressionBombError as error:
        raise UnreadableError(failure, *_TOO_LARGE) from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError) as error:
        if isinstance(error, UnidentifiedImageError):
            kinds = f"it is damaged, or not {', '.join(_FORMATS)}"
            cause = "the file is empty" if path.stat().st_size == 0 else kinds
        else:
            cause = getattr(error, "strerror", None) or str(error).strip().rstrip(".")
        raise UnreadableError(failure, cause, _REPLACE) from error


def _formats_for(path: Path, failure: str) -> tuple[str, ...]:
    # Many RAW files are TIFFs whose first page is a small preview, which must not pass for them.
    if path.suffix.lower() in RAW_SUFFIXES:
        raise UnreadableError(failure, "it is a camera RAW file", "Export it as TIFF or JPEG.")
    if path.suffix.lower() not in HEIC_SUFFIXES:
        return _FORMATS
    if not find_spec("pillow_heif"):
        remedy = "Run `pip install pillow-heif`, or export it as JPEG."
        raise UnreadableError(failure, "it is a HEIC file", remedy)
    import pillow_heif

    pillow_heif.register_heif_opener(decode_threads=1)
    return (*_FORMATS, "HEIF")


def _is_deep(image: Image.Image) -> bool:
    if image.mode not in ("RGB", "RGBA"):
        return False
    if image.format == "TIFF":
        return 16 in np.ravel(image.getexif().get(_BITS_PER_SAMPLE, 8))
    return image.format == "PNG" and ";16" in str(getattr(image, "tile", ""))


def _in_full_depth(image: Image.Image, path: Path) -> Image.Image:
    """Pillow keeps only each sample's high byte, which holds 4 of 12 bits."""
    import cv2  # slow to import

    image.load()  # it tells a damaged file better
    values = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None or values.ndim != 3:
        raise ValueError("its 16-bit layout is not supported")
    colour, alpha = values[..., 2::-1], values[..., 3:]  # each may use its own number of bits
    deep = Image.fromarray(np.dstack([_as_bytes(colour), _as_bytes(alpha)]))
    if image.format != "TIFF":  # which OpenCV has turned already
        deep.info["exif"] = image.getexif().tobytes()
    return deep


def _as_bytes(values: Array) -> Bytes:
    """Files seldom say how many of their 16 bits are used, so the brightest value has to."""
    highest = values.max(initial=0)
    full = next((top for top in (1, 255, 1023, 4095, 16383) if highest <= top), 65535)
    return np.asarray(np.clip(np.rint(values * (255 / full)), 0, 255), np.uint8)


def _displayed_size(image: Image.Image) -> tuple[int, int]:
    # The base method reads the header alone; a PNG's own would decode the whole image.
    orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    on_its_side = orientation in (5, 6, 7, 8) and image.format != "TIFF"  # TIFF's size is turned
    return (image.height, image.width) if on_its_side else image.size


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # `convert` would clip these at 255
        image = Image.fromarray(_as_bytes(np.asarray(image, np.float64)))
    if image.has_transparency_data:
        rgba = image.convert("RGBA")
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), rgba)
    return image.convert("RGB")
