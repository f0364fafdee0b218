"""The photographs to identify, from a folder, a table or one file, and what is left out of them."""

import math
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from harness.data.dishes import DISH
from harness.data.folders import Exclusion, summary
from harness.data.imaging.reading import HEIC_SUFFIXES, IMAGE_SUFFIXES, RAW_SUFFIXES, image_format
from harness.data.manifest import list_table, lots_of_dishes, refuse_table_options
from harness.data.specimen_rules import (
    DISH_HELP,
    MOST_VIEWS,
    NAMED,
    are_in_own_folders,
    fitting_rules,
    one_in_several,
    repeat_views,
    several_in_one,
    specimen_by_rule,
)
from harness.data.spellings import respelled
from harness.data.survey import narrowed, survey_folder
from harness.data.tables import OTHER_TABLE_SUFFIXES, TABLE_SUFFIXES
from harness.errors import HarnessError, Problem
from harness.methods.dataset import Listing, PassedOver, Reading
from harness.methods.samples import Sample
from harness.models.model import Model
from harness.text import relative_path, some

_HOW = "Give a folder of photographs, or a table with the columns path and specimen."
_LOOSE = "It lies beside the specimens' folders. Move it into one."
_MOST_NAMED = 50


@dataclass(frozen=True)
class Photographs:
    """What there is to identify. Each sample has its `specimen` and its `lot`.

    Attributes:
        unusable: why each of the files that may show an animal is not among the `samples`.
        are_dishes: whether each of `samples` is a dish, whose animals are still to be found.
    """

    samples: list[Sample]
    unusable: Mapping[Sample, str] = field(default_factory=dict)
    are_dishes: bool = False


def read_batch(
    place: Path, rule: str | None, model: Model, reading: Reading | None = None
) -> Photographs:
    """From a folder, a table or one image. Without a `rule`, the model's is used if it fits."""
    reading = reading or Reading()
    if not place.exists():
        raise HarnessError(f"{place} does not exist. {_HOW}")
    refuse_table_options(place, reading)
    are_dishes = (rule or model.training["specimen_rule"]) == DISH
    if place.is_dir():
        return _from_folder(place, DISH if are_dishes else rule, model, reading)
    suffix = place.suffix.lower()
    if suffix in (*TABLE_SUFFIXES, *OTHER_TABLE_SUFFIXES):
        listing = list_table(place, reading, of_dishes=are_dishes, inputs=model.inputs)
        if are_dishes and not listing.specimen_rule:
            raise HarnessError(
                f"{place} has a specimen column, and a dish holds many specimens. If these are "
                "dishes, delete the column or call it sample. If each photograph shows one animal, "
                "give --specimen image."
            )
        is_of_dishes = model.training["specimen_rule"] == DISH
        if rule and not (rule in ("image", DISH) and (listing.specimen_rule or is_of_dishes)):
            raise HarnessError("A table names its specimens in a column. Leave out --specimen.")
        if listing.specimen_rule and not (rule or are_dishes):
            _refuse_unnamed_views(place, listing.samples, model)
    elif suffix in IMAGE_SUFFIXES | HEIC_SUFFIXES | RAW_SUFFIXES or image_format(place):
        if rule not in (None, "image", DISH):
            raise HarnessError(f"{place} is one image, and so one specimen. Leave out --specimen.")
        dish = _as_dishes([Sample(place)], {}, place.parent)
        listing = Listing(
            (dish if are_dishes else _grouped(place.parent, [place], "image")).samples
        )
    else:
        raise HarnessError(f"{place} is no image. {_HOW}")
    listing = narrowed(listing, place.parent, reading)
    _warn(listing.doubts, listing.passed_over, place.parent)
    if not listing.samples:
        raise HarnessError(f"{place} lists no images to identify. {_HOW}")
    return Photographs(list(listing.samples), are_dishes=are_dishes)


