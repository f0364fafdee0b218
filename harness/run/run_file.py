"""A TOML file that describes a whole table of runs."""

import re
import tomllib
import warnings
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import BaseModel, ConfigDict, ValidationError

from harness._utils.errors import HarnessError, HarnessWarning, reworded
from harness._utils.names import suggestion
from harness.contracts.dataset import Reading
from harness.data.loading import load_benchmark
from harness.data.text import assumed_encoding, decode, read_bytes
from harness.discovery.registry import Plugins, Registry, as_registry
from harness.run.evaluation import carry_out
from harness.run.observer import Observer
from harness.run.plan import Plan, make_plan
from harness.run.selection import find_methods
from harness.run.settings import Setting, parse_settings
from harness.run.sweeps import Sweeper
from harness.store.records import Run
from harness.store.results import Store
from harness.workers.resources import Resources

Texts: TypeAlias = str | list[str]
_LOADING = (
    "protocol",
    "specimen",
    "group_by",
    "skip_unreadable",
    *(f.name for f in fields(Reading)),
)


class _Entry(BaseModel):
    model_config = ConfigDict(
        extra="forbid", strict=True, alias_generator=lambda name: name.replace("_", "-")
    )

    method: Texts
    dataset: Texts
    data: str | None = None
    protocol: str | None = None
    specimen: str | None = None
    group_by: str | None = None
    skip_unreadable: bool = False
    label_column: str | None = None
    encoding: str | None = None
    exclude: Texts = []
    masks: str | None = None
    bit_depth: int | None = None
    label_level: int | None = None
    fold: int | list[int] = []
    seed: int | list[int] = 0
    set: dict[str, Any] | Texts = []
    sweep: dict[str, Any] = {}
    tune: bool = False
    plugin: Texts = []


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
    """Do what `harness run --file` does. All of the file is checked before any of it runs."""
    resources = Resources(jobs, timeout, scheduler, device)
    plans = read_run_file(Path(path), resources, plugins, encoding)
    store = Store(db)
    return [run for r in plans for run in carry_out(r, store, force=force, observer=observer)]


def read_run_file(
    path: Path,
    resources: Resources,
    plugins: Plugins = (),
    encoding: str | None = None,
) -> list[Plan]:
    """Keys at the top hold for each `[[run]]`. Paths are relative to the file.

    `encoding` is that of the file itself. Its key `encoding` is that of the tables it names.
    """
    shared = _document(path, encoding)
    tables, plans, given = _listed(shared.pop("run", {})), [], as_registry(plugins)
    if not tables or not all(isinstance(table, dict) for table in tables):
        raise HarnessError(f"In {path}, start each run with the line [[run]].")
    folder, used = path.absolute().parent, list[Setting]()
    for number, table in enumerate(tables, 1):
        try:
            top = _entry({"method": [], "dataset": []} | shared)
            entry = _entry(shared | {"set": [], "sweep": {}} | table)
            files = [folder / Path(f).expanduser() for e in (top, entry) for f in _listed(e.plugin)]
            registry, own = given.with_files(files), _settings(entry)
            inherited = _inherited(_settings(top), own, entry.method, registry)
            used += inherited
            plans += _plans(entry, [*inherited, *own], folder, registry, resources)
        except HarnessError as error:
            raise HarnessError(f"{path}, run {number}: {error}") from error
    for setting in _settings(top):
        if setting not in used:
            raise HarnessError(
                f"No run of {path} uses the setting {setting.key} at its top. Correct or remove it."
            )
    return plans


def _document(path: Path, encoding: str | None) -> dict[str, Any]:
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


def _entry(table: dict[str, Any]) -> _Entry:
    if table.get("group-by") == "":  # it would pass for no grouping, and flatter the score
        raise HarnessError("group-by is empty. Name a column, or remove the key.")
    try:
        return _Entry.model_validate(table)
    except ValidationError as error:
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        key, keys = str(first["loc"][0]), [str(f.alias) for f in _Entry.model_fields.values()]
        cause = {
            "missing": f"It needs a {key}.",
            "extra_forbidden": f"There is no key {key!r}.{suggestion(key, keys)} The keys are: "
            f"{', '.join(keys)}.",
        }.get(first["type"], f"{key} = {table.get(key)!r} is not valid: {first['msg'].lower()}.")
        raise HarnessError(cause) from None


def _plans(
    entry: _Entry, settings: list[Setting], folder: Path, registry: Registry, resources: Resources
) -> list[Plan]:
    names = {each.name for each in registry.datasets}
    if not entry.dataset or entry.seed == []:
        raise HarnessError("It needs a dataset and a seed. Fill in the empty list.")
    loading = {
        "data": entry.data and folder / Path(entry.data).expanduser(),
        **{name: getattr(entry, name) for name in _LOADING},
    }
    plans = []
    for dataset in _listed(entry.dataset):
        place = (
            folder / dataset if dataset not in names and (folder / dataset).exists() else dataset
        )
        with reworded(_with_keys):
            benchmark = load_benchmark(place, registry=registry, jobs=resources.jobs, **loading)
        plans += [
            make_plan(
                entry.method,
                benchmark,
                folds=_listed(entry.fold),
                settings=settings,
                tune=entry.tune,
                seed=seed,
                plugins=registry,
                resources=resources,
            )
            for seed in _listed(entry.seed)
        ]
    return plans


def _with_keys(message: str) -> str:
    keys = [str(field.alias) for field in _Entry.model_fields.values()]
    if named := [key for key in keys if re.search(rf"--{key}\b", message)]:
        return f"{message} In a run file, that is the key {' or '.join(named)}."
    return message


def _settings(entry: _Entry) -> list[Setting]:
    fixed = parse_settings(_dotted(entry.set) if isinstance(entry.set, dict) else entry.set)
    swept = [Setting(None, key, _listed(values)) for key, values in _dotted(entry.sweep).items()]
    for setting in swept:
        if not setting.values:
            raise HarnessError(f"The sweep of {setting.key} has no values.")
    return [*fixed, *parse_settings(swept)]


def _dotted(table: dict[str, Any]) -> dict[str, Any]:
    """TOML reads `METHOD.KEY = 5` as a table in a table."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": own for inner, own in _dotted(value).items()}
        else:
            flat[key] = value
    return flat


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
