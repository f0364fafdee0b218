"""Whether methods differ over several datasets, by their ranks (Demšar 2006)."""

import math

import numpy as np

from harness.arrays import Floats
from harness.stats.uncertainty import LEVEL

LEAST_DATASETS = 6
"""With fewer, a method that beats another on every dataset still has p > 0.05 in a sign test."""


def ranks(scores: Floats) -> Floats:
    """(datasets, methods), where 1 is the best and equal scores share their mean rank."""
    own, others = scores.round(12)[:, :, None], scores.round(12)[:, None, :]
    return np.asarray(np.sum(others > own, axis=2) + (np.sum(others == own, axis=2) + 1) / 2)


def friedman_p_value(ranked: Floats) -> float:
    """That all the methods are alike, by Iman and Davenport's form of Friedman's test."""
    from scipy.special import fdtrc  # slow to import

    (datasets, methods), means = ranked.shape, ranked.mean(axis=0)
    between = datasets * float(np.sum((means - means.mean()) ** 2))
    within = float(np.sum((ranked - means) ** 2))
    # Every dataset gives the same order. The F distribution would put its chance at 0.
    if within < 1e-12:
        return math.exp((1 - datasets) * math.lgamma(methods + 1)) if between else 1.0
    statistic = (datasets - 1) * between / within
    return float(fdtrc(methods - 1, (methods - 1) * (datasets - 1), statistic))


def critical_difference(datasets: int, methods: int) -> float:
    """The gap in mean rank at which Nemenyi's test tells two methods apart."""
    from scipy.stats import studentized_range  # slow to import

    quantile = float(studentized_range.ppf(1 - LEVEL, methods, np.inf))
    return quantile * math.sqrt(methods * (methods + 1) / (12 * datasets))
