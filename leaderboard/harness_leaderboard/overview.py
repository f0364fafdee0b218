"""Methods by boards: one row of each board stands for each method."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from harness_leaderboard.labels import settings
from harness_leaderboard.ranking import Ranking
from harness_leaderboard.rows import Row


def overview(ranked: Sequence[Ranking]) -> dict[str, list[Row | None]]:
    """For each method, its row on each board, or None. Methods that place well come first.

    A method's defaults stand for it, because its best setting was picked on the test images.
    """
    table: dict[str, list[Row | None]] = defaultdict(lambda: [None] * len(ranked))
    places = defaultdict(list)
    for column, ranking in enumerate(ranked):
        preferred = sorted(ranking.rows, key=lambda row: (row.rank is None, is_variant(row)))
        for row in preferred:
            method = row.family
            if table[method][column] is None:
                table[method][column] = row
                places[method].append((row.rank - 1) / len(preferred) if row.rank else 1)
    return {method: table[method] for method in sorted(table, key=lambda m: (fmean(places[m]), m))}


def overview_columns(ranked: Sequence[Ranking]) -> list[Ranking]:
    """The boards with only the rows that are in the overview, and so only those rows' protocols."""
    columns = zip(*overview(ranked).values(), strict=True)
    return [
        replace(ranking, rows=[row for row in rows if row])
        for ranking, rows in zip(ranked, columns, strict=True)
    ]


def is_variant(row: Row) -> bool:
    """Whether it has settings that its name in the overview does not give."""
    return not row.name and len(row.run.spec.changed) > len(row.swapped)


def overview_notes(row: Row, ranking: Ranking) -> list[str]:
    """What a reader of the score alone would miss."""
    marks = [mark for mark in row.run.spec.marks if mark != "tuned"]
    own = [text for text in settings(row.runs) if text not in row.swapped]
    holding = {
        row.run.spec.protocol: len(ranking.protocols) > 1,
        " ".join(own): is_variant(row),
        f"{len(row.runs)} seeds": bool(row.repeats),
        "outdated": row.outdated,
        "other descriptors": row.run.spec.overrides_descriptors,
        f"{row.settings_tried} tried": row.settings_tried > 1,
    }
    return marks + [note for note, holds in holding.items() if holds]


def board_names(ranked: Sequence[Ranking]) -> list[tuple[str, str]]:
    """Each board's dataset with its copy, and what tells it from others of that name."""
    names = [f"{ranking.board.dataset} ({ranking.board.copy})" for ranking in ranked]
    details = [", ".join(ranking.protocols) for ranking in ranked]
    both = list(zip(names, details, strict=True))
    return [
        (
            name,
            f"{detail}, board {ranking.board.id[:6]}" if both.count((name, detail)) > 1 else detail,
        )
        for ranking, (name, detail) in zip(ranked, both, strict=True)
    ]
