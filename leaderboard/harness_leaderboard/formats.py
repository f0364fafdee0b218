"""A leaderboard as the text of a file."""

import io
import json
from collections.abc import Iterable
from pathlib import Path

from rich.console import Console

from harness._utils.errors import HarnessError
from harness_leaderboard.latex import latex
from harness_leaderboard.leaderboard import Leaderboard
from harness_leaderboard.markdown import markdown
from harness_leaderboard.spreadsheet import spreadsheet
from harness_leaderboard.tables import LEGEND, leaderboard_tables, legend
from harness_leaderboard.terminal import print_tables

_OPTIONS = {
    "table": {"--overview"},
    "md": {"--overview"},
    "latex": {"--overview"},
    "html": {"--images"},
    "json": set(),
    "csv": set(),
}


def render(
    board: Leaderboard,
    format: str = "table",
    *,
    overview_only: bool = False,
    all_metrics: bool = False,
    images: bool = False,
    data: Iterable[Path | str] = (),
) -> str:
    """`format` is table, json, csv, md, latex or html.

    `images` puts thumbnails of mistakes on the page. They are looked for in the `data` folders,
    then where a run looks for them.
    """
    check_options(format, overview_only=overview_only, images=images)
    if format == "json":
        return json.dumps(board.records(), indent=2) + "\n"
    if format == "csv":
        return spreadsheet(board.records())
    if format == "html":
        from harness_leaderboard.page.document import page  # Jinja is slow to import

        return page(board, images=images, data=[Path(folder) for folder in data])
    tables = leaderboard_tables(board, overview_only=overview_only, all_metrics=all_metrics)
    if format == "latex":
        return latex(tables, LEGEND)
    key = legend(board, overview_only=overview_only)
    if format == "md":
        return markdown(tables, key)
    text = io.StringIO()
    print_tables(tables, key, Console(file=text, width=160, force_terminal=False))
    return text.getvalue()


def check_options(format: str, *, overview_only: bool, images: bool) -> None:
    if format not in _OPTIONS:
        raise HarnessError(
            f"There is no format {format!r}. The formats are: {', '.join(_OPTIONS)}."
        )
    for option, given in {"--overview": overview_only, "--images": images}.items():
        if given and option not in _OPTIONS[format]:
            fitting = " or ".join(name for name, options in _OPTIONS.items() if option in options)
            raise HarnessError(f"{option} does not apply to {format}. Use --format {fitting}.")
