"""Methods by boards: the row that stands for each method, and the mean ranks over datasets."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from harness.arrays import Floats
from harness.data import COMMON_PROTOCOLS
from harness.stats import (
    LEAST_DATASETS,
    LEVEL,
    critical_difference,
    friedman_p_value,
    ranks,
)
from harness.store import Board
from harness_leaderboard.ranking import Ranking, Row, ranked_rows


def contests(ranked: Sequence[Ranking]) -> list[Ranking]:
    """Each board under each of its protocols, with the one row that stands for each method.

    The choice among a method's rows never rests on their scores, which are of the test images.
    """
    found = []
    for ranking in ranked:
        chosen: dict[str, dict[str, Row]] = {protocol: {} for protocol in ranking.protocols}
        for row in sorted(ranking.rows, key=_preference):
            chosen[row.run.spec.protocol].setdefault(row.family, row)
        for rows in chosen.values():
            is_whole = len(rows) == len(ranking.rows)
            found.append(
                ranking if is_whole else replace(ranking, rows=ranked_rows([*rows.values()]))
            )
    return found


def _preference(row: Row) -> tuple[Any, ...]:
    """Ranked rows, then defaults, then current ones, then the earliest."""
    return row.rank is None, is_variant(row), row.outdated, row.run.finished, row.run.id


def overview_columns(every: Sequence[Ranking]) -> list[Ranking]:
    """Of `contests`: each dataset's fullest for each question, and any that adds to a method."""
    columns = []
    for own in _fullest_first(every).values():
        by_question: dict[str, dict[str, tuple[bool, bool]]] = defaultdict(dict)
        for contest in own:
            shown = by_question[special_question(contest)]
            told = {row.family: (bool(row.rank), not is_variant(row)) for row in contest.rows}
            if better := {m: t for m, t in told.items() if m not in shown or t > shown[m]}:
                columns.append(contest)
                shown |= better
    return columns


def _fullest_first(every: Sequence[Ranking]) -> dict[str, list[Ranking]]:
    """By dataset, with its usual test before any other."""
    by_dataset = defaultdict(list)
    for contest in every:
        by_dataset[contest.board.dataset].append(contest)
    for own in by_dataset.values():
        own.sort(
            key=lambda each: (special_question(each), -sum(bool(row.rank) for row in each.rows))
        )
    return by_dataset


def special_question(contest: Ranking) -> str:
    """What it asks, unless that is how well a dataset's usual test images are named."""
    common = [each.name for each in COMMON_PROTOCOLS if each.name in contest.protocols]
    return "".join(common) + tested_on(contest.board)


def is_variant(row: Row) -> bool:
    """Whether it has settings that its name in the overview does not give."""
    return not row.name and len(row.run.spec.changed) > len(row.swapped)


def overview_notes(row: Row) -> list[str]:
    """What a reader of the score alone would miss."""
    marks = [mark for mark in row.run.spec.marks if mark != "tuned"]
    own = [text for text in row.changes if text not in row.family.split()]
    holding = {
        " ".join(own): is_variant(row),
        f"{len(row.runs)} seeds": bool(row.repeats),
        "outdated": row.outdated,
        "other descriptors": row.run.spec.overrides_descriptors,
        f"{row.settings_tried} tried": row.settings_tried > 1,
    }
    return marks + [note for note, holds in holding.items() if holds]


def tested_on(board: Board) -> str:
    return f", tested on {board.tested_on}" if board.tested_on else ""


def board_names(ranked: Sequence[Ranking]) -> list[tuple[str, str]]:
    """Each board's dataset with its copy, and what tells it from others of that name."""
    names = [f"{ranking.board.dataset} ({ranking.board.copy})" for ranking in ranked]
    details = [", ".join(each.protocols) + tested_on(each.board) for each in ranked]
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

    The boards and protocols of one dataset share its images, so only the fullest counts.
    """
    boards = [own[0] for own in _fullest_first(contests(ranked)).values()]
    scores = [
        {row.family: row.merit for row in each.rows if row.rank and not row.is_control}
        for each in boards
    ]
    methods = sorted({m for own in scores[:1] for m in own if all(m in each for each in scores)})
    if len(boards) < 2 or len(methods) < 2:
        return None
    return AcrossDatasets(
        boards, methods, ranks(np.array([[own[m] for m in methods] for own in scores]))
    )
