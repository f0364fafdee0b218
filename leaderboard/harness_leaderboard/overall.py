"""Which method wins over all the datasets, and at what cost."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np

from harness import Registry, digest
from harness.arrays import Floats
from harness.stats import Contest, resampled_scores, share_of_rivals
from harness.text import format_bytes, format_seconds, some
from harness_leaderboard.costs import Cost, frontier
from harness_leaderboard.overview import contests, overview_columns, special_question
from harness_leaderboard.ranking import Ranking, Row, tally_of


@dataclass(frozen=True)
class Standing:
    """A method's place over all datasets. A control, or one with too few rivals, has no rank.

    Attributes:
        cells: its row in each of `Overall.columns`, or None.
        rows: all those that count for it, on any board and under any protocol.
        boards: on how many it has a complete run.
        share: of its `rivals` that it beats.
    """

    method: str
    full_name: str
    description: str
    cells: Sequence[Row | None]
    rows: Sequence[Row]
    boards: int
    rank: int | None = None
    share: float | None = None
    rivals: int = 0
    tied_with_best: bool | None = None

    @cached_property
    def by_dataset(self) -> dict[str, Row]:
        """Its first complete row on each that counts."""
        counted = {row.run.id for row in self.rows}
        rows = [row for row in self.cells if row and row.run.id in counted]
        return {row.run.board.dataset: row for row in reversed(rows)}

    @property
    def cost(self) -> Cost | None:
        return Cost.mean([row.cost for row in self.by_dataset.values()])

    @property
    def peak_bytes(self) -> int | None:
        return max((row.peak_bytes or 0 for row in self.by_dataset.values()), default=0) or None

    @property
    def joins_views(self) -> bool:
        return any(row.run.joins_views for row in self.cells if row)

    @property
    def marks(self) -> list[str]:
        return list(dict.fromkeys(m for row in self.rows for m in row.run.spec.marks))

    def summary(self) -> dict[str, Any]:
        cpu_seconds: list[Any] = [row.cpu_seconds for row in self.by_dataset.values()]
        plain = "method", "rank", "tied_with_best", "share", "rivals", "boards"
        return {
            **{name: getattr(self, name) for name in plain},
            "datasets": len(self.by_dataset),
            "cpu_seconds": fmean(cpu_seconds) if cpu_seconds and None not in cpu_seconds else None,
            "peak_bytes": self.peak_bytes,
            "pretrained": "pretrained" in self.marks,
            "full_name": self.full_name,
            "description": self.description,
        }


@dataclass(frozen=True)
class Point:
    """A method's mean score and cost over the datasets of `Overall.plotted`."""

    standing: Standing
    score: float
    cost: Cost | None

    @property
    def merit(self) -> float:
        return self.standing.rows[0].metric.sign * self.score


@dataclass(frozen=True)
class Overall:
    """The methods by the share of their rivals that they beat.

    Attributes:
        standings: the best first.
        from_scratch: those without pretrained weights, ranked among themselves.
        columns: the overview's. Each is one board under one protocol.
        datasets: those that count.
    """

    standings: list[Standing]
    from_scratch: list[Standing]
    columns: list[Ranking]
    datasets: list[str]

    @property
    def answer(self) -> str:
        """One sentence, for all methods and for those without pretrained weights."""
        if not (ranked := [each for each in self.standings if each.rank]):
            return "No two methods have complete runs on one board, so none leads."
        best = f"The best method overall is {self._leader(ranked)}"
        if "pretrained" not in ranked[0].marks:
            return f"{best}, and it has no pretrained weights."
        if not self.from_scratch:
            return f"{best}."
        return f"{best}; without pretrained weights, it is {self._leader(self.from_scratch)}."

    @cached_property
    def plotted(self) -> list[str]:
        """The datasets over which scores and costs are compared: those that cover the most runs."""
        ranked = [each.by_dataset.keys() for each in self.standings if each.rank]
        fullest = sorted(self.datasets, key=lambda name: -sum(name in own for own in ranked))
        choices = [fullest[:count] for count in range(len(fullest), 0, -1)]

        def covered(names: list[str]) -> int:
            methods = sum(own >= set(names) for own in ranked)
            return len(names) * methods * (methods > 1)

        return sorted(max(choices, key=covered, default=[]), key=self.datasets.index)

    @cached_property
    def points(self) -> list[Point]:
        return [
            Point(each, fmean(row.score or 0 for row in rows), Cost.mean([r.cost for r in rows]))
            for each in self.standings
            if each.rank and each.by_dataset.keys() >= set(self.plotted)
            for rows in [[each.by_dataset[name] for name in self.plotted]]
        ]

    @cached_property
    def unbeaten(self) -> list[str]:
        """The methods that nothing beats on both score and time, the quickest first."""
        return [point.standing.method for point in frontier(self.points)]

    def _leader(self, ranked: Sequence[Standing]) -> str:
        best, others = ranked[0], ranked[1:]
        tied = [each.method for each in others if each.tied_with_best]
        costs = [
            best.cost and f"{format_seconds(best.cost.seconds)} {best.cost.clock} per dataset",
            best.peak_bytes and format_bytes(best.peak_bytes),
        ]
        ran, met = len(best.by_dataset), best.rivals
        facts = {
            f"tied with {some(tied)}": bool(tied),
            f"run on only {ran} of the {len(self.datasets)} datasets": ran < len(self.datasets),
            f"compared with only {met} of the {len(others)} others": met < len(others),
            " and ".join(map(str, filter(None, costs))): any(costs),
        }
        said = "; ".join(fact for fact, holds in facts.items() if holds)
        return f"{best.method} ({said})" if said else best.method


