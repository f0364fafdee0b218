"""How sure a score is, and whether two differ. The specimen is the unit throughout."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from harness.arrays import Floats, Ints

LEVEL = 0.05
"""The level of every test. Intervals hold the other 95%."""
_Z = NormalDist().inv_cdf(1 - LEVEL / 2)
RESAMPLES = 2000
LEAST_DATASETS = 6
"""With fewer, a method that beats another on every dataset still has p > 0.05 in a sign test."""
_BATCH = 250
_MOST_ENUMERATED = 24
_ROUNDING = 1e-13
_DRAWS = 1000


class SeedSpread(NamedTuple):
    """The variance of a mean over seeds, and its degrees of freedom. One seed tells of none."""

    variance: float = 0.0
    freedom: int = 0

    @staticmethod
    def of(scores: Sequence[float]) -> "SeedSpread":
        if len(scores) < 2:
            return SeedSpread()
        return SeedSpread(float(np.var(scores, ddof=1)) / len(scores), len(scores) - 1)


def _with_seeds(variance: float, *spreads: SeedSpread) -> tuple[float, float]:
    """The sum of the variances, and Welch and Satterthwaite's degrees of freedom for it."""
    total = variance + sum(each.variance for each in spreads)
    doubt = sum(each.variance**2 / each.freedom for each in spreads if each.freedom)
    return total, total**2 / doubt if doubt > 1e-40 else math.inf


@dataclass(frozen=True)
class Tally:
    """What each tested specimen adds to the runs' mean over folds.

    For a metric that is no mean over images, a group of specimens stands in the place of each.

    Attributes:
        earned: (runs, specimens). A row sums to that run's score.
        possible: each one's weight, and so what a faultless run would earn of an accuracy.
        labels: each specimen's class. None for groups.
        by_class: whether the metric fixes each class's share.
        spreads: for each row, if the rows are means over seeds.
        is_share: whether a score lies from 0 to 1.
    """

    earned: Floats
    possible: Floats
    labels: Ints | None
    by_class: bool
    spreads: Sequence[SeedSpread] = ()
    is_share: bool = True


def intervals(tally: Tally) -> list[tuple[float, float]]:
    """Find Wilson's interval for each run, at the sample size that its bootstrap variance implies.

    The bootstrap's own percentiles are too narrow for few specimens, and have no width at 100%.
    A score that is no share gets Student's interval at that variance.

    Args:
        tally: from `harness.store.tally`.

    Returns:
        The low and the high end for each run.
    """
    scores = tally.earned.sum(axis=1)
    one_trial = (scores * (1 - scores)).clip(0) * tally.is_share
    weight_squares = float(tally.possible @ tally.possible)
    student = 1 + (_Z**2 + 1) / 2 * weight_squares  # (t / z)^2, to first order in 1 / specimens
    variance = student * _bootstrap_variance(tally, one_trial)
    for row, spread in enumerate(tally.spreads):
        total, freedom = _with_seeds(variance[row], spread)
        if math.isfinite(freedom):
            from scipy.special import stdtrit  # slow to import

            variance[row] = total * (stdtrit(freedom, 1 - LEVEL / 2) / _Z) ** 2
    if not tally.is_share:
        ends = scores[:, None] + _Z * np.sqrt(variance)[:, None] * [-1, 1]
        return [(low, high) for low, high in ends.round(12).tolist()]
    # 1 / sample size. Where nothing varies, each specimen counts as one trial.
    share = np.full(len(scores), weight_squares)
    np.divide(variance, one_trial, out=share, where=(variance > 1e-15) & (one_trial > 1e-12))
    pull = _Z**2 * share
    centre, reach = scores + pull / 2, np.sqrt(pull * one_trial + pull**2 / 4)
    ends = np.stack([centre - reach, centre + reach], axis=1) / (1 + pull)[:, None]
    return [(low, high) for low, high in ends.round(12).clip(0, 1).tolist()]


def _bootstrap_variance(tally: Tally, one_trial: Floats) -> Floats:
    """A specimen that is alone in its stratum cannot vary, so it counts as one trial."""
    strata = _strata(tally)
    lone = tally.possible[np.bincount(strata)[strata] == 1]
    total: Floats = one_trial * (lone @ lone) + _resampled(tally, 0).var(axis=1)
    return total


