"""How sure a score is. The unit is the specimen, however many views and splits test it."""

from collections.abc import Sequence

import numpy as np

from harness.arrays import Floats
from harness.store.records import Run

RESAMPLES = 2000


def resampled_scores(runs: Sequence[Run]) -> Floats:
    """(runs, RESAMPLES): each run's score on the same bootstrap draws of one board's specimens.

    The runs must be complete and share a metric. For a per-class metric, specimens are drawn within
    their class. Each tested image keeps the weight that it has in the metric.
    """
    board = runs[0].board
    n_specimens, n_folds = len(board.specimen_names), len(board.folds)
    earned, possible = np.zeros((len(runs), n_specimens)), np.zeros(n_specimens)
    for fold, roles in enumerate(board.folds):
        truth, specimens = board.truth(fold), board.specimens[roles["test"]]
        weights = np.ones(len(truth))
        if runs[0].spec.metric == "balanced_accuracy":
            weights /= np.bincount(truth)[truth]
        weights /= weights.sum() * n_folds
        possible += np.bincount(specimens, weights, n_specimens)
        for row, run in zip(earned, runs, strict=True):
            row += np.bincount(
                specimens, weights * (run.folds[fold].predicted == truth), n_specimens
            )
    label_of = np.zeros(n_specimens, np.int64)
    label_of[board.specimens] = board.labels
    by_class = runs[0].spec.metric == "balanced_accuracy"
    strata = label_of if by_class else np.zeros_like(label_of)
    random = np.random.default_rng(0)
    scores = np.zeros((len(runs), RESAMPLES))
    for stratum in np.unique(strata[possible > 0]):
        members = np.flatnonzero((strata == stratum) & (possible > 0))
        counts = random.multinomial(
            len(members), np.full(len(members), 1 / len(members)), RESAMPLES
        ).T
        scores += (
            possible[members].sum() * (earned[:, members] @ counts) / (possible[members] @ counts)
        )
    return scores


def interval(resampled: Floats) -> tuple[float, float]:
    """The central 95% of one run's resampled scores."""
    low, high = np.clip(np.quantile(resampled, (0.025, 0.975)), 0, 1)
    return float(low), float(high)


def tied_with_best(scores: Sequence[float], resampled: Floats, level: float = 0.05) -> list[bool]:
    """Whether a paired test fails to tell each run from the best, after Holm's correction."""
    best = int(np.argmax(scores))
    p_values = {}
    for other in set(range(len(scores))) - {best}:
        differences = resampled[best] - resampled[other]
        lead = scores[best] - scores[other]
        p_values[other] = np.mean(np.abs(differences - differences.mean()) >= lead - 1e-12)
    tied = [True] * len(scores)
    for place, other in enumerate(sorted(p_values, key=p_values.__getitem__)):
        if p_values[other] > level / (len(p_values) - place):
            break
        tied[other] = False
    return tied
