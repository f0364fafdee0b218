"""`harness predict`: a folder of new photographs to a row per specimen."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.data.dishes import DISH, Finder
from harness.data.taxonomy_tables import ranked_entries
from harness.errors import HarnessError, Problem
from harness.features.novelty import check_share
from harness.features.preparing import cutting_out
from harness.methods.dataset import Reading
from harness.methods.registry import Plugins, as_registry
from harness.methods.samples import Sample
from harness.methods.timing import Progress
from harness.models.batch import read_batch
from harness.models.identification import Identification, error_row
from harness.models.model import Model, check_precision, load_model
from harness.models.prediction_files import Outputs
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
    finder: str | None = None,
    pixels_per_mm: float | None = None,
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
        specimen, masks, finder, target_precision, unknown_share, taxonomy: as for `train`. Each
            defaults to what the model was trained with.
        pixels_per_mm: the photographs' scale, for sizes in millimetres. A table may have it as a
            column. A file's own resolution is never used.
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
    if pixels_per_mm is not None and not 0 < pixels_per_mm < math.inf:
        raise HarnessError("--pixels-per-mm must be a number above 0.")
    outputs = Outputs.named(output, counts)
    outputs.check(folder)
    workspace = Resources(jobs, device=device).workspace(report=report)
    shared = ["label_column", "encoding"] if taxonomy else []
    reading = Reading(label_column, encoding, exclude, masks, bit_depth, for_other_tables=shared)
    loaded = load_model(model, registry=(registry := as_registry(plugins)))
    loaded.fitted.check_device(device)
    loaded = _as_asked(loaded, target_precision, unknown_share, taxonomy, reading.options)
    place = Path(folder).expanduser().absolute()
    photos = read_batch(place, specimen, loaded, reading)
    usual = loaded.training.get("finder") if photos.are_dishes else None
    chosen = Finder.for_rule(DISH if photos.are_dishes else None, finder or usual, registry)
    if pixels_per_mm and not (chosen or cutting_out(loaded.fitted.recipe.family())):
        raise HarnessError(
            f"--pixels-per-mm cannot act: {loaded.path.name} takes whole images, and outlines no "
            "animal to measure. Leave it out, or train with --protocol aligned."
        )
    root, regroup = place, "give --specimen image, or a REGEX that tells the animals"
    if not place.is_dir():
        root, regroup = place.parent, "give each animal its own name in the table"
    samples = [_scaled(sample, pixels_per_mm) for sample in photos.samples]
    unscaled = [each.path for each in samples if not each.pixels_per_mm]
    if 0 < len(unscaled) < len(samples):
        message = "These photographs have no scale, so their animals have no length in millimetres."
        Problem("no scale", message, "Fill in their pixels per mm.", unscaled).report(root)
    with workspace.cache.in_use():
        rows = loaded.identify(
            samples, root, workspace, bit_depth=bit_depth, regroup=regroup, finder=chosen
        )
    workspace.cache.prune()
    failed = [error_row(sample, root, cause) for sample, cause in photos.unusable.items()]
    rows = sorted([*failed, *rows], key=lambda row: (row.path, row.y or 0, row.x or 0))
    outputs.write(rows, loaded, root)
    return rows


def _scaled(sample: Sample, pixels_per_mm: float | None) -> Sample:
    if pixels_per_mm and sample.pixels_per_mm not in (None, pixels_per_mm):
        raise HarnessError(
            f"The table gives {sample.path.name} {sample.pixels_per_mm:g} pixels per mm, and "
            f"--pixels-per-mm says {pixels_per_mm:g}. Leave out the option, or correct the table."
        )
    return replace(sample, pixels_per_mm=pixels_per_mm) if pixels_per_mm else sample


def _as_asked(
    model: Model,
    precision: float | None,
    share: float | None,
    taxonomy: Path | str | None,
    options: Mapping[str, Any],
) -> Model:
    if share and model.novelty is None:
        raise HarnessError(
            f"--unknown-share cannot act: {model.path.name} never answers unknown. Leave it out, "
            "or train the model again, with several specimens of a taxon."
        )
    if taxonomy:
        lineages = ranked_entries(Path(taxonomy).expanduser(), model.classes, options)
        model = replace(model, taxonomy=lineages)
    return replace(
        model,
        target_precision=precision or model.target_precision,
        unknown_share=model.unknown_share if share is None else share,
    )
