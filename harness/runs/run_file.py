"""A TOML file that describes a whole table of runs."""

import re
import tomllib
import warnings
from pathlib import Path
from typing import Any

from harness._utils.errors import HarnessError, HarnessWarning
from harness.data.text import assumed_encoding, decode, read_bytes
from harness.methods.registry import Plugins, Registry, as_registry
from harness.runs.evaluation import carry_out
from harness.runs.file_datasets import FileDatasets
from harness.runs.file_entries import (
    Entry,
    Texts,
    entry_benchmarks,
    entry_settings,
    listed,
    read_entry,
)
from harness.runs.observer import Observer
from harness.runs.plan import Plan, make_plan
from harness.runs.resources import Resources
from harness.runs.selection import find_methods
from harness.runs.settings import Setting
from harness.runs.sweeps import Sweeper
from harness.store.records import Run
from harness.store.results import Store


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
    store = Store(db)
    return [run for r in plans for run in carry_out(r, store, force=force, observer=observer)]


def find_run_file(name: Path | str, registry: Registry) -> Path:
    """A file of that name comes before one that ships with a plugin."""
    return (
        Path(name)
        if Path(name).is_file()
        else registry.conventions.run_files.get(str(name), Path(name))
    )


def read_run_file(
    path: Path,
    resources: Resources,
    plugins: Plugins = (),
    encoding: str | None = None,
    datasets: FileDatasets | None = None,
) -> list[Plan]:
    """Keys at the top hold for each `[[run]]`. Paths are relative to the file.

    `encoding` is that of the file itself. Its key `encoding` is that of the tables it names.
    """
    shared, datasets = read_document(path, encoding), datasets or FileDatasets()
    if shared.pop("study", None) and "run" not in shared:
        return []
    tables, plans, given = listed(shared.pop("run", {})), [], as_registry(plugins)
    if not tables or not all(isinstance(table, dict) for table in tables):
        raise HarnessError(f"In {path}, start each run with the line [[run]].")
    folder, used = path.absolute().parent, list[Setting]()
    for number, table in enumerate(tables, 1):
        try:
            top = read_entry({"method": [], "dataset": []} | shared)
            entry = read_entry(shared | {"set": [], "sweep": {}} | table)
            files = [folder / Path(f).expanduser() for e in (top, entry) for f in listed(e.plugin)]
            registry, own = given.with_files(files), entry_settings(entry)
            inherited = _inherited(entry_settings(top), own, entry.method, registry)
            used += inherited
            plans += _plans(entry, [*inherited, *own], folder, registry, resources, datasets)
        except HarnessError as error:
            raise HarnessError(f"{path}, run {number}: {error}") from error
    for setting in entry_settings(top):
        if setting not in used:
            raise HarnessError(
                f"No run of {path} uses the setting {setting.key} at its top. Correct or remove it."
            )
    return plans


def read_document(path: Path, encoding: str | None) -> dict[str, Any]:
    text = decode(path, read_bytes(path), encoding)
    lines = text.content.split("\n")
    if text.assumed and (example := next((line for line in lines if not line.isascii()), "")):
        warnings.warn(assumed_encoding(path, example.strip()), HarnessWarning, stacklevel=3)
    try:
        return tomllib.loads(text.content)
    except tomllib.TOMLDecodeError as error:
        at = re.search(r"at line (\d+)", str(error))
        line = f" That line is {lines[int(at[1]) - 1].strip()[:80]!r}." if at else ""
        raise HarnessError(f"{path} is not TOML: {error}.{line}") from error


def _inherited(
    top: list[Setting], own: list[Setting], method: Texts, registry: Registry
) -> list[Setting]:
    """The settings at the top that this run has a use for, and does not give itself."""
    given = {setting.address for setting in own}
    left = [setting for setting in top if setting.address not in given]
    sweeper = Sweeper([*left, *own], registry)
    for each in find_methods(method, registry):
        sweeper.sweep(each.cls)
    return [setting for setting in left if sweeper.has_used(setting)]


def _plans(
    entry: Entry,
    settings: list[Setting],
    folder: Path,
    registry: Registry,
    resources: Resources,
    datasets: FileDatasets,
) -> list[Plan]:
    return [
        make_plan(
            entry.method,
            benchmark,
            folds=listed(entry.fold),
            settings=settings,
            tune=entry.tune,
            seed=listed(entry.seed),
            plugins=registry,
            resources=resources,
        )
        for benchmark in entry_benchmarks(entry, folder, registry, resources.jobs, datasets)
    ]
