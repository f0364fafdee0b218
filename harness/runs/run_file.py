"""Reading a TOML file that describes a whole table of runs and studies."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import BaseModel, ConfigDict, ValidationError

from harness import limits
from harness.data.finding import MissingDataError
from harness.data.loading import Benchmark, load_benchmark
from harness.data.rows import decode
from harness.errors import HarnessError, Problem, reworded
from harness.methods.dataset import Reading
from harness.methods.registry import Plugins, Registry, as_registry
from harness.output import check_figure_path
from harness.runs.evaluation import listed
from harness.runs.plan import Plan, make_plan
from harness.runs.resources import Resources
from harness.runs.settings import Setting, parse_settings
from harness.runs.studies.running import Study, check_name, check_study, study
from harness.text import plain_name, suggestion


@dataclass
class FileDatasets:
    """`places` has the folders that the user gave for some datasets, which the file's yield to.

    Attributes:
        missing: for each dataset that was not found, the titles of the entries that need it.
    """

    places: Mapping[str, Path] = field(default_factory=dict)
    missing: dict[str, list[str]] = field(default_factory=dict)
    asked: set[str] = field(default_factory=set)

    def load(
        self, dataset: str, folder: Path, registry: Registry, title: str | None, **loading: Any
    ) -> Benchmark | None:
        """`folder` is the file's. With a `title`, an entry whose data is missing is left out."""
        self.asked.add(plain_name(dataset))

        def located(name: str) -> str | Path:
            is_path = name not in {d.name for d in registry.datasets} and (folder / name).exists()
            return folder / name if is_path else name

        loading["test_on"] = loading["test_on"] and located(loading["test_on"])
        given = [p for name, p in self.places.items() if plain_name(name) == plain_name(dataset)]
        written = loading["data"] and folder / Path(loading["data"]).expanduser()
        loading["data"] = given[0] if given else written
        try:
            return load_benchmark(located(dataset), registry=registry, **loading)
        except MissingDataError as error:
            if title is None:
                raise
            if dataset not in self.missing:
                Problem("missing dataset", str(error)).report()
            self.missing.setdefault(dataset, []).append(title)
            return None

    @property
    def unused(self) -> list[str]:
        return [name for name in self.places if plain_name(name) not in self.asked]


Texts: TypeAlias = str | list[str]
LOADING = (
    "protocol",
    "specimen",
    "group_by",
    "skip_unreadable",
    "test_on",
    *(f.name for f in fields(Reading) if f.name != "for_other_tables"),
)

_FOR_RUNS_ALONE = ("method", "set", "sweep", "fold", "tune", "seed")
# Found before it is parsed, since tomllib's memory grows with the square of a key's parts.
_KEY_PART = r"""\.[ \t]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+"""
_DEEP_KEY = re.compile(f"(?:{_KEY_PART}){{{limits.NESTING.most}}}")


class Entry(BaseModel):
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
    finder: str | None = None
    test_on: str | None = None
    input_column: Texts = []
    fold: int | list[int] = []
    seed: int | list[int] = 0
    set: dict[str, Any] | Texts = []
    sweep: dict[str, Any] = {}
    tune: bool = False
    plugin: Texts = []
    title: str = ""
    skip_missing: bool = False


def read_entry(table: dict[str, Any]) -> Entry:
    # An empty value would turn the grouping off, and flatter the score.
    if table.get("group-by") == "":
        raise HarnessError("group-by is empty. Name a column, or remove the key.")
    try:
        entry = Entry.model_validate(table)
    except ValidationError as error:
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        key, keys = str(first["loc"][0]), [str(f.alias) for f in Entry.model_fields.values()]
        cause = {
            "missing": f"It needs a {key}.",
            "extra_forbidden": f"There is no key {key!r}.{suggestion(key, keys)} The keys are: "
            f"{', '.join(keys)}.",
        }.get(first["type"], f"{key} = {table.get(key)!r} is not valid: {first['msg'].lower()}.")
        raise HarnessError(cause) from None
    for text in (
        *listed(entry.dataset),
        *listed(entry.plugin),
        entry.data or "",
        entry.test_on or "",
    ):
        _check_path(text)
    return entry


def _check_path(text: str) -> None:
    """Refuse what no file could be called, such as too long a name, or an unknown user's home."""
    try:
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            Path(text).expanduser().stat()
    except (OSError, RuntimeError, ValueError):
        raise HarnessError(f"{text[:80]!r} cannot be a path on this system. Correct it.") from None


