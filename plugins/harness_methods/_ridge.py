"""Ridge regression onto the classes, with its penalty chosen on inner folds."""

import numpy as np
from scipy import linalg

from harness import Auto, TrainingImages, candidates, choose, vision
from harness.arrays import Floats, Ints

PENALTIES = (0.01, 0.03, 0.1, 0.3, 1.0)


def fit_ridge(train: TrainingImages, features: Floats, penalty: float | Auto) -> "vision.LinearSvm":
    """`penalty` is a share of the vectors' mean squared length, so it suits any scale."""
    mean = features.mean(axis=0)
    centred = features - mean
    unit = float(np.einsum("ij,ij->", centred, centred, dtype=np.float64)) / len(train) or 1.0
    shares = np.bincount(train.labels, minlength=len(train.classes)) / len(train)
    targets = (np.eye(len(shares))[train.labels] - shares).astype(np.float32)
    is_wide = centred.shape[1] > len(centred)  # the smaller of the two systems is solved
    gram = centred @ centred.T if is_wide else np.empty((0, 0))

    def solution(rows: Ints, penalty: float) -> Floats:
        own, wanted = centred[rows], targets[rows]
        system = gram[np.ix_(rows, rows)] if is_wide else own.T @ own
        system[np.diag_indices_from(system)] += penalty * unit
        factors = linalg.cho_factor(system.astype(np.float64), overwrite_a=True)
        solved = linalg.cho_solve(factors, wanted if is_wide else own.T @ wanted).astype(np.float32)
        return np.asarray(own.T @ solved if is_wide else solved)

    def held_out_scores(fit: Ints, held_out: Ints, penalty: float) -> Floats:
        return np.asarray(centred[held_out] @ solution(fit, penalty) + shares)

    chosen = choose(train, {"penalty": candidates(penalty, PENALTIES)}, held_out_scores)
    weights = solution(np.arange(len(train)), chosen["penalty"]).T
    return vision.LinearSvm(weights, shares - weights @ mean)
