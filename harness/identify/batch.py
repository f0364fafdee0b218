"""The photographs to identify: which show one specimen, and which sample that belongs to."""

import re
import warnings
from collections import Counter
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from harness._utils.errors import HarnessError, HarnessWarning
from harness.contracts.dataset import Reading
from harness.data.listing import (
    HEIC_SUFFIXES,
    IMAGE_SUFFIXES,
    RAW_SUFFIXES,
    photos_and_masks,
    relative_path,
)
from harness.data.specimen_rules import NAMED, is_called, specimen_by_rule
from harness.data.tables import TABLE_SUFFIXES
from harness.identify.listed_batch import read_listed
from harness.identify.model import Model

_HOW = "Give a folder of photographs, or a table with the columns path and specimen."
_LOOSE = "It lies beside the specimens' folders. Move it into one."


@dataclass(frozen=True)
class Photo:
    """`name` is its path from the batch. `fault` says why it belongs to no specimen.

    `label` is what a table calls it, if a column of labels was named.
    """

    path: Path
    name: str
    specimen: str
    sample: str
    mask: Path | None = None
    fault: str = ""
    label: str = ""


def read_batch(
    place: Path, rule: str | None, model: Model, reading: Reading | None = None
) -> list[Photo]:
    """From a folder, a table or one image. Without a `rule`, the model's is used if it fits."""
    reading = reading or Reading()
    if place.is_dir():
        if reading.label_column:
            raise HarnessError(f"{place} is a folder and has no columns. Leave out --label-column.")
        root, (paths, masks) = place, photos_and_masks(place)
    elif place.is_file() and place.suffix.lower() in TABLE_SUFFIXES:
        return _listed(place, rule, reading)
    elif place.is_file() and place.suffix.lower() in IMAGE_SUFFIXES | HEIC_SUFFIXES | RAW_SUFFIXES:
        root, paths, masks, rule = place.parent, [place], {}, "image"
    else:
        raise HarnessError(
            f"{place} {'is no image' if place.exists() else 'does not exist'}. {_HOW}"
        )
    if not paths:
        raise HarnessError(f"There are no images in {place}. {_HOW}")
    own_masks = _masks(paths, masks)
    if rule:
        return _grouped(root, paths, rule, own_masks)
    return _as_in_training(model, root, paths, own_masks)


def _as_in_training(
    model: Model, root: Path, paths: list[Path], masks: dict[Path, Path]
) -> list[Photo]:
    """A rule that takes a sample for a specimen would lose animals, so any doubt rules it out."""
    rule, most = model.training["specimen_rule"] or "image", model.training["most_views"]
    if most > 1 and all(re.search(NAMED, path.name) for path in paths):
        return _grouped(root, paths, NAMED, masks)  # such names leave no doubt
    try:
        photos = _grouped(root, paths, rule, masks)
    except HarnessError:
        photos = []
    views = Counter(photo.specimen for photo in photos if not photo.fault)
    is_named = rule == "folder" or all(re.search(r"\d", PurePosixPath(name).name) for name in views)
    fits = 2 * views.total() > len(paths) and max(views.values()) <= most and is_named
    if most == 1 or (fits and rule != "image"):
        return photos if most > 1 else _grouped(root, paths, "image", masks)
    message = (
        "Each image is identified and counted alone, because the training images' way of telling "
        "specimens may not fit these. To combine views, give --specimen folder or --specimen REGEX."
    )
    warnings.warn(message, HarnessWarning, stacklevel=4)
    return _grouped(root, paths, "image", masks)


def _grouped(root: Path, paths: list[Path], rule: str, masks: dict[Path, Path]) -> list[Photo]:
    above = {root, *(folder for path in paths for folder in path.parent.parents)}
    if rule == "folder" and all(path.parent == root for path in paths):
        raise HarnessError(f"{root} holds no folders of specimens. Give the folder above it.")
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
        sample = str(specimen.parent) if specimen.parent.parts else relative_path(root, root.parent)
        photos.append(
            Photo(path, str(name), str(specimen), sample, masks.get(path), _LOOSE * is_loose)
        )
    return photos


def _has_a_folder_per_specimen(root: Path, paths: list[Path], rule: str) -> bool:
    """Whether each image lies in a folder such as Cal_22 or 22, if `rule` calls it Cal_22."""
    pairs = {(path.parent, specimen_by_rule(rule, path, "")) for path in paths}
    folders = {folder for folder, _ in pairs}
    if len(folders) < len(pairs) or root in folders:
        return False
    return all(name and is_called(folder.name, name) for folder, name in pairs)


def _listed(file: Path, rule: str | None, reading: Reading) -> list[Photo]:
    if rule:
        raise HarnessError("A table names its specimens in a column. Leave out --specimen.")
    if not (rows := read_listed(file, reading)):
        raise HarnessError(f"{file} lists no images. {_HOW}")
    return [Photo(**row._asdict()) for row in rows]


def _masks(paths: list[Path], masks: dict[str, list[Path]]) -> dict[Path, Path]:
    """A mask that is not beside its photograph counts only if its name leaves no doubt."""
    stems, own = Counter(path.stem for path in paths), {}
    beside = {(mask.parent, stem): mask for stem in masks for mask in masks[stem]}
    for path in paths:
        is_clear = stems[path.stem] == len(masks.get(path.stem, ())) == 1
        if mask := masks[path.stem][0] if is_clear else beside.get((path.parent, path.stem)):
            own[path] = mask
    return own
