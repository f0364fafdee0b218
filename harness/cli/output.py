"""Results go to standard output; everything else goes to standard error."""

import json
import sys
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


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))
