"""`harness results ...`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import harness
from harness.cli import options as shared
from harness.cli.loading import load
from harness.cli.options import Db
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
