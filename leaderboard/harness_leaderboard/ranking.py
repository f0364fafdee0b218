"""Ranking runs, like with like."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from harness.hashing import digest
from harness.stats.uncertainty import interval, resampled_scores, tied_with_best
from harness.store.records import Board, Run


@dataclass(frozen=True)
class Row:
    """Only a complete run has a rank, an interval and a tie mark."""

    run: Run
    outdated: bool
    rank: int | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    tied_with_best: bool | None = None

    def summary(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name != "run"}
        return {**self.run.summary(), **own}


@dataclass(frozen=True)
class Ranking:
    board: Board
    metric: str
    rows: list[Row]


def rankings(runs: Iterable[Run], versions: Mapping[str, str] | None = None) -> list[Ranking]:
    """A ranking for each board. `versions` has each installed method's current version."""
    groups: dict[tuple[str, str, str, str], list[Run]] = defaultdict(list)
    latest = {}  # for a method that is not installed, the version that ran last stands in
    for run in sorted(runs, key=lambda run: max((f.finished for f in run.folds), default="")):
        latest[run.spec.method] = run.spec.method_version
        groups[run.board.dataset, run.board.copy, run.board.id, run.spec.metric].append(run)
    return [_rank(groups[key], {**latest, **(versions or {})}) for key in sorted(groups)]


def _rank(runs: list[Run], versions: Mapping[str, str]) -> Ranking:
    def outdated(run: Run) -> bool:
        return versions[run.spec.method] != run.spec.method_version

    rerun = {_request(run) for run in runs if run.status == "complete" and not outdated(run)}
    shown = [run for run in runs if not (outdated(run) and _request(run) in rerun)]
    score_of = {run.id: round(run.score() or 0.0, 12) for run in shown}
    shown.sort(key=lambda run: (-score_of[run.id], run.spec.method, run.id))
    complete = [run for run in shown if run.status == "complete"]
    rows = []
    if complete:
        scores, resampled = [score_of[run.id] for run in complete], resampled_scores(complete)
        ties = tied_with_best(scores, resampled)
        for run, score, draws, tied in zip(complete, scores, resampled, ties, strict=True):
            rows.append(Row(run, outdated(run), scores.index(score) + 1, *interval(draws), tied))
    rows += [Row(run, outdated(run)) for run in shown if run.status != "complete"]
    return Ranking(runs[0].board, runs[0].spec.metric, rows)


def _request(run: Run) -> str:
    """What the user asked for. Defaults are left out, because a new version may change them."""
    spec = run.spec
    return digest(spec.method, spec.protocol, spec.seed, {n: spec.params[n] for n in spec.changed})
