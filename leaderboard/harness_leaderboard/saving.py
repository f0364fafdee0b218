"""Writing a leaderboard to a file, which may replace an earlier leaderboard in any format."""

import re
from pathlib import Path
from typing import IO

from harness.errors import HarnessError
from harness.output import OutputKind, check_output, output_file
from harness.spreadsheets import is_workbook, refuse_other_spreadsheets
from harness_leaderboard.bibliography import HEADING
from harness_leaderboard.leaderboard import Leaderboard
from harness_leaderboard.spreadsheet import TABLE, flat_rows

_FIRST_TABLE = (
    r"(Overview\s(?s:.*)Scores are percent\. Each cell"
    r"|Published figures only\s"
    r"|.+ \((full|subset|synthetic)\): \d+ images, \d+ specimens, )"
)
_STARTS = {
    "table or md": rf"(### )?{_FIRST_TABLE}|\s*\Z",
    "latex": r"% Needs \\usepackage\{booktabs\}\.",
    "json": r'\[\]\s*\Z|\[\s+\{\s+"id": ".+",(?s:.*)"tied_with_best":',
    "overview as json": r'null\s*\Z|\{\s+"boards": (?s:.*)"mean_ranks":',
    "bibtex": re.escape(HEADING),
    "html": r"<!doctype html>(?s:.*)default-src 'none'; img-src data:.*\s+<title>Leaderboard",
}


def _is_leaderboard(file: IO[bytes]) -> bool:
    start = file.read(1 << 16).decode(errors="replace")
    file.seek(0)
    return any(re.match(pattern, start) for pattern in _STARTS.values()) or TABLE.recognises(file)


_LEADERBOARD = OutputKind("a leaderboard", _is_leaderboard)


def check_file(path: Path, format: str) -> None:
    """Refuse, before the work is done, a file that could not be written."""
    if is_workbook(path) and format != "csv":
        raise HarnessError(f"{path} would be a workbook, and not {format}. Leave out --format.")
    refuse_other_spreadsheets(path)
    check_output(path, _LEADERBOARD)


def save_text(text: str, path: Path) -> None:
    """Write what `render` gave."""
    with output_file(path, _LEADERBOARD) as file:
        file.write(text.encode(errors="backslashreplace"))


def save_workbook(board: Leaderboard, path: Path) -> None:
    """Write the columns of the CSV format as an xlsx file."""
    with output_file(path, _LEADERBOARD) as file:
        file.write(TABLE.workbook(flat_rows(board.records())))
