"""From a file to a table: its sheet or separator, its header, and the rows below."""

import re
import warnings
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path, PurePath

from harness.data.imaging.reading import IMAGE_SUFFIXES
from harness.data.spellings import visible
from harness.data.tables.delimited import SEPARATORS, delimited_rows
from harness.data.tables.headings import (
    Roles,
    find_column,
    heading_key,
    label_headings,
    label_place,
)
from harness.data.tables.table import Row, Table
from harness.data.tables.workbook import workbook_sheets
from harness.data.text import ENCODING_REMEDY, assumed_encoding, decode, read_bytes
from harness.errors import HarnessError, HarnessWarning
from harness.text import some

_ROWS_SEARCHED = 200
_COLUMN_TYPES = {"[t]", "[f]", ""}  # EcoTaxa's second row
_GARBLED = re.compile("Ã[^ -~]|â€")  # what becomes of UTF-8 in a file of mixed encodings
_SHEET_ERROR = re.compile(r"#(N/A|REF!|NAME\?|VALUE!|DIV/0!|NUM!|NULL!|SPILL!)|#{3,}")


@dataclass(frozen=True)
class _Header:
    """`fit` says whether it has every needed role, how many roles, and whether several cells."""

    fit: tuple[bool, int, bool]
    row: Row

    @property
    def is_complete(self) -> bool:
        return self.fit[0]


@dataclass(frozen=True)
class _Search:
    """The keys of each role's headings."""

    keys: dict[str, set[str]]
    needed: Sequence[str]

    def best(self, rows: Iterable[Row]) -> _Header:
        """The row that is most like a header, since a title above it may hold a heading's word."""
        headers = (_Header(self._fit(row), row) for row in islice(rows, _ROWS_SEARCHED))
        nothing = _Header((False, 0, False), Row(0, []))
        return max(headers, key=lambda header: header.fit, default=nothing)

    def _fit(self, row: Row) -> tuple[bool, int, bool]:
        keys = {heading_key(cell) for cell in row.cells if not cell[:1].isdigit()} - {""}
        roles = {role for role, own in self.keys.items() if own & keys}
        return roles.issuperset(self.needed), len(roles), sum(map(bool, row.cells)) > 1


def read_table(
    path: Path,
    roles: Roles,
    needed: Sequence[str],
    *,
    encoding: str | None = None,
    label_column: str | None = None,
    reserved: Collection[str] = (),
) -> Table:
    """Read a CSV, TSV or xlsx file. Its content says which it is.

    Args:
        roles: the columns to look for, each with the headings that it may have.
        needed: the roles without which the table is refused.
        encoding: of a text file, which is then decoded strictly.
        label_column: the heading that plays the role `label`, in place of the usual ones.
        reserved: headings that play no role, whatever they spell.
    """
    names = dict(roles)
    if "label" in roles:
        names["label"] = label_headings(roles["label"], label_column)
    search = _Search({role: set(map(heading_key, own)) for role, own in names.items()}, needed)
    data = read_bytes(path)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise HarnessError(f"{path} is an old or a locked Excel file. Save it as .xlsx or CSV.")
    if data.startswith(b"PK\x03\x04"):
        header, rows = _from_workbook(path, data, search)
    else:
        header, rows = _from_text(path, data, search, encoding)
    headings = ["" if cell in reserved else cell for cell in header.cells]
    found = {role: find_column(headings, own) for role, own in names.items()}
    places = {role: place for role, place in found.items() if place is not None}
    if needed[0] not in places:
        hint = f" Is it in the encoding {encoding}?" if encoding else ""
        raise HarnessError(
            f"{path} needs a header row with the columns {' and '.join(needed)} ({needed[0]} may "
            f"be {some(list(roles[needed[0]][1:]), 6)}). Rename its columns.{hint}"
        )
    _refuse_rows_above(path, header, rows, places)
    body = _body(path, header, rows, places)
    if "label" in roles:
        places["label"] = label_place(path, headings, body, roles["label"], label_column)
    table = Table(path, header.cells, places, body)
    _check_cells(table, headings)
    return table


