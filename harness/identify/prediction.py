"""`harness predict`: a folder of new photographs to a row per specimen."""

import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from harness.data.decoding import read_image
from harness.data.fingerprints import fingerprint
from harness.data.listing import photos_and_masks
from harness.data.loading import relative_path
from harness.data.specimen_rules import specimen_by_rule
from harness.errors import HarnessError, HarnessWarning, UnreadableError
from harness.identify.model import Model, check_precision, load_model
from harness.parallel import core_count, thread_map
from harness.registry import Registry
from harness.run.resources import Resources
from harness.run.task import ImageFile
from harness.workspace import Report

OK, REVIEW, ERROR = "ok", "needs review", "error"


@dataclass(frozen=True)
class Identification:
    """One specimen, or one file that could not be used.

    Attributes:
        path: its first image, from the folder.
        label: the likeliest class, also where the status is "needs review".
        sample: the folder that the specimen lies in.
    """

    path: str
    specimen: str
    label: str
    confidence: float | None
    status: str
    sample: str
    images: int = 1
    second: str = ""
    second_confidence: float | None = None
    third: str = ""
    third_confidence: float | None = None
    note: str = ""


def predict(
    model: Path | str,
    folder: Path | str,
    *,
    specimen: str | None = None,
    target_precision: float | None = None,
    jobs: int | None = None,
    device: str = "cpu",
    plugins: Iterable[Path | str] = (),
    report: Report | None = None,
) -> list[Identification]:
    """`specimen` and `target_precision` default to those that the model was trained with."""
    check_precision(target_precision)
    registry, resources = Registry(plugins), Resources(jobs, device=device)
    loaded = load_model(model, registry=registry)
    root, photos, masks = _photographs(Path(folder).expanduser().absolute())
    rule = specimen or _inherited_rule(loaded, root, photos)
    places = {photo: _place(rule, photo, root) for photo in photos}
    _warn_of_preprocessing(loaded, bool(masks))
    opened = thread_map(lambda photo: _opened(photo, masks.get(photo)), photos, core_count(jobs))
    rows, files = [], {}
    for photo, file in zip(photos, opened, strict=True):
        if isinstance(file, ImageFile):
            files[photo] = file
        else:
            name, sample = places[photo]
            rows.append(
                Identification(relative_path(photo, root), name, "", None, ERROR, sample, note=file)
            )
    if files:
        order = sorted(files, key=lambda photo: files[photo].digest)
        scores = loaded.scores([files[photo] for photo in order], registry, resources, report)
        views = [(relative_path(photo, root), *places[photo]) for photo in order]
        rows += _identified(loaded, scores, views, target_precision or loaded.target_precision)
    return sorted(rows, key=lambda row: row.path)


def count_taxa(rows: Iterable[Identification]) -> list[tuple[str, str, int]]:
    """(sample, taxon, specimens). Those to review, or with no usable image, count as such."""
    listed = list(rows)
    answered = {row.specimen for row in listed if row.status != ERROR}
    taxa = {
        (row.sample, row.specimen): row.label if row.status == OK else row.status
        for row in listed
        if row.status != ERROR or row.specimen not in answered
    }
    counts = Counter((sample, taxon) for (sample, _), taxon in taxa.items())
    order = sorted(counts, key=lambda pair: (pair[0], pair[1] in (REVIEW, ERROR), pair[1]))
    return [(*pair, counts[pair]) for pair in order]


def _identified(
    model: Model, scores: Any, views: list[tuple[str, str, str]], precision: float | None
) -> list[Identification]:
    number = {name: n for n, name in enumerate(dict.fromkeys(name for _, name, _ in views))}
    specimens = np.array([number[name] for _, name, _ in views])
    answers, shares, sure = model.answers(scores, specimens, precision)
    first = {name: (path, sample) for path, name, sample in sorted(views, reverse=True)}
    counts, rows = np.bincount(specimens).tolist(), []
    for name, n in number.items():
        ranked = sorted(range(len(model.classes)), key=lambda c: (c != answers[n], -shares[n, c]))
        best, second, third = [
            *((model.classes[c], float(shares[n, c])) for c in ranked),
            ("", None),
        ][:3]
        (path, sample), status = first[name], OK if sure[n] else REVIEW
        rows.append(Identification(path, name, *best, status, sample, counts[n], *second, *third))
    return rows


def _photographs(place: Path) -> tuple[Path, list[Path], dict[Path, Path]]:
    """The root, the photographs, and the mask of each that has one."""
    if place.is_file():
        return place.parent, [place], {}
    if not place.is_dir():
        raise HarnessError(f"{place} does not exist. Give a folder of photographs.")
    photos, masks = photos_and_masks(place)
    if not photos:
        raise HarnessError(f"There are no images in {place}. Give a folder of photographs.")
    stems, own = Counter(photo.stem for photo in photos), {}
    beside = {(mask.parent, stem): mask for stem in masks for mask in masks[stem]}
    for photo in photos:  # a mask elsewhere counts only if its name leaves no doubt
        is_clear = stems[photo.stem] == len(masks.get(photo.stem, ())) == 1
        if mask := masks[photo.stem][0] if is_clear else beside.get((photo.parent, photo.stem)):
            own[photo] = mask
    return place, photos, own


def _inherited_rule(model: Model, root: Path, photos: list[Path]) -> str:
    """The training images' rule, if these are laid out like them."""
    rule, most = model.training["specimen_rule"] or "image", model.training["most_views"]
    try:
        views = Counter(_place(rule, photo, root) for photo in photos)
        if max(views.values()) <= 2 * most and (rule != "image" or most == 1):
            return str(rule)
    except HarnessError:
        pass
    message = (
        "Each image is identified alone, because these are not laid out like the training images. "
        "If a specimen has several, give --specimen folder or --specimen REGEX."
    )
    warnings.warn(message, HarnessWarning, stacklevel=3)
    return "image"


def _place(rule: str, photo: Path, root: Path) -> tuple[str, str]:
    """Its specimen and its sample, as paths from the root."""
    path = PurePosixPath(relative_path(photo, root))
    if rule == "folder" and photo.parent == root:
        raise HarnessError(f"{photo} is not in a specimen's folder. Give the folder above it.")
    if rule == "folder":
        path = path.parent
    elif name := specimen_by_rule(rule, photo, ""):
        path = path.parent / name.removeprefix("/")
    return str(path), str(path.parent) if path.parent.parts else relative_path(root, root.parent)


def _opened(photo: Path, mask: Path | None) -> ImageFile | str:
    """The file, or why it cannot be used."""
    try:
        if np.ptp(read_image(photo, max_side=256), axis=(0, 1)).max() < 3:
            return "The image is of one colour."
        own = (str(mask), fingerprint(mask, decode=True).digest) if mask else (None, None)
        return ImageFile(str(photo), fingerprint(photo).digest, *own)
    except UnreadableError as error:
        return str(error)


def _warn_of_preprocessing(model: Model, has_masks: bool) -> None:
    params = model.params
    if any(name.startswith("given") for name in params["detectors"]):
        raise HarnessError(
            f"{model.path} was trained on a dataset's own descriptors, which new photographs lack. "
            "Train it with --set detectors=[grid]."
        )
    if (
        model.training["masks"]
        and params["masks"] == "given"
        and params["subject"] != "image"
        and not has_masks
    ):
        message = (
            "The model was trained on given masks, and these images have none, so they are "
            "segmented. Its confidences hold better if it is trained with --set masks=segment."
        )
        warnings.warn(message, HarnessWarning, stacklevel=3)
