"""The photographs to identify, from a folder, a table or one file, and what is left out of them."""

import re
import shlex
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from harness.data.folders import Exclusion, summary
from harness.data.imaging.reading import HEIC_SUFFIXES, IMAGE_SUFFIXES, RAW_SUFFIXES, image_format
from harness.data.manifest import list_table
from harness.data.specimen_rules import NAMED, fitting_rules, is_called, specimen_by_rule
from harness.data.survey import narrowed, survey_folder
from harness.data.tables import OTHER_TABLE_SUFFIXES, TABLE_SUFFIXES
from harness.errors import HarnessError, HarnessWarning, Problem
from harness.methods.dataset import Listing, PassedOver, Reading
from harness.methods.samples import Levels, Sample
from harness.models.identification import Key
from harness.models.model import Model
from harness.text import relative_path, some

_HOW = "Give a folder of photographs, or a table with the columns path and specimen."
_MOST_NAMED = 50


def read_batch(
    place: Path, rule: str | None, model: Model, reading: Reading | None = None
) -> list[Photo]:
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
        photos = _from_table(place, reading)
    elif suffix in IMAGE_SUFFIXES | HEIC_SUFFIXES | RAW_SUFFIXES or image_format(place):
        photos = grouped(place.parent, [place], "image")
    else:
        raise HarnessError(f"{place} is no image. {_HOW}")
    if not (photos := _narrowed(photos, place.parent, reading)):
        raise HarnessError(f"{place} lists no images to identify. {_HOW}")
    return photos


def _from_table(file: Path, reading: Reading) -> list[Photo]:
    listing = list_table(file, reading)
    _warn(listing.doubts, (), file.parent)
    return [
        Photo(
            *(each.path, relative_path(each.path, file.parent), str(each.specimen), each.lot),
            mask=each.mask,
            label=each.label,
            columns=each.columns,
        )
        for each in listing.samples
    ]


def _from_folder(root: Path, rule: str | None, model: Model, reading: Reading) -> list[Photo]:
    if reading.label_column:
        raise HarnessError(f"{root} is a folder and has no columns. Leave out --label-column.")
    survey = survey_folder(root, reading, model.training.get("mask_pattern"))
    _warn(survey.doubts, survey.passed_over, root)
    if not survey.photos:
        unread = [f"{relative_path(p, root)} is {f.cause}" for p, f in survey.unusable.items()]
        causes = f" that can be read: {some(unread)}" if unread else ""
        raise HarnessError(f"There are no images in {root}{causes}. {_HOW}")
    _warn_of_training_exclusions(model, root, survey.photos)
    if rule:
        photos = grouped(root, survey.photos, rule)
    else:
        photos = as_in_training(model, root, survey.photos)
    photos = [replace(photo, mask=survey.masks.get(photo.path)) for photo in photos]
    return with_unusable(root, photos, survey.unusable)


def _narrowed(photos: list[Photo], root: Path, reading: Reading) -> list[Photo]:
    """Those that `--exclude` leaves, with the masks that `--masks` gives."""
    listing = narrowed(Listing([Sample(p.path, "", mask=p.mask) for p in photos]), root, reading)
    _warn(listing.doubts, listing.passed_over, root)
    masks = {sample.path: sample.mask for sample in listing.samples}
    return [replace(photo, mask=masks[photo.path]) for photo in photos if photo.path in masks]


def _warn(doubts: Iterable[Problem], passed_over: Sequence[PassedOver], root: Path) -> None:
    for doubt in doubts:
        doubt.report()
    if sentence := summary(passed_over, root, _MOST_NAMED):
        warnings.warn(f"{sentence}.", HarnessWarning, stacklevel=5)


def _warn_of_training_exclusions(model: Model, root: Path, paths: list[Path]) -> None:
    """Warn of files like those left out of training. They may still be animals to count."""
    for glob in model.training.get("exclude", ()):
        if matched := list(filter(Exclusion(root, [glob]), paths)):
            names = some([relative_path(path, root) for path in matched], 3)
            message = (
                f"Files like {names} were left out of training, but are identified here. To leave "
                f"them out, give --exclude {shlex.quote(glob)}."
            )
            warnings.warn(message, HarnessWarning, stacklevel=5)


