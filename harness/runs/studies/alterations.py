"""Ways in which a photograph can be worse than those that a method was trained on."""

import io
from collections.abc import Callable
from typing import NamedTuple

from PIL import ImageFilter
from PIL.Image import Image, Resampling, Transpose
from PIL.Image import open as open_image


class Alteration(NamedTuple):
    """`moves_pixels` if the mask must be altered too."""

    description: str
    apply: Callable[[Image], Image]
    moves_pixels: bool = False


def _compressed(image: Image) -> Image:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=15)
    return open_image(file)


def _shrunk(image: Image) -> Image:
    return image.resize((max(1, image.width // 2), max(1, image.height // 2)), Resampling.BOX)


ALTERATIONS = {
    "blurred": Alteration(
        "by a Gaussian whose deviation is 1% of the long side",
        lambda image: image.filter(ImageFilter.GaussianBlur(max(image.size) / 100)),
    ),
    "darkened": Alteration("to half of each value", lambda image: image.point(lambda v: v // 2)),
    "turned": Alteration("by 90 degrees", lambda image: image.transpose(Transpose.ROTATE_90), True),
    "shrunk": Alteration("to half the width and height", _shrunk, True),
    "compressed": Alteration("as a JPEG file of quality 15", _compressed),
}
