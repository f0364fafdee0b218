"""A leaderboard as the text of a file."""

import io
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from rich.console import Console

from harness.errors import HarnessError
from harness_leaderboard.bibliography import bibliography
from harness_leaderboard.latex import latex
from harness_leaderboard.leaderboard import Leaderboard
from harness_leaderboard.markdown import markdown
from harness_leaderboard.meanings import SCORES
from harness_leaderboard.spreadsheet import spreadsheet
from harness_leaderboard.tables import leaderboard_tables, legend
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
        from harness_leaderboard.page.document import page  # Jinja is slow to import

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
