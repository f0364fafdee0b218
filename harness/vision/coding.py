"""Codes of descriptors over their nearest visual words. Each returns weights (n, k)."""

import numpy as np

from harness.arrays import Array, Bytes, Floats
from harness.vision._cholesky import extend_factor, solve_factored
from harness.vision._jit import kernel
from harness.vision.descriptors import UNIT
from harness.vision.neighbours import Neighbours


def localized_soft_weights(nearest: Neighbours, *, beta: float) -> Floats:
    """Share each descriptor among its nearest words (Liu, Wang & Liu 2011; Yang's equation 5).

    Args:
        nearest: each descriptor's k nearest words.
        beta: how fast a weight falls with the squared distance between unit vectors.

    Returns:
        Weights (n, k), which are a softmax of -beta times the squared distances.
    """
    beyond_first = nearest.squared_distances - nearest.squared_distances[:, :1]
    weights = np.exp(beyond_first.astype(np.float32) * np.float32(-beta / UNIT**2))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def llc_weights(nearest: Neighbours, words: Bytes, *, ridge: float) -> Floats:
    """Rebuild each descriptor from its nearest words, as in section 3 of Wang et al. (2010).

    Args:
        nearest: each descriptor's k nearest words.
        words: the dictionary, on the scale of the descriptors' bytes.
        ridge: this times its trace is added to the diagonal of the local Gram matrix.

    Returns:
        Weights (n, k), which sum to 1 in each row.
    """
    weights = np.empty(nearest.ids.shape, np.float32)
    _solve_local(nearest.ids, nearest.squared_distances, words, ridge, weights)
    return weights


@kernel
def _solve_local(ids: Array, distances: Array, words: Array, ridge: float, weights: Array) -> None:
    k = ids.shape[1]
    factor, row, solution = np.empty((k, k)), np.empty(k), np.empty(k)
    for n in range(len(ids)):
        diagonal = ridge * max(distances[n].sum(), 1)
        for i in range(k):
            word = words[ids[n, i]]
            for j in range(i):
                other, apart = words[ids[n, j]], np.int32(0)
                for d in range(len(word)):
                    step = np.int32(np.int32(word[d]) - np.int32(other[d]))
                    apart = np.int32(apart + step * step)
                # (word - x) . (other - x), from the three sides of their triangle
                row[j] = (distances[n, i] + distances[n, j] - apart) / 2
            row[i] = distances[n, i] + diagonal
            extend_factor(factor, row, i)
        solution[:] = 1
        solve_factored(factor, solution, k)
        total = solution.sum()
        for i in range(k):
            weights[n, i] = solution[i] / total
