"""How much a score owes to the luck of the seeds."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class SeedSpread(NamedTuple):
    """The variance of a mean over seeds, and its degrees of freedom. One seed tells of none."""

    variance: float = 0.0
    freedom: int = 0

    @staticmethod
    def of(scores: Sequence[float]) -> "SeedSpread":
        if len(scores) < 2:
            return SeedSpread()
        return SeedSpread(float(np.var(scores, ddof=1)) / len(scores), len(scores) - 1)


def with_seeds(variance: float, *spreads: SeedSpread) -> tuple[float, float]:
    """The sum of the variances, and Welch and Satterthwaite's degrees of freedom for it."""
    total = variance + sum(each.variance for each in spreads)
    doubt = sum(each.variance**2 / each.freedom for each in spreads if each.freedom)
    return total, total**2 / doubt if doubt > 1e-40 else math.inf
