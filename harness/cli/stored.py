"""The commands that look after what is kept on disk: `results` and `cache`."""

import math
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer, confirm

import harness
from harness.cli import options as shared
from harness.cli.options import Db, Json, load
from harness.cli.output import print_json, print_table, results_console
from harness.text import printable

app = Typer(
    help="Move, check or delete runs, or bring in scores from elsewhere.", no_args_is_help=True
)


@app.command()
def export(
    file: Annotated[Path, Argument(metavar="FILE", help="The JSON file to write.")],
    dataset: Annotated[str | None, Option(metavar="NAME", help="Only this dataset.")] = None,
    run: Annotated[
        list[str] | None, Option("--run", metavar="RUN", help="Only this run. May be repeated.")
    ] = None,
    db: Db = None,
) -> None:
    """Write stored runs, with all their scores, to a file."""
    runs = harness.export_runs(harness.Store(db), run or None, file, dataset=dataset)
    print(f"Runs written to {file}: {len(runs)}")


@app.command("import")
def import_(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Exported runs.")], db: Db = None
) -> None:
    """Add exported runs to the database. What is already there is kept."""
    store = harness.Store(db)
    for file in files:
        folds = harness.import_runs(store, file)
        print(f"{file}: {folds.added} folds added, {folds.already_there} already there")


@app.command()
def verify(
    file: Annotated[Path, Argument(metavar="EXPORT", help="Exported runs.")],
    data: Annotated[
        Path | None, Option(metavar="PATH", help="The dataset's folder or manifest.")
    ] = None,
    dataset: Annotated[str | None, Option(metavar="NAME", help="Only this dataset.")] = None,
    run: Annotated[
        list[str] | None, Option("--run", metavar="RUN", help="Only this run. May be repeated.")
    ] = None,
    plugins: shared.Plugins = None,
) -> None:
    """Check the samples, folds, scores and marks of exported runs against their benchmark."""
    runs = harness.verify_export(
        file, data=data, dataset=dataset, runs=run or (), plugins=plugins or ()
    )
    _print_runs(runs)
    print(f"Runs that agree with their benchmark: {len(runs)} of {len(runs)}")


@app.command()
def delete(
    starts: Annotated[
        list[str], Argument(metavar="RUN...", help="Each run's id, or the start of it.")
    ],
    yes: Annotated[bool, Option("--yes", help="Do not ask first.")] = False,
    db: Db = None,
) -> None:
    """Remove runs and their scores from the database. That cannot be undone."""
    store = harness.Store(db)
    if not all(map(str.strip, starts)):
        raise harness.HarnessError("A run's id is empty. `harness leaderboard` lists the ids.")
    runs = list({run.id: run for run in map(store.find, starts)}.values())
    if not yes and not sys.stdin.isatty():
        named = ", ".join(f"{run.id[:8]} ({printable(run.label)})" for run in runs)
        raise harness.HarnessError(f"There is nobody to ask. Give --yes to delete {named}.")
    _print_runs(runs)
    if yes or confirm("Delete for good?", err=True):
        store.delete(runs)
        print(f"Runs deleted: {len(runs)}")
    else:
        print("Nothing was deleted.")


def _print_runs(runs: list["harness.Run"]) -> None:
    print_table(
        runs,
        Run=lambda run: run.id[:8],
        Method=lambda run: run.label,
        Dataset=lambda run: f"{run.board.dataset} ({run.board.copy}), {run.spec.protocol}",
        Score=lambda run: f"{100 * (run.score() or 0):.1f}" if run.folds else "",
        Marks=lambda run: ", ".join(run.spec.marks),
    )


@app.command()
@shared.reads_dataset(also="test_on")
def import_scores(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="Columns: path, fold, and one per class.")
    ],
    name: Annotated[str, Option("--name", "--method", metavar="NAME", help="What to call it.")],
    dataset: shared.DatasetName,
    seed: Annotated[
        int | None,
        Option(metavar="N", min=0, help="Which repeat this is. A name's seeds are one row."),
    ] = None,
    pretrained: Annotated[
        bool, Option("--pretrained", help="It has learned from images outside the dataset.")
    ] = False,
    scores_encoding: Annotated[
        str | None, Option(metavar="NAME", help="The files' encoding, if it is not --encoding.")
    ] = None,
    *,
    loading: shared.Loading,
    plugins: shared.Plugins = None,
    db: Db = None,
    as_json: shared.Json = False,
) -> None:
    """Store class scores that were computed elsewhere, on the folds of `data folds`."""
    from harness_leaderboard import print_runs

    registry = harness.Registry(plugins or ())
    shared = [] if scores_encoding else ["encoding"]
    benchmark = load(dataset, registry, loading | {"for_other_tables": shared})
    run = harness.import_scores(
        files,
        name,
        benchmark,
        seed=seed,
        pretrained=pretrained,
        db=db,
        registry=registry,
        encoding=scores_encoding,
    )
    if as_json:
        print_json([run.details()])
    else:
        print_runs([run], results_console(), registry)


cache_app = Typer(help="Inspect or shrink the stage cache.", no_args_is_help=True)


@cache_app.command()
def info(as_json: Json = False) -> None:
    """Show the cache's size by stage."""
    from harness.state.cache import Cache, size_cap

    cache = Cache()
    usage, cap = cache.usage(), size_cap()
    total = sum(stage.bytes for stage in usage)
    if as_json:
        stages = [asdict(stage) for stage in usage]
        print_json(
            {"folder": str(cache.folder), "bytes": total, "cap_bytes": cap, "stages": stages}
        )
        return
    print(f"{cache.folder}: {total / 1e9:.2f} GB of {cap / 1e9:g} GB (HARNESS_CACHE_GB)")
    print_table(
        usage,
        Stage=lambda each: each.stage,
        Entries=lambda each: str(each.entries),
        MB=lambda each: f"{each.bytes / 1e6:.1f}",
    )


@cache_app.command()
def prune(
    keep: Annotated[
        float, Option(metavar="GB", min=0, help="Keep this much of what was used last.")
    ] = 0.0,
) -> None:
    """Delete cache entries that no run is using. Results are kept."""
    if not math.isfinite(keep):
        raise harness.HarnessError(f"--keep takes a number of gigabytes, such as 5, not {keep}.")
    print(f"Freed {harness.Cache().prune(keep * 1e9) / 1e6:.1f} MB")
