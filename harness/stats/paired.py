"""Whether two runs differ, judged specimen by specimen."""

import math

import numpy as np

from harness.arrays import Floats
from harness.stats.uncertainty import LEVEL, Z


def p_value(differences: Floats) -> float:
    """Two-sided, that the specimens' differences are as likely to have either sign.

    It is the normal approximation to the sign-flip test, and McNemar's test where each specimen is
    one image. Unlike a count of resamples, it resolves the small values that many rows call for.
    """
    squares = float(differences @ differences)
    if squares < 1e-24:  # equal but for rounding
        return 1.0
    return math.erfc(abs(float(differences.sum())) / math.sqrt(2 * squares))


def difference_interval(differences: Floats, possible: Floats) -> tuple[float, float]:
    """The differences in score that the test accepts, so it excludes 0 just when p < 5%."""
    total = float(differences.sum())
    # The roots in x of (total - x)^2 = Z^2 * sum((differences - x * possible)^2).
    a = 1 - Z**2 * float(possible @ possible)
    b = total - Z**2 * float(differences @ possible)
    c = total**2 - Z**2 * float(differences @ differences)
    if a <= 0:  # too few specimens to rule anything out
        return -1.0, 1.0
    reach = math.sqrt(max(b * b - a * c, 0))
    return max((b - reach) / a, -1.0), min((b + reach) / a, 1.0)


def tied_with_best(earned: Floats) -> list[bool]:
    """For each row of `Tally.earned`, whether Holm's step-down fails to tell it from the best.

    The same specimens chose the best, so any pair could have been the one that is tested: each
    step divides the level by the number of pairs among the rows still standing, not of rows.
    """
    best = earned[np.argmax(earned.sum(axis=1).round(12))]
    p_values = [p_value(best - row) for row in earned]
    tied = [True] * len(earned)
    for step, row in enumerate(np.argsort(p_values, kind="stable")[:-1]):
        if p_values[row] > LEVEL / math.comb(len(earned) - step, 2):
            break
        tied[row] = False
    return tied
