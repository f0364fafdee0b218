"""The rows of an xlsx file's sheets, as the sheets show them."""

import datetime
import io
import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any

from harness.data.tables.number_formats import plain_number, shown_moment, shown_number, shown_text
from harness.data.tables.table import Row, tidy
from harness.errors import HarnessError

_UNCALCULATED = "a formula that was never calculated. Open the file in a spreadsheet, and save it"


def workbook_sheets(path: Path, data: bytes) -> dict[str, list[Row]]:
    """Each sheet's rows by its name, with the visible sheets first."""
    import openpyxl  # slow to import

    try:
        with warnings.catch_warnings(action="ignore"):  # of styles that it does not know
            book = typed = openpyxl.load_workbook(io.BytesIO(data))
            if any(_formulas(sheet) for sheet in typed.worksheets):
                book = openpyxl.load_workbook(io.BytesIO(data), data_only=True)
        sheets = sorted(book.worksheets, key=lambda sheet: sheet.sheet_state != "visible")
        return {sheet.title: _rows(sheet, _formulas(typed[sheet.title])) for sheet in sheets}
    except Exception as error:  # openpyxl raises many kinds
        raise HarnessError(
            f"Cannot read {path} as .xlsx: {error}. Save it again as .xlsx or CSV."
        ) from error


def _cells(sheet: Any) -> dict[tuple[int, int], Any]:
    """By line and column. `iter_rows` would make every cell up to a stray one in the far corner."""
    return dict(sheet._cells)


def _formulas(sheet: Any) -> set[tuple[int, int]]:
    return {place for place, cell in _cells(sheet).items() if cell.data_type == "f"}


def _rows(sheet: Any, formulas: set[tuple[int, int]]) -> list[Row]:
    cells = _cells(sheet)
    # An empty result of a formula has the type of text, and a missing one has not.
    uncalculated = {p for p in formulas if cells[p].value is None and cells[p].data_type == "n"}
    lines: dict[int, dict[int, Any]] = defaultdict(dict)
    for (line, column), cell in cells.items():
        if cell.value is not None or (line, column) in uncalculated:
            lines[line][column - 1] = cell
    for merged in sheet.merged_cells.ranges:  # it holds for each row that it spans
        if (first := lines.get(merged.min_row, {}).get(merged.min_col - 1)) is not None:
            for line in range(merged.min_row + 1, merged.max_row + 1):
                if line in lines:
                    lines[line][merged.min_col - 1] = first
    hidden = {line for line, dimension in sheet.row_dimensions.items() if dimension.hidden}
    return [_row(line, lines[line], hidden=line in hidden) for line in sorted(lines)]


def _row(line: int, cells: dict[int, Any], *, hidden: bool) -> Row:
    shown, stored, faults = [""] * (max(cells) + 1), {}, {}
    for place, cell in cells.items():
        match value := cell.value:
            case None:
                faults[place] = _UNCALCULATED
            case bool():
                shown[place] = str(value).upper()
            case int() | float():
                shown[place] = shown_number(value, cell.number_format)
                stored[place] = plain_number(value) if value == int(value) else repr(value)
            case datetime.datetime() | datetime.time():
                shown[place], stored[place] = shown_moment(value, cell.number_format), str(value)
            case _:
                text = str(value).replace("_x000D_", "\r")  # openpyxl leaves this escape in
                shown[place] = shown_text(text, cell.number_format)
    return Row(line, [tidy(text) for text in shown], stored, faults, hidden)
