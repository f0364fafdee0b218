"""The rows of a CSV or TSV file."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

from harness.data.tables.table import Row, tidy
from harness.errors import HarnessError

SEPARATORS = ",;\t|"


def delimited_rows(path: Path, text: str, separator: str, *, strict: bool = True) -> Iterator[Row]:
    """`strict` refuses a quote that would swallow the rows below it."""
    lines = io.StringIO(text, newline="").readlines()
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    try:
        for cells in reader:
            if strict and len(own := lines[start : reader.line_num]) > 1:
                list(csv.reader(own, delimiter=separator, skipinitialspace=True, strict=True))
                if _are_rows(own, cells, separator):
                    raise HarnessError(
                        f"{path}, lines {start + 1} to {reader.line_num} look like rows, but a "
                        "quote, such as a ditto mark, joins them into one. Remove the quotes; or "
                        "if they are one row, remove the line break from its cell."
                    )
            yield Row(start + 1, [tidy(cell) for cell in cells])
            start = reader.line_num
    except csv.Error:
        raise HarnessError(
            f"{path}, line {start + 1} opens a quote that it does not close. Remove it."
        ) from None


def _are_rows(lines: list[str], cells: list[str], separator: str) -> bool:
    """Whether each of the lines that gave these cells has as many cells itself."""
    widths = {line.count(separator) + 1 for line in lines if line.strip()}
    has_lone_quote = any(cell.startswith((separator, "\r", "\n")) for cell in cells)
    return len(cells) > 1 and (
        min(widths) >= len(cells) if has_lone_quote else widths == {len(cells)}
    )