_LOOSE = "It lies beside the specimens' folders. Move it into one."


@dataclass(frozen=True)
class Photo:
    """`name` is its path from the batch. `fault` says why it cannot be used.

    `label` is what a table calls it, if a column of labels was named, and `columns` has that
    table's other cells. `levels` says how an image of more than 8 bits was read.
    """

    path: Path
    name: str
    specimen: str
    sample: str
    mask: Path | None = None
    fault: str = ""
    label: str = ""
    columns: Mapping[str, str] = field(default_factory=dict, compare=False)
    has_extra_views: bool = False
    levels: Levels | None = field(default=None, compare=False)

    @property
    def key(self) -> Key:
        return self.sample, self.specimen


def as_in_training(model: Model, root: Path, paths: list[Path]) -> list[Photo]:
    """Group the photographs by the model's specimen rule, if most of the groups fit it."""
    rule, most = model.training["specimen_rule"] or "image", model.training["most_views"]
    if most == 1:
        return grouped(root, paths, "image")
    if all(re.search(NAMED, path.name) for path in paths):
        # A name with "-specimen" in it states its specimen.
        return grouped(root, paths, NAMED)
    try:
        photos = grouped(root, paths, rule)
    except HarnessError:
        photos = []
    views = Counter(photo.specimen for photo in photos if not photo.fault)
    is_named = rule == "folder" or all(re.search(r"\d", PurePosixPath(name).name) for name in views)
    crowded = {name for name, count in views.items() if count > most}
    fits = 2 * views.total() > len(paths) and 2 * len(crowded) <= len(views) and is_named
    if fits and rule != "image":
        return [replace(photo, has_extra_views=photo.specimen in crowded) for photo in photos]
    message = (
        "Each image is identified and counted alone, because the training images' way of telling "
        f"specimens may not fit these. To combine views, give {_rules_for(root, paths)}."
    )
    warnings.warn(message, HarnessWarning, stacklevel=5)
    return grouped(root, paths, "image")


def grouped(root: Path, paths: list[Path], rule: str) -> list[Photo]:
    """The photographs under a `--specimen` rule. A sample is the folder that a specimen lies in."""
    above = {root, *(folder for path in paths for folder in path.parent.parents)}
    if rule == "folder" and all(path.parent == root for path in paths):
        raise HarnessError(
            f"{root} holds no folders of specimens. If it is one specimen, give the folder above "
            f"it. If not, give --specimen image, or {_rules_for(root, paths)}."
        )
    if rule != "folder" and _has_a_folder_per_specimen(root, paths, rule):
        rule = "folder"  # or else each specimen's folder would be counted as a sample
    photos = []
    for path in paths:
        name = specimen = PurePosixPath(relative_path(path, root))
        is_loose = rule == "folder" and path.parent in above
        if rule == "folder":
            specimen = name if is_loose else name.parent
        elif found := specimen_by_rule(rule, path, ""):
            specimen = name.parent / found.removeprefix("/")
        fault = _LOOSE if is_loose else ""
        photos.append(Photo(path, str(name), str(specimen), _sample(root, specimen), fault=fault))
    return photos


def with_unusable(root: Path, photos: list[Photo], unusable: Mapping[Path, Problem]) -> list[Photo]:
    """The photographs, and a faulty one for each file that may show an animal but is not read."""
    specimens, faulty = {photo.specimen for photo in photos}, []
    for path, problem in unusable.items():
        name = PurePosixPath(relative_path(path, root))
        specimen = name.parent if str(name.parent) in specimens else name
        fault = f"{problem.message} {problem.remedy}"
        faulty.append(Photo(path, str(name), str(specimen), _sample(root, specimen), fault=fault))
    return photos + faulty


def _sample(root: Path, specimen: PurePosixPath) -> str:
    return str(specimen.parent) if specimen.parent.parts else relative_path(root, root.parent)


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
