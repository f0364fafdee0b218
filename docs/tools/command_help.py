"""An MkDocs hook that puts every command's help into the command reference."""

from collections.abc import Iterator
from typing import Any

import typer

from harness.cli.commands import app

_MARKER = "<!-- help -->"


def on_page_markdown(markdown: str, **_: Any) -> str:
    if _MARKER not in markdown:
        return markdown
    return markdown.replace(_MARKER, "\n".join(_sections(typer.main.get_command(app), "harness")))


def _sections(command: Any, name: str, parent: Any = None) -> Iterator[str]:
    width = {"terminal_width": 100, "max_content_width": 100}
    context = command.context_class(command, parent, name.split()[-1], **width)
    level = "###" if name.count(" ") > 1 else "##"
    yield f"{level} `{name}`\n\n```text\n{command.get_help(context)}\n```\n"
    for own_name, own in getattr(command, "commands", {}).items():
        yield from _sections(own, f"{name} {own_name}", context)
