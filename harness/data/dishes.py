"""`--specimen dish`: a sample for each animal that a finder finds in a photograph."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from harness import limits, vision
from harness.arrays import Bools
from harness.data.contents import read_sample, refuse_if_changed
from harness.data.copies import find_copies
from harness.digests import digest, routine_versions
from harness.errors import HarnessError, Problem, defined_at, plugin_code
from harness.methods.registry import Registry
from harness.methods.samples import Outline, Sample
from harness.methods.stages import Stage
from harness.methods.workspace import Workspace
from harness.parallel import libraries_on_one_thread, thread_map
from harness.text import relative_path, suggestion

if TYPE_CHECKING:
    from harness.vision.dishes import Animal

DISH = "dish"
Fill = Sequence[float]
"""The least, the usual and the greatest share of its frame that an animal spans."""
USUAL_FILL: Fill = 0.75, 0.75, 0.75
SMALLEST_FRAME = 32
_LONGEST_SIDE = 3200  # that a finder sees
_MOST_AT_ONCE = 4  # dishes, each of which takes about 150 MB
_UNCOUNTED = "cannot be counted"


@dataclass(frozen=True)
class Finder:
    """A stage of the kind `finder`, with the values of its parameters."""

    stage: Stage
    values: dict[str, Any]

    @staticmethod
    def for_rule(rule: str | None, choice: str | None, registry: Registry) -> "Finder | None":
        """None unless the `--specimen` rule is `dish`. `choice` is what `--finder` says."""
        if rule != DISH:
            if choice:
                raise HarnessError(
                    "--finder looks in dishes. Add --specimen dish, or leave it out."
                )
            return None
        words = [word.strip() for word in (choice or "").split(",") if word.strip()]
        is_named = bool(words) and "=" not in words[0]
        stage = registry.stage("finder", words.pop(0) if is_named else registry.conventions.finder)
        values = {name: own.default for name, own in stage.parameters.items()}
        for name, _, text in (word.partition("=") for word in words):
            if name not in values:
                raise HarnessError(
                    f"The finder {stage.name} has no parameter {name}.{suggestion(name, values)} "
                    "Give --finder NAME,KEY=VALUE, as `harness stages` lists them."
                )
            values[name] = stage.parameters[name].validate(text)
        return Finder(stage, values)

    @property
    def key(self) -> list[Any]:
        stated = self.stage.identity(self.values) if self.stage.identity else {}
        return [
            self.stage.code,
            *(
                stated.get(name) or own.content_digest(value) or own.as_json(value)
                for name, own in self.stage.parameters.items()
                for value in [self.values[name]]
            ),
        ]


class _Found(NamedTuple):
    """One animal, in the photograph's pixels. `span` is its `extent`."""

    region: list[int]
    mask: str
    span: float
    length: float
    area: float
    doubt: str


class _RefusedError(Exception):
    """Raised past the cache, since a finder may also refuse for want of a file or of memory."""


class Searched(NamedTuple):
    """`refusals` has a `Problem` for each dish that cannot be counted, which stops a command."""

    animals: list[Sample]
    empty: list[Sample]
    refusals: list[Problem]


def search_dishes(
    dishes: Sequence[Sample],
    finder: Finder,
    root: Path,
    workspace: Workspace,
    fill: Fill = USUAL_FILL,
) -> Searched:
    """An animal has its dish's facts, and is named after it with a number, from the top down.

    Args:
        dishes: checked samples, each of which is a whole photograph.
        root: the folder that the names start from.
        fill: a dish's median animal gets the usual one, and the others keep their size beside it.
    """
    if masked := [dish.path for dish in dishes if dish.mask or dish.descriptors or dish.region]:
        raise HarnessError(
            f"{masked[0]} has a mask or descriptors, and in a dish the finder gives each animal "
            "its own. Leave those out, or --specimen dish."
        )
    entries, code = workspace.entries("animals"), [finder.key, routine_versions("images", "length")]

    def look(dish: Sample) -> list[_Found] | str:
        """Its animals, or why it is refused."""
        try:
            key = digest(code, dish.digest)
            stored: list[Any] = entries.get(key, lambda: list(map(list, _found_in(dish, finder))))
        except _RefusedError as refusal:
            return str(refusal)
        return [_Found(*own) for own in stored]

    searched, threads = Searched([], [], []), min(workspace.threads, _MOST_AT_ONCE)
    workspace.report("finding animals", 0, len(dishes))
    with plugin_code(f"The finder {finder.stage.name}"), libraries_on_one_thread():
        for done, found in enumerate(thread_map(look, dishes, threads)):
            workspace.report("finding animals", done + 1, len(dishes))
            dish = dishes[done]
            name = dish.specimen or relative_path(dish.path, root)
            if isinstance(found, str):
                refusal = Problem(_UNCOUNTED, f"{name}: {found}", "", [dish.path], True)
                searched.refusals.append(refusal)
            elif found:
                searched.animals.extend(_as_samples(found, replace(dish, specimen=name), fill))
            else:
                searched.empty.append(dish)
    return searched


