"""`harness predict`: a folder of new photographs to a row per specimen."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.data.taxonomy import lineages_in, taxonomy_table
from harness.errors import HarnessError, HarnessWarning
from harness.features.files import ImageFile
from harness.methods.dataset import Reading
from harness.methods.registry import Plugins, as_registry
from harness.methods.workspace import Progress
from harness.models import notes
from harness.models.answers import answer_specimens
from harness.models.batch import read_batch
from harness.models.grouping import Photo
from harness.models.identification import ERROR
from harness.models.identification import Identification as Identification
from harness.models.identification import count_taxa as count_taxa
from harness.models.model import Model, check_precision, load_model
from harness.models.novelty import check_share
from harness.models.opening import open_photos
from harness.models.outputs import Outputs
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
    rows, files, answers = [], {}, []
    for photo, file in zip(photos, opened, strict=True):
        if isinstance(file, ImageFile):
            files[replace(photo, levels=file.levels)] = file
        else:
            rows.append(_error_row(photo, file))
    if files:
        order = sorted(files, key=lambda photo: files[photo].digest)
        found = loaded.scores_and_vectors([files[p] for p in order], registry, resources, report)
        answers = answer_specimens(loaded, order, *found)
    remarks = [
        notes.disagreement(answers, place),
        notes.extra_views(answers),
        notes.trained_on(files, loaded),
        notes.doubts("Doubtful reading", doubts),
        notes.cut_outs(files, loaded, registry, root, threads),
        notes.other_labels(answers),
    ]
    for row in (answer.row for answer in answers):
        rows.append(row.noting(" ".join(own[row.key] for own in remarks if row.key in own)))
    rows.sort(key=lambda row: row.path)
    outputs.write(rows, answers, loaded, root)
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
