"""How many specimens of each class a sample holds, allowing for a classifier's confusions.

A classifier's probabilities assume the class shares of its training set. This is the Bayesian form
of re-estimating those shares by EM (Saerens, Latinne & Decaestecker 2002): it draws each sample's
shares and its specimens' classes in turn, so that the draws also give intervals.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from harness.arrays import Floats, Ints

_CHAINS, _WARM_UP, _KEPT = 25, 16, 24
_EVENNESS = np.geomspace(0.03, 10, 16)
_LEAST_SHARE = 1e-7
_CELLS_TOGETHER = 1 << 13


class Estimates(NamedTuple):
    """Each has a row for each sample."""

    mean: Floats
    low: Ints
    high: Ints


class Correction(NamedTuple):
    """The logarithm of a likelihood is `sharpness * log(share) + bias`.

    `covariance` says how well the held-out specimens have settled the biases.
    """

    sharpness: float
    bias: Floats
    covariance: Floats


def fit_correction(shares: Floats, labels: Ints) -> Correction:
    """From held-out specimens. It removes the training shares, and any leaning towards a class."""
    logs, n_classes = np.log(np.maximum(shares, _LEAST_SHARE, dtype=np.float64)), shares.shape[1]
    truth = np.eye(n_classes)[labels]

    def loss(values: Floats) -> tuple[float, Floats]:
        """With a standard normal prior on each bias, and on the sharpness about 1."""
        fitted = special.log_softmax((1 + values[0]) * logs + values[1:], axis=1)
        errors = np.exp(fitted) - truth
        gradient = np.append(np.sum(errors * logs), errors.sum(axis=0)) + values
        return float(values @ values / 2 - np.sum(truth * fitted)), gradient

    best = optimize.minimize(loss, np.zeros(1 + n_classes), jac=True, method="L-BFGS-B").x
    fitted = special.softmax((1 + best[0]) * logs + best[1:], axis=1)
    curvature = np.diag(fitted.sum(axis=0) + 1) - fitted.T @ fitted
    bias = best[1:] - np.log(truth.sum(axis=0) + 1)
    return Correction(1 + float(best[0]), bias, np.linalg.inv(curvature))


def estimate_counts(
    shares: Floats,
    samples: Ints,
    belongs: Floats,
    settled: Ints,
    correction: Correction,
    groups: Ints | None = None,
) -> Estimates:
    """The mean and the central 95% of each count. It gives the same figures every time.

    Args:
        shares: (specimens, classes), the classifier's probabilities.
        samples: each specimen's sample, from 0.
        belongs: each specimen's chance of being of any of the classes.
        settled: (samples, classes + 1), the further specimens whose class is certain. The last
            column has those of no class.
        correction: from `fit_correction`.
        groups: for each of those columns, the column of the result that it is added to.
    """
    rng, n_columns = np.random.default_rng(0), settled.shape[1]
    groups = np.arange(n_columns) if groups is None else groups
    by_group, shape = np.argsort(groups), (len(settled), groups.max() + 1)
    starts = np.searchsorted(groups[by_group], np.arange(shape[1]))
    biases = rng.multivariate_normal(correction.bias, correction.covariance, _CHAINS)
    found = Estimates(np.empty(shape, np.float32), *np.empty((2, *shape), np.int32))
    # A few samples at a time, since every draw of them is held until their intervals are known.
    for block in np.array_split(np.arange(len(settled)), -(-settled.size // _CELLS_TOGETHER)):
        own = np.flatnonzero(np.isin(samples, block))
        rows = np.searchsorted(block, samples[own])
        logs = correction.sharpness * np.log(np.maximum(shares[own], _LEAST_SHARE))
        draws = np.empty((_CHAINS * _KEPT, len(block), shape[1]), np.int32)
        for kept, bias in zip(np.split(draws, _CHAINS), biases, strict=True):
            likelihoods = special.softmax(logs + bias, axis=1)
            chain = list(_chain(likelihoods, rows, belongs[own], settled[block], rng))
            kept[:] = np.add.reduceat(np.array(chain[_WARM_UP:])[..., by_group], starts, axis=2)
        found.mean[block] = draws.mean(axis=0)
        ends = np.quantile(draws, [0.025, 0.975], 0, method="nearest", overwrite_input=True)
        found.low[block], found.high[block] = ends
    return found


def _chain(
    likelihoods: Floats, samples: Ints, belongs: Floats, settled: Ints, rng: np.random.Generator
) -> Iterator[Ints]:
    n_classes = likelihoods.shape[1]
    abundance = np.ones((len(settled), n_classes))
    for _ in range(_WARM_UP + _KEPT):
        totals = np.cumsum(likelihoods * abundance[samples], axis=1)
        drawn = np.sum(totals < totals[:, -1:] * rng.random((len(totals), 1)), axis=1)
        drawn[rng.random(len(drawn)) >= belongs] = n_classes
        counts = settled.astype(np.int32)
        np.add.at(counts, (samples, drawn), 1)
        yield counts
        abundance = rng.gamma(counts[:, :-1] + _evenness(counts[:, :-1], rng)) + 1e-30


def _evenness(counts: Ints, rng: np.random.Generator) -> float:
    """A draw of the Dirichlet prior's concentration, which these samples have in common."""
    sizes, whole = counts.sum(axis=1, keepdims=True), counts.shape[1] * _EVENNESS
    values, times = np.unique(counts, return_counts=True)
    fits = times @ (special.gammaln(values[:, None] + _EVENNESS) - special.gammaln(_EVENNESS))
    fits -= np.sum(special.gammaln(sizes + whole) - special.gammaln(whole), axis=0)
    return float(rng.choice(_EVENNESS, p=special.softmax(fits)))
