"""Whether two runs differ, judged specimen by specimen."""

import math
from collections.abc import Sequence

import numpy as np

from harness.arrays import Floats
from harness.stats.seeds import SeedSpread, with_seeds
from harness.stats.uncertainty import LEVEL, Z

_MOST_ENUMERATED = 24
_ROUNDING = 1e-13


def p_value(differences: Floats, *spreads: SeedSpread) -> float:
    """Two-sided, that the specimens' differences are as likely to have either sign.

    It is exact where few specimens differ. Otherwise it is the normal approximation, which unlike
    a count of resamples resolves the small values that many rows call for. `spreads` are those of
    the two sides, if they are means over seeds.
    """
    differing = differences[np.abs(differences) > _ROUNDING]
    lead, squares = abs(float(differing.sum())), float(differing @ differing)
    if len(differing) <= _MOST_ENUMERATED:
        p = _share_of_flips_reaching(differing, lead)
    else:
        p = math.erfc(lead / math.sqrt(2 * squares))
    variance, freedom = with_seeds(squares, *spreads)
    if math.isinf(freedom):
        return p
    from scipy.special import stdtr  # slow to import

    return max(p, 2 * float(stdtr(freedom, -lead / math.sqrt(variance))))


def _share_of_flips_reaching(differences: Floats, lead: float) -> float:
    """Each half's sums are listed apart, so the work is the square root of the number of flips."""
    first, second = (np.sort(_signed_sums(half)) for half in np.array_split(differences, 2))
    short = np.searchsorted(second, lead - _ROUNDING - first)
    return min(1.0, 2 * float(1 - short.mean() / len(second)))


def _signed_sums(values: Floats) -> Floats:
    sums = np.zeros(1)
    for value in values:
        sums = np.concatenate([sums - value, sums + value])
    return sums


def difference_interval(differences: Floats, possible: Floats) -> tuple[float, float]:
    """The differences in score that the approximate test accepts. It holds 0 if p is 5% or more."""
    total = float(differences.sum())
    # The roots in x of (total - x)^2 = Z^2 * sum((differences - x * possible)^2).
    a = 1 - Z**2 * float(possible @ possible)
    b = total - Z**2 * float(differences @ possible)
    c = total**2 - Z**2 * float(differences @ differences)
    if a <= 0:  # too few specimens to rule anything out
        return -1.0, 1.0
    reach = math.sqrt(max(b * b - a * c, 0))
    low, high = max((b - reach) / a, -1.0), min((b + reach) / a, 1.0)
    return (low, high) if p_value(differences) < LEVEL else (min(low, 0.0), max(high, 0.0))


def tied_with_best(earned: Floats, spreads: Sequence[SeedSpread] = ()) -> list[bool]:
    """For each row of `Tally.earned`, whether Holm's step-down fails to tell it from the best.

    The same specimens chose the best, so any pair could have been the one that is tested: each
    step divides the level by the number of pairs among the rows still standing, not of rows.
    """
    best = int(np.argmax(earned.sum(axis=1).round(12)))
    spreads = spreads or [SeedSpread()] * len(earned)
    p_values = [
        p_value(earned[best] - row, spreads[best], spread)
        for row, spread in zip(earned, spreads, strict=True)
    ]
    tied = [True] * len(earned)
    for step, row in enumerate(np.argsort(p_values, kind="stable")[:-1]):
        if p_values[row] > LEVEL / math.comb(len(earned) - step, 2):
            break
        tied[row] = False
    return tied
