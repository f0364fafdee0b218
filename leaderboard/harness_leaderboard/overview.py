"""Methods by boards: the row that stands for each method, and the mean ranks over datasets."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np

from harness.arrays import Floats
from harness.stats import (
    LEAST_DATASETS,
    LEVEL,
    critical_difference,
    friedman_p_value,
    ranks,
)
from harness_leaderboard.ranking import Ranking, Row


def overview(ranked: Sequence[Ranking]) -> dict[str, list[Row | None]]:
    """For each method, its row on each board, or None. Methods that place well come first.

    The choice among a method's rows never rests on their scores, which are of the test images.
    """
    table: dict[str, list[Row | None]] = defaultdict(lambda: [None] * len(ranked))
    places = defaultdict(list)
    for column, ranking in enumerate(ranked):
        preferred = _most_telling_first(ranking.rows)
        for row in preferred:
            method = row.family
            if table[method][column] is None:
                table[method][column] = row
                places[method].append((row.rank - 1) / len(preferred) if row.rank else 1)
    return {method: table[method] for method in sorted(table, key=lambda m: (fmean(places[m]), m))}


def _most_telling_first(rows: Sequence[Row]) -> list[Row]:
    """Ranked rows, then defaults, then the protocol that most methods ran, then the earliest."""
    ran = Counter(protocol for protocol, _ in {(row.run.spec.protocol, row.family) for row in rows})

    def preference(row: Row) -> tuple[Any, ...]:
        run = row.run
        usual = row.rank is None, is_variant(row), -ran[run.spec.protocol], row.outdated
        return *usual, run.finished, run.id

    return sorted(rows, key=preference)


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
    own = [text for text in row.changes if text not in row.swapped]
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


@dataclass(frozen=True)
class AcrossDatasets:
    """`ranks` is (boards, methods), for the methods that have a score on every one of `boards`."""

    boards: list[Ranking]
    methods: list[str]
    ranks: Floats

    @cached_property
    def mean_ranks(self) -> dict[str, float]:
        """With the best first."""
        means = zip(self.methods, self.ranks.mean(axis=0).tolist(), strict=True)
        return dict(sorted(means, key=lambda pair: pair[1]))

    @property
    def has_enough_datasets(self) -> bool:
        return len(self.boards) >= LEAST_DATASETS

    @cached_property
    def p_value(self) -> float:
        return friedman_p_value(self.ranks)

    @property
    def is_significant(self) -> bool:
        return self.p_value < LEVEL

    @cached_property
    def critical_difference(self) -> float:
        return critical_difference(len(self.boards), len(self.methods))

    @property
    def meaning(self) -> str:
        names = ", ".join(f"{b.board.dataset} ({', '.join(b.protocols)})" for b in self.boards)
        return f"Mean rank is among the {len(self.methods)} methods with a score on {names}."

    @property
    def verdict(self) -> str:
        if not self.has_enough_datasets:
            return (
                f"{len(self.boards)} datasets are too few to conclude anything about datasets in "
                f"general: that takes at least {LEAST_DATASETS}."
            )
        if not self.is_significant:
            return f"Friedman's test cannot tell the methods apart (p = {self.p_value:.2g})."
        return (
            f"The methods differ (Friedman's test, p = {self.p_value:.2g}). Two differ if their "
            f"mean ranks are over {self.critical_difference:.2f} apart (Nemenyi's test, 5%)."
        )

    def summary(self) -> dict[str, Any]:
        plain = ("mean_ranks", "p_value", "critical_difference", "has_enough_datasets", "verdict")
        boards = [{"dataset": each.board.dataset, "board": each.board.id} for each in self.boards]
        return {"boards": boards} | {name: getattr(self, name) for name in plain}


def across_datasets(ranked: Sequence[Ranking]) -> AcrossDatasets | None:
    """None unless two methods have scores on all of two or more datasets.

    Boards of one dataset share its images, so only the one with the most methods counts.
    """
    by_size = sorted(ranked, key=lambda each: len({row.family for row in each.rows if row.rank}))
    fullest = {each.board.dataset: each for each in by_size}
    boards = [each for each in ranked if fullest[each.board.dataset] is each]
    scores = {
        method: [row.score for row in rows if row]
        for method, rows in overview(boards).items()
        if all(row and row.rank and not row.is_control for row in rows)
    }
    if len(boards) < 2 or len(scores) < 2:
        return None
    return AcrossDatasets(
        overview_columns(boards), list(scores), ranks(np.array([*scores.values()]).T)
    )
