"""The rows of a CSV or TSV file."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

from harness._utils.errors import HarnessError
from harness.data.tables.table import Row, tidy

SEPARATORS = ",;\t|"


def delimited_rows(path: Path, text: str, separator: str, *, strict: bool = True) -> Iterator[Row]:
    """`strict` refuses a quote that is never closed, which would swallow the rows below it."""
    lines = io.StringIO(text, newline="").readlines()
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    try:
        for cells in reader:
            if strict and len(own := lines[start : reader.line_num]) > 1:
                list(csv.reader(own, delimiter=separator, skipinitialspace=True, strict=True))
            yield Row(start + 1, [tidy(cell) for cell in cells])
            start = reader.line_num
    except csv.Error:
        raise HarnessError(
            f"{path}, line {start + 1} opens a quote that it does not close. Remove it."
        ) from None
