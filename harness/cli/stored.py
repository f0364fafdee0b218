"""The commands that look after what is kept on disk: `results` and `cache`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import harness
from harness.cli import options as shared
from harness.cli.options import Db, Json, load
from harness.cli.output import notify, print_json, results_console
from harness.errors import HarnessError

app = Typer(
    help="Move runs between databases, or bring in scores from elsewhere.", no_args_is_help=True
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
    store = harness.Store(db)
    wanted = {store.find(start).id for start in run or ()}
    runs = [found for found in store.runs(dataset) if not wanted or found.id in wanted]
    if not runs:
        held = ", ".join(store.datasets()) or "no dataset"
        raise HarnessError(f"There is nothing to export. {store.path} has runs on {held}.")
    harness.export_runs(store, runs, file)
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
        if folds.different:
            notify(
                f"Warning: {folds.different} folds of {file} are already stored with other "
                "predictions. The stored ones were kept.",
                "yellow",
            )


@app.command()
@shared.reads_dataset()
def import_scores(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="Columns: path, fold, and one per class.")
    ],
    name: Annotated[str, Option("--name", "--method", metavar="NAME", help="What to call it.")],
    dataset: shared.DatasetName,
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
    from harness_leaderboard.terminal import print_runs

    registry = harness.Registry(plugins or ())
    benchmark = load(dataset, registry, loading)
    run = harness.import_scores(
        files,
        name,
        benchmark,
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
    from harness_leaderboard.terminal import plain_table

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
    if usage:
        columns = {
            "Stage": [stage.stage for stage in usage],
            "Entries": [str(stage.entries) for stage in usage],
            "MB": [f"{stage.bytes / 1e6:.1f}" for stage in usage],
        }
        results_console().print(plain_table(columns))


@cache_app.command()
def prune(
    keep: Annotated[
        float, Option(metavar="GB", min=0, help="Keep this much of what was used last.")
    ] = 0.0,
) -> None:
    """Delete cache entries that no run is using. Results are kept."""
    from harness.state.cache import Cache

    print(f"Freed {Cache().prune(keep * 1e9) / 1e6:.1f} MB")