def _as_samples(found: Sequence[_Found], dish: Sample, fill: Fill) -> Iterator[Sample]:
    (least, usual, most), middle = fill, median(each.span for each in found)
    for number, (region, mask, span, length, area, doubt) in enumerate(found, 1):
        x, y, width, height = region
        share = min(max(usual * span / middle, least), most)
        frame = max(round(span / share), width, height, SMALLEST_FRAME)
        yield replace(
            dish,
            specimen=f"{dish.specimen}#{number}",
            lot=dish.lot or str(dish.specimen),
            region=(x, y, width, height),
            outline=Outline(mask, frame, length, area, doubt),
        )


def dish_of(animal: Sample) -> Sample:
    """The whole photograph, under its own name."""
    name = str(animal.specimen).rpartition("#")[0] if animal.outline else animal.specimen
    return replace(animal, specimen=name, region=None, outline=None)


def copied_dishes(samples: Iterable[Sample], workspace: Workspace) -> dict[Path, Sample]:
    """For the file of each dish that shows an earlier one again, that earlier dish."""
    dishes = {each.path: dish_of(each) for each in samples if each.outline}
    places = {path: place for place, path in enumerate(dishes)}
    copied: dict[Path, Sample] = {}
    for group in find_copies(dishes.values(), workspace) if len(dishes) > 1 else []:
        first, *later = sorted(group, key=lambda dish: places[dish.path])
        copied |= {dish.path: first for dish in later}
    return copied


def _found_in(dish: Sample, finder: Finder) -> Iterator[_Found]:
    from harness.data.imaging.outlines import packed_mask  # OpenCV is slow to import

    # A JPEG file decodes quickly at a half or a quarter of its size.
    halvings = max(0, math.ceil(math.log2(max(dish.size) / _LONGEST_SIDE)))
    pixels = read_sample(dish, max_side=max(dish.size) >> halvings)
    refuse_if_changed(dish, dish.path)
    try:
        animals = _checked(finder.stage.run(finder.values, pixels), pixels.shape[:2], finder.stage)
        limits.ANIMALS.check(len(animals), "It")
    except HarnessError as error:
        raise _RefusedError(error) from error
    scales = np.divide(dish.size, pixels.shape[1::-1])
    for animal in sorted(animals, key=lambda each: (each.y, each.x)):
        corner = np.array([animal.x, animal.y])
        start, stop = (np.array([corner, corner + animal.mask.shape[::-1]]) * scales).round()
        body = animal.solid if animal.solid is not None and animal.solid.any() else animal.mask
        yield _Found(
            region=np.append(start, stop - start).astype(int).tolist(),
            mask=packed_mask(animal.mask),
            span=float(extent(animal.mask) * scales.max()),
            length=float(vision.body_length(body) * scales.max()),
            area=float(np.count_nonzero(animal.mask) * scales.prod()),
            doubt=animal.doubt,
        )


def extent(mask: Bools) -> float:
    """The long side of the smallest box around it, at any angle."""
    import cv2  # slow to import

    outlines = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return float(max(cv2.minAreaRect(np.concatenate(outlines[0]))[1]) + 1)


def _checked(returned: Iterable[Any], shape: tuple[int, ...], stage: Stage) -> list["Animal"]:
    """A plain mask stands for an animal. The errors are the author's, and refuse no dish."""
    animals, mistake = [], f"it must return a list of vision.Animal {defined_at(stage.function)}"
    for each in returned:
        animal = each if isinstance(each, vision.Animal) else vision.Animal(np.asarray(each))
        if np.ndim(animal.mask) != 2 or not isinstance(animal.doubt, str):
            raise TypeError(f"{mistake}, each with a mask of two dimensions")
        if np.any(animal.mask):
            animals.append(own := animal.cropped())
            ends = np.add((own.y, own.x), own.mask.shape)
            if min(own.x, own.y) < 0 or (ends > shape).any():
                raise TypeError(f"{mistake}, each within the photograph")
    return animals


def refuse_uncounted(problems: Sequence[Problem]) -> None:
    """Name all the dishes that were refused, in one message."""
    if lines := "".join(f"\n  {each.message}" for each in problems if each.kind == _UNCOUNTED):
        raise HarnessError(
            f"The animals in these dishes cannot be counted.{lines}\nTo go on without a dish, give "
            "--exclude with its name."
        )
