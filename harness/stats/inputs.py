"""Weighing what is known of a specimen, such as its length, together with a method's scores."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from harness.arrays import Array, Bools, Floats, Ints
from harness.stats.dealing import OutOfFold, gather_scores, inner_splits
from harness.stats.metrics import LEAST_PROBABILITY, are_probabilities

_FEWEST_LEVELS, _MOST_LEVELS = 3, 16
_PRIOR_SPECIMENS = 2.0
_FOLDS = 3


@dataclass(frozen=True)
class Tendency:
    """How the classes differ in one column.

    Attributes:
        levels: its names, or some quantiles of its numbers, between which values are interpolated.
        ratios: (levels, classes), how much more often a class has each level than all classes do.
    """

    levels: list[Any]
    ratios: Floats

    @classmethod
    def of(cls, values: Array, labels: Ints, weights: Floats, n_classes: int) -> Self:
        if values.dtype.kind != "f":
            levels = sorted(set(values.tolist()) - {""})
        else:
            count = int(np.clip(np.sqrt(weights.sum()), _FEWEST_LEVELS, _MOST_LEVELS))
            known = values[~np.isnan(values)]
            levels = (
                np.unique(np.quantile(known, np.linspace(0, 1, count))).tolist()
                if len(known)
                else []
            )
        counts = np.zeros((len(levels) + 1, n_classes))
        is_known, lower, share = _placed(levels, values)
        for step, part in enumerate((1 - share, share)):
            np.add.at(counts, (lower + step, labels[is_known]), weights[is_known] * part)
        usual = (counts.sum(axis=1, keepdims=True) + 1e-9) / (counts.sum() + 1e-9)
        shares = (counts + _PRIOR_SPECIMENS * usual) / (counts.sum(axis=0) + _PRIOR_SPECIMENS)
        return cls(levels, shares / usual)

    def log_ratios(self, values: Array) -> Floats:
        """(values, classes). A value that is missing, or a new name, speaks for no class."""
        is_known, lower, share = _placed(self.levels, values)
        ratios = np.ones((len(values), self.ratios.shape[1]))
        ratios[is_known] = (self.ratios[lower].T * (1 - share) + self.ratios[lower + 1].T * share).T
        return np.log(ratios)


def _placed(levels: list[Any], values: Array) -> tuple[Bools, Ints, Floats]:
    """Which values are known, the level at or below each of those, and how far past it each is."""
    if values.dtype.kind == "f" and levels:
        places = np.interp(values, levels, np.arange(len(levels)))
        places[np.isnan(values)] = np.nan
    else:
        numbers = {name: number for number, name in enumerate(levels)}
        places = np.array([numbers.get(value, np.nan) for value in values.tolist()], np.float64)
    is_known = ~np.isnan(places)
    return is_known, places[is_known].astype(np.int64), places[is_known] % 1


@dataclass(frozen=True)
class Weighing:
    """A weighted sum of a method's scores and each column's log ratios, as in naive Bayes.

    Attributes:
        takes_logs: whether the scores are probabilities.
        weights: of the scores, and then of each column.
    """

    tendencies: dict[str, Tendency]
    takes_logs: bool
    weights: Floats

    @classmethod
    def learned(
        cls, inputs: Mapping[str, Array], labels: Ints, specimens: Ints, held_out: OutOfFold
    ) -> Self:
        """The weights are the likeliest for `held_out`, so a column that adds nothing gets none."""
        from scipy import optimize, special  # slow to import

        rows, scores = held_out
        each_view, n_classes = 1 / np.bincount(specimens)[specimens], scores.shape[1]

        def tendency(values: Array, fit: Any) -> Tendency:
            return Tendency.of(values[fit], labels[fit], each_view[fit], n_classes)

        def held_out_ratios(values: Array) -> Floats:
            splits = inner_splits(labels, specimens, _FOLDS)
            found = gather_scores(
                splits, lambda fit, own: tendency(values, fit).log_ratios(values[own])
            )
            return np.asarray(found.scores[np.searchsorted(found.rows, rows)])

        takes_logs = are_probabilities(scores)
        own = _centred(scores, takes_logs)
        spread = float(own.std()) or 1.0
        terms = np.array([own / spread, *map(held_out_ratios, inputs.values())])

        def loss(weights: Floats) -> float:
            logs = special.log_softmax(np.tensordot(weights, terms, 1), axis=1)
            surprise = -logs[np.arange(len(rows)), labels[rows]] @ each_view[rows]
            return float(surprise + 0.01 * weights @ weights)  # or faultless scores have no limit

        bounds = [(1e-3, 100.0), *[(0.0, 10.0)] * len(inputs)]
        weights = optimize.minimize(loss, np.ones(len(terms)), bounds=bounds).x
        weights[0] /= spread
        return cls({n: tendency(v, slice(None)) for n, v in inputs.items()}, takes_logs, weights)

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        tendencies = {name: Tendency(**own) for name, own in state["tendencies"].items()}
        return cls(tendencies, state["takes_logs"], state["weights"])

    def state(self) -> dict[str, Any]:
        return asdict(self)

    def scores(self, scores: Floats, inputs: Mapping[str, Array]) -> Floats:
        ratios = (own.log_ratios(inputs[name]) for name, own in self.tendencies.items())
        return np.tensordot(self.weights, [_centred(scores, self.takes_logs), *ratios], 1)


def _centred(scores: Floats, takes_logs: bool) -> Floats:
    values = np.log(np.maximum(scores, LEAST_PROBABILITY)) if takes_logs else np.asarray(scores)
    return np.asarray(values - values.mean(axis=1, keepdims=True))
