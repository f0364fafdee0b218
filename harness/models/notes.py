"""What a row's note says. A warning names only the first few specimens, so each row says it too."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from harness.data.cut_outs import WORDING, cut_out_doubts
from harness.data.spellings import loose
from harness.errors import HarnessWarning
from harness.features.files import ImageFile
from harness.features.flaws import find_flaws
from harness.methods.building import make_recipe
from harness.methods.registry import Registry
from harness.models.answers import Answer
from harness.models.grouping import Photo
from harness.models.identification import Key
from harness.models.model import Model
from harness.text import some

Notes = Mapping[Key, str]


def disagreement(answers: Sequence[Answer], place: Path) -> Notes:
    split = [each.row for each in answers if each.is_split]
    if 3 * len(split) > sum(each.row.images > 1 for each in answers):
        remedy = "give each animal its own name in the table"
        if place.is_dir():
            remedy = "give --specimen image, or a REGEX that tells the animals"
        _warn(
            f"The images of many specimens disagree: {some([row.specimen for row in split], 3)}. "
            f"If those are samples of several animals, {remedy}."
        )
    return {row.key: "Most of its images point to other taxa." for row in split}


def extra_views(answers: Sequence[Answer]) -> Notes:
    crowded = [each.row for each in answers if each.views[0].has_extra_views]
    if crowded:
        _warn(
            f"{some([row.specimen for row in crowded], 3)}: more images than any training specimen "
            "had. Each counts as one animal. If one holds several, give each its own name."
        )
    return {row.key: "It has more images than any training specimen." for row in crowded}


def trained_on(files: Mapping[Photo, ImageFile], model: Model) -> Notes:
    digests = set(model.training.get("digests", ()))
    seen = sorted((p for p, file in files.items() if file.digest in digests), key=lambda p: p.name)
    if seen:
        _warn(
            f"The model was trained on {some([photo.name for photo in seen], 3)}. Its answers "
            "for them only repeat their labels, and say nothing of its accuracy."
        )
    return {photo.key: "The model was trained on it." for photo in seen}


def doubts(heading: str, by_photo: Mapping[Photo, Sequence[str]]) -> Notes:
    kinds: dict[Key, set[str]] = defaultdict(set)
    for photo, own in by_photo.items():
        kinds[photo.key].update(own)
    return {key: f"{heading}: {', '.join(sorted(own))}." for key, own in kinds.items()}


def cut_outs(
    files: Mapping[Photo, ImageFile], model: Model, registry: Registry, root: Path, threads: int
) -> Notes:
    flaws: dict[Path, str] = {}
    for recipe in make_recipe(registry, model.method, model.params).family():
        flaws |= find_flaws(list(files.values()), recipe.extraction, threads)
    for doubt in cut_out_doubts(flaws, can_preview=False):
        doubt.report(root)
    flawed = {photo: [WORDING[flaws[photo.path]].brief] for photo in files if photo.path in flaws}
    return doubts("Doubtful cut-out", flawed)


def other_labels(answers: Sequence[Answer]) -> Notes:
    def others(answer: Answer) -> Iterator[str]:
        given = sorted({view.label for view in answer.views} - {""})
        return (name for name in given if loose(name) != loose(answer.row.label))

    named = {each.row.key: list(others(each)) for each in answers}
    return {key: f"The table calls it {some(names)}." for key, names in named.items() if names}


def _warn(message: str) -> None:
    warnings.warn(message, HarnessWarning, stacklevel=4)
