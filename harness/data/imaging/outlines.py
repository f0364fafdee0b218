"""An animal in a dish, as if it had been photographed alone in the middle of a square frame."""

import base64
import io

import cv2
import numpy as np
from PIL import Image

from harness.arrays import Bools, Bytes, Ints
from harness.methods.samples import Outline, Region
from harness.vision.pieces import grown

_LONGEST_MASK = 640
_OTHER_THING = 0.1  # its difference from the floor, as a share of the floor's brightness
_HALO = 0.012  # of the frame


def packed_mask(mask: Bools) -> str:
    """A small PNG file in base64, which a table's cell or a task can hold."""
    image, file = Image.fromarray(mask * np.uint8(255)), io.BytesIO()
    image.thumbnail((_LONGEST_MASK, _LONGEST_MASK), Image.Resampling.BOX)
    image.point(lambda value: value > 100, "1").save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


def unpacked_mask(text: str) -> Bytes:
    """0 or 255. Raises `ValueError` or `OSError` if it is not what `packed_mask` gave."""
    image = Image.open(io.BytesIO(base64.b64decode(text, validate=True)), formats=["PNG"])
    if max(image.size) > _LONGEST_MASK:
        raise ValueError("the mask is too large")
    return np.asarray(image.convert("L"))


def frame_corner(region: Region, outline: Outline) -> tuple[int, int]:
    """The top left of its frame, which may reach beyond the photograph."""
    x, y, width, height = region
    return x + (width - outline.frame) // 2, y + (height - outline.frame) // 2


def frame_mask(region: Region, outline: Outline, side: int) -> Bools:
    """The animal's pixels in its frame, when that is scaled to `side`."""
    scale = side / outline.frame
    corner = np.subtract(region[:2], frame_corner(region, outline)) * scale
    (left, top), size = corner.round().astype(int), np.multiply(region[2:], scale).round()
    own = Image.fromarray(unpacked_mask(outline.mask))
    own = own.resize(tuple(size.clip(1).astype(int).tolist()), Image.Resampling.BILINEAR)
    frame = Image.new("L", (side, side))
    frame.paste(own, (left, top))
    return np.asarray(frame) > 127


def alone(photograph: Image.Image, region: Region, outline: Outline, side: int) -> Bytes:
    """Its frame, no larger than `side`. Its neighbours and the rim get the floor's colour."""
    (x, y), side = frame_corner(region, outline), min(side, outline.frame)
    crop = photograph.crop((x, y, x + outline.frame, y + outline.frame))
    pixels = np.array(crop.resize((side, side), Image.Resampling.BICUBIC, reducing_gap=2))
    own = _grown(frame_mask(region, outline, side), 2 * _HALO * side)
    steps = (np.arange(side) + 0.5) * outline.frame / side
    across, down = (
        (at + steps >= 0) & (at + steps < n) for at, n in zip((x, y), photograph.size, strict=True)
    )
    is_shown = np.outer(down, across)
    beside = pixels[::2, ::2][(_grown(own, 0.1 * side) & ~own & is_shown)[::2, ::2]]
    floor = np.median(beside if len(beside) else pixels[0], axis=0).round()
    red, green, blue = cv2.split(cv2.absdiff(pixels, np.append(floor, 0)))
    stands_out = cv2.max(cv2.max(red, green), blue) > _OTHER_THING * max(floor.max(), 100)
    hidden = _grown((stands_out & ~own) | ~is_shown, _HALO * side) & ~(own & is_shown)
    pixels[hidden] = floor
    return pixels


def polygon(region: Region, outline: Outline) -> list[Ints]:
    """The corners (n, 2) of each of its pieces, in the photograph's pixels."""
    mask = unpacked_mask(outline.mask)
    pieces = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    scale = np.divide(region[2:], mask.shape[::-1])
    corners = (cv2.approxPolyDP(own, max(0.7, max(mask.shape) / 250), True) for own in pieces)
    return [((own[:, 0] + 0.5) * scale + region[:2]).round().astype(int) for own in corners]


def _grown(mask: Bools, by: float) -> Bools:
    return grown(mask, max(1, round(by)))
