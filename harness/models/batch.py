"""The photographs to identify, from a folder, a table or one file, and what is left out of them."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from harness.data.folders import Exclusion, summary
from harness.data.imaging.reading import HEIC_SUFFIXES, IMAGE_SUFFIXES, RAW_SUFFIXES, image_format
from harness.data.manifest import list_table
from harness.data.specimen_rules import NAMED, fitting_rules, is_called, specimen_by_rule
from harness.data.survey import narrowed, survey_folder
from harness.data.tables import OTHER_TABLE_SUFFIXES, TABLE_SUFFIXES
from harness.errors import HarnessError, Problem
from harness.methods.dataset import Listing, PassedOver, Reading
from harness.methods.samples import Sample
from harness.models.identification import Key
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
        crowded: the specimens that have more views than any in training.
    """

    samples: list[Sample]
    unusable: Mapping[Sample, str] = field(default_factory=dict)
    crowded: Collection[Key] = ()


def read_batch(
    place: Path, rule: str | None, model: Model, reading: Reading | None = None
) -> Photographs:
    """From a folder, a table or one image. Without a `rule`, the model's is used if it fits."""
    reading = reading or Reading()
    if place.is_dir():
        return _from_folder(place, rule, model, reading)
    if not place.is_file():
        raise HarnessError(f"{place} does not exist. {_HOW}")
    suffix = place.suffix.lower()
    if suffix in (*TABLE_SUFFIXES, *OTHER_TABLE_SUFFIXES):
        if rule:
            raise HarnessError("A table names its specimens in a column. Leave out --specimen.")
        listing = list_table(place, reading)
    elif suffix in IMAGE_SUFFIXES | HEIC_SUFFIXES | RAW_SUFFIXES or image_format(place):
        listing = Listing(_grouped(place.parent, [place], "image").samples)
    else:
        raise HarnessError(f"{place} is no image. {_HOW}")
    listing = narrowed(listing, place.parent, reading)
    _warn(listing.doubts, listing.passed_over, place.parent)
    if not listing.samples:
        raise HarnessError(f"{place} lists no images to identify. {_HOW}")
    return Photographs(list(listing.samples))


def _from_folder(root: Path, rule: str | None, model: Model, reading: Reading) -> Photographs:
    if reading.label_column:
        raise HarnessError(f"{root} is a folder and has no columns. Leave out --label-column.")
    survey = survey_folder(root, reading, model.training.get("mask_pattern"))
    _warn(survey.doubts, survey.passed_over, root)
    if not survey.photos:
        unread = [
            f"{relative_path(path, root)} {problem.message.removeprefix('It ').rstrip('.')}"
            for path, problem in survey.unusable.items()
        ]
        causes = f" that can be read: {some(unread)}" if unread else ""
        raise HarnessError(f"There are no images in {root}{causes}. {_HOW}")
    _warn_of_training_exclusions(model, root, survey.photos)
    if rule:
        found = _grouped(root, survey.photos, rule)
    else:
        found = _as_in_training(model, root, survey.photos)
    samples = [replace(each, mask=survey.masks.get(each.path)) for each in found.samples]
    specimens, unusable = {each.specimen for each in samples}, dict(found.unusable)
    for path, problem in survey.unusable.items():
        name = PurePosixPath(relative_path(path, root))
        specimen = name.parent if str(name.parent) in specimens else name
        unusable[_view(path, specimen, root)] = f"{problem.message} {problem.remedy}"
    return Photographs(samples, unusable, found.crowded)


def _warn(doubts: Iterable[Problem], passed_over: Sequence[PassedOver], root: Path) -> None:
    for doubt in doubts:
        doubt.report()
    if sentence := summary(passed_over, root, _MOST_NAMED):
        Problem("passed over", f"{sentence}.").report()


