"""From stored pixels to 8-bit sRGB."""

from functools import lru_cache
from itertools import product

import imagecodecs
import numpy as np
from PIL import Image

from harness.arrays import Array, Bytes
from harness.data.imaging.depth import opacity, scaled
from harness.data.imaging.picture import Picture, Raster, without_alpha
from harness.methods.samples import Levels

# By the colour space that a profile's header names: littleCMS's name, and the channels.
_SPACES = {b"GRAY": ("gray", 1), b"RGB ": ("rgb", 3), b"CMYK": ("cmyk", 4)}
_MODES = {1: "L", 3: "RGB", 4: "CMYK"}
_SAME_AS_SRGB = 2
"""The many editions of the sRGB profile differ by this many levels."""


@lru_cache(maxsize=32)
def changes_colours(profile: bytes) -> bool | None:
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


def profile_to_apply(picture: Picture) -> bytes | None:
    """Its profile, unless that is sRGB, cannot be used, or is for other channels than it has."""
    if not (picture.profile and changes_colours(picture.profile)):
        return None
    channels = _SPACES[picture.profile[16:20]][1]
    # A grey image often keeps the RGB profile of its original.
    fits = channels == picture.colours or (channels, picture.colours) == (3, 1)
    return picture.profile if fits else None


def stated_levels(picture: Picture, raster: Raster) -> Levels | None:
    """The values of black and white, if the file's tags or its profile state them."""
    if raster.white is not None:
        return Levels(0, raster.white)
    if raster.values.dtype == np.uint16 and profile_to_apply(picture):
        return Levels(0, 65535)
    return None


def as_srgb(
    pixels: Image.Image | Raster, profile: bytes | None, levels: Levels | None
) -> Image.Image:
    """An RGB image, with white in place of transparency.

    Args:
        pixels: as they are stored.
        profile: an ICC profile that fits them, or None for sRGB.
        levels: the values of a `Raster` that stand for black and for white.
    """
    if isinstance(pixels, Raster):
        assert levels is not None
        image = _from_raster(pixels, profile, levels)
    elif profile:
        values = np.atleast_3d(
            np.asarray(without_alpha(pixels, _MODES[_SPACES[profile[16:20]][1]]))
        )
        image = Image.fromarray(_in_srgb(values, profile))
        if pixels.has_transparency_data:
            image.putalpha(pixels.convert("RGBA").getchannel("A"))
    else:
        image = pixels
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def lab_to_srgb(lab: Array) -> Array:
    """CIELAB under D50, as TIFF and ICC define it, to sRGB from 0 to 1."""
    rgb = imagecodecs.cms_transform(
        np.ascontiguousarray(lab, np.float32),
        imagecodecs.cms_profile("lab4"),
        imagecodecs.cms_profile("srgb"),
        colorspace="lab",
        outcolorspace="rgb",
    )
    return np.asarray(np.clip(rgb, 0, 1))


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
