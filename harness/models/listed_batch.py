"""The rows of a table that lists photographs to identify."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from harness.data.cells import listed_files, read_dates, without_time
from harness.data.spellings import NEARLY_EQUAL, alike, contrasted, read_names
from harness.data.tables import (
    DATE_HEADINGS,
    PATH_HEADINGS,
    SAMPLE_HEADINGS,
    SITE_HEADINGS,
    SPECIMEN_HEADINGS,
    Table,
    read_table,
)
from harness.errors import HarnessError, HarnessWarning
from harness.methods.dataset import Reading
from harness.text import relative_path, some

_ROLES = {
    "path": PATH_HEADINGS,
    "specimen": SPECIMEN_HEADINGS,
    "sample": SAMPLE_HEADINGS,
    "site": SITE_HEADINGS,
    "date": DATE_HEADINGS,
    "mask": ["mask"],
}


class Listed(NamedTuple):
    """`name` is the path from the table. `label` is empty unless a column of labels was named.

    `columns` has the row's other cells, by their headings.
    """

    path: Path
    name: str
    specimen: str
    sample: str
    mask: Path | None
    label: str
    columns: Mapping[str, str]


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
    masks, days = listed_files(table, "mask", missing_ok=True), _days(table)
    specimens, samples = _names(table, "specimen", paths), _samples(table, paths, days)
    listed: dict[Path, Listed] = {}
    others = _other_columns(table, days)
    for row, path, specimen, sample, columns in zip(
        table.rows, paths, specimens, samples, others, strict=True
    ):
        if path in listed:
            raise HarnessError(
                f"{table.where(row)} repeats {table.cell(row, 'path')}. Keep one row."
            )
        name, mask = relative_path(path, file.parent), masks.get(row.line)
        names = specimen or name, sample or file.stem
        listed[path] = Listed(path, name, *names, mask, table.cell(row, "label"), columns)
    doubts = _possible_splits(table, specimens, samples)
    for message in [*doubts, *_possible_merges(table, list(listed.values()), days)]:
        warnings.warn(message, HarnessWarning, stacklevel=2)
    return list(listed.values())


def _names(table: Table, role: str, paths: list[Path]) -> list[str]:
    if role not in table.places:
        return [""] * len(paths)
    names, doubts = read_names(table, role, paths)
    for doubt in doubts:
        doubt.report()
    return names


def _days(table: Table) -> list[str]:
    """Each row's day, in one spelling wherever it can be read."""
    if "date" not in table.places:
        return [""] * len(table.rows)
    cells = [row.exact(table.places["date"]) for row in table.rows]
    dates = read_dates(cells)
    return [str(dates.get(cell) or without_time(cell)) for cell in cells]


def _samples(table: Table, paths: list[Path], days: list[str]) -> list[str]:
    """Each visit to a site is a sample of its own, and may number its specimens from 1 again."""
    if "sample" in table.places:
        return _names(table, "sample", paths)
    sites = _names(table, "site", paths)
    visits = set(zip(sites, days, strict=True))
    if "site" not in table.places or len(visits) == len(set(sites)):
        return sites
    for row, day in zip(table.rows, days, strict=True):
        if not day and sum(site == table.cell(row, "site") for site, _ in visits) > 1:
            raise HarnessError(
                f"{table.where(row)} has no date, and its site was visited more than once. "
                "Fill it in, or add a column called sample."
            )
    return [f"{site} {day}".strip() if site else "" for site, day in zip(sites, days, strict=True)]


def _other_columns(table: Table, days: list[str]) -> Iterator[dict[str, str]]:
    taken = {table.places.get(role) for role in ("path", "specimen", "sample", "mask")}
    names = {
        place: heading if table.headings.count(heading) == 1 else table.columns[place]
        for place, heading in enumerate(table.headings)
        if heading and place not in taken
    }
    for row, day in zip(table.rows, days, strict=True):
        cells = dict(enumerate(row.cells))
        if (place := table.places.get("date", -1)) in row.stored:  # it may be shown as 5/1/26
            cells[place] = day
        yield {name: cells[place] for place, name in names.items()}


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


def _possible_merges(table: Table, listed: list[Listed], days: list[str]) -> Iterator[str]:
    """Two animals under one name would be counted once."""
    sites = [table.cell(row, "site") for row in table.rows]
    for role, cells in (("site", sites), ("date", days)):
        values = defaultdict(set)
        for row, cell in zip(listed, cells, strict=True):
            values[row.sample, row.specimen].add(cell)
        if mixed := [specimen for (_, specimen), own in values.items() if len(own - {""}) > 1]:
            yield (
                f"In {table.path}, the images of {some(mixed, 3)} have several {role}s, and each "
                "counts as one animal. If they are several, tell them apart in a sample column."
            )
