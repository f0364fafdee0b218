"""The keys of one entry of a run file."""

import re
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import BaseModel, ConfigDict, ValidationError

from harness._utils.errors import HarnessError, reworded
from harness._utils.names import suggestion
from harness.data.loading import Benchmark
from harness.methods.dataset import Reading
from harness.methods.registry import Registry
from harness.runs.file_datasets import FileDatasets
from harness.runs.settings import Setting, parse_settings

Texts: TypeAlias = str | list[str]
_LOADING = (
    "protocol",
    "specimen",
    "group_by",
    "skip_unreadable",
    *(f.name for f in fields(Reading)),
)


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
        return Entry.model_validate(table)
    except ValidationError as error:
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        key, keys = str(first["loc"][0]), [str(f.alias) for f in Entry.model_fields.values()]
        cause = {
            "missing": f"It needs a {key}.",
            "extra_forbidden": f"There is no key {key!r}.{suggestion(key, keys)} The keys are: "
            f"{', '.join(keys)}.",
        }.get(first["type"], f"{key} = {table.get(key)!r} is not valid: {first['msg'].lower()}.")
        raise HarnessError(cause) from None


def entry_benchmarks(
    entry: Entry, folder: Path, registry: Registry, jobs: int | None, datasets: FileDatasets
) -> list[Benchmark]:
    if not entry.dataset or entry.seed == []:
        raise HarnessError("It needs a dataset and a seed. Fill in the empty list.")
    loading = {name: getattr(entry, name) for name in ("data", *_LOADING)} | {"jobs": jobs}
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


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
