"""Drawing synthetic larvae, and writing them in STONEFLY9's layout.

An order sets the build, a family sets the coarse markings, and a taxon sets a fine pattern, so
close relatives differ in texture alone. Colour and size say little.
"""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from harness import locations
from harness.arrays import Array, Bools, Bytes, Floats
from harness.errors import HarnessError
from harness.output import atomic_folder, is_occupied
from harness.parallel import thread_map

_RECIPE = "SYNTHETIC.json"
_GENERATOR_VERSION = 2
_JPEG_COMMENT = b"harness synthetic image"
_FOLDS = 3
_SKIN = (384, 192)  # a specimen's pixels along and across its body
BODY_LENGTH = (_SKIN[0] - 1) / 1.4
"""In the pixels of what `draw_specimen` gives."""
_MAX_DRAWN_SIDE = 1280
_LEAST_DISH = 480


def write_synthetic(
    folder: Path | str,
    *,
    taxa: int = 6,
    specimens: int = 90,
    images: int = 270,
    size: tuple[int, int] = (320, 240),
    seed: int = 0,
    dishes: int = 0,
    mixed: bool = False,
) -> Path:
    """Draw larvae, and write their images, their masks and a `taxonomy.csv`.

    Args:
        folder: a new or an empty folder. It appears only once it is complete.
        taxa: the number of classes.
        specimens, images: totals over all the classes.
        size: each image's width and height.
        seed: the same arguments give the same pictures.
        dishes: spread the specimens over so many dishes, in place of their own images. Each dish
            has one taxon, and lies in its folder.
        mixed: put all the taxa into each dish, as in a sample that is to be identified.

    Returns:
        The folder, as an absolute path.
    """
    target = Path(folder).expanduser().absolute()
    _check_request(target, taxa, specimens, specimens if dishes else images, size, seed)
    _check_dishes(dishes, mixed, taxa, specimens, size)
    kinds = [make_taxon(number, seed) for number in range(taxa)]

    def write_specimen(root: Path, number: int) -> None:
        taxon, rank = kinds[number % taxa], number // taxa
        random = np.random.default_rng([seed, 3, number])
        skin, length = draw_specimen(taxon, random), random.uniform(0.65, 0.85)
        fold = f"set{rank % _FOLDS}"
        photos, masks = (
            root / "images" / taxon.name / fold,
            root / "segmentation" / fold / taxon.name,
        )
        for place in (photos, masks):
            place.mkdir(parents=True, exist_ok=True)
        for view in range(images // specimens + (number < images % specimens)):
            pixels, mask = photograph(skin, length, size, random)
            stem = f"{taxon.name.title()}_{rank + 1}-specimen-i{view + 1:03}-s000"
            Image.fromarray(pixels).save(photos / f"{stem}.jpg", quality=90, comment=_JPEG_COMMENT)
            Image.fromarray(mask).save(masks / f"{stem}.seg.png")

    def write_dish(root: Path, number: int) -> list[dict[str, object]]:
        count = specimens // dishes + (number < specimens % dishes)
        own = [kinds[(number + n * mixed) % taxa] for n in range(count)]
        name = f"sample-{number + 1}" if mixed else f"{own[0].name}/dish-{number // taxa + 1}"
        pixels, animals = _dish_of(own, size, np.random.default_rng([seed, 4 + mixed, number]))
        (path := root / f"{name}.jpg").parent.mkdir(exist_ok=True)
        Image.fromarray(pixels).save(path, quality=92, comment=_JPEG_COMMENT)
        return [{"path": f"{name}.jpg", **animal} for animal in animals]

    taxonomy = ["label,family,order", *(f"{t.name},{t.family},{t.order}" for t in kinds)]
    if dishes:  # with a made-up equation for the dry mass
        taxonomy = [f"{taxonomy[0]},a,b", *(f"{line},0.005,2.7" for line in taxonomy[1:])]
    totals = {"taxa": taxa, "specimens": specimens, "images": dishes or images}
    recipe = {"generator": _GENERATOR_VERSION, "seed": seed, **totals, "size": size}
    remedy = "Choose a folder that you can write to."
    locations.make_folder(target.parent, remedy)
    try:
        with atomic_folder(target) as staged:
            threads = min(4, os.cpu_count() or 1)
            if dishes:
                drawn = thread_map(partial(write_dish, staged), range(dishes), threads)
                recipe["animals"] = [animal for own in drawn for animal in own]
            else:
                list(thread_map(partial(write_specimen, staged), range(specimens), threads))
            (staged / "taxonomy.csv").write_text("\n".join(taxonomy) + "\n", encoding="utf-8")
            (staged / _RECIPE).write_text(json.dumps(recipe) + "\n", encoding="utf-8")
    except OSError as error:
        raise HarnessError(f"Cannot write to {target}: {error.strerror}. {remedy}") from error
    return target


def is_synthetic(image: Path) -> bool:
    """Whether an image has the generator's mark, which survives copying it elsewhere."""
    try:
        with image.open("rb") as file:
            return _JPEG_COMMENT in file.read(128)
    except OSError:
        return False  # fingerprinting reports it


def _check_request(
    target: Path, taxa: int, specimens: int, images: int, size: tuple[int, int], seed: int
) -> None:
    if taxa < 2 or seed < 0:
        raise HarnessError("--taxa must be at least 2, and --seed at least 0.")
    if specimens < 2 * taxa or images < specimens:
        raise HarnessError(
            f"--specimens and --images are totals. {taxa} taxa need at least {2 * taxa} specimens, "
            f"and each specimen an image; you asked for {specimens} specimens and {images} images."
        )
    if not all(32 <= side <= 8192 for side in size):
        raise HarnessError("Each side of --size must be from 32 to 8192 pixels.")
    if is_occupied(target):
        raise HarnessError(f"{target} already holds files. Name a new or an empty folder.")


def _check_dishes(
    dishes: int, mixed: bool, taxa: int, specimens: int, size: tuple[int, int]
) -> None:
    if mixed and not dishes:
        raise HarnessError("--mixed is for dishes. Add --dishes, or leave it out.")
    if dishes and not (1 if mixed else taxa) <= dishes <= specimens:
        raise HarnessError(
            "--dishes is a total. It must be no more than --specimens, and at least --taxa unless "
            "the dishes are --mixed."
        )
    if dishes and min(size) < max(_LEAST_DISH, max(size) / 2):
        raise HarnessError(
            f"A dish needs a --size whose short side is at least {_LEAST_DISH}, and half the long."
        )


@dataclass(frozen=True)
class _Design:
    """A synthetic taxon: its names, and the traits that its specimens vary around."""

    order: str
    family: str
    name: str
    build: Floats
    markings: Floats
    pattern: Floats


def make_taxon(number: int, seed: int) -> _Design:
    """Three taxa to a family, and two families to an order."""
    family, order = number // 3, number // 6

    def traits(rank: int, member: int) -> Floats:
        return np.random.default_rng([seed, rank, member]).random(6)

    names = f"order{order + 1:02}", f"family{family + 1:02}", f"syn{number + 1:02}"
    pattern = traits(2, number)
    pattern[0] = (number % 3 + pattern[0] / 2) / 3  # siblings never share their hatching
    return _Design(*names, traits(0, order), traits(1, family), pattern)


def draw_specimen(taxon: _Design, random: np.random.Generator) -> Array:
    """One individual, lying straight with its head on the left, as premultiplied float RGBA."""

    def varied(traits: Floats, amount: float) -> Floats:
        return np.clip(traits + random.normal(0, amount, len(traits)), 0, 1)

    build, markings = varied(taxon.build, 0.15), varied(taxon.markings, 0.2)
    pattern = varied(taxon.pattern, 0.09)
    along, across = np.meshgrid(
        np.linspace(-0.15, 1.25, _SKIN[0]), np.linspace(-0.35, 0.35, _SKIN[1])
    )
    girth = 0.10 + 0.04 * build[0]
    outline = np.array([0, 0.75, 0.85, 0.6, 1, 1, 0.75, 0.55 + 0.2 * build[1], 0.25, 0])
    stations = [0, 0.03, 0.1, 0.15, 0.21, 0.4, 0.48, 0.7, 0.98, 1]
    half_width = girth * np.interp(along, stations, outline)
    body = np.abs(across) < half_width
    side = np.abs(across) / np.maximum(half_width, 1e-3)

    segments = np.cos(2 * np.pi * along * (9 + 5 * markings[0])) * (along > 0.45)
    stripe = np.exp(-(((side - 0.7 * markings[1]) / 0.2) ** 2)) * (markings[2] - 0.3)
    angle, frequency = np.pi * (pattern[0] - 0.5), 13 + 9 * pattern[1]
    phase = along * np.cos(angle) + np.abs(across) * np.sin(angle) + 0.012 * _noise(random, 14)
    patch = np.exp(-(((along - 0.2 - 0.5 * pattern[2]) / 0.3) ** 2))
    hatching = np.cos(2 * np.pi * (frequency * phase + random.random())) * patch
    shade = 1 - 0.3 * side**2 + 0.13 * segments - 0.35 * stripe + 0.2 * hatching
    shade += 0.08 * _noise(random, 5) + 0.1 * _noise(random, 16)

    limbs = _limbs(girth, build, random)
    tint = np.array([0.66, 0.44, 0.22]) * random.uniform(0.6, 1.15) + random.normal(0, 0.02, 3)
    opacity = np.maximum(body, limbs)
    colour = np.where(body, shade, 1.1)[..., None] * tint
    return np.dstack([colour * opacity[..., None], opacity]).astype(np.float32)


def _dish_of(
    taxa: Sequence[_Design], size: tuple[int, int], random: np.random.Generator
) -> tuple[Bytes, list[dict[str, object]]]:
    """A dish with a specimen of each of these, and the label, the box and the length of each."""
    from harness.data.synthetic_dishes import curled, draw_dish  # OpenCV is slow to import

    lengths = random.uniform(0.7, 1, len(taxa)) * min(size) * min(0.12, 0.42 / len(taxa) ** 0.5)
    cut_outs = [
        curled(draw_specimen(taxon, random), random.uniform(-2, 2), length / BODY_LENGTH)
        for taxon, length in zip(taxa, lengths, strict=True)
    ]
    pixels, animals = draw_dish(cut_outs, size, random)
    return pixels, [
        {"label": t.name, "box": [a.x, a.y, *a.mask.shape[::-1]], "length_px": round(length, 1)}
        for t, a, length in zip(taxa, animals, lengths.tolist(), strict=True)
    ]


def photograph(
    skin: Array, length: float, size: tuple[int, int], random: np.random.Generator
) -> tuple[Bytes, Bools]:
    """One view, bent, rolled and turned, on blue. `length` is a share of the frame's width."""
    import cv2  # slow to import, and every command that loads a dataset imports this module

    width, height = size
    if max(size) > _MAX_DRAWN_SIDE:  # the skin has no more detail to give
        pixels, mask = photograph(skin, length, (-(-width // 2), -(-height // 2)), random)
        enlarged = np.asarray(cv2.resize(pixels, size), np.uint8)
        return enlarged, np.asarray(cv2.resize(mask * np.uint8(255), size)) > 127
    scale = length * min(width, height * 4 / 3) / _SKIN[0] * random.uniform(0.95, 1.05)
    if scale < 1:
        skin = cv2.GaussianBlur(skin, (0, 0), 0.4 / scale)
    x, y = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in _SKIN))
    bend, roll = float(random.normal(0, 0.0007)), float(random.uniform(0.8, 1))
    source_y = (y - _SKIN[1] / 2 - bend * (x - _SKIN[0] * 0.4) ** 2) / roll + _SKIN[1] / 2
    bent = cv2.remap(skin, x, source_y, cv2.INTER_LINEAR)
    pose = cv2.getRotationMatrix2D((_SKIN[0] / 2, _SKIN[1] / 2), random.uniform(0, 360), scale)
    pose[:, 2] += random.uniform(0.44, 0.56, 2) * size - np.array(_SKIN) / 2
    placed = cv2.warpAffine(bent, pose, size)

    light = cv2.resize(random.normal(1, 0.04, (3, 4)).astype(np.float32), size)
    light = light * np.interp(np.linspace(0, 1, width), [0, 0.04, 0.92, 1], [0.6, 1, 1, 0.55])
    background = light[..., None] * np.array([0.31, 0.53, 0.94], np.float32)
    for centre in (random.random((4, 2)) * size).astype(int).tolist():
        cv2.circle(background, centre, max(1, width // 250), (0.55, 0.7, 0.98), -1)  # bubbles
    picture = placed[..., :3] * float(random.uniform(0.85, 1.1)) + background * (
        1 - placed[..., 3:]
    )
    picture += random.standard_normal((height, width, 1), np.float32) * 0.012
    return np.clip(picture * 255, 0, 255).astype(np.uint8), placed[..., 3] > 0.5


def _noise(random: np.random.Generator, grain: int) -> Floats:
    import cv2

    coarse = random.standard_normal((_SKIN[1] // grain, _SKIN[0] // grain))
    return np.asarray(cv2.resize(coarse, _SKIN, interpolation=cv2.INTER_CUBIC), np.float64)


def _limbs(girth: float, build: Floats, random: np.random.Generator) -> Floats:
    """Six legs, two antennae and two tails."""
    import cv2

    canvas = np.zeros(_SKIN[::-1], np.uint8)
    leg, tail = 0.07 + 0.04 * build[2], 0.1 + 0.12 * build[3]
    for sign in (-1, 1):
        lines = [
            (7, [(at, girth * 0.8), (at + lean, girth + leg), (at + lean + 0.1, girth + leg * 1.2)])
            for at, lean in ((0.22, -0.05), (0.32, 0.02), (0.42, 0.07))
        ]
        lines += [
            (2, [(0.03, 0.04), (-0.06, 0.1), (-0.12, 0.2)]),
            (3, [(0.97, 0.01), (1 + tail, 0.08)]),
        ]
        for thickness, joints in lines:
            points = np.array(joints)
            points[1:] += random.normal(0, 0.015, points[1:].shape)
            pixels = (points * (1, sign) + (0.15, 0.35)) * _SKIN[0] / 1.4
            cv2.polylines(canvas, [pixels.astype(np.int32)], False, (255,), thickness, cv2.LINE_AA)
    return canvas / 255
