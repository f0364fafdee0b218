"""`harness run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from harness._utils.errors import HarnessError
from harness.cli import options as shared
from harness.cli.output import print_json, print_table, results_console

if TYPE_CHECKING:
    from harness.run.plan import Plan
    from harness.store.records import Run
    from harness.store.results import Store


@shared.reads_dataset()
def run(
    method: Annotated[
        list[str] | None, Option(metavar="M[,M...]|all", help="See `harness methods`.")
    ] = None,
    dataset: shared.DatasetName = "",
    *,
    loading: shared.Loading,
    fold: Annotated[
        list[int] | None, Option(metavar="N", help="Only this fold, from 0. May be repeated.")
    ] = None,
    settings: shared.Settings = None,
    tune: shared.Tune = False,
    seed: shared.Seed = 0,
    file: Annotated[
        Path | None, Option(metavar="FILE.toml", help="Take all of the above from a run file.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="List what would run and what is cached.")
    ] = False,
    force: Annotated[bool, Option("--force", help="Run stored folds again.")] = False,
    jobs: shared.Jobs = None,
    timeout: shared.Timeout = None,
    scheduler: shared.Scheduler = None,
    device: shared.Device = "cpu",
    plugins: shared.Plugins = None,
    db: shared.Db = None,
    as_json: shared.Json = False,
) -> None:
    """Evaluate methods on a dataset and store the results."""
    from harness.cli.progress import RunProgress
    from harness.run.evaluation import carry_out
    from harness.run.plan import make_plan
    from harness.run.run_file import read_run_file
    from harness.store.results import Store
    from harness.workers.resources import Resources
    from harness_leaderboard.terminal import print_runs

    asked: dict[str, Any] = {
        **loading,
        "folds": fold,
        "settings": settings or (),
        "tune": tune,
        "seed": seed,
    }
    others = [value for name, value in asked.items() if name != "encoding"]
    if file and any([method, dataset, *others]):
        raise HarnessError(f"--file says what to run. Move the other such options into {file}.")
    if not file and not (method and dataset):
        raise HarnessError(
            "Give --method and --dataset, as in: harness run --method ldc --dataset demo"
        )
    resources, store = Resources(jobs, timeout, scheduler, device), Store(db)
    with RunProgress() as progress:
        if file:
            plans = read_run_file(file, resources, plugins or (), loading["encoding"])
        else:
            asked |= {"plugins": plugins or (), "resources": resources}
            plans = [make_plan(method or (), dataset, **asked)]
        done = [
            (r, carry_out(r, store, force=force, observer=progress)) for r in plans if not dry_run
        ]
    if dry_run:
        _show_outlook(plans, store, force, as_json)
    elif as_json:
        print_json([result.details() for _, runs in done for result in runs])
    else:
        tables: dict[tuple[str, str], dict[str, Run]] = {}
        for result in (result for _, runs in done for result in runs):
            tables.setdefault((result.board.id, result.spec.protocol), {})[result.id] = result
        for table in tables.values():
            print_runs(list(table.values()), results_console(), plans[0].registry)
    if any(plan.folds & result.errors.keys() for plan, runs in done for result in runs):
        raise Exit(1)


def _show_outlook(plans: list["Plan"], store: "Store", force: bool, as_json: bool) -> None:
    from harness.run.dry_run import dry_run
    from harness_leaderboard import cells

    every = (row for plan in plans for row in dry_run(plan, store, force))
    rows = list({(row[0].id, *row[1]["folds_to_run"]): row for row in every}.values())
    if as_json:
        print_json([result.summary() | outlook for result, outlook in rows])
        return
    print_table(
        rows,
        Dataset=lambda row: f"{row[0].board.dataset} ({row[0].board.copy})",
        Protocol=lambda row: row[0].spec.protocol,
        Method=lambda row: cells.label(row[0]),
        Run=lambda row: row[0].id[:8],
        Stored=lambda row: f"{len(row[0].folds)} of {len(row[0].board.folds)} folds",
        To_run=lambda row: ", ".join(map(str, row[1]["folds_to_run"])) or "nothing",
        Cached=lambda row: ", ".join(f"{n} {s:.0%}" for n, s in row[1]["cached_stages"].items()),
    )
    print(f"Folds to run: {sum(len(outlook['folds_to_run']) for _, outlook in rows)}")
