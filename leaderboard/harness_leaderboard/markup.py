"""Tables as GitHub's Markdown, and as plain HTML that takes a notebook's own style."""

import html
import re
from collections.abc import Iterable, Sequence

from harness.text import printable
from harness_leaderboard.leaderboard import Leaderboard
from harness_leaderboard.tables import Cell, Table, leaderboard_tables, legend

_MARKUP = re.compile(r"[\\`*_\[\]|~$]|:(?=//|\w+:)|(?<=www)\.|@|(?<=\s)#+$")
_MARKDOWN_EMPHASIS = {"tied": "**", "faint": "*"}
_HTML_EMPHASIS = {"tied": "b", "faint": "i"}


def markdown(tables: Sequence[Table], legend: str) -> str:
    blocks = [block for table in tables for block in _markdown_blocks(table)]
    return "\n\n".join(filter(None, [*blocks, _markdown_escaped(legend)])) + "\n"


def _markdown_blocks(table: Table) -> list[str]:
    headings = ("<br>".join(map(_markdown_escaped, c.heading.split("\n"))) for c in table.columns)
    lines = [
        _markdown_line(headings),
        _markdown_line("--:" if column.numeric else ":--" for column in table.columns),
        *(_markdown_line(map(_markdown_cell, row)) for row in table.rows),
    ]
    return [
        f"### {_markdown_escaped(table.title)}",
        _markdown_escaped(table.lead),
        "\n".join(lines),
        _markdown_escaped(" ".join(table.notes)),
    ]


def _markdown_line(texts: Iterable[str]) -> str:
    return f"| {' | '.join(texts)} |"


def _markdown_cell(cell: Cell) -> str:
    text, mark = _markdown_escaped(cell.text).strip(), _MARKDOWN_EMPHASIS.get(cell.tone, "")
    return text and f"{mark}{text}{mark}"


def _markdown_escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", html.escape(printable(text), quote=False))


def board_html(board: Leaderboard) -> str:
    if not board.rankings:
        return "<p>No runs yet.</p>"
    body = "".join(map(_html_table, leaderboard_tables(board))) + _html_note(legend(board))
    # Without these classes, a name with two dollar signs is set as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _html_table(table: Table) -> str:
    headings = ("<br>".join(map(_html_text, each.heading.split("\n"))) for each in table.columns)
    head = "".join(f"<th>{heading}</th>" for heading in headings)
    rows = "".join(f"<tr>{''.join(map(_html_cell, row))}</tr>" for row in table.rows)
    return (
        f"<h4>{_html_text(table.title)}</h4>{table.lead and f'<p>{_html_text(table.lead)}</p>'}"
        f"<table><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table>"
        f"{_html_note(' '.join(table.notes))}"
    )


def _html_cell(cell: Cell) -> str:
    tag = _HTML_EMPHASIS.get(cell.tone, "span")
    return f"<td><{tag}>{_html_text(cell.text)}</{tag}></td>"


def _html_note(text: str) -> str:
    return f"<p><small>{_html_text(text)}</small></p>"


def _html_text(text: str) -> str:
    return html.escape(printable(text))