def entry_benchmarks(
    entry: Entry, folder: Path, registry: Registry, jobs: int | None, datasets: FileDatasets
) -> list[Benchmark]:
    if not entry.dataset or entry.seed == []:
        raise HarnessError("It needs a dataset and a seed. Fill in the empty list.")
    loading = {name: getattr(entry, name) for name in ("data", *LOADING)} | {"jobs": jobs}
    title = (entry.title or ", ".join(listed(entry.method))) if entry.skip_missing else None
    with reworded(_with_keys):
        found = [
            datasets.load(n, folder, registry, title, **loading) for n in listed(entry.dataset)
        ]
    return [each for each in found if each]


def _with_keys(message: str) -> str:
    keys = [str(field.alias) for field in Entry.model_fields.values()]
    if named := [key for key in keys if re.search(rf"--{key}\b", message)]:
        return f"{message} In a run file, that is the key {' or '.join(named)}."
    return message


def entry_settings(entry: Entry) -> list[Setting]:
    fixed = parse_settings(_dotted(entry.set) if isinstance(entry.set, dict) else entry.set)
    swept = [Setting(None, key, listed(values)) for key, values in _dotted(entry.sweep).items()]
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
        for key in shared.keys() & _FOR_RUNS_ALONE:
            raise HarnessError(f"{path} has no run to use {key}. Move it into each [[study]].")
        return []
    tables, plans, given = listed(shared.pop("run", {})), [], as_registry(plugins)
    if not tables or not all(isinstance(table, dict) for table in tables):
        raise HarnessError(f"In {path}, start each run with the line [[run]].")
    limits.RUNS.check(len(tables), path)
    folder, used = path.absolute().parent, set[tuple[str, ...]]()
    for number, table in enumerate(tables, 1):
        try:
            top = read_entry({"method": [], "dataset": []} | shared)
            entry = read_entry(shared | {"set": [], "sweep": {}} | table)
            files = [folder / Path(f).expanduser() for e in (top, entry) for f in listed(e.plugin)]
            registry = given.with_files(files)
            asked: dict[str, Any] = {"settings": entry_settings(entry), "tune": entry.tune}
            asked |= {"shared": entry_settings(top), "plugins": registry, "resources": resources}
            asked |= {"folds": listed(entry.fold), "seed": listed(entry.seed)}
            for benchmark in entry_benchmarks(entry, folder, registry, resources.jobs, datasets):
                plans.append(make_plan(entry.method, benchmark, **asked))
                used |= plans[-1].acted - {setting.address for setting in asked["settings"]}
        except HarnessError as error:
            raise HarnessError(f"{path}, run {number}: {error}") from error
        limits.RUNS.check(sum(len(plan.runs) for plan in plans), path)
    for setting in entry_settings(top):
        if plans and setting.address not in used:
            raise HarnessError(
                f"No run of {path} uses the setting {setting.key} at its top. Correct it, or move "
                "it to the runs that need it."
            )
    return plans


def read_document(path: Path, encoding: str | None) -> dict[str, Any]:
    text = decode(path, limits.RUN_FILE_BYTES.read(path), encoding)
    if _DEEP_KEY.search(text):
        raise limits.NESTING.error(path)
    lines = text.split("\n")
    try:
        return limits.NESTING.nested(lambda: tomllib.loads(text), path)
    except ValueError as error:
        at = re.search(r"at line (\d+)", str(error))
        line = f" That line is {lines[int(at[1]) - 1].strip()[:80]!r}." if at else ""
        raise HarnessError(f"{path} is not TOML: {error}.{line}") from error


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
    _check_path(str(figure))
    entry = read_entry({"method": list(registry.conventions.study_methods.get(name, ()))} | table)
    if entry.fold != [] or entry.tune or isinstance(entry.seed, list):
        raise HarnessError("A study takes one seed, and no fold or tune. Remove those.")
    folder, methods, settings = path.absolute().parent, listed(entry.method), entry_settings(entry)
    registry = registry.with_files(folder / Path(f).expanduser() for f in listed(entry.plugin))
    planned = []
    for benchmark in entry_benchmarks(entry, folder, registry, None, datasets):
        check_study(name, benchmark)
        make_plan(methods, benchmark, settings=settings, plugins=registry)  # to check them now
        file = Path(str(figure or f"{path.stem}-{name}-{benchmark.dataset}.pdf"))
        planned.append(PlannedStudy(name, methods, benchmark, settings, entry.seed, registry, file))
    return planned
