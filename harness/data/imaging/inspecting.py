"""What a fingerprint holds of an image or a mask, beside its content."""

from pathlib import Path

from harness.data.imaging.colour import changes_colours, profile_to_apply, stated_levels
from harness.data.imaging.depth import lacks_numbers, spread_of
from harness.data.imaging.masks import marked_specimen
from harness.data.imaging.opening import opened
from harness.data.imaging.picture import Picture, Raster
from harness.methods.samples import Fingerprint

_THUMBNAIL_SIDE = 16


def inspect_image(path: Path, content: str, *, decode: bool) -> Fingerprint:
    """Read the header, and the pixels too if `decode` is set or they have more than 8 bits."""
    with opened(path) as picture:
        is_decoded = decode or picture.is_deep
        pixels = picture.decode(_THUMBNAIL_SIDE / max(picture.size)) if is_decoded else None
        unused = None if profile_to_apply(picture) else picture.profile
        if unused and changes_colours(unused) is not False:
            picture.doubts["unusable profile"] = ""
        if not (picture.is_deep and isinstance(pixels, Raster)):
            return _fingerprint(picture, content, is_decoded)
        if lacks_numbers(pixels.values):
            picture.doubts["not a number"] = ""
        levels = stated_levels(picture, pixels)
        found = _fingerprint(picture, content, is_decoded)
        return found._replace(spread=spread_of(pixels.values), levels=levels)


def inspect_mask(path: Path, content: str, *, decode: bool) -> Fingerprint:
    """Read the pixels too, unless `decode` is not set and they have one bit each."""
    with opened(path) as picture:
        is_decoded = decode or not picture.is_binary
        if is_decoded:
            marked_specimen(picture)
        return _fingerprint(picture, content, is_decoded)


def _fingerprint(picture: Picture, content: str, is_decoded: bool) -> Fingerprint:
    doubts = tuple(picture.doubts.items())
    return Fingerprint(content, *picture.upright_size, is_decoded, picture.orientation, doubts)
