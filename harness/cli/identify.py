"""`harness train` and `harness predict`."""

from collections import Counter
from dataclasses import astuple, fields
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import harness
from harness._utils.errors import HarnessError
from harness._utils.spreadsheets import TableKind, is_workbook
from harness.cli import options as shared
from harness.cli.output import notify, print_json, print_table

_COUNTS = TableKind("table of counts", ("sample", "taxon", "count"))


@shared.reads_dataset()
def train(
    dataset: shared.DatasetName,
    output: Annotated[Path, Option(metavar="MODEL", help="The file to write.")],
    method: Annotated[
        str | None,
        Option(metavar="M", help="See `harness methods`. Default: the best of a short list."),
    ] = None,
    budget: Annotated[
        float | None, Option(metavar="MINUTES", help="Compare only what fits in this time.")
    ] = None,
    target_precision: shared.TargetPrecision = None,
    fold: Annotated[
        int | None, Option(metavar="N", help="Train on this fold alone, and try it on its tests.")
    ] = None,
    *,
    loading: shared.Loading,
    settings: shared.Settings = None,
    tune: shared.Tune = False,
    seed: shared.Seed = 0,
    jobs: shared.Jobs = None,
    timeout: shared.Timeout = None,
    device: shared.Device = "cpu",
    plugins: shared.Plugins = None,
    db: shared.Db = None,
    as_json: shared.Json = False,
) -> None:
    """Cross-validate a method or pick the best, fit it on all the images and save it."""
    from harness.cli.progress import RunProgress
    from harness.workers.resources import Resources

    registry, resources = harness.Registry(plugins or ()), Resources(jobs, timeout, device=device)
    with RunProgress() as progress:
        benchmark = harness.load_benchmark(dataset, registry=registry, jobs=jobs, **loading)
        model = harness.train(
            method,
            benchmark if fold is None else harness.training_side(benchmark, fold),
            output,
            settings=settings or (),
            tune=tune,
            seed=seed,
            target_precision=target_precision,
            budget=budget,
            jobs=jobs,
            timeout=timeout,
            device=device,
            plugins=registry,
            db=db,
            observer=progress,
        )
        summary = model.summary()
        if fold is not None:
            tried = harness.try_model(
                model, benchmark, fold, registry=registry, resources=resources
            )
            summary["test"] = tried
    if as_json:
        print_json(summary)
    else:
        _describe(summary, output)


def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file that `harness train` wrote.")],
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Photographs, or a table of them.")],
    output: Annotated[
        Path | None, Option(metavar="FILE", help="CSV or .xlsx. Default: standard output.")
    ] = None,
    counts: Annotated[
        Path | None,
        Option(metavar="FILE", help="Counts by sample and taxon. Default: beside --output."),
    ] = None,
    specimen: shared.Specimen = None,
    label_column: Annotated[
        str | None,
        Option(metavar="NAME", help="A table's column of names to compare the answers with."),
    ] = None,
    encoding: shared.Encoding = None,
    bit_depth: Annotated[
        int | None,
        Option(metavar="N", help="The bits in use in 16-bit images. Default: the model's."),
    ] = None,
    exclude: shared.Exclude = None,
    masks: shared.Masks = None,
    target_precision: shared.TargetPrecision = None,
    jobs: shared.Jobs = None,
    device: shared.Device = "cpu",
    plugins: shared.Plugins = None,
) -> None:
    """Identify the specimens in a folder."""
    from harness.cli.progress import RunProgress
    from harness.identify.prediction import ERROR, OK, REVIEW

    if output and not counts and (output.is_file() or not output.exists()):
        suffix = ".xlsx" if is_workbook(output) else ".csv"
        counts = output.with_name(f"{output.stem}-counts{suffix}")
    if output and counts and output.resolve() == counts.resolve():
        raise HarnessError("--output and --counts name one file. Name two.")
    columns = [field.name for field in fields(harness.Identification)]
    predictions = TableKind("table of predictions", columns, decimals=4)
    for table, path in ((predictions, output), (_COUNTS, counts)):
        if path:
            table.check(path)
    with RunProgress() as progress:
        rows = harness.predict(
            model,
            folder,
            specimen=specimen,
            label_column=label_column,
            encoding=encoding,
            bit_depth=bit_depth,
            exclude=exclude or (),
            masks=masks,
            target_precision=target_precision,
            jobs=jobs,
            device=device,
            plugins=plugins or (),
            report=progress.working,
        )
    predictions.write(map(astuple, rows), output)
    if counts:
        _COUNTS.write(harness.count_taxa(rows), counts)
    statuses = Counter(row.status for row in rows)
    used = [row for row in rows if row.status != ERROR]
    example = f", such as {used[0].specimen}" if used else ""
    notify(f"{sum(row.images for row in used)} images show {len(used)} specimens{example}.")
    notify(
        f"Identified: {statuses[OK]}. For review: {statuses[REVIEW]}. "
        f"Files that could not be used: {statuses[ERROR]}."
    )
    if any(row.status == OK and (row.confidence or 0) < 0.5 for row in rows):
        notify("Some answers are less likely than not. --target-precision sends those for review.")
    for path in filter(None, (output, counts)):
        notify(f"Wrote {path}.")


def _describe(summary: dict[str, Any], output: Path) -> None:
    def percent(share: float | None) -> str:
        return "" if share is None else f"{100 * share:.1f}%"

    run, target = summary["validation"], summary["target_precision"]
    score = "Cross-validated accuracy" if run["n_folds"] > 1 else "Accuracy on the test split"
    if len(compared := run.get("compared", [])) > 1:
        score += f", allowing for its being the best of {len(compared)}"
        print_table(
            compared,
            Method=lambda row: row["method"],
            Per_image=lambda row: percent(row["image_accuracy"]),
            Per_specimen=lambda row: percent(row["specimen_accuracy"]),
            Run=lambda row: row["id"][:8],
        )
    print(
        f"Wrote {output}: {summary['method']} on {run['dataset']} ({run['copy']}), "
        f"{run['n_specimens']} specimens of {len(summary['classes'])} classes.\n"
        f"{score}: {percent(run['image_accuracy'])} per image, "
        f"{percent(run['specimen_accuracy'])} per specimen (run {run['id'][:8]})."
    )
    held_out = summary["held_out"]
    rows = [("held out, all views", held_out["specimen"])] if target else []
    if target and run["n_images"] > run["n_specimens"]:
        rows.append(("held out, one view", held_out["image"]))
    rows += [("test fold", summary["test"])] if "test" in summary else []
    print_table(
        rows,
        Specimens=lambda row: f"{row[1]['count']} {row[0]}",
        Accuracy=lambda row: percent(row[1]["accuracy"]),
        Threshold=lambda row: f"{row[1]['threshold']:.3f}" if row[1].get("threshold") else "",
        Answered=lambda row: percent(row[1]["answered"]),
        Precision=lambda row: percent(row[1]["precision"]),
    )
    if target:
        notify(
            f"The threshold aims at a precision of {target:g} on specimens like these. New sites, "
            "seasons, cameras or taxa will lower it: have an expert check a few of each batch."
        )
