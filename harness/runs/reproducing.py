"""Doing the runs and the studies of a run file."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.errors import HarnessError
from harness.methods.registry import Plugins, Registry, as_registry
from harness.runs.evaluation import Observer, carry_out_all
from harness.runs.resources import Resources
from harness.runs.run_file import FileDatasets, find_run_file, read_run_file, read_studies
from harness.runs.studies.running import Study
from harness.store.records import Run
from harness.store.results import Store


@dataclass(frozen=True)
class Reproduction:
    """What came of a run file.

    Attributes:
        runs, studies: the results of its `[[run]]` and `[[study]]` entries.
        figures: the file that each study draws, with the study's name and its dataset.
        missing: for each dataset that was not found, the titles of the entries that were left out.
        registry: the plugins, with those that the file names.
    """

    runs: list[Run]
    studies: list[Study]
    figures: dict[Path, tuple[str, str]]
    missing: dict[str, list[str]]
    registry: Registry


def reproduce(
    path: Path | str,
    *,
    data: Mapping[str, Path | str] | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
    scheduler: str | None = None,
    device: str = "cpu",
    force: bool = False,
    dry_run: bool = False,
    plugins: Plugins = (),
    db: Path | str | None = None,
    observer: Observer | None = None,
    encoding: str | None = None,
) -> Reproduction:
    """Do what `harness run --file` does: all the runs and the studies of a run file.

    Args:
        path: the file, or the name of one that ships with the package.
        data: the folders of some of its datasets, by their names, in place of the file's own.
        jobs, timeout, scheduler, device, force, dry_run, plugins, db, observer: as for `evaluate`.
        encoding: that of the run file.

    Returns:
        Its runs and studies, and what was left out.
    """
    resources, store = Resources(jobs, timeout, scheduler, device), Store(db)
    registry = as_registry(plugins)
    datasets = FileDatasets({name: Path(place) for name, place in (data or {}).items()})
    file = find_run_file(path, registry)
    plans = read_run_file(file, resources, registry, encoding, datasets)
    planned = read_studies(file, registry, encoding, datasets)
    for name in datasets.unused:
        raise HarnessError(f"{path} does not use the dataset {name}. Leave out its --dataset.")
    if not plans and not planned:
        raise HarnessError(
            f"None of the datasets of {path} is here: {', '.join(datasets.missing)}. Fetch one, "
            "or say where it is with --dataset NAME --data PATH."
        )
    runs = carry_out_all(plans, store, force=force, dry_run=dry_run, observer=observer)
    options = {**vars(resources), "db": db, "observer": observer, "force": force}
    studies = [] if dry_run else [each.carry_out(**options) for each in planned]
    figures = {each.figure: (each.name, each.benchmark.dataset) for each in planned}
    registry = plans[0].registry if plans else registry
    return Reproduction(runs, studies, figures, datasets.missing, registry)


def evaluate_file(
    path: Path | str,
    *,
    jobs: int | None = None,
    timeout: float | None = None,
    scheduler: str | None = None,
    device: str = "cpu",
    force: bool = False,
    plugins: Plugins = (),
    db: Path | str | None = None,
    observer: Observer | None = None,
    encoding: str | None = None,
) -> list[Run]:
    """Do the runs of a run file. All of the file is checked before any of it runs.

    Its studies are left to `study_file`.

    Args:
        path: the file, or the name of one that ships with the package.
        jobs, timeout, scheduler, device, force, plugins, db, observer: as for `evaluate`.
        encoding: that of the run file.

    Returns:
        The runs of all its entries.
    """
    resources = Resources(jobs, timeout, scheduler, device)
    registry = as_registry(plugins)
    plans = read_run_file(find_run_file(path, registry), resources, registry, encoding)
    return carry_out_all(plans, Store(db), force=force, dry_run=False, observer=observer)


def study_file(path: Path | str, *, plugins: Plugins = (), **options: Any) -> list[Study]:
    """Run the studies of a run file, and draw their figures in the current folder.

    Args:
        path: the file, or the name of one that ships with the package.
        plugins: loose plugin files, or a `Registry`.
        options: `jobs`, `timeout`, `scheduler`, `device`, `db` and `observer`, as for `study`.

    Returns:
        The result of each study.
    """
    registry = as_registry(plugins)
    planned = read_studies(find_run_file(path, registry), registry, None, FileDatasets())
    return [each.carry_out(**options) for each in planned]