def _as_dishes(dishes: Iterable[Sample], unusable: Mapping[Path, str], root: Path) -> Photographs:
    """A dish in a folder is of that folder's sample. Any other is a sample of its own."""
    listed = [*dishes, *map(Sample, unusable)]
    names = [PurePosixPath(relative_path(each.path, root)) for each in listed]
    lots = respelled([str(name.parent) if name.parent.parts else "" for name in names])
    own_lots = lots_of_dishes([str(name) for name in names], lots)
    named = [
        replace(each, specimen=str(name), lot=lot or own)
        for each, name, lot, own in zip(listed, names, lots, own_lots, strict=True)
    ]
    failed = {each: unusable[each.path] for each in named if each.path in unusable}
    return Photographs([each for each in named if each not in failed], failed, are_dishes=True)


def _refuse_unnamed_views(table: Path, samples: Sequence[Sample], model: Model) -> None:
    """A table without a column of specimens, whose images may not be one animal each."""
    doubts = list(one_in_several(str(s.specimen).rpartition(".")[0] for s in samples))
    if model.training["most_views"] > 1:
        doubts.append("the model was trained on several images of each")
    if doubts and len(samples) > 1:
        raise HarnessError(
            f"{table} does not say which images show the same specimen, and {doubts[0]}. Add a "
            f"column called specimen, or give --specimen image if they show {len(samples)} animals."
        )


def _from_folder(root: Path, rule: str | None, model: Model, reading: Reading) -> Photographs:
    said = replace(reading, exclude=[glob for glob in reading.exclude if glob])
    survey = survey_folder(root, said, model.training.get("mask_pattern"))
    _warn(survey.doubts, survey.passed_over, root)
    if not survey.photos:
        unread = [
            f"{relative_path(path, root)} {problem.message.removeprefix('It ').rstrip('.')}"
            for path, problem in survey.unusable.items()
        ]
        causes = f" that can be read: {some(unread)}" if unread else ""
        raise HarnessError(f"There are no images in {root}{causes}. {_HOW}")
    if "" not in reading.exclude:
        _refuse_training_exclusions(model, root, survey.photos)
    unread_because = {path: f"{own.message} {own.remedy}" for path, own in survey.unusable.items()}
    if rule == DISH:
        dishes = (Sample(path, mask=survey.masks.get(path)) for path in survey.photos)
        return _as_dishes(dishes, unread_because, root)
    if rule:
        found = _grouped(root, survey.photos, rule)
    else:
        found = _as_in_training(model, root, survey.photos)
    samples = [replace(each, mask=survey.masks.get(each.path)) for each in found.samples]
    specimens, unusable = {each.specimen for each in samples}, dict(found.unusable)
    for path, cause in unread_because.items():
        name = PurePosixPath(relative_path(path, root))
        specimen = name.parent if str(name.parent) in specimens else name
        unusable[_view(path, specimen, root)] = cause
    return Photographs(samples, unusable)


def _warn(doubts: Iterable[Problem], passed_over: Sequence[PassedOver], root: Path) -> None:
    for doubt in doubts:
        doubt.report()
    if sentence := summary(passed_over, root, _MOST_NAMED):
        Problem("passed over", f"{sentence}.").report()


def _refuse_training_exclusions(model: Model, root: Path, paths: list[Path]) -> None:
    """Files like those left out of training may be clutter, or animals to count."""
    for glob in model.training.get("exclude", ()):
        if matched := list(filter(Exclusion(root, [glob]), paths)):
            names = some([relative_path(path, root) for path in matched], 3)
            raise HarnessError(
                f"Files like {names} were left out of training. To leave them out here too, give "
                f"--exclude {shlex.quote(glob)}. To identify and count them, give --exclude ''."
            )


def _as_in_training(model: Model, root: Path, paths: list[Path]) -> Photographs:
    """Group the photographs as their names state, or as in training if that leaves no doubt."""
    trained, most = model.training["specimen_rule"], model.training["most_views"]
    rule = trained if most > 1 else "image"
    if all(re.search(NAMED, path.name) for path in paths):
        rule, most = NAMED, math.inf
    doubts: Iterable[str] = ["the training images' way of telling them does not fit these"]
    if rule:
        with suppress(HarnessError):
            doubts = _doubts(_grouped(root, paths, rule).samples, rule, trained, most)
    if not (doubt := next(iter(doubts), "")):
        return _grouped(root, paths, str(rule))
    if len(paths) == 1:
        return _grouped(root, paths, "image")
    raise HarnessError(
        f"Nothing in {root} says for certain which images show the same specimen: {doubt}. Give "
        "a table with the columns path and specimen, --specimen REGEX, whose first group is the "
        f"specimen in the file name, or one of these.{_readings(root, paths)}\n{DISH_HELP}"
    )


