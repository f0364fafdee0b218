"""A stored run's scores of the images that it tested."""

import numpy as np

from harness.arrays import Floats, Ints
from harness.stats.out_of_fold import OutOfFold, gather_scores
from harness.store.records import Run
from harness.store.results import Store


def held_out_scores(run: Run, store: Store) -> OutOfFold:
    """Each image that was tested, with its scores in the first fold that tested it."""

    def stored(fold: int, _: Ints) -> Floats:
        own = store.scores(run.id, fold)
        full = np.repeat(own.values.min(axis=1, keepdims=True), len(run.board.classes), axis=1)
        full[:, own.classes] = own.values
        return full

    return gather_scores(((f.fold, run.board.folds[f.fold]["test"]) for f in run.folds), stored)