def resampled_scores(tally: Tally, seed: int) -> Floats:
    """Score the runs again on each resample of the specimens, and of the seeds if they have any.

    Args:
        tally: from `harness.store.tally`.
        seed: for the draws.

    Returns:
        (runs, resamples).
    """
    scores, random = _resampled(tally, seed), np.random.default_rng([seed, 1])
    for row, spread in enumerate(tally.spreads):
        _, freedom = _with_seeds(float(scores[row].var()), spread)
        if math.isfinite(freedom):  # Student's spread, as for an interval
            mean = scores[row].mean()
            errors = scores[row] - mean + random.normal(0, math.sqrt(spread.variance), RESAMPLES)
            scores[row] = mean + errors * np.sqrt(freedom / random.chisquare(freedom, RESAMPLES))
    return scores


def _strata(tally: Tally) -> Ints:
    """Specimens are drawn within their class if the metric fixes each class's share."""
    if tally.by_class and tally.labels is not None:
        return tally.labels
    return np.zeros(len(tally.possible), np.int64)


def _resampled(tally: Tally, seed: int) -> Floats:
    strata, random = _strata(tally), np.random.default_rng(seed)
    resampled = np.zeros((len(tally.earned), RESAMPLES))
    for stratum in np.unique(strata):
        members = strata == stratum
        earned, possible = tally.earned[:, members], tally.possible[members]
        if len(possible) == 1:
            resampled += earned
            continue
        for start in range(0, RESAMPLES, _BATCH):
            counts = _draw(len(possible), random)
            scale = possible.sum() / (counts @ possible)
            resampled[:, start : start + _BATCH] += (earned @ counts.T) * scale
    return resampled


def _draw(size: int, random: np.random.Generator) -> Floats:
    """(_BATCH, size) counts. Drawing all `size` would shrink the variance by (size - 1) / size."""
    picks = random.integers(size, size=(_BATCH, size - 1)) + size * np.arange(_BATCH)[:, None]
    counts = np.bincount(picks.ravel(), minlength=_BATCH * size)
    return counts.reshape(_BATCH, size).astype(np.float64)


def p_value(differences: Floats, *spreads: SeedSpread) -> float:
    """Test whether the specimens' differences are as likely to have either sign.

    It is exact where few specimens differ. Otherwise it is the normal approximation, which unlike
    a count of resamples resolves the small values that many rows call for.

    Args:
        differences: one row of a tally's `earned` minus another.
        spreads: the tally's for those two rows, if they are means over seeds.

    Returns:
        The two-sided p-value.
    """
    differing = differences[np.abs(differences) > _ROUNDING]
    lead, squares = abs(float(differing.sum())), float(differing @ differing)
    if len(differing) <= _MOST_ENUMERATED:
        p = _share_of_flips_reaching(differing, lead)
    else:
        p = math.erfc(lead / math.sqrt(2 * squares))
    variance, freedom = _with_seeds(squares, *spreads)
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
    """Find the differences in score that the approximate test accepts.

    Args:
        differences: as for `p_value`.
        possible: the tally's.

    Returns:
        The low and the high end. They enclose 0 if p is 5% or more.
    """
    total = float(differences.sum())
    # The roots in x of (total - x)^2 = _Z^2 * sum((differences - x * possible)^2).
    a = 1 - _Z**2 * float(possible @ possible)
    b = total - _Z**2 * float(differences @ possible)
    c = total**2 - _Z**2 * float(differences @ differences)
    if a <= 0:  # too few specimens to rule anything out
        return -1.0, 1.0
    reach = math.sqrt(max(b * b - a * c, 0))
    low, high = max((b - reach) / a, -1.0), min((b + reach) / a, 1.0)
    return (low, high) if p_value(differences) < LEVEL else (min(low, 0.0), max(high, 0.0))


def tied_with_best(earned: Floats, spreads: Sequence[SeedSpread] = ()) -> list[bool]:
    """Find the runs that Holm's step-down fails to tell from the best.

    The same specimens chose the best, so any pair could have been the one that is tested: each
    step divides the level by the number of pairs among the rows still standing, not of rows.

    Args:
        earned, spreads: a tally's.

    Returns:
        For each row, whether it is tied.
    """
    best = int(np.argmax(earned.sum(axis=1).round(12)))
    spreads = spreads or [SeedSpread()] * len(earned)
    p_values = [
        p_value(earned[best] - row, spreads[best], spread)
        for row, spread in zip(earned, spreads, strict=True)
    ]
    return _not_told_apart(p_values)


def _not_told_apart(p_values: Sequence[float]) -> list[bool]:
    tied = [True] * len(p_values)
    for step, row in enumerate(np.argsort(p_values, kind="stable")[:-1]):
        if p_values[row] > LEVEL / math.comb(len(p_values) - step, 2):
            break
        tied[row] = False
    return tied


