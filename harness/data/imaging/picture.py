"""What every format's reader gives: a header at once, and the stored pixels when asked."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from PIL import Image

from harness.arrays import Array

MAX_PIXELS = 170_000_000
TOO_LARGE = f"it has more than {MAX_PIXELS // 10**6} million pixels", "Shrink it."
CONVERT = "Export it as PNG, JPEG or an RGB TIFF."
IS_RAW = "it is a camera RAW file", "Export it as TIFF or JPEG."

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
ON_ITS_SIDE = (5, 6, 7, 8)


class RefusalError(Exception):
    """A reader will not read a file. The arguments are the cause and the remedy."""


@dataclass(frozen=True)
class Raster:
    """Stored values that Pillow has no mode for, or would cut down to 8 bits.

    Attributes:
        values: (height, width, channels), of any number type.
        alpha: (height, width), or None where there is no transparency.
        space: what the channels are. In "inverted grey", the lowest value is white.
        white: the value of full intensity, where the file states it.
        premultiplied: whether `values` have been multiplied by `alpha`.
    """

    values: Array
    alpha: Array | None = None
    space: Literal["grey", "inverted grey", "RGB", "CMYK"] = "RGB"
    white: float | None = None
    premultiplied: bool = False


@dataclass
class Picture:
    """An open image file.

    Attributes:
        size: (width, height) as stored.
        decode: gives the pixels as stored. It may shrink them, down to the given share of `size`.
        orientation: the EXIF number of the turn that makes it upright.
        profile: its ICC profile.
        colours: its number of colour channels: 1, 3 or 4.
        is_binary, is_deep: whether a value takes one bit, or more than 8.
        is_lossy: whether its format blurs values.
        doubts: the details of what is doubtful about it, by the kinds of `reporting.py`.
    """

    size: tuple[int, int]
    decode: Callable[[float], Image.Image | Raster]
    orientation: int = 1
    profile: bytes | None = None
    colours: int = 3
    is_binary: bool = False
    is_deep: bool = False
    is_lossy: bool = False
    doubts: dict[str, str] = field(default_factory=dict)

    @property
    def upright_size(self) -> tuple[int, int]:
        return (self.size[1], self.size[0]) if self.orientation in ON_ITS_SIDE else self.size


def refuse_if_too_large(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise RefusalError(*TOO_LARGE)


def as_orientation(tag: object) -> int:
    """An EXIF orientation from 1 to 8. Any other value counts as 1, as it does in viewers."""
    return next((number for number in _TURNS if number == tag), 1)


def without_alpha(image: Image.Image, mode: str) -> Image.Image:
    """Pillow warns if a palette with transparency is converted to such a mode in one step."""
    return (image.convert("RGBA") if image.has_transparency_data else image).convert(mode)


def upright(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image
