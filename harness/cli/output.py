"""Results go to standard output; everything else goes to standard error."""

import json
import sys
from collections.abc import Callable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from harness.text import printable

messages = Console(stderr=True, highlight=False)
_WRAPPED = ("Method", "Class", "Run", "Description", "Takes", "Provides", "Protocols")


def results_console() -> Console:
    """Tables are not squeezed when they go to a file or a pipe."""
    return Console(highlight=False, width=None if sys.stdout.isatty() else 160)


def notify(message: str, style: str = "") -> None:
    messages.print(Text(message, style), soft_wrap=True)


def show_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    notify(f"Warning: {message}", "yellow")


def print_table(rows: Sequence[Any], **columns: Callable[[Any], str]) -> None:
    """A column for each keyword, whose underscores are spaces. An empty one is left out.

    Cells are text, never markup. Running text wraps, and figures are never cut.
    """
    cells = {heading.replace("_", " "): list(map(cell, rows)) for heading, cell in columns.items()}
    cells = {heading: own for heading, own in cells.items() if any(own)}
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for heading in cells:
        table.add_column(Text(heading), no_wrap=heading not in _WRAPPED, overflow="fold")
    for row in zip(*cells.values(), strict=True):
        table.add_row(*(Text("\n".join(map(printable, text.split("\n")))) for text in row))
    if rows:
        results_console().print(table)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.1f}%"
