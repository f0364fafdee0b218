"""Drawing dishes of animals, with what a real photograph has besides: a rim, glare and litter."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from harness.arrays import Array, Bools, Bytes, Floats
from harness.errors import HarnessError
from harness.vision.dishes import Animal
from harness.vision.pieces import box_around, grown

WHITE = (0.88, 0.93, 0.93)
_TRIES = 300
_FLOOR = 0.45  # its radius, as a share of the photograph's short side


class Dish(NamedTuple):
    """`animals` has one for each cut-out, in their order."""

    pixels: Bytes
    animals: list[Animal]


def curled(skin: Array, curl: float, scale: float) -> Array:
    """A straight RGBA picture, bent so that its middle row turns by `curl` radians in all.

    That row keeps its length, times `scale`.
    """
    height, width = skin.shape[:2]
    if scale < 1:
        skin = cv2.GaussianBlur(skin, (0, 0), 0.4 / scale)
    radius = width / np.copysign(max(abs(curl), 0.01), curl)
    reach = np.arange(-0.6 * width, 0.6 * width, 1 / scale)
    x, y = np.meshgrid(reach, np.sign(radius) * (radius - reach))
    along = abs(radius) * np.arctan2(x, y) + width / 2
    across = np.sign(radius) * (abs(radius) - np.hypot(x, y)) + height / 2
    return _trimmed(
        cv2.remap(skin, along.astype(np.float32), across.astype(np.float32), cv2.INTER_LINEAR)
    )


def draw_dish(
    cut_outs: Sequence[Array],
    size: tuple[int, int],
    random: np.random.Generator,
    *,
    floor: Sequence[float] = WHITE,
    touching: float = 0.0,
) -> Dish:
    """Spread premultiplied RGBA pictures in a round dish, each turned at random.

    Args:
        size: the photograph's width and height.
        floor: its colour, from 0 to 1.
        touching: the share of the animals that are pushed against another.
    """
    width, height = size
    unit, centre, radius = max(size) / 1000, (width // 2, height // 2), round(_FLOOR * min(size))
    scene = np.empty((height, width, 3), np.float32)
    scene[:] = np.multiply(floor, random.uniform(0.3, 1.0))
    cv2.circle(scene, centre, radius, tuple(floor), -1, cv2.LINE_AA)
    rim = tuple(np.multiply(floor, random.uniform(0.4, 0.8)))
    cv2.circle(scene, centre, radius + round(4 * unit), rim, round(8 * unit), cv2.LINE_AA)
    walled = cv2.circle(
        np.ones((height, width), np.uint8), centre, radius - round(6 * unit), (0,), -1
    )
    taken, others = walled.view(np.bool_), np.zeros((height, width), np.bool_)

    def lay(picture: Array, touches: bool = False) -> Animal:
        mask = picture[..., 3] > 0.5
        x, y = _place(grown(picture[..., 3] > 0, round(5 * unit)), taken | others, random)
        if touches and others.any():
            x, y = _pushed(mask, x, y, others, taken)
        window = np.s_[y : y + mask.shape[0], x : x + mask.shape[1]]
        scene[window] = picture[..., :3] + scene[window] * (1 - picture[..., 3:])
        return Animal(mask, x, y)

    for picture in _litter(unit, floor, random):
        thing = lay(picture)
        taken[thing.y :, thing.x :][: len(picture), : picture.shape[1]] |= picture[..., 3] > 0
    animals = []
    for picture in cut_outs:
        turned = _padded(_turned(picture, random.uniform(0, 360)), round(5 * unit))
        animals.append(own := lay(turned, random.random() < touching).cropped())
        others[own.y :, own.x :][: len(own.mask), : own.mask.shape[1]] |= own.mask
    light = random.normal(1, 0.025, (3, 4)).astype(np.float32)
    scene *= cv2.resize(light, size, interpolation=cv2.INTER_CUBIC)[..., None]
    scene += random.standard_normal((height, width, 1), np.float32) * 0.008
    return Dish(np.clip(scene * 255, 0, 255).astype(np.uint8), animals)


def _place(mask: Bools, taken: Bools, random: np.random.Generator) -> tuple[int, int]:
    room = np.subtract(taken.shape, mask.shape)
    for y, x in random.integers(room, size=(_TRIES, 2)).tolist() if room.min() > 0 else ():
        if not _meets(mask, x, y, taken):
            return x, y
    raise HarnessError("The animals do not fit into a dish. Ask for more dishes, or fewer animals.")


def _pushed(mask: Bools, x: int, y: int, others: Bools, taken: Bools) -> tuple[int, int]:
    """Towards the nearest animal, until it touches that or is stopped by something else."""
    gaps = np.argwhere(others[::4, ::4]) * 4 - np.argwhere(mask).mean(axis=0) - (y, x)
    gap = gaps[np.linalg.norm(gaps, axis=1).argmin()]
    for down, right in np.linspace((0, 0), gap, int(np.abs(gap).max()) + 1).round().astype(int):
        if min(x + right, y + down) < 0 or _meets(mask, x + right, y + down, taken):
            break
        if _meets(mask, x + right, y + down, others):
            return int(x + right), int(y + down)
    return x, y


def _meets(mask: Bools, x: int, y: int, taken: Bools) -> bool:
    under = taken[y : y + mask.shape[0], x : x + mask.shape[1]]
    return under.shape != mask.shape or bool(under[mask].any())


def _litter(unit: float, floor: Sequence[float], random: np.random.Generator) -> list[Floats]:
    """A label, a scale bar, glare and two loose legs."""

    def sheet(width: float, height: float) -> Bytes:
        return np.zeros((round(height * unit), round(width * unit)), np.uint8)

    def at(*points: tuple[float, float]) -> Array:
        return np.asarray(np.multiply(points, unit).round(), np.int32)

    def inked(shape: Array, colour: Sequence[float]) -> Floats:
        return np.asarray(shape[..., None] / 255 * (*colour, 1), np.float32)

    def write(shape: Array, text: str, corner: tuple[float, float]) -> Array:
        start, thickness = at(corner)[0].tolist(), max(1, round(1.2 * unit))
        cv2.putText(shape, text, start, cv2.FONT_HERSHEY_SIMPLEX, 0.5 * unit, (255,), thickness)
        return shape

    ink = (0.05, 0.05, 0.08) if max(floor) > 0.5 else (0.95, 0.95, 0.95)
    label = inked(sheet(90, 30) + 255, (0.97, 0.96, 0.9))
    label[write(sheet(90, 30), f"Site {random.integers(100)}", (8, 21)) > 127, :3] = 0.1
    bar = cv2.fillPoly(sheet(80, 36), [at((4, 26), (76, 26), (76, 31), (4, 31))], (255,))
    glare = cv2.circle(sheet(70, 70), at((35, 35))[0].tolist(), round(12 * unit), (255,), -1)
    glare = cv2.GaussianBlur(glare, (0, 0), random.uniform(1, 7) * unit)
    legs = []
    for knee in random.uniform((15, 14), (30, 28), (2, 2)):
        joints, width = at((3, 3), tuple(knee), (44, 3)), round(random.uniform(1, 3) * unit)
        leg = cv2.polylines(sheet(48, 32), [joints], False, (255,), max(1, width), cv2.LINE_AA)
        legs.append(_turned(inked(leg, (0.5, 0.35, 0.2)), random.uniform(0, 360)))
    pictures = _turned(label, random.normal(0, 8)), inked(write(bar, "5 mm", (16, 19)), ink)
    return [_padded(p, round(5 * unit)) for p in (*pictures, inked(glare, (1, 1, 1)), *legs)]


def _turned(picture: Array, degrees: float) -> Array:
    height, width = picture.shape[:2]
    side = int(np.hypot(height, width)) + 2
    pose = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
    pose[:, 2] += (side - width) / 2, (side - height) / 2
    return _trimmed(cv2.warpAffine(picture, pose, (side, side)))


def _trimmed(picture: Array) -> Array:
    return picture[box_around(picture[..., 3] > 0)]


def _padded(picture: Array, by: int) -> Array:
    return np.pad(picture, ((by, by), (by, by), (0, 0)))
