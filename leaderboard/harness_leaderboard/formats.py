"""A leaderboard in the format that was asked for, as text or in a file."""

import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from rich.console import Console

from harness.errors import HarnessError
from harness.output import OutputKind, check_output, output_file
from harness.spreadsheets import TableKind, is_workbook, refuse_other_spreadsheets
from harness_leaderboard.cells import pairs
from harness_leaderboard.latex import BIBTEX_HEADING, bibliography, latex
from harness_leaderboard.leaderboard import Leaderboard
from harness_leaderboard.markup import markdown
from harness_leaderboard.measures import METRIC_NAMES
from harness_leaderboard.tables import SCORES, leaderboard_tables, legend
from harness_leaderboard.terminal import print_tables

_OPTIONS = {
    "table": {"--overview", "--column"},
    "md": {"--overview", "--column"},
    "latex": {"--overview", "--column"},
    "html": {"--images"},
    "json": {"--overview"},
    "csv": set(),
    "bibtex": set(),
}


def render(
    board: Leaderboard,
    format: str = "table",
    *,
    overview_only: bool = False,
    all_metrics: bool = False,
    columns: Sequence[str] = (),
    images: bool = False,
    data: Iterable[Path | str] = (),
) -> str:
    """Write a leaderboard as text.

    Args:
        board: what `load_leaderboard` gave.
        format: table, json, csv, md, latex, html, or bibtex for its methods' and datasets' sources.
        overview_only: only the methods by datasets. As JSON, their mean ranks and the test.
        all_metrics: add macro F1, top-5 and the rest to the tables.
        columns: only these, in this order, by their headings or datasets.
        images: put pictures of mistakes on the page.
        data: folders in which to look for those, before the place where a run looks.

    Returns:
        The text of the table, the file or the page.
    """
    check_options(format, overview_only=overview_only, images=images, columns=columns)
    if format == "json":
        across = board.across_datasets() if overview_only else None
        content = (across and across.summary()) if overview_only else board.records()
        return json.dumps(content, indent=2) + "\n"
    if format == "csv":
        return spreadsheet(board.records())
    if format == "bibtex":
        return bibliography([row.run for row in board.rows], board.registry)
    if format == "html":
        from harness_leaderboard.page import page

        return page(board, images=images, data=[Path(folder) for folder in data])
    tables = leaderboard_tables(
        board,
        overview_only=overview_only,
        all_metrics=all_metrics,
        columns=columns,
        for_print=format == "latex",
    )
    if format == "latex":
        return latex(tables, SCORES)
    key = legend(board, overview_only=overview_only)
    if format == "md":
        return markdown(tables, key)
    text = io.StringIO()
    print_tables(tables, key, Console(file=text, width=160, force_terminal=False))
    return text.getvalue()


def check_options(
    format: str, *, overview_only: bool, images: bool, columns: Sequence[str] = ()
) -> None:
    if format not in _OPTIONS:
        raise HarnessError(
            f"There is no format {format!r}. The formats are: {', '.join(_OPTIONS)}."
        )
    asked = {"--overview": overview_only, "--images": images, "--column": columns}
    for option, given in asked.items():
        if given and option not in _OPTIONS[format]:
            fitting = " or ".join(name for name, options in _OPTIONS.items() if option in options)
            raise HarnessError(f"{option} does not apply to {format}. Use --format {fitting}.")


FIELDS = (
    *("dataset", "copy", "protocol", "board", "rank", "method", "changed", "seed", "status"),
    *("metric", "score", "deviation", "ci_low", "ci_high", "tied_with_best"),
    *(name + suffix for name in METRIC_NAMES for suffix in ("", "_deviation")),
    *("published_score", "published_deviation", "published_source"),
    *("published_match", "published_caveats", "published_difference"),
    *("settings_tried", "seconds", "peak_bytes"),
    *("marks", "outdated", "overrides_descriptors", "reference"),
    *("n_images", "n_specimens", "n_classes", "n_folds", "n_folds_done", "id", "params"),
    *("label", "seeds", "seed_sd", "ids"),
)
TABLE = TableKind("leaderboard", FIELDS)


def spreadsheet(records: Iterable[dict[str, Any]]) -> str:
    """The CSV of `Leaderboard.records`."""
    return TABLE.csv(flat_rows(records))


def flat_rows(records: Iterable[dict[str, Any]]) -> Iterator[list[Any]]:
    """A value for each of `FIELDS`, from each of `Leaderboard.records`."""
    for record in records:
        flat = {
            **record,
            **{f"published_{name}": value for name, value in (record["published"] or {}).items()},
            "score": record[record["metric"]],
            "changed": pairs({name: record["params"][name] for name in record["changed"]}),
            "params": json.dumps(record["params"]),
        }
        values = (flat.get(name) for name in FIELDS)
        yield [", ".join(map(str, value)) if isinstance(value, list) else value for value in values]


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
    "bibtex": re.escape(BIBTEX_HEADING),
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
