"""A score as a sum over specimens: the unit, however many views and splits test it."""

from dataclasses import dataclass

from harness.arrays import Floats, Ints


@dataclass(frozen=True)
class Tally:
    """What each tested specimen adds to the runs' mean over folds.

    Attributes:
        earned: (runs, specimens). A row sums to that run's score.
        possible: what a faultless run would earn. It sums to 1.
        labels: each specimen's class.
        by_class: whether the metric fixes each class's share.
    """

    earned: Floats
    possible: Floats
    labels: Ints
    by_class: bool
