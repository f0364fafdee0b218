"""Two runs, set against each other specimen by specimen."""

from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

import numpy as np
from rich.console import Console

from harness import HarnessError, Registry, Run
from harness.stats import LEVEL, USUAL_METRICS, Tally, difference_interval, p_value
from harness.store import tally
from harness_leaderboard import cells
from harness_leaderboard.ranking import outdated_ids
from harness_leaderboard.results import Results
from harness_leaderboard.scoring import Scoring, with_scores
from harness_leaderboard.tables import filled, text_column
from harness_leaderboard.terminal import print_columns, say

_CLASSES_SHOWN = 10


@dataclass(frozen=True)
class ClassShare:
    """Each run's recall of a class, and the class's `share` of the difference between the runs."""

    name: str
    first: float
    second: float
    share: float


@dataclass(frozen=True)
class Comparison:
    """`difference` is the first's score less the second's, and the classes' shares sum to it."""

    first: Run
    second: Run
    metric: str
    difference: float
    ci_low: float
    ci_high: float
    p_value: float
    first_better: int | None
    """The number of specimens on which the first run does better. An AUROC has none."""
    second_better: int | None
    n_specimens: int
    classes: list[ClassShare]
    """The largest share first, whatever its sign."""
    scores: tuple[float, float] = (0.0, 0.0)

    @property
    def different(self) -> bool:
        """At the 5% level, for this pair alone."""
        return self.p_value < LEVEL

    def summary(self) -> dict[str, Any]:
        return {
            **vars(self),
            "first": self.first.summary(),
            "second": self.second.summary(),
            "different": self.different,
            "classes": [asdict(share) for share in self.classes],
        }


def compare(first: Run, second: Run, results: Results | None = None) -> Comparison:
    """Test whether two runs differ, as `harness compare` does.

    Args:
        first, second: complete runs on one board. The first one's metric is used, or the accuracy
            per specimen if either joins views.
        results: where they are stored, for pooling the views of the other.

    Returns:
        Their paired difference, with its interval, its p-value and each class's share of it.
    """
    _check(first, second)
    name = (second if second.joins_views else first).spec.metric
    scoring = Scoring(USUAL_METRICS[name], with_scores(results or Results(), first.board))
    counted = tally([first, second], scoring.tally)
    differences, is_by_specimen = counted.earned[0] - counted.earned[1], counted.labels is not None
    tested = np.concatenate([roles["test"] for roles in first.board.folds])
    return Comparison(
        first,
        second,
        name,
        round(float(differences.sum()), 12),
        *difference_interval(differences, counted.possible),
        p_value(differences),
        first_better=int(np.sum(differences > 1e-15)) if is_by_specimen else None,
        second_better=int(np.sum(differences < -1e-15)) if is_by_specimen else None,
        n_specimens=len(np.unique(first.board.specimens[tested])),
        classes=_class_shares(counted, first.board.classes),
        scores=(fmean(scoring(first).folds), fmean(scoring(second).folds)),
    )


def _class_shares(counted: Tally, names: list[str]) -> list[ClassShare]:
    if counted.labels is None:
        return []
    possible, *earned = (
        np.bincount(counted.labels, values).tolist()
        for values in (counted.possible, *counted.earned)
    )
    classes = [
        ClassShare(name, ours / whole, theirs / whole, round(ours - theirs, 12))
        for name, whole, ours, theirs in zip(names, possible, *earned, strict=False)
        if whole
    ]
    return sorted(classes, key=lambda entry: -abs(entry.share))


def _check(first: Run, second: Run) -> None:
    if first.board.id != second.board.id:
        places = [
            f"{run.id[:8]} is on {cells.title(run.board)}, protocol {run.spec.protocol}"
            for run in (first, second)
        ]
        raise HarnessError(
            f"The runs cannot be paired, because their samples or folds differ: {places[0]}; "
            f"{places[1]}. Take two runs from one board of `harness leaderboard`."
        )
    for run in (first, second):
        if run.status != "complete":
            raise HarnessError(
                f"The run {run.id[:8]} is not complete ({cells.notes(run)[0]}). "
                f"`harness show {run.id[:8]}` gives the command that finishes it."
            )


def print_comparison(
    comparison: Comparison, console: Console, registry: Registry | None = None
) -> None:
    """Print a comparison, as `harness compare` does.

    Args:
        comparison: what `compare` gave.
        console: a Rich console.
        registry: the plugins, which tell whether a run is outdated.
    """
    runs = [comparison.first, comparison.second]
    outdated = outdated_ids(runs, {}, registry)
    notes = (cells.notes(run) + ["outdated"] * (run.id in outdated) for run in runs)
    say(console, cells.title(comparison.first.board), "bold")
    scores = (cells.percent(score) for score in comparison.scores)
    columns = [
        text_column("", "AB"),
        text_column("Method", (run.label for run in runs)),
        text_column("Protocol", (run.spec.protocol for run in runs)),
        text_column(USUAL_METRICS[comparison.metric].title, scores, numeric=True),
        text_column("Run", (run.id[:8] for run in runs)),
        text_column("Notes", map(", ".join, notes)),
    ]
    print_columns(filled(columns), console)
    console.print()
    for number, sentence in enumerate(filter(None, _findings(comparison))):
        say(console, sentence, "" if number else "bold")
    differing = [entry for entry in comparison.classes if entry.share]
    if shown := differing[:_CLASSES_SHOWN]:
        console.print()
        shares = (f"{100 * entry.share:+.2f}" for entry in shown)
        columns = [
            text_column("Class", (entry.name for entry in shown)),
            text_column("Recall A", (cells.percent(e.first) for e in shown), numeric=True),
            text_column("Recall B", (cells.percent(e.second) for e in shown), numeric=True),
            text_column("Points of A - B", shares, numeric=True),
        ]
        print_columns(columns, console)
    if rest := differing[_CLASSES_SHOWN:]:
        points = 100 * sum(entry.share for entry in rest)
        say(console, f"{len(rest)} more, {points:+.2f} points together. --json lists all.", "dim")


def _findings(comparison: Comparison) -> list[str]:
    lead, low, high = (
        cells.signed(100 * value)
        for value in (comparison.difference, comparison.ci_low, comparison.ci_high)
    )
    p = "p < 0.0001" if comparison.p_value < 1e-4 else f"p = {comparison.p_value:.2g}"
    winner = "A" if comparison.difference > 0 else "B"
    outcome = f"{winner} is better" if comparison.different else "The test cannot tell them apart"
    return [
        f"A - B = {lead} points, 95% interval {low} to {high}, {p}. {outcome}.",
        f"Of {comparison.n_specimens} tested specimens, A does better on "
        f"{comparison.first_better} and B on {comparison.second_better}."
        * bool(comparison.classes),
        "This tests one pair. The leaderboard corrects for all its rows, so it finds more ties.",
    ]
