"""Tables as GitHub-flavoured Markdown."""

import html
import re
from collections.abc import Iterable, Sequence

from harness.text import printable
from harness_leaderboard.tables import Cell, Table

_MARKUP = re.compile(r"[\\`*_\[\]|~$]|:(?=//|\w+:)|(?<=www)\.|@|(?<=\s)#+$")
_EMPHASIS = {"tied": "**", "faint": "*"}


def markdown(tables: Sequence[Table], legend: str) -> str:
    blocks = [block for table in tables for block in _blocks(table)] + [_escaped(legend)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _blocks(table: Table) -> list[str]:
    headings = ("<br>".join(map(_escaped, c.heading.split("\n"))) for c in table.columns)
    lines = [
        _line(headings),
        _line("--:" if column.numeric else ":--" for column in table.columns),
        *(_line(map(_cell, row)) for row in table.rows),
    ]
    return [f"### {_escaped(table.title)}", "\n".join(lines), _escaped(" ".join(table.notes))]


def _line(texts: Iterable[str]) -> str:
    return f"| {' | '.join(texts)} |"


def _cell(cell: Cell) -> str:
    text, mark = _escaped(cell.text).strip(), _EMPHASIS.get(cell.tone, "")
    return text and f"{mark}{text}{mark}"


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", html.escape(printable(text), quote=False))