def _doubts(samples: list[Sample], rule: str, trained: str | None, most: float) -> Iterator[str]:
    """Why the count of animals may be wrong under this rule."""
    groups, folders = defaultdict(list), defaultdict(list)
    for sample in samples:
        groups[str(sample.specimen)].append(sample.path)
        folders[sample.lot].append(sample.path)
    yield from several_in_one(groups, most)
    if rule != NAMED:
        yield from one_in_several(n.rpartition(".")[0] if rule == "image" else n for n in groups)
    if rule == "folder" and len(groups) == len(samples) and repeat_views(groups):
        yield f"{some(list(groups), 3)} hold one image each, and may be numbered by animal and view"
    if rule == "image" and trained == "folder" and not any(several_in_one(folders, MOST_VIEWS)):
        yield from (f"{name} may be one animal" for name, own in folders.items() if len(own) > 1)


def _grouped(root: Path, paths: list[Path], rule: str) -> Photographs:
    """The photographs under a `--specimen` rule."""
    above = {root, *(folder for path in paths for folder in path.parent.parents)}
    at_top = [path.parent == root for path in paths]
    if rule == "folder" and all(at_top):
        raise HarnessError(
            f"{root} holds no folders of specimens. If it is one specimen, give the folder above "
            "it. If not, give --specimen REGEX, whose first group is the specimen in the file "
            f"name, or one of these.{_readings(root, paths)}"
        )
    if rule != "folder" and not any(at_top) and are_in_own_folders(paths, rule):
        rule = "folder"  # or else each specimen's folder would be counted as a sample
    samples, loose = [], {}
    for path in paths:
        name = specimen = PurePosixPath(relative_path(path, root))
        is_loose = rule == "folder" and path.parent in above
        if rule == "folder":
            specimen = name if is_loose else name.parent
        elif found := specimen_by_rule(rule, path, ""):
            found = found.removeprefix("/")
            specimen = _place_of(found, name, by_path="/" in rule)
        if is_loose:
            loose[_view(path, specimen, root)] = _LOOSE
        else:
            samples.append(_view(path, specimen, root))
    lots, names = respelled([s.lot for s in samples]), [str(s.specimen) for s in samples]
    spelled = zip(samples, lots, names if rule == "image" else respelled(names), strict=True)
    return Photographs([replace(s, lot=lot, specimen=own) for s, lot, own in spelled], loose)


def _place_of(specimen: str, file: PurePosixPath, *, by_path: bool) -> PurePosixPath:
    """A specimen that is named by a folder stands in its place, so 7_a/ and 7_b/ are one."""
    for folder in file.parents if by_path else ():
        if specimen == folder.name or (specimen in folder.name and specimen not in file.name):
            return folder.with_name(specimen)
    return file.parent / PurePosixPath(specimen).name


def _view(path: Path, specimen: PurePosixPath, root: Path) -> Sample:
    """Its lot is the folder that its specimen lies in."""
    lot = str(specimen.parent) if specimen.parent.parts else relative_path(root, root.parent)
    return Sample(path, specimen=str(specimen), lot=lot)


def _readings(root: Path, paths: list[Path]) -> str:
    """A line for each `--specimen` option that fits, with the count of animals that it gives."""
    fitting = fitting_rules([(path, "") for path in paths])
    rules = ["image", *(rule for rule in fitting if rule != "folder")]
    if any(path.parent != root for path in paths):
        rules.insert(1, "folder")
    lines = []
    for rule in rules:
        names = sorted({str(each.specimen) for each in _grouped(root, paths, rule).samples})
        found = f"{len(names)} specimens ({some(names, 2)})"
        if rule in ("image", "folder") or len(names) < len(paths):
            lines.append(f"\n  --specimen {shlex.quote(rule)}: {found}")
    return "".join(lines)