class Contest(NamedTuple):
    """Some methods' scores on one board of a dataset, under one protocol.

    Attributes:
        methods: their numbers.
        scores: (methods, 1 + resamples). The first column has the scores as they are.
    """

    dataset: str
    methods: Ints
    scores: Floats


class Shares(NamedTuple):
    """For each method: its share, how many `rivals` it has met, and whether it is `tied`.

    That is None for a method which has met too few to be ranked.
    """

    share: Floats
    rivals: Ints
    tied: list[bool | None]


def share_of_rivals(contests: Sequence[Contest], n_methods: int) -> Shares:
    """Find the share of its rivals that each method beats, and those that are tied with the best.

    Two methods are rivals if some contest has both. Each dataset that they share counts alike,
    and equal scores are half a win. Ties are by Holm's step-down, as on a board, from how often a
    method's share reaches the best one's in the resamples. A share of a few rivals says little, so
    a method must have met at least half as many as any other has.

    Args:
        contests: their scores come from `resampled_scores`.
        n_methods: the number of methods. Each must have a rival.

    Returns:
        The shares.
    """
    meetings = {each.dataset: np.zeros((n_methods, n_methods)) for each in contests}
    for each in contests:
        meetings[each.dataset][np.ix_(each.methods, each.methods)] += 1 - np.eye(len(each.methods))
    datasets = np.sum([own > 0 for own in meetings.values()], axis=0)
    rivals = np.count_nonzero(datasets, axis=1)
    shares = np.zeros((n_methods, contests[0].scores.shape[1]))
    for each in contests:
        scores = each.scores.round(12)
        for method, own in zip(each.methods, scores, strict=True):
            times = meetings[each.dataset][method, each.methods] * datasets[method, each.methods]
            weights = np.divide(1 / rivals[method], times, np.zeros(len(times)), where=times > 0)
            shares[method] += weights @ (1 + np.sign(own - scores)) / 2
    shares = shares.round(12)
    ranked = np.flatnonzero(2 * rivals >= rivals.max())
    best = max(ranked, key=lambda method: (shares[method, 0], rivals[method]))
    reaching = np.mean(shares[ranked, 1:] >= shares[best, 1:], axis=1)
    p_values = np.where(shares[ranked, 0] == shares[best, 0], 1, 2 * reaching)
    tied = dict(zip(ranked.tolist(), _not_told_apart(p_values.tolist()), strict=True))
    return Shares(shares[:, 0], rivals, [tied.get(method) for method in range(n_methods)])


def ranks(scores: Floats) -> Floats:
    """Rank the methods on each dataset. Ties share their mean rank (Demšar 2006).

    Args:
        scores: (datasets, methods).

    Returns:
        (datasets, methods), where 1 is the best.
    """
    own, others = scores.round(12)[:, :, None], scores.round(12)[:, None, :]
    return np.asarray(np.sum(others > own, axis=2) + (np.sum(others == own, axis=2) + 1) / 2)


def friedman_p_value(ranked: Floats) -> float:
    """Test whether all the methods are alike, by Iman and Davenport's form of Friedman's test.

    Args:
        ranked: from `ranks`.

    Returns:
        The p-value.
    """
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
    """Find the gap at which Nemenyi's test tells two methods apart.

    Args:
        datasets, methods: how many there are.

    Returns:
        The gap in mean rank.
    """
    from scipy.stats import studentized_range  # slow to import

    quantile = float(studentized_range.ppf(1 - LEVEL, methods, np.inf))
    return quantile * math.sqrt(methods * (methods + 1) / (12 * datasets))


def optimism(picked_by: Floats, scored: Floats, totals: Floats) -> float:
    """How much the winner's accuracy overstates what picking a winner yields on new specimens.

    The specimens are drawn with replacement. Each draw picks its own winner, which is scored on
    the specimens that the draw left out (Tsamardinos, Greasidou & Borboudakis 2018).

    Args:
        picked_by: (methods, specimens). The winner has the highest sum; ties go to the first.
        scored: (methods, specimens): how many of each specimen's `totals` a method has right.
    """
    if len(picked_by) == 1:
        return 0.0
    rng, count = np.random.default_rng(0), len(totals)
    winner, losses = int(picked_by.sum(axis=1).argmax()), []
    for _ in range(_DRAWS):
        drawn = np.bincount(rng.integers(count, size=count), minlength=count)
        if (left_out := drawn == 0).any():
            own = int((picked_by @ drawn).argmax())
            # Comparing with the winner on the same specimens cancels the noise of the draws.
            losses.append((scored[winner] - scored[own])[left_out].sum() / totals[left_out].sum())
    return max(0.0, float(np.mean(losses or [0.0])))
