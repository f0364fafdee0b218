"""`harness predict`: a folder of new photographs to a row per specimen."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from harness._utils.errors import HarnessError, HarnessWarning, some
from harness._utils.parallel import core_count
from harness.arrays import Floats
from harness.contracts.dataset import Reading
from harness.contracts.timing import Report
from harness.data.cut_outs import WORDING, cut_out_doubts
from harness.data.imaging.reporting import as_warning
from harness.data.spellings import loose
from harness.discovery.recipes import make_recipe
from harness.discovery.registry import Plugins, Registry, as_registry
from harness.features.files import ImageFile
from harness.features.flaws import find_flaws
from harness.identify.batch import read_batch
from harness.identify.grouping import Photo
from harness.identify.model import Model, check_precision, load_model
from harness.identify.opening import open_photos
from harness.workers.resources import Resources

OK, REVIEW, ERROR = "ok", "needs review", "error"
_DISAGREE = "Most of its images point to other taxa."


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
    label_column: str | None = None,
    encoding: str | None = None,
    bit_depth: int | None = None,
    exclude: Sequence[str] = (),
    masks: str | None = None,
    target_precision: float | None = None,
    jobs: int | None = None,
    device: str = "cpu",
    plugins: Plugins = (),
    report: Report | None = None,
) -> list[Identification]:
    """`specimen`, `masks` and `target_precision` default to those that the model was trained with.

    `exclude` has globs of files to leave out. Every file that is passed over is named in a warning.

    `folder` may also be a table with the columns path and specimen, in the text `encoding`.
    Where its column `label_column` differs from an answer, the row's note says so.
    Images of more than 8 bits are scaled as the model's were, unless `bit_depth` is given.
    """
    check_precision(target_precision)
    registry, resources = as_registry(plugins), Resources(jobs, device=device)
    loaded = load_model(model, registry=registry)
    reading = Reading(label_column, encoding, exclude, masks, bit_depth)
    place = Path(folder).expanduser().absolute()
    photos = read_batch(place, specimen, loaded, reading)
    _warn_of_preprocessing(loaded, any(photo.mask for photo in photos))
    root = place if place.is_dir() else place.parent
    opened, doubts = open_photos(photos, loaded, root, bit_depth, core_count(jobs))
    rows, files, flaws = [], {}, {}
    for photo, file in zip(photos, opened, strict=True):
        if isinstance(file, ImageFile):
            files[photo] = file
        else:
            rows.append(
                Identification(photo.name, photo.specimen, "", None, ERROR, photo.sample, note=file)
            )
    if files:
        order = sorted(files, key=lambda photo: files[photo].digest)
        scores = loaded.scores([files[photo] for photo in order], registry, resources, report)
        rows += _identified(loaded, scores, order, target_precision or loaded.target_precision)
        flaws = _flawed_cut_outs(loaded, list(files.values()), registry, root, core_count(jobs))
    _warn_of_disagreement(rows, place)
    rows = list(_with_doubts(rows, "Doubtful reading", doubts))
    cut_outs = {photo: [WORDING[flaws[photo.path]].brief] for photo in files if photo.path in flaws}
    rows = list(_with_doubts(rows, "Doubtful cut-out", cut_outs))
    return sorted(_beside_given_labels(rows, photos), key=lambda row: row.path)


def count_taxa(rows: Iterable[Identification]) -> list[tuple[str, str, int]]:
    """(sample, taxon, specimens). Those to review, or with no usable image, count as such."""
    listed = list(rows)
    answered = {(row.sample, row.specimen) for row in listed if row.status != ERROR}
    taxa = {
        (row.sample, row.specimen): row.label if row.status == OK else row.status
        for row in listed
        if row.status != ERROR or (row.sample, row.specimen) not in answered
    }
    counts = Counter((sample, taxon) for (sample, _), taxon in taxa.items())
    order = sorted(counts, key=lambda pair: (pair[0], pair[1] in (REVIEW, ERROR), pair[1]))
    return [(*pair, counts[pair]) for pair in order]


def _identified(
    model: Model, scores: Floats, photos: list[Photo], precision: float | None
) -> list[Identification]:
    views: dict[tuple[str, str], list[int]] = defaultdict(list)
    for position, photo in enumerate(photos):
        views[photo.sample, photo.specimen].append(position)
    specimens = np.empty(len(photos), np.int64)
    for number, own in enumerate(views.values()):
        specimens[own] = number
    answers, shares, sure = model.answers(scores, specimens, precision)
    rows = []
    for n, ((sample, name), own) in enumerate(views.items()):
        ranked = sorted(range(len(model.classes)), key=lambda c: (c != answers[n], -shares[n, c]))
        named = [(model.classes[c], float(shares[n, c])) for c in ranked]
        best, second, third = [*named, ("", None)][:3]
        path, status = min(photos[view].name for view in own), OK if sure[n] else REVIEW
        agreeing = np.count_nonzero(scores[own].argmax(axis=1) == answers[n])
        note = _DISAGREE if 2 * agreeing < len(own) else ""
        rows.append(
            Identification(path, name, *best, status, sample, len(own), *second, *third, note)
        )
    return rows


def _beside_given_labels(
    rows: list[Identification], photos: list[Photo]
) -> Iterator[Identification]:
    given = defaultdict(set)
    for photo in photos:
        given[photo.sample, photo.specimen].add(photo.label)
    for row in rows:
        names = given[row.sample, row.specimen]
        others = sorted(name for name in names if name and loose(name) != loose(row.label))
        if others and row.label:
            yield replace(row, note=f"{row.note} The table calls it {some(others)}.".lstrip())
        else:
            yield row


def _flawed_cut_outs(
    model: Model, files: list[ImageFile], registry: Registry, root: Path, threads: int
) -> dict[Path, str]:
    """The flaw of each image whose cut-out is in doubt. They are summed up in a warning too."""
    flaws: dict[Path, str] = {}
    for recipe in make_recipe(registry, model.method, model.params).family():
        flaws |= find_flaws(files, recipe.extraction, threads)
    for doubt in cut_out_doubts(flaws, can_preview=False):
        warnings.warn(as_warning(doubt, root), HarnessWarning, stacklevel=3)
    return flaws


def _with_doubts(
    rows: list[Identification], heading: str, doubts: dict[Photo, list[str]]
) -> Iterator[Identification]:
    """A warning names only the first few files, so each specimen's row says it too."""
    kinds = defaultdict(set)
    for photo, own in doubts.items():
        kinds[photo.sample, photo.specimen].update(own)
    for row in rows:
        if (found := kinds[row.sample, row.specimen]) and row.status != ERROR:
            note = f"{row.note} {heading}: {', '.join(sorted(found))}."
            yield replace(row, note=note.lstrip())
        else:
            yield row


def _warn_of_disagreement(rows: list[Identification], place: Path) -> None:
    split = [row.specimen for row in rows if row.note == _DISAGREE]
    if 3 * len(split) > sum(row.images > 2 for row in rows):
        remedy = "give each animal its own name in the table"
        if place.is_dir():
            remedy = "give --specimen image, or a REGEX that tells the animals"
        message = (
            f"The images of many specimens disagree: {some(split, 3)}. If those are samples of "
            f"several animals, {remedy}."
        )
        warnings.warn(message, HarnessWarning, stacklevel=3)


def _warn_of_preprocessing(model: Model, has_masks: bool) -> None:
    params = model.params
    lists = [value for key, value in params.items() if key.split(".")[-1] == "detectors"]
    if any(name.startswith("given") for names in lists for name in names):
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
            "segmented. If they have masks, give --masks PATTERN. If not, its confidences hold "
            "better if it is trained with --set masks=segment."
        )
        warnings.warn(message, HarnessWarning, stacklevel=3)
