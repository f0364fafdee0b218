"""`harness study`."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from rich.text import Text
from typer import Argument, Exit, Option

import harness
from harness.cli import options as shared
from harness.cli.output import notify, print_json, print_table, results_console
from harness.text import some

if TYPE_CHECKING:
    from harness.runs.studies.running import Study


class Name(StrEnum):
    resolution = "resolution"
    dictionary = "dictionary"
    taxonomy = "taxonomy"
    detectors = "detectors"
    leakage = "leakage"
    learning_curve = "learning-curve"
    robustness = "robustness"


@shared.reads_dataset(without="group_by")
def study(
    name: Annotated[Name, Argument(help="What to vary.")],
    dataset: shared.DatasetName,
    method: Annotated[
        list[str] | None, Option(metavar="M[,M...]", help="Default: the study's usual ones.")
    ] = None,
    figure: Annotated[
        Path | None, Option(metavar="FILE", help="PNG, PDF or SVG. Default: study-NAME.png.")
    ] = None,
    taxonomy: shared.Taxonomy = None,
    sizes: Annotated[
        str | None, Option(metavar="N,N...", help="A learning curve's specimens of each class.")
    ] = None,
    *,
    loading: shared.Loading,
    settings: shared.Settings = None,
    seed: shared.Seed = 0,
    jobs: shared.Jobs = None,
    timeout: shared.Timeout = None,
    scheduler: shared.Scheduler = None,
    device: shared.Device = "cpu",
    plugins: shared.Plugins = None,
    db: shared.Db = None,
    as_json: shared.Json = False,
) -> None:
    """Run an experiment that varies one thing, and give its table and figure."""
    from harness.cli.progress import RunProgress

    figure = figure or Path(f"study-{name}.png")
    with RunProgress() as progress:
        done = harness.study(
            name.value,
            method or (),
            dataset,
            settings=settings or (),
            taxonomy=taxonomy,
            sizes=shared.whole_numbers(sizes, "--sizes") if sizes else (),
            figure=figure,
            seed=seed,
            jobs=jobs,
            timeout=timeout,
            scheduler=scheduler,
            device=device,
            plugins=plugins or (),
            db=db,
            observer=progress,
            **loading,
        )
    if as_json:
        print_json(done.summary() | {"figure": str(figure)})
    else:
        print_study(done)
    notify(f"The figure is in {figure}.")
    if any(run.errors for run in done.runs):
        raise Exit(1)


def print_study(done: "Study") -> None:
    results_console().print(Text(done.title, "bold"))
    for title, rows in done.findings.tables.items():
        if rows:
            print(f"\n{title}")
            shown = [key for key in rows[0] if key not in ("deviation", "ci_low", "ci_high")]
            print_table(rows, **{key.capitalize(): partial(_cell, key) for key in shown})
    print("", *done.findings.notes, sep="\n")


def _cell(key: str, row: dict[str, Any]) -> str:
    value = row[key]
    if value is None:
        return "failed" if key == "score" else ""
    if key == "score" and row["deviation"] is not None:
        return f"{100 * value:.1f} ± {100 * row['deviation']:.1f}"
    if key == "difference":
        return f"{100 * value:+.1f} ({100 * row['ci_low']:+.1f} to {100 * row['ci_high']:+.1f})"
    if isinstance(value, float):
        return f"{100 * value:.1f}"
    return some(value, 3) if isinstance(value, list) else str(value)[: 8 if key == "run" else None]
