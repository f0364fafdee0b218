"""The range of scores that a drawing spans."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from harness import Metric
from harness_leaderboard import cells
from harness_leaderboard.ranking import Ranking


@dataclass(frozen=True)
class Axis:
    """The range of scores that a board's drawings span, in the unit in which they are shown."""

    ticks: list[float]

    def place(self, value: float) -> float:
        """From 0 at the first tick to 100 at the last."""
        low, high = self.ticks[0], self.ticks[-1]
        return round(100 * (min(max(value, low), high) - low) / (high - low), 2)

    def spans(self, value: float) -> bool:
        return self.ticks[0] <= value <= self.ticks[-1]


def score_axis(ranking: Ranking) -> Axis:
    ranked, metric = [row for row in ranking.rows if row.rank is not None], ranking.measure
    near = near_the_best([row.score or 0 for row in ranked], metric)
    values = []
    for row, is_near in zip(ranked, near, strict=True):
        if row.tied_with_best or is_near:
            values += [cells.scaled(metric, end) for end in (row.ci_low, row.ci_high)]
            if row.counterpart and row.counterpart.match != "not comparable":
                values.append(row.counterpart.figure.score)
    return axis_over(values, metric)


def near_the_best(scores: Sequence[float], metric: Metric) -> list[bool]:
    """A score that is four times as bad as the best is left off, or it would squash the rest."""
    if not scores or min(scores) < 0:
        return [True] * len(scores)
    if metric.higher_is_better:
        return [score >= max(scores) / 4 for score in scores]
    return [score <= max(4 * min(scores), 2 * median(scores)) for score in scores]


def axis_over(values: Sequence[float], metric: Metric) -> Axis:
    low, high = min(values, default=0), max(values, default=100)
    unit = 1 if metric.is_share else 10 ** math.floor(math.log10((high - low) / 6 or 1))
    step = unit * next((size for size in (1, 2, 5, 10) if high - low <= 6 * size * unit), 20)
    first = math.floor(low / step)
    last = max(math.ceil(high / step), first + 1)
    return Axis([round(step * n, 12) for n in range(first, last + 1)])
