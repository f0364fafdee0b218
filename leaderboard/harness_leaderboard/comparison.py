"""Two runs, set against each other specimen by specimen."""

from dataclasses import asdict
from dataclasses import dataclass
from typing import Any
import numpy as np
from harness.errors import HarnessError
from harness.stats.uncertainty import LEVEL
from harness.stats.uncertainty import difference_interval
from harness.stats.uncertainty import p_value
from harness.store.records import Run
from harness.store.tallying import tally
from harness_leaderboard import cells
from harness.stats.paired import difference_interval
from harness.stats.paired import p_value
from harness.store.records import tally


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
    first_better: int
    """The number of specimens on which the first run does better."""
    second_better: int
    n_specimens: int
    classes: list[ClassShare]
    """The largest share first, whatever its sign."""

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


def compare(first: Run, second: Run) -> Comparison:
    """Test whether two runs differ, as `harness compare` does.

    Args:
        first, second: complete runs on one board. The first one's metric is used.

    Returns:
        Their paired difference, with its interval, its p-value and each class's share of it.
    """
    _check(first, second)
    counted = tally([first, second])
    differences = counted.earned[0] - counted.earned[1]
    possible, *earned = (
        np.bincount(counted.labels, values).tolist()
        for values in (counted.possible, *counted.earned)
    )
    classes = [
        ClassShare(name, ours / whole, theirs / whole, round(ours - theirs, 12))
        for name, whole, ours, theirs in zip(first.board.classes, possible, *earned, strict=False)
        if whole
    ]
    return Comparison(
        first,
        second,
        first.spec.metric,
        round(float(differences.sum()), 12),
        *difference_interval(differences, counted.possible),
        p_value(differences),
        first_better=int(np.sum(differences > 1e-15)),
        second_better=int(np.sum(differences < -1e-15)),
        n_specimens=len(differences),
        classes=sorted(classes, key=lambda entry: -abs(entry.share)),
    )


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