def _warn_of_training_exclusions(model: Model, root: Path, paths: list[Path]) -> None:
    """Warn of files like those left out of training. They may still be animals to count."""
    for glob in model.training.get("exclude", ()):
        if matched := list(filter(Exclusion(root, [glob]), paths)):
            names = some([relative_path(path, root) for path in matched], 3)
            message = (
                f"Files like {names} were left out of training, but are identified here. To leave "
                f"them out, give --exclude {shlex.quote(glob)}."
            )
            Problem("batch", message).report()


def _as_in_training(model: Model, root: Path, paths: list[Path]) -> Photographs:
    """Group the photographs by the model's specimen rule, if most of the groups fit it."""
    rule, most = model.training["specimen_rule"] or "image", model.training["most_views"]
    if most == 1:
        return _grouped(root, paths, "image")
    if all(re.search(NAMED, path.name) for path in paths):
        # A name with "-specimen" in it states its specimen.
        return _grouped(root, paths, NAMED)
    try:
        found = _grouped(root, paths, rule)
    except HarnessError:
        found = Photographs([])
    views = Counter((each.lot, str(each.specimen)) for each in found.samples)
    names = (PurePosixPath(specimen).name for _, specimen in views)
    is_named = rule == "folder" or all(re.search(r"\d", name) for name in names)
    crowded = {key for key, count in views.items() if count > most}
    fits = 2 * views.total() > len(paths) and 2 * len(crowded) <= len(views) and is_named
    if fits and rule != "image":
        return replace(found, crowded=crowded)
    Problem(
        "views not combined",
        "Each image is identified and counted alone, because the training images' way of telling "
        "specimens may not fit these.",
        f"To combine views, give {_rules_for(root, paths)}.",
    ).report()
    return _grouped(root, paths, "image")


def _grouped(root: Path, paths: list[Path], rule: str) -> Photographs:
    """The photographs under a `--specimen` rule."""
    above = {root, *(folder for path in paths for folder in path.parent.parents)}
    if rule == "folder" and all(path.parent == root for path in paths):
        raise HarnessError(
            f"{root} holds no folders of specimens. If it is one specimen, give the folder above "
            f"it. If not, give --specimen image, or {_rules_for(root, paths)}."
        )
    if rule != "folder" and _has_a_folder_per_specimen(root, paths, rule):
        rule = "folder"  # or else each specimen's folder would be counted as a sample
    samples, loose = [], {}
    for path in paths:
        name = specimen = PurePosixPath(relative_path(path, root))
        is_loose = rule == "folder" and path.parent in above
        if rule == "folder":
            specimen = name if is_loose else name.parent
        elif found := specimen_by_rule(rule, path, ""):
            specimen = name.parent / found.removeprefix("/")
        if is_loose:
            loose[_view(path, specimen, root)] = _LOOSE
        else:
            samples.append(_view(path, specimen, root))
    return Photographs(samples, loose)


def _view(path: Path, specimen: PurePosixPath, root: Path) -> Sample:
    """Its lot is the folder that its specimen lies in."""
    lot = str(specimen.parent) if specimen.parent.parts else relative_path(root, root.parent)
    return Sample(path, specimen=str(specimen), lot=lot)


def _rules_for(root: Path, paths: list[Path]) -> str:
    """The `--specimen` options that could combine these images."""
    patterns = [rule for rule in fitting_rules([(path, "") for path in paths]) if rule != "folder"]
    such_as = f", such as --specimen {shlex.quote(patterns[0])}" if patterns else ""
    by_name = f"--specimen REGEX, whose first group is the specimen in the file name{such_as}"
    if any(path.parent != root for path in paths):
        return f"--specimen folder, or {by_name}"
    return by_name


def _has_a_folder_per_specimen(root: Path, paths: list[Path], rule: str) -> bool:
    """Whether each image lies in a folder such as Cal_22 or 22, if `rule` calls it Cal_22."""
    pairs = {(path.parent, specimen_by_rule(rule, path, "")) for path in paths}
    folders = {folder for folder, _ in pairs}
    if len(folders) < len(pairs) or root in folders:
        return False
    return all(name and is_called(folder.name, name) for folder, name in pairs)
