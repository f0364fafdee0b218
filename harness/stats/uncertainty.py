"""How sure a score is: 95% intervals from a bootstrap over specimens."""

import math
from statistics import NormalDist

import numpy as np

from harness.arrays import Floats
from harness.stats.seeds import with_seeds
from harness.stats.tally import Tally

LEVEL = 0.05
Z = NormalDist().inv_cdf(1 - LEVEL / 2)
RESAMPLES = 2000
_BATCH = 250


def intervals(tally: Tally) -> list[tuple[float, float]]:
    """For each run, Wilson's interval at the sample size that its bootstrap variance implies.

    The bootstrap's own percentiles are too narrow for few specimens, and have no width at 100%.
    """
    scores = tally.earned.sum(axis=1).clip(0, 1)
    one_trial = scores * (1 - scores)
    weight_squares = float(tally.possible @ tally.possible)
    student = 1 + (Z**2 + 1) / 2 * weight_squares  # (t / z)^2, to first order in 1 / specimens
    variance = student * _bootstrap_variance(tally, one_trial)
    for row, spread in enumerate(tally.spreads):
        total, freedom = with_seeds(variance[row], spread)
        if math.isfinite(freedom):
            from scipy.special import stdtrit  # slow to import

            variance[row] = total * (stdtrit(freedom, 1 - LEVEL / 2) / Z) ** 2
    # 1 / sample size. Where nothing varies, each specimen counts as one trial.
    share = np.full(len(scores), weight_squares)
    np.divide(variance, one_trial, out=share, where=(variance > 1e-15) & (one_trial > 1e-12))
    pull = Z**2 * share
    centre, reach = scores + pull / 2, np.sqrt(pull * one_trial + pull**2 / 4)
    ends = np.stack([centre - reach, centre + reach], axis=1) / (1 + pull)[:, None]
    return [(low, high) for low, high in ends.round(12).clip(0, 1).tolist()]


def _bootstrap_variance(tally: Tally, one_trial: Floats) -> Floats:
    """Specimens are drawn within their class if the metric fixes each class's share."""
    strata = tally.labels if tally.by_class else np.zeros_like(tally.labels)
    random = np.random.default_rng(0)
    resampled = np.zeros((len(tally.earned), RESAMPLES))
    variance = np.zeros(len(tally.earned))
    for stratum in np.unique(strata):
        members = strata == stratum
        earned, possible = tally.earned[:, members], tally.possible[members]
        if len(possible) == 1:  # resampling cannot vary it, so it counts as one trial
            variance += one_trial * possible[0] ** 2
            continue
        for start in range(0, RESAMPLES, _BATCH):
            counts = _draw(len(possible), random)
            scale = possible.sum() / (counts @ possible)
            resampled[:, start : start + _BATCH] += (earned @ counts.T) * scale
    total: Floats = variance + resampled.var(axis=1)
    return total


def _draw(size: int, random: np.random.Generator) -> Floats:
    """(_BATCH, size) counts. Drawing all `size` would shrink the variance by (size - 1) / size."""
    picks = random.integers(size, size=(_BATCH, size - 1)) + size * np.arange(_BATCH)[:, None]
    counts = np.bincount(picks.ravel(), minlength=_BATCH * size)
    return counts.reshape(_BATCH, size).astype(np.float64)
