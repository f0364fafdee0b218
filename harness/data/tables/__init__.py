"""Reading a user's table, from CSV, TSV or xlsx. Every cell is text: `007` and `NA` stay so."""

import csv
import datetime
import io
import re
import unicodedata
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from harness._utils.errors import HarnessError, HarnessWarning, some

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
Lines = list[tuple[int, list[str]]]


@dataclass(frozen=True)
class Table:
    """`headings` are as written, and `columns` in lower case. Empty rows are left out."""

    path: Path
    headings: list[str]
    columns: list[str]
    lines: Lines

    def cells(self) -> Iterator[tuple[str, list[str]]]:
        """Each row's place, for messages, and a cell for each column."""
        width = len(self.columns)
        for line, cells in self.lines:
            where = f"{self.path}, line {line}"
            if any(cells[width:]):
                raise HarnessError(
                    f"{where} has more cells than the header. Quote cells with commas."
                )
            yield where, cells[:width] + [""] * (width - len(cells))

    def rows(self, strict: Sequence[str] = ()) -> Iterator[tuple[str, dict[str, str]]]:
        """The same by column. The `strict` columns occur once, and hold nothing invisible."""
        for name in strict:
            if self.columns.count(name) > 1:
                raise HarnessError(f"{self.path} has two {name} columns. Rename one.")
        for where, cells in self.cells():
            row = dict(zip(self.columns, cells, strict=True))
            for name in strict:
                if re.search(r"[\x00-\x1f]", row.get(name, "")):  # unseen, it would make a class
                    raise HarnessError(
                        f"{where} has a control character in {row[name]!r}. Remove it."
                    )
            yield where, row


def read_table(
    path: Path, needed: Sequence[str], aliases: Mapping[str, Sequence[str]] | None = None
) -> Table:
    """The header is the first row with the `needed` columns. An alias may stand in for one."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise HarnessError(f"Cannot read {path}: {error.strerror}.") from error
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise HarnessError(f"{path} is an old or a locked Excel file. Save it as .xlsx or CSV.")
    is_book = content.startswith(b"PK\x03\x04")
    text = [] if is_book else _decoded(path, content)
    readings = list(_sheets(path, content)) if is_book else _readings(path, text)
    tables = ((name, _headed(path, lines, needed, aliases or {})) for name, lines in readings)
    found = ((name, table) for name, table in tables if table)
    if (first := next(found, None)) is None:
        others = "; ".join(
            f"{n} may be {', '.join(a)}" for n, a in (aliases or {}).items() if n in needed
        )
        raise HarnessError(
            f"{path} needs a header row with the columns {' and '.join(needed)}"
            f"{f' ({others})' * bool(others)}. Rename its columns."
        )
    if is_book and (unread := [name for name, table in found if table.lines]):
        message = f"Only the sheet {first[0]} of {path} is read, and not {some(unread)}."
        warnings.warn(f"{message} Put all the rows on one sheet.", HarnessWarning, stacklevel=2)
    if not is_book:
        _refuse_open_quotes(path, text, first[0])
    return first[1]


def _headed(
    path: Path, lines: Lines, needed: Sequence[str], aliases: Mapping[str, Sequence[str]]
) -> Table | None:
    for position, (_, cells) in enumerate(lines):
        columns = [" ".join(cell.lower().split()) for cell in cells]
        for name, others in aliases.items():
            standing_in = next((other for other in others if other in columns), None)
            if name not in columns and standing_in:
                columns[columns.index(standing_in)] = name
        if set(needed) <= set(columns):
            return Table(path, cells, columns, [r for r in lines[position + 1 :] if any(r[1])])
    return None


def _decoded(path: Path, content: bytes) -> list[str]:
    decoded = from_bytes(content, cp_isolation=_ENCODINGS, threshold=1).best()
    if decoded is None:
        raise HarnessError(f"{path} is not text. Save it as CSV in UTF-8.")
    return io.StringIO(str(decoded).lstrip("\ufeff"), newline="").readlines()


def _readings(path: Path, text: list[str]) -> Iterator[tuple[str, Lines]]:
    """The text under each separator in turn."""
    for separator in ",;\t|":
        reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
        try:
            yield separator, [(reader.line_num, list(map(_tidy, cells))) for cells in reader]
        except csv.Error as error:
            raise HarnessError(
                f"{path}, line {reader.line_num}: {error}. Is a quote open?"
            ) from error


def _refuse_open_quotes(path: Path, text: list[str], separator: str) -> None:
    """A quote that is never closed would swallow the rows below it."""
    reader, start = csv.reader(text, delimiter=separator, skipinitialspace=True), 0
    for _ in reader:
        try:
            if len(row := text[start : reader.line_num]) > 1:
                list(csv.reader(row, delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error:
            raise HarnessError(
                f"{path}, line {start + 1} opens a quote that it does not close. Remove it."
            ) from None
        start = reader.line_num


def _sheets(path: Path, content: bytes) -> Iterator[tuple[str, Lines]]:
    import openpyxl  # slow to import

    try:
        with warnings.catch_warnings(action="ignore"):  # of styles that it does not know
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some programs write wrong ones
                rows = enumerate(sheet.iter_rows(), 1)
                yield sheet.title, [(line, list(map(_text, row))) for line, row in rows]
    except Exception as error:  # openpyxl raises many kinds
        raise HarnessError(f"Cannot read {path} as .xlsx: {error}. Save it again.") from error


def _text(cell: Any) -> str:
    """As the spreadsheet shows it."""
    value = cell.value
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if type(value) in (int, float) and value == int(value):
        zeros = re.fullmatch("0+", cell.number_format or "")
        return str(int(value)).zfill(len(zeros[0]) if zeros else 0)
    return "" if value is None else _tidy(str(value))


def _tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip())
