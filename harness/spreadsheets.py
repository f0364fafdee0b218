"""Writing a table as its file's suffix says. A spreadsheet shows text as text, and runs none."""

import csv
import io
import re
import sys
import zipfile
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from harness import limits
from harness.digests import digest
from harness.errors import HarnessError
from harness.output import OutputKind, check_output, output_file, seal
from harness.text import printable

Rows = Iterable[Sequence[Any]]
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
"""The formats in which a table is read and written."""
_SHEET_ROWS = 1 << 20


@dataclass(frozen=True)
class TableKind:
    """One of the tables that we write.

    Attributes:
        name: what it is, such as "table of folds".
        decimals: how many a fraction is given. None keeps them all.
        seals: if given, a CSV file is replaced only if it has one of these.
    """

    name: str
    columns: Sequence[str]
    decimals: int | None = None
    seals: Collection[str] | None = None

    def content(self, rows: Rows, path: Path) -> bytes:
        """The table in the format that the suffix of `path` says: .xlsx, .tsv, or else CSV."""
        check_suffix(path, TABLE_SUFFIXES)
        if is_workbook(path):
            return self.workbook(rows)
        return self.csv(rows, "\t" if path.suffix.lower() == ".tsv" else ",").encode()

    def csv(self, rows: Rows, separator: str = ",") -> str:
        """The header and the rows, with line feeds."""
        text = io.StringIO()
        writer = csv.writer(text, delimiter=separator, lineterminator="\n")
        writer.writerow(map(inert, self.columns))
        writer.writerows(map(self._csv_cell, row) for row in rows)
        return text.getvalue()

    def workbook(self, rows: Rows) -> bytes:
        """The same as an xlsx file. Text has the format Text, so 007 and =A1 stay as they are."""
        import openpyxl  # slow to import

        values = [[self._sheet_value(v) for v in row] for row in (self.columns, *rows)]
        if len(values) > _SHEET_ROWS:
            raise HarnessError(f"A sheet cannot hold {len(values)} rows. Name a .csv file.")
        book, file = openpyxl.Workbook(write_only=True), io.BytesIO()
        book.properties.identifier = self._seal(values)
        sheet = book.create_sheet(self.name.capitalize()[:31])
        sheet.freeze_panes = "A2"
        for number, column in enumerate(zip(*values, strict=True), 1):
            longest = max(len(str(value)) for value in column)
            letter = openpyxl.utils.get_column_letter(number)
            sheet.column_dimensions[letter].width = min(longest, 60) + 2
        for row in values:
            sheet.append([_text_cell(sheet, v) if isinstance(v, str) else v for v in row])
        book.save(file)
        return file.getvalue()

    def check(self, path: Path) -> None:
        """Refuse, before any work is done, a file that `write` would refuse."""
        check_suffix(path, TABLE_SUFFIXES)
        check_output(path, self.output)

    def write(self, rows: Rows, path: Path | None) -> None:
        """Write `content` to `path`. None is standard output, which gets CSV."""
        if path is None:
            sys.stdout.write(self.csv(rows))
            return
        with output_file(path, self.output) as file:
            file.write(self.content(rows, path))

    @property
    def output(self) -> OutputKind:
        return OutputKind(f"an unedited {self.name}", self.recognises)

    def recognises(self, file: IO[bytes]) -> bool:
        """Text by its seal or its header, and a workbook by the digest that we gave its cells."""
        first_line = file.readline(1 << 16)
        if not first_line.startswith(b"PK\x03\x04"):
            if self.seals is not None:
                return seal(first_line + file.read()) in self.seals
            header = first_line.rstrip(b"\r\n").replace(b"\t", b",")
            return header == ",".join(self.columns).encode()
        try:
            book = open_workbook(file, "It")
            [sheet], given = book.worksheets, book.properties.identifier
            sheet.reset_dimensions()  # or every cell up to a stray one in the far corner is made
            return bool(given and given == self._seal(sheet.values))
        except Exception:  # openpyxl raises many kinds, and each means another file
            return False

    def _csv_cell(self, value: Any) -> Any:
        if isinstance(value, float) and self.decimals is not None:
            return f"{value:.{self.decimals}f}"
        return inert(value) if isinstance(value, str) else value

    def _sheet_value(self, value: Any) -> Any:
        if isinstance(value, float) and self.decimals is not None:
            return round(value, self.decimals)
        return (printable(value) or None) if isinstance(value, str) else value

    def _seal(self, rows: Rows) -> str:
        cells = [
            (line, place, value if isinstance(value, str) else f"{value:.16g}")  # as it is stored
            for line, row in enumerate(rows)
            for place, value in enumerate(row)
            if value is not None
        ]
        return digest(self.name, cells)


def open_workbook(file: IO[bytes], name: Path | str) -> Any:
    """A read-only openpyxl workbook. A small file can unzip to any size, so that is checked."""
    import openpyxl  # slow to import

    zipped, elements = zipfile.ZipFile(file), 0
    limits.WORKBOOK_BYTES.check(sum(part.file_size for part in zipped.infolist()), name)
    for part in map(zipped.open, zipped.infolist()):
        while chunk := part.read(1 << 20):
            elements += chunk.count(b"<") - chunk.count(b"</")
            limits.WORKBOOK_ELEMENTS.check(elements, name)
    return openpyxl.load_workbook(file, read_only=True, keep_links=False)


def is_workbook(path: Path) -> bool:
    """Whether a table of this name is written as xlsx."""
    return path.suffix.lower() == ".xlsx"


def check_suffix(path: Path, suffixes: Collection[str]) -> None:
    """Refuse a file whose suffix promises another format than those that can be written.

    No suffix promises nothing. Nor does .txt, or the ending of a date or of a temporary file.
    """
    suffix = path.suffix.lower()
    if suffix not in (*suffixes, ".txt", ".tmp") and re.fullmatch(r"\.[a-z]\w{0,7}", suffix):
        names = " or ".join(path.stem + each for each in suffixes)
        raise HarnessError(f"Cannot write this as a {path.suffix} file. Name it {names}.")


def inert(text: str) -> str:
    """Text for a CSV cell. An apostrophe keeps what starts like a formula from being run as one."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def as_typed(cell: str) -> str:
    """A cell that is read back, without the apostrophe that `inert` gave it."""
    return cell[1:] if cell.startswith("'") and inert(cell[1:]) == cell else cell


def _text_cell(sheet: Any, text: str) -> Any:
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.rich_text import CellRichText

    # The format takes _x0100_ for the code of a character, unless it is split between two runs.
    runs = re.split(r"(?<=_)(?=x[0-9A-Fa-f]{4}_)", text)
    cell = WriteOnlyCell(sheet, CellRichText(runs) if len(runs) > 1 else text)
    cell.data_type, cell.number_format = "s", "@"
    return cell