def _from_workbook(path: Path, data: bytes, search: _Search) -> tuple[Row, list[Row]]:
    sheets = workbook_sheets(path, data)
    headers = {name: search.best(rows) for name, rows in sheets.items()}
    if not headers:
        raise HarnessError(f"{path} has no sheet of cells. Save it again.")
    filled = [
        name
        for name, header in headers.items()
        if header.is_complete and sheets[name][-1].line > header.row.line
    ]
    name = filled[0] if filled else max(headers, key=lambda name: headers[name].fit)
    if filled[1:]:
        _warn(
            f"Only the sheet {name} of {path} is read, and not {some(filled[1:])}. "
            "Put all the rows on one sheet."
        )
    if hidden := [str(row.line) for row in sheets[name] if row.hidden]:
        _warn(
            f"{path} has hidden or filtered rows, which are read too: {some(hidden)}. "
            "Delete any that should not count."
        )
    return headers[name].row, sheets[name]


def _from_text(
    path: Path, data: bytes, search: _Search, encoding: str | None
) -> tuple[Row, list[Row]]:
    text = decode(path, data, encoding)
    headers = {
        separator: search.best(delimited_rows(path, text.content, separator, strict=False))
        for separator in SEPARATORS
        if separator == "," or separator in text.content
    }
    separator = max(headers, key=lambda separator: headers[separator].fit)
    if "\0" in text.content and not headers[separator].is_complete:
        raise HarnessError(f"{path} is not text in {encoding or 'UTF-8'}. {ENCODING_REMEDY}")
    header, rows = headers[separator].row, list(delimited_rows(path, text.content, separator))
    if text.assumed:
        below_first = sorted(rows, key=lambda row: row.line <= header.line)
        cells = (cell for row in below_first for cell in row.cells if not cell.isascii())
        if example := max(cells, key=lambda cell: bool(_GARBLED.search(cell)), default=None):
            _warn(assumed_encoding(path, example))
    return header, rows


def _refuse_rows_above(path: Path, header: Row, rows: list[Row], places: dict[str, int]) -> None:
    """Refuse data above the header, where sorting a sheet can leave it."""
    place, width = places.get("path"), sum(map(bool, header.cells))
    for row in rows:
        if place is None or row.line >= header.line:
            return
        is_full = sum(map(bool, row.cells)) >= width and len(row.cells) > place
        if is_full and PurePath(row.cells[place]).suffix.lower() in IMAGE_SUFFIXES:
            raise HarnessError(
                f"{path}, line {row.line} names {row.cells[place]} above the header, which is in "
                f"line {header.line}. Move the header to the top."
            )


def _body(path: Path, header: Row, rows: list[Row], places: dict[str, int]) -> list[Row]:
    """The rows below the header, less its repeats: tables that were joined each bring theirs."""
    width, body = len(header.cells), []
    headings = [visible(cell) for cell in header.cells]
    for row in rows:
        if row.line <= header.line or (_COLUMN_TYPES.issuperset(row.cells) and not row.faults):
            continue
        if extra := next(filter(None, row.cells[width:]), None):
            raise HarnessError(
                f"{path}, line {row.line} has more cells than the header: {extra!r} has no "
                "heading. Give it one, or quote any cell that holds a comma."
            )
        cells = row.cells[:width] + [""] * (width - len(row.cells))
        if not all(visible(cells[place]) == headings[place] for place in places.values()):
            body.append(replace(row, cells=cells))
    return body


def _check_cells(table: Table, headings: list[str]) -> None:
    """A column with a role occurs once, and holds nothing that would pass for a name."""
    for role, place in table.places.items():
        if sum(heading.lower() == table.heading(role).lower() for heading in headings) > 1:
            raise HarnessError(f"{table.path} has two {table.heading(role)} columns. Rename one.")
        for row in table.rows:
            cell, fault = row.cells[place], row.faults.get(place)
            if re.search(r"[\x00-\x1f]", cell):
                fault = f"a control character in {cell!r}. Remove it"
            elif _SHEET_ERROR.fullmatch(cell):
                fault = f"the spreadsheet's error {cell} for its {role}. Correct the cell"
            if fault:
                raise HarnessError(f"{table.where(row)} has {fault}.")


def _warn(message: str) -> None:
    warnings.warn(message, HarnessWarning, stacklevel=4)
