"""Reading image files into arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from harness.arrays import Bools, Bytes
from harness.errors import FileError

# Pillow's other readers include one that runs Ghostscript.
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "PPM")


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
        ImageOps.exif_transpose(image, in_place=True)
        rgb = _as_rgb(image)
        target = (max(1, round(size[0] * scale)), max(1, round(size[1] * scale)))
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
    try:
        # Given a name, Pillow maps a plain TIFF into memory, and scrambles one that is rotated.
        with path.open("rb") as file, Image.open(file, formats=_FORMATS) as image:
            yield image
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        if isinstance(error, UnidentifiedImageError):
            empty = path.stat().st_size == 0
            cause = "the file is empty" if empty else f"it is not {', '.join(_FORMATS)}"
        else:
            cause = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise FileError(
            f"Cannot decode the image {path}: {cause}. "
            "Replace it with a good copy, or move it out of the dataset."
        ) from error


def _displayed_size(image: Image.Image) -> tuple[int, int]:
    # The base method reads the header alone; a PNG's own would decode the whole image.
    orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    on_its_side = orientation in (5, 6, 7, 8) and image.format != "TIFF"  # TIFF's size is turned
    return (image.height, image.width) if on_its_side else image.size


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # `convert` would clip these at 255
        values = np.asarray(image, np.float64)
        full = next((top for top in (1, 255, 1023, 4095, 16383) if values.max() <= top), 65535)
        image = Image.fromarray(np.clip(np.rint(values * (255 / full)), 0, 255).astype(np.uint8))
    if image.has_transparency_data:
        rgba = image.convert("RGBA")
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), rgba)
    return image.convert("RGB")
