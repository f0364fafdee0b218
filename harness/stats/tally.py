"""A score as a sum over specimens: the unit, however many views and splits test it."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.arrays import Floats, Ints
from harness.stats.seeds import SeedSpread


@dataclass(frozen=True)
class Tally:
    """What each tested specimen adds to the runs' mean over folds.

    Attributes:
        earned: (runs, specimens). A row sums to that run's score.
        possible: what a faultless run would earn. It sums to 1.
        labels: each specimen's class.
        by_class: whether the metric fixes each class's share.
        spreads: for each row, if the rows are means over seeds.
    """

    earned: Floats
    possible: Floats
    labels: Ints
    by_class: bool
    spreads: Sequence[SeedSpread] = ()
