"""Scoring stored runs by any metric, with what their intervals and ties are made from."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from harness import Answers, Metric, Run, plugin_code
from harness.stats import Tally
from harness.store import Board
from harness_leaderboard.results import Results

AnswersOf = Callable[[Run], Sequence[Answers]]


class Scored(NamedTuple):
    """`folds` is empty if the metric does not apply. Only a complete run has a `tally`."""

    folds: list[float]
    tally: Tally | None


class Scoring:
    """One metric on one board. It measures each run once, and keeps none of its class scores."""

    def __init__(self, metric: Metric, answers_of: AnswersOf = Run.answers) -> None:
        self.metric, self._answers_of = metric, answers_of
        self._scored: dict[str, Scored] = {}

    def __call__(self, run: Run) -> Scored:
        if run.id not in self._scored:
            answers = self._answers_of(run)
            folds = fold_scores(self.metric, run, answers)
            with plugin_code(f"The metric {self.metric.name}"):
                tally = self.metric.tally(answers) if folds and run.status == "complete" else None
            self._scored[run.id] = Scored(folds, tally)
        return self._scored[run.id]

    def tally(self, run: Run) -> Tally:
        counted = self(run).tally
        assert counted is not None
        return counted


def fold_scores(metric: Metric, run: Run, answers: Sequence[Answers]) -> list[float]:
    """Empty unless the metric applies to every finished fold."""
    with plugin_code(f"The metric {metric.name}"):
        scores = list(map(metric, answers)) if run.is_measured_by(metric) else []
    return [] if None in scores else [score for score in scores if score is not None]


def with_scores(results: Results, board: Board) -> AnswersOf:
    """`board` may know a taxonomy that the record of some run's own lacks."""
    return lambda run: replace(run, board=board).answers(lambda _: results.scores(run))