def overall(rankings: Sequence[Ranking], registry: Registry) -> Overall:
    """Generated images say nothing of real ones, so they count only where no real ones can.

    Likewise, a special test such as open-set counts only where no usual one can.
    """
    every = contests(rankings)
    columns = overview_columns(every)
    counted = _unless_idle([each for each in every if each.board.copy != "synthetic"], every)
    counted = _unless_idle([each for each in counted if not special_question(each)], counted)
    resampled = [_resampled(each) for each in counted if len(_rivals(each)) > 1]
    cells: dict[str, list[Row | None]] = defaultdict(lambda: [None] * len(columns))
    for number, column in enumerate(columns):
        for row in column.rows:
            cells[row.family][number] = row
    boards, counting = defaultdict(set), defaultdict(list)
    for row in (row for each in every for row in each.rows if row.rank):
        boards[row.family].add(row.run.board.id)
    for row in (row for each in counted for row in each.rows if row.rank):
        counting[row.family].append(row)
    datasets = list(dict.fromkeys(each.board.dataset for each in counted))
    unranked = [
        Standing(method, *_what_it_is(rows, registry), rows, counting[method], len(boards[method]))
        for method, rows in sorted(cells.items())
    ]
    standings = _ranked(unranked, resampled)
    plain = {each.method for each in standings if each.rank and "pretrained" not in each.marks}
    among_plain = _ranked([each for each in unranked if each.method in plain], resampled)
    from_scratch = [each for each in among_plain if each.rank]
    lone = [replace(each, tied_with_best=False) for each in standings if each.method in plain][:1]
    return Overall(standings, from_scratch or lone, columns, datasets)


def _unless_idle(preferred: list[Ranking], every: list[Ranking]) -> list[Ranking]:
    return preferred if any(len(_rivals(each)) > 1 for each in preferred) else every


def _rivals(contest: Ranking) -> list[Row]:
    return [row for row in contest.rows if row.rank and not row.is_control]


def _resampled(contest: Ranking) -> tuple[str, dict[str, Floats]]:
    """Its dataset, and each method's merit followed by those of the resamples."""
    rows = _rivals(contest)
    # The protocols of one board have the same specimens, and so must have the same draws.
    draws = resampled_scores(tally_of(rows), int(digest(contest.board.id), 16))
    scores = {
        row.family: np.append(row.merit, row.metric.sign * own)
        for row, own in zip(rows, draws, strict=True)
    }
    return contest.board.dataset, scores


def _ranked(
    standings: Sequence[Standing], resampled: Sequence[tuple[str, dict[str, Floats]]]
) -> list[Standing]:
    """Among themselves. Of equal shares, the one against more rivals stands first."""
    by_method, numbers, met = {each.method: each for each in standings}, dict[str, int](), []
    for dataset, scores in resampled:
        if len(present := [method for method in scores if method in by_method]) > 1:
            methods = np.array([numbers.setdefault(method, len(numbers)) for method in present])
            met.append(Contest(dataset, methods, np.array([scores[m] for m in present])))
    if not met:
        return list(standings)
    found = share_of_rivals(met, len(numbers))
    ranked_shares = found.share[[tied is not None for tied in found.tied]]
    for method, number in numbers.items():
        share, tied = float(found.share[number]), found.tied[number]
        by_method[method] = replace(
            by_method[method],
            rank=None if tied is None else 1 + int(np.count_nonzero(ranked_shares > share)),
            share=share,
            rivals=int(found.rivals[number]),
            tied_with_best=tied,
        )
    return sorted(
        by_method.values(),
        key=lambda each: (each.rank or math.inf, -each.rivals, -len(each.by_dataset), each.method),
    )


def _what_it_is(cells: Sequence[Row | None], registry: Registry) -> tuple[str, str]:
    """Its full name and a line on it, which a method's docstring gives as "Name: line"."""
    row = next(filter(None, cells))
    if "external" in row.run.spec.marks:
        return "", "Its scores were computed elsewhere."
    summaries = (each.summary for each in registry.methods if each.name == row.run.spec.method)
    name, _, line = next(summaries, "").partition(": ")
    name, line = (name, line[0].upper() + line[1:]) if line else ("", name)
    own = " ".join(row.changes if row.name else row.swapped)
    return name, f"{line} Here with {own}.".strip() if own else line
