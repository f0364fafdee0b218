"""The rows that a user has chosen, under the names that they were given."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from harness.errors import HarnessError
from harness.text import some, suggestion
from harness_leaderboard.ranking import Ranking, ranked_rows
from harness_leaderboard.rows import Row


def named(ranked: Sequence[Ranking], names: Mapping[str, str]) -> list[Ranking]:
    """`names` has the new name for each of some rows, as `Row.is_called` knows them."""

    def renamed(row: Row) -> Row:
        return replace(row, name=next((n for key, n in names.items() if row.is_called(key)), None))

    for key in names:
        if not any(row.is_called(key) for each in ranked for row in each.rows):
            raise _no_such_row(key, ranked)
    boards = [replace(each, rows=list(map(renamed, each.rows))) for each in ranked]
    for rows in (each.rows for each in boards):
        for name in names.values():
            if len(rivals := sorted({row.what_ran for row in rows if row.label == name})) > 1:
                raise HarnessError(f"{some(rivals)} would all be called {name}. Name them apart.")
    return boards


def only(ranked: Sequence[Ranking], wanted: Sequence[str]) -> list[Ranking]:
    """The wanted rows, ranked among themselves. A method's name stands for all its settings.

    It stands for the defaults alone if those have been given a name.
    """
    renamed = {row.what_ran for each in ranked for row in each.rows if row.name}

    def matches(row: Row, key: str) -> bool:
        return row.is_called(key) or (row.family == key and key not in renamed)

    for key in wanted:
        if not any(matches(row, key) for each in ranked for row in each.rows):
            raise _no_such_row(key, ranked)
    kept = [[r for r in each.rows if any(matches(r, key) for key in wanted)] for each in ranked]
    return [
        replace(each, rows=ranked_rows(rows), not_run={})
        for each, rows in zip(ranked, kept, strict=True)
        if rows
    ]


def _no_such_row(key: str, ranked: Sequence[Ranking]) -> HarnessError:
    known = {row.label for each in ranked for row in each.rows}
    return HarnessError(
        f"There is no row {key!r}.{suggestion(key, known)} Give a row's method and settings as "
        "the leaderboard shows them, or the start of its run's id."
    )
