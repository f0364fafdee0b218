"""Results go to standard output; everything else goes to standard error."""

import json
import sys
from collections.abc import Callable, Sequence
from typing import Any

from rich.console import Console
from rich.text import Text

messages = Console(stderr=True, highlight=False)


def results_console() -> Console:
    """Tables are not squeezed when they go to a file or a pipe."""
    return Console(highlight=False, width=None if sys.stdout.isatty() else 160)


def notify(message: str, style: str = "") -> None:
    messages.print(Text(message, style), soft_wrap=True)


def show_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    notify(f"Warning: {message}", "yellow")


def print_table(rows: Sequence[Any], **columns: Callable[[Any], str]) -> None:
    """A column for each keyword, whose underscores are spaces. An empty one is left out."""
    from harness_leaderboard.terminal import plain_table

    cells = {heading.replace("_", " "): list(map(cell, rows)) for heading, cell in columns.items()}
    if rows:
        results_console().print(plain_table({h: own for h, own in cells.items() if any(own)}))


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.1f}%"
