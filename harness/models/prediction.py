"""`harness predict`: a folder of new photographs to a row per specimen."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.data.cut_outs import WORDING, cut_out_doubts
from harness.data.taxonomy import lineages_in, taxonomy_table
from harness.errors import HarnessError, HarnessWarning
from harness.features.files import ImageFile
from harness.features.flaws import find_flaws
from harness.features.sources import ImageFile
from harness.methods.building import make_recipe
from harness.methods.dataset import Reading
from harness.methods.registry import Plugins, Registry, as_registry
from harness.methods.samples import Fingerprint, Sample
from harness.methods.workspace import Progress
from harness.models.batch import Photo, read_batch
from harness.models.identification import (
    ERROR,
    Identification,
    note_disagreement,
    note_doubts,
    note_extra_views,
    note_other_labels,
    note_training_images,
)
from harness.models.model import Model, check_precision, load_model
from harness.models.novelty import check_share
from harness.models.opening import open_photos
from harness.models.prediction_files import Outputs
from harness.parallel import core_count
from harness.runs.resources import Resources


def predict(
    model: Path | str,
    folder: Path | str,
    *,
    output: Path | str | None = None,
    counts: Path | str | None = None,
    specimen: str | None = None,
    label_column: str | None = None,
    encoding: str | None = None,
    bit_depth: int | None = None,
    exclude: Sequence[str] = (),
    masks: str | None = None,
    target_precision: float | None = None,
    unknown_share: float | None = None,
    taxonomy: Path | str | None = None,
    jobs: int | None = None,
    device: str = "cpu",
    plugins: Plugins = (),
    report: Progress | None = None,
) -> list[Identification]:
    """Identify the specimens in a folder, or in a table with the columns path and specimen.

    Args:
        model: a file that `train` wrote.
        folder: the photographs. Every file that is passed over is named in a warning.
        output: a table to write, with its counts and its companion for `review` and `report`.
        counts: another file for the counts.
        specimen, masks, target_precision, unknown_share, taxonomy: as for `train`. Each
            defaults to what the model was trained with.
        label_column: a table's column of names. Where one differs from the answer, a note says so.
        encoding: of the tables.
        bit_depth: the bits in use in deeper images, which are otherwise scaled as the model's were.
        exclude: globs of files to leave out.
        jobs, device, plugins: as for `evaluate`.
        report: is told of progress.

    Returns:
        A row for each specimen, and for each file that could not be used.
    """
    check_precision(target_precision)
    check_share(unknown_share)
    outputs = Outputs.named(output, counts)
    outputs.check()
    registry, resources = as_registry(plugins), Resources(jobs, device=device)
    reading, threads = Reading(label_column, encoding, exclude, masks, bit_depth), core_count(jobs)
    loaded = load_model(model, registry=registry)
    loaded = _as_asked(loaded, target_precision, unknown_share, taxonomy, reading.options)
    place = Path(folder).expanduser().absolute()
    photos = read_batch(place, specimen, loaded, reading)
    _warn_of_preprocessing(loaded, any(photo.mask for photo in photos))
    _warn_if_older(loaded)
    root = place if place.is_dir() else place.parent
    opened, doubts = open_photos(photos, loaded, root, bit_depth, threads)
    failed, files = [], {}
    for photo, file in zip(photos, opened, strict=True):
        if isinstance(file, ImageFile):
            files[_view(photo, file)] = file
        else:
            failed.append(_error_row(photo, file))
    answers: Sequence[Identification] = []
    if views := sorted(files, key=lambda view: view.digest):
        found = loaded.scores_and_vectors([files[v] for v in views], registry, resources, report)
        answers = loaded.identifications(views, root, *found)
    answers = note_disagreement(answers, is_table=not place.is_dir())
    answers = note_extra_views(answers, {photo.key for photo in photos if photo.has_extra_views})
    answers = note_training_images(answers, loaded.training.get("digests", ()), root)
    answers = note_doubts(answers, "Doubtful reading", {p.path: own for p, own in doubts.items()})
    flaws = _flaws(list(files.values()), loaded, registry, root, threads)
    answers = note_other_labels(note_doubts(answers, "Doubtful cut-out", flaws))
    rows = sorted([*failed, *answers], key=lambda row: row.path)
    outputs.write(rows, loaded, root)
    return rows


def _as_asked(
    model: Model,
    precision: float | None,
    share: float | None,
    taxonomy: Path | str | None,
    options: Mapping[str, Any],
) -> Model:
    if taxonomy:
        table = taxonomy_table(Path(taxonomy).expanduser(), model.classes, options)
        model = replace(model, taxonomy=lineages_in(table, model.classes))
    return replace(
        model,
        target_precision=precision or model.target_precision,
        unknown_share=model.unknown_share if share is None else share,
    )


def _view(photo: Photo, file: ImageFile) -> Sample:
    known = {photo.path: Fingerprint(file.digest, 0, 0, levels=file.levels)}
    view = Sample(photo.path, photo.label, photo.specimen, photo.mask, lot=photo.sample)
    return replace(view, columns=photo.columns, fingerprints=known)


def _flaws(
    files: list[ImageFile], model: Model, registry: Registry, root: Path, threads: int
) -> dict[Path, list[str]]:
    """What is doubtful about each image's cut-out, which is warned of too."""
    flaws: dict[Path, str] = {}
    for recipe in make_recipe(registry, model.method, model.params).family():
        flaws |= find_flaws(files, recipe.extraction, threads)
    for doubt in cut_out_doubts(flaws, can_preview=False):
        doubt.report(root)
    return {path: [WORDING[flaw].brief] for path, flaw in flaws.items()}


def _error_row(photo: Photo, cause: str) -> Identification:
    unanswered = photo.name, photo.specimen, "", None, ERROR, photo.sample
    return Identification(*unanswered, note=cause, columns=photo.columns)


def _warn_if_older(model: Model) -> None:
    if model.held_out is not None:
        return
    message = (
        f"{model.path.name} was trained by an earlier harness, and gives a name to anything. "
        'Training it again adds the answer "unknown".'
    )
    if model.target_precision:
        message += " Its threshold is corrected, so other specimens than before may need review."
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
