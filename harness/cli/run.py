"""`harness run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from harness.cli import options as shared
from harness.cli.output import notify, print_json, print_table, results_console
from harness.cli.study import print_study
from harness.errors import HarnessError, one_for_each

if TYPE_CHECKING:
    from harness.methods.registry import Registry
    from harness.runs.plan import Plan
    from harness.runs.resources import Resources
    from harness.runs.run_file import FileDatasets, PlannedStudy
    from harness.runs.studies.running import Study
    from harness.store.records import Run
    from harness.store.results import Store


@shared.reads_dataset(without="data protocol")
def run(
    method: Annotated[
        list[str] | None, Option(metavar="M[,M...]|all", help="See `harness methods`.")
    ] = None,
    dataset: Annotated[
        list[str] | None,
        Option(
            metavar="NAME|FOLDER|MANIFEST",
            help="See `harness datasets`, or your own photos. May be repeated.",
        ),
    ] = None,
    data: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="Each dataset's folder. Default: $HARNESS_DATA/NAME."),
    ] = None,
    protocol: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Each dataset's protocol. Default: its first."),
    ] = None,
    *,
    loading: shared.Loading,
    fold: Annotated[
        list[int] | None, Option(metavar="N", help="Only this fold, from 0. May be repeated.")
    ] = None,
    settings: shared.Settings = None,
    tune: shared.Tune = False,
    seed: Annotated[
        str,
        Option(metavar="N[,N...]", help="Seeds the method, not the folds. Each seed is a repeat."),
    ] = "0",
    file: Annotated[
        Path | None,
        Option(metavar="FILE.toml|PAPER", help="Take all of the above from a run file."),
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
    from harness.methods.registry import Registry
    from harness.runs.evaluation import carry_out
    from harness.runs.plan import make_plan
    from harness.runs.resources import Resources
    from harness.runs.run_file import FileDatasets
    from harness.store.results import Store

    asked: dict[str, Any] = {**loading, "folds": fold, "settings": settings or (), "tune": tune}
    names, seeds = dataset or [], shared.whole_numbers(seed, "--seed")
    others = [value for name, value in asked.items() if name != "encoding"]
    if file and any([method, protocol, bool(names) != bool(data), any(seeds), *others]):
        raise HarnessError(f"--file says what to run. Move the other such options into {file}.")
    if not file and not (method and dataset):
        raise HarnessError(
            "Give --method and --dataset, as in: harness run --method ldc --dataset demo"
        )
    folders = one_for_each(names, data or (), "--data")
    protocols = one_for_each(names, protocol or (), "--protocol")
    resources, store = Resources(jobs, timeout, scheduler, device), Store(db)
    registry, datasets = (
        Registry(plugins or ()),
        FileDatasets(dict(zip(names, data or (), strict=False))),
    )
    with RunProgress() as progress:
        if file:
            plans, studies = _read_file(file, registry, resources, loading["encoding"], datasets)
        else:
            asked |= {"seed": seeds, "plugins": registry, "resources": resources}
            studies, plans = (
                [],
                [
                    make_plan(method or (), name, data=folder, protocol=own, **asked)
                    for name, folder, own in zip(names, folders, protocols, strict=True)
                ],
            )
        done = [
            (p, carry_out(p, store, force=force, observer=progress)) for p in plans if not dry_run
        ]
        where = {"jobs": jobs, "timeout": timeout, "scheduler": scheduler, "device": device}
        studied = [s.carry_out(**where, db=db, observer=progress) for s in studies if not dry_run]
    runs, study_runs = [r for _, own in done for r in own], [r for s in studied for r in s.runs]
    if dry_run:
        _show_outlook(plans, store, force, as_json)
    elif as_json:
        print_json([result.details() for result in [*runs, *study_runs]])
    else:
        _print_tables(runs, studied, plans[0].registry if plans else registry)
    for each in studies:
        verb = "would be" if dry_run else "is"
        notify(f"The figure of {each.name} on {each.benchmark.dataset} {verb} in {each.figure}.")
    for name, titles in datasets.missing.items():
        notify(
            f"Left out, because {name} is missing: {'; '.join(dict.fromkeys(titles))}.", "yellow"
        )
    has_failed = any(plan.folds & result.errors.keys() for plan, own in done for result in own)
    if has_failed or any(result.errors for result in study_runs):
        raise Exit(1)


def _read_file(
    file: Path,
    registry: "Registry",
    resources: "Resources",
    encoding: str | None,
    datasets: "FileDatasets",
) -> tuple[list["Plan"], list["PlannedStudy"]]:
    from harness.runs.run_file import find_run_file, read_run_file, read_studies

    path = find_run_file(file, registry)
    plans = read_run_file(path, resources, registry, encoding, datasets)
    studies = read_studies(path, registry, encoding, datasets)
    for name in datasets.unused:
        raise HarnessError(f"{file} does not use the dataset {name}. Leave out its --dataset.")
    if not plans and not studies:
        raise HarnessError(
            f"None of the datasets of {file} is here: {', '.join(datasets.missing)}. Fetch one, "
            "or say where it is with --dataset NAME --data PATH."
        )
    return plans, studies


def _print_tables(runs: list["Run"], studied: list["Study"], registry: "Registry") -> None:
    from harness_leaderboard import print_runs

    tables: dict[tuple[str, str], dict[str, Run]] = {}
    for result in runs:
        tables.setdefault((result.board.id, result.spec.protocol), {})[result.id] = result
    for table in tables.values():
        print_runs(list(table.values()), results_console(), registry)
    for each in studied:
        print_study(each)


def _show_outlook(plans: list["Plan"], store: "Store", force: bool, as_json: bool) -> None:
    from harness.runs.evaluation import dry_run

    every = (row for plan in plans for row in dry_run(plan, store, force))
    rows = list({(row[0].id, *row[1]["folds_to_run"]): row for row in every}.values())
    if as_json:
        print_json([result.summary() | outlook for result, outlook in rows])
        return
    print_table(
        rows,
        Dataset=lambda row: f"{row[0].board.dataset} ({row[0].board.copy})",
        Protocol=lambda row: row[0].spec.protocol,
        Method=lambda row: row[0].label,
        Run=lambda row: row[0].id[:8],
        Stored=lambda row: f"{len(row[0].folds)} of {len(row[0].board.folds)} folds",
        To_run=lambda row: ", ".join(map(str, row[1]["folds_to_run"])) or "nothing",
        Cached=lambda row: ", ".join(f"{n} {s:.0%}" for n, s in row[1]["cached_stages"].items()),
    )
    print(f"Folds to run: {sum(len(outlook['folds_to_run']) for _, outlook in rows)}")
