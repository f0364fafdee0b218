"""An open image file's stored pixels, and how they become upright 8-bit sRGB."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product
from typing import Literal

import imagecodecs
import numpy as np
from PIL import Image

from harness import limits
from harness.arrays import Array, Bytes
from harness.data.imaging.scales import opacity, own_levels, scaled
from harness.methods.samples import Fingerprint, Levels, Region

ColourSpace = Literal["grey", "inverted grey", "RGB", "CMYK"]

MAX_PIXELS = limits.PIXELS.most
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
# By the colour space that a profile's header names: littleCMS's name, and the channels.
_SPACES = {b"GRAY": ("gray", 1), b"RGB ": ("rgb", 3), b"CMYK": ("cmyk", 4)}
_MODES = {1: "L", 3: "RGB", 4: "CMYK"}
_SAME_AS_SRGB = 2
"""The many editions of the sRGB profile differ by this many levels."""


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
    space: ColourSpace = "RGB"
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
        doubts: the details of what is doubtful about it, by the kinds of `reading_doubts`.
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

    def box_of(self, region: Region) -> tuple[int, int, int, int]:
        """The (left, top, right, bottom) of a region, which must lie within the upright picture."""
        x, y, width, height = region
        across, down = self.upright_size
        if not is_within(region, across, down):
            cause = (
                f"the region of {width}x{height} at ({x}, {y}) is not within its {across}x{down}"
            )
            raise RefusalError(cause, "Give the region in the upright photograph's pixels.")
        return x, y, x + width, y + height

    def fingerprint(self, content: str, is_decoded: bool) -> Fingerprint:
        doubts = tuple(self.doubts.items())
        return Fingerprint(content, *self.upright_size, is_decoded, self.orientation, doubts)


def refuse_if_too_large(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise RefusalError(*TOO_LARGE)


def as_orientation(tag: object) -> int:
    """An EXIF orientation from 1 to 8. Any other value counts as 1, as it does in viewers."""
    return next((number for number in _TURNS if number == tag), 1)


def upright(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image


def is_within(region: Region, across: int, down: int) -> bool:
    """Whether it has any pixels, and all of them lie in a picture of that size."""
    x, y, width, height = region
    return 0 <= x < x + width <= across and 0 <= y < y + height <= down


def as_srgb(picture: Picture, scale: float, levels: Levels | None) -> Image.Image:
    """Decode it to an upright RGB image, with white in place of transparency.

    Args:
        picture: the open file.
        scale: the share of its size that is needed. The image may be larger than that.
        levels: the values that stand for black and for white, unless the file states them.
    """
    pixels, profile = picture.decode(scale), _profile_to_apply(picture)
    if isinstance(pixels, Raster):
        levels = stated_levels(picture, pixels) or levels or own_levels(pixels.values)
        image = _from_raster(pixels, profile, Levels(*levels))  # a worker gets them as a list
    else:
        image = _with_profile(pixels, profile) if profile else pixels
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return upright(image if image.mode == "RGB" else image.convert("RGB"), picture.orientation)


def stated_levels(picture: Picture, raster: Raster) -> Levels | None:
    """The values of black and white, if the file's tags or its profile state them."""
    if raster.white is not None:
        return Levels(0, raster.white)
    if raster.values.dtype == np.uint16 and _profile_to_apply(picture):
        return Levels(0, 65535)
    return None


def has_unusable_profile(picture: Picture) -> bool:
    """Whether it has a profile other than sRGB, which cannot be applied to it."""
    if not picture.profile or _profile_to_apply(picture):
        return False
    return _changes_colours(picture.profile) is not False


def _profile_to_apply(picture: Picture) -> bytes | None:
    """Its profile, unless that is sRGB, cannot be used, or is for other channels than it has."""
    if not (picture.profile and _changes_colours(picture.profile)):
        return None
    channels = _SPACES[picture.profile[16:20]][1]
    # A grey image often keeps the RGB profile of its original.
    fits = channels == picture.colours or (channels, picture.colours) == (3, 1)
    return picture.profile if fits else None


@lru_cache(maxsize=32)
def _changes_colours(profile: bytes) -> bool | None:
    """Whether an ICC profile describes anything but sRGB. None if it cannot be used."""
    if profile[16:20] not in _SPACES:
        return False if profile[16:20] == b"Lab " else None  # Lab is converted as it is read
    channels = _SPACES[profile[16:20]][1]
    probe = np.array([list(product((0, 8, 32, 96, 160, 224, 255), repeat=channels))], np.uint8)
    try:
        converted = _in_srgb(probe, profile)
    except (imagecodecs.CmsError, ValueError):
        return None
    return channels == 4 or bool(np.abs(converted - probe.astype(int)).max() > _SAME_AS_SRGB)


def _with_profile(image: Image.Image, profile: bytes) -> Image.Image:
    # Pillow warns if a palette with transparency is converted to a mode without in one step.
    rgba = image.convert("RGBA") if image.has_transparency_data else None
    colours = (rgba or image).convert(_MODES[_SPACES[profile[16:20]][1]])
    converted = Image.fromarray(_in_srgb(np.atleast_3d(np.asarray(colours)), profile))
    if rgba:
        converted.putalpha(rgba.getchannel("A"))
    return converted


def _from_raster(raster: Raster, profile: bytes | None, levels: Levels) -> Image.Image:
    alpha = None if raster.alpha is None else opacity(raster.alpha)
    # A linear profile spreads the darkest values, so it is given more than 8 bits of them.
    values = scaled(raster.values, levels, np.uint16 if profile else np.uint8)
    full = np.iinfo(values.dtype).max
    if raster.premultiplied and alpha is not None:
        straight = values * (np.float32(255) / np.maximum(alpha, 1))[..., None]
        values = np.minimum(np.rint(straight), full).astype(values.dtype)
    if raster.space == "inverted grey":
        values = full - values
    if profile:
        values = _in_srgb(values, profile)
    height, width, channels = values.shape
    image = Image.frombytes(_MODES[channels], (width, height), values.tobytes())
    if alpha is not None:
        image = image.convert("RGB")
        image.putalpha(Image.fromarray(alpha))
    return image


def _in_srgb(values: Array, profile: bytes) -> Bytes:
    space, channels = _SPACES[profile[16:20]]
    values = np.ascontiguousarray(np.broadcast_to(values, (*values.shape[:2], channels)))
    flags = int(imagecodecs.CMS.FLAGS.BLACKPOINTCOMPENSATION)
    if values.dtype == np.uint16:  # or littleCMS interpolates coarsely, and shifts dark colours
        flags |= imagecodecs.CMS.FLAGS.NOOPTIMIZE
    rgb = imagecodecs.cms_transform(
        values[..., 0] if channels == 1 else values,
        profile,
        imagecodecs.cms_profile("srgb"),
        colorspace=space,
        outcolorspace="rgb",
        outdtype=np.uint8,
        intent=imagecodecs.CMS.INTENT.RELATIVE_COLORIMETRIC,
        flags=flags,
    )
    return np.asarray(rgb, np.uint8)
