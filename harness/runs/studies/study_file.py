"""The `[[study]]` entries of a run file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.data.loading import Benchmark
from harness.errors import HarnessError
from harness.methods.registry import Plugins, Registry, as_registry
from harness.output import check_figure_path
from harness.runs.plan import make_plan
from harness.runs.run_file import (
    FileDatasets,
    entry_benchmarks,
    entry_settings,
    find_run_file,
    listed,
    read_document,
    read_entry,
)
from harness.runs.settings import Setting
from harness.runs.studies.running import Study, check_name, study

_FOR_RUNS_ALONE = ("method", "set", "sweep", "fold", "tune", "seed")


@dataclass(frozen=True)
class PlannedStudy:
    name: str
    methods: Sequence[str]
    benchmark: Benchmark
    settings: list[Setting]
    seed: int
    registry: Registry
    figure: Path

    def carry_out(self, **options: Any) -> Study:
        """`options` are those of `study` that say where it runs and where it is stored."""
        options |= {"settings": self.settings, "seed": self.seed, "plugins": self.registry}
        return study(self.name, self.methods, self.benchmark, figure=self.figure, **options)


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


def read_studies(
    path: Path, registry: Registry, encoding: str | None, datasets: FileDatasets
) -> list[PlannedStudy]:
    """Of the keys at the top, those that say which data and plugins to use hold here too."""
    document, planned = read_document(path, encoding), list[PlannedStudy]()
    shared = {k: v for k, v in document.items() if k not in ("run", "study", *_FOR_RUNS_ALONE)}
    for number, table in enumerate(listed(document.get("study", [])), 1):
        try:
            if not isinstance(table, dict):
                raise HarnessError("Start each study with the line [[study]].")
            planned += _planned(shared | table, path, registry, datasets)
        except HarnessError as error:
            raise HarnessError(f"{path}, study {number}: {error}") from error
    figures = [each.figure for each in planned]
    for figure in figures:
        check_figure_path(figure)
        if figures.count(figure) > 1:
            raise HarnessError(f"Two studies of {path} would draw {figure}. Give one a figure.")
    return planned


def _planned(
    table: dict[str, Any], path: Path, registry: Registry, datasets: FileDatasets
) -> list[PlannedStudy]:
    name, figure = str(table.pop("name", "")), table.pop("figure", None)
    check_name(name)
    entry = read_entry({"method": list(registry.conventions.study_methods.get(name, ()))} | table)
    if entry.fold != [] or entry.tune or isinstance(entry.seed, list):
        raise HarnessError("A study takes one seed, and no fold or tune. Remove those.")
    folder, methods, settings = path.absolute().parent, listed(entry.method), entry_settings(entry)
    registry = registry.with_files(folder / Path(f).expanduser() for f in listed(entry.plugin))
    planned = []
    for benchmark in entry_benchmarks(entry, folder, registry, None, datasets):
        make_plan(methods, benchmark, settings=settings, plugins=registry)  # to check them now
        file = Path(str(figure or f"{path.stem}-{name}-{benchmark.dataset}.pdf"))
        planned.append(PlannedStudy(name, methods, benchmark, settings, entry.seed, registry, file))
    return planned
