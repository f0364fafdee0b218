"""A leaderboard as plain HTML tables, which take a notebook's own style."""

from html import escape

from harness.text import printable
from harness_leaderboard.leaderboard import Leaderboard
from harness_leaderboard.tables import Cell, Table, leaderboard_tables, legend

_EMPHASIS = {"tied": "b", "faint": "i"}


def board_html(board: Leaderboard) -> str:
    if not board.rankings:
        return "<p>No runs yet.</p>"
    body = "".join(map(_table, leaderboard_tables(board))) + _note(legend(board))
    # Without these classes, a name with two dollar signs is set as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _table(table: Table) -> str:
    headings = ("<br>".join(map(_text, each.heading.split("\n"))) for each in table.columns)
    head = "".join(f"<th>{heading}</th>" for heading in headings)
    rows = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in table.rows)
    return (
        f"<h4>{_text(table.title)}</h4>"
        f"<table><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table>"
        f"{_note(' '.join(table.notes))}"
    )


def _cell(cell: Cell) -> str:
    tag = _EMPHASIS.get(cell.tone, "span")
    return f"<td><{tag}>{_text(cell.text)}</{tag}></td>"


def _note(text: str) -> str:
    return f"<p><small>{_text(text)}</small></p>"


def _text(text: str) -> str:
    return escape(printable(text))
