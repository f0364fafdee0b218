"""The rows of a table that lists photographs to identify."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harness._utils.errors import HarnessError, HarnessWarning
from harness._utils.paths import relative_path
from harness.contracts.dataset import Reading
from harness.data.spellings import NEARLY_EQUAL, alike, contrasted
from harness.data.tables import Table, headings, read_table
from harness.data.tables.names import read_names
from harness.data.tables.paths import listed_files

_ROLES = {
    "path": headings.PATH,
    "specimen": headings.SPECIMEN,
    "sample": headings.SAMPLE,
    "mask": ["mask"],
}


class Listed(NamedTuple):
    """`name` is the path from the table. `label` is empty unless a column of labels was named."""

    path: Path
    name: str
    specimen: str
    sample: str
    mask: Path | None
    label: str


def read_listed(file: Path, reading: Reading) -> list[Listed]:
    """Without a specimen column each image stands alone, and without samples the table is one."""
    roles = {**_ROLES, "label": []} if reading.label_column else _ROLES
    table = read_table(
        file, roles, ["path"], encoding=reading.encoding, label_column=reading.label_column
    )
    for row in table.rows:
        for role in ("path", "specimen") if "specimen" in table.places else ("path",):
            table.filled(row, role)
    paths = list(listed_files(table, "path", missing_ok=True).values())
    masks = listed_files(table, "mask", missing_ok=True)
    specimens, samples = _names(table, "specimen", paths), _names(table, "sample", paths)
    listed: dict[Path, Listed] = {}
    for row, path, specimen, sample in zip(table.rows, paths, specimens, samples, strict=True):
        if path in listed:
            raise HarnessError(
                f"{table.where(row)} repeats {table.cell(row, 'path')}. Keep one row."
            )
        name, mask = relative_path(path, file.parent), masks.get(row.line)
        label = table.cell(row, "label")
        listed[path] = Listed(path, name, specimen or name, sample or file.stem, mask, label)
    for message in _possible_splits(table, specimens, samples):
        warnings.warn(message, HarnessWarning, stacklevel=2)
    return list(listed.values())


def _names(table: Table, role: str, paths: list[Path]) -> list[str]:
    if role not in table.places:
        return [""] * len(paths)
    names, doubts = read_names(table, role, paths)
    for doubt in doubts:
        warnings.warn(f"{doubt.message} {doubt.remedy}", HarnessWarning, stacklevel=3)
    return names


def _possible_splits(table: Table, specimens: list[str], samples: list[str]) -> Iterator[str]:
    """A specimen or a sample under two names would be counted twice."""
    for role, names in (("specimen", specimens), ("sample", samples)):
        if groups := alike(names):
            yield (
                f"In {table.path}, {role}s such as {contrasted(groups[0])} {NEARLY_EQUAL}, and "
                "count as different. If they are one, spell them alike."
            )
    if any(samples) and not all(samples):
        yield (
            f"{table.where(table.rows[samples.index('')])} has no sample. Rows without one are "
            f"counted in the sample {table.path.stem}. Fill it in if that is wrong."
        )
