"""The photographs to identify, from a folder, a table or one file, and what is left out of them."""

import shlex
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from harness.data.folders import Exclusion, summary
from harness.data.imaging.reading import HEIC_SUFFIXES, IMAGE_SUFFIXES, RAW_SUFFIXES, image_format
from harness.data.manifest import list_table
from harness.data.survey import narrowed, survey_folder
from harness.data.tables import OTHER_TABLE_SUFFIXES, TABLE_SUFFIXES
from harness.errors import HarnessError, HarnessWarning, Problem
from harness.methods.dataset import Listing, PassedOver, Reading
from harness.methods.samples import Sample
from harness.models.grouping import Photo, as_in_training, grouped, with_unusable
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
