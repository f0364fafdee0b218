"""The methods' mean ranks over several datasets, and whether those differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from harness import stats as statistics
from harness.arrays import Floats
from harness.stats.uncertainty import LEVEL
from harness.store.records import BACKGROUND_ONLY
from harness_leaderboard.overview import overview, overview_columns
from harness_leaderboard.ranking import Ranking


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
        return len(self.boards) >= statistics.LEAST_DATASETS

    @cached_property
    def p_value(self) -> float:
        return statistics.friedman_p_value(self.ranks)

    @property
    def is_significant(self) -> bool:
        return self.p_value < LEVEL

    @cached_property
    def critical_difference(self) -> float:
        return statistics.critical_difference(len(self.boards), len(self.methods))

    @property
    def meaning(self) -> str:
        names = ", ".join(f"{b.board.dataset} ({', '.join(b.protocols)})" for b in self.boards)
        return f"Mean rank is among the {len(self.methods)} methods with a score on {names}."

    @property
    def verdict(self) -> str:
        if not self.has_enough_datasets:
            return (
                f"{len(self.boards)} datasets are too few to conclude anything about datasets in "
                f"general: that takes at least {statistics.LEAST_DATASETS}."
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
        if all(row and row.rank and BACKGROUND_ONLY not in row.run.spec.marks for row in rows)
    }
    if len(boards) < 2 or len(scores) < 2:
        return None
    return AcrossDatasets(
        overview_columns(boards), list(scores), statistics.ranks(np.array([*scores.values()]).T)
    )
