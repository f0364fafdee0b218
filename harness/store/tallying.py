"""Stored runs as the arrays that the statistics work on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.stats.metrics import image_weights
from harness.stats.uncertainty import SeedSpread, Tally
from harness.store.records import Run


def tally(runs: Sequence[Run]) -> Tally:
    """Of complete runs on one board, by the first one's metric."""
    board, metric = runs[0].board, runs[0].spec.metric
    tests = np.concatenate([roles["test"] for roles in board.folds])
    truth, folds = board.labels[tests], range(len(board.folds))
    weights = np.concatenate([image_weights(board.truth(n), metric) for n in folds]) / len(folds)
    _, first, owner = np.unique(board.specimens[tests], return_index=True, return_inverse=True)
    earned = np.empty((len(runs), len(first)))
    for row, run in zip(earned, runs, strict=True):
        predicted = np.concatenate([fold.predicted for fold in run.folds])
        row[:] = np.bincount(owner, weights * (predicted == truth))
    possible = np.bincount(owner, weights).astype(np.float64)
    return Tally(earned, possible, truth[first], metric == "balanced_accuracy")


def tally_seeds(groups: Sequence[Sequence[Run]]) -> Tally:
    """With a row for each group of runs that differ only in their seed: its mean."""
    whole = tally([run for runs in groups for run in runs])
    parts = np.split(whole.earned, np.cumsum([len(runs) for runs in groups])[:-1])
    return replace(
        whole,
        earned=np.array([part.mean(axis=0) for part in parts]),
        spreads=[SeedSpread.of(part.sum(axis=1).tolist()) for part in parts],
    )
