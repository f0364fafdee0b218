"""The range of scores that a board's drawings span."""

import math
from dataclasses import dataclass

from harness_leaderboard.ranking import Ranking


@dataclass(frozen=True)
class Axis:
    """In percent."""

    ticks: list[int]

    def place(self, percent: float) -> float:
        """From 0 at the first tick to 100 at the last."""
        low, high = self.ticks[0], self.ticks[-1]
        return round(100 * (min(max(percent, low), high) - low) / (high - low), 2)

    def spans(self, percent: float) -> bool:
        return self.ticks[0] <= percent <= self.ticks[-1]


def score_axis(ranking: Ranking) -> Axis:
    """A run with under a quarter of the best score is left off, or it would squash the rest."""
    ranked = [row for row in ranking.rows if row.rank is not None]
    best = (ranked[0].score or 0) if ranked else 0
    values = []
    for row in ranked:
        if row.tied_with_best or (row.score or 0) >= best / 4:
            values += [100 * (row.ci_low or 0), 100 * (row.ci_high or 0)]
            if row.counterpart and row.counterpart.match != "not comparable":
                values.append(row.counterpart.figure.score)
    low, high = min(values, default=0), max(values, default=100)
    step = next((size for size in (1, 2, 5, 10) if high - low <= 6 * size), 20)
    first = math.floor(low / step)
    return Axis([step * n for n in range(first, max(math.ceil(high / step), first + 1) + 1)])
