"""A dictionary as a coder sees it, and codes over a descriptor's nearest words or classes."""

from functools import cached_property
from typing import Protocol, runtime_checkable

import numpy as np

from harness.arrays import Array, Bytes, Floats, Ints
from harness.vision._jit import kernel
from harness.vision.descriptors import UNIT, Descriptors, as_points, from_parts
from harness.vision.neighbours import NeighbourIndex, Neighbours
from harness.vision.sparse_coding import Lasso, extend_factor, solve_factored


@runtime_checkable
class Quantiser(Protocol):
    """A dictionary with its own way to find a descriptor's words. `words` has a row for each."""

    @property
    def words(self) -> Array: ...

    def cells(self, descriptors: Descriptors) -> Ints: ...


class Codebook:
    """Words for descriptors of `dimensions` values.

    `dictionary` is a `Quantiser`, or has a row per word: bytes like a descriptor's, points, or
    floats on the scale of unit vectors. `device` searches for the nearest words, and `zero_byte` is
    the descriptors'.
    """

    def __init__(
        self,
        dictionary: Array | Quantiser,
        dimensions: int,
        *,
        device: str = "cpu",
        zero_byte: int = 0,
    ) -> None:
        self._device, self._zero = device, zero_byte
        self._quantiser = dictionary if isinstance(dictionary, Quantiser) else None
        words = np.asarray(dictionary.words if isinstance(dictionary, Quantiser) else dictionary)
        self._are_bytes, self.dimensions = words.dtype == np.uint8, dimensions
        widths = (dimensions, -(-dimensions // 4) * 4 + 4)[: 1 + self._are_bytes]
        if words.ndim != 2 or not len(words) or words.shape[1] not in widths:
            raise ValueError(f"a dictionary must be (words, {dimensions}), not {words.shape}")
        self._words = words[:, :dimensions]

    def __len__(self) -> int:
        return len(self._words)

    @cached_property
    def vectors(self) -> Floats:
        """(words, dimensions) float32, on the scale of `Descriptors.unit_vectors`."""
        vectors = self._words.astype(np.float32)
        return (vectors - self._zero) / np.float32(UNIT) if self._are_bytes else vectors

    @cached_property
    def integers(self) -> Array:
        """The words on the scale of `Descriptors.as_bytes`, as `nearest` measures them."""
        if self._are_bytes:
            return np.ascontiguousarray(self._words)
        return np.asarray(np.rint(self._words * UNIT) + self._zero, np.int16)

    def squared_distances(self, descriptors: Descriptors) -> Floats:
        """Measure every descriptor against every word.

        Args:
            descriptors: one image's descriptors.

        Returns:
            The squared distances between unit vectors, (n, words).
        """
        return _squared_distances(descriptors.unit_vectors(), self.vectors)

    def nearest(self, descriptors: Descriptors, k: int) -> Neighbours:
        """Find each descriptor's nearest words.

        Args:
            descriptors: one image's descriptors.
            k: the number of words to find.

        Returns:
            Their numbers and squared distances. Divide those by `UNIT ** 2` for unit vectors.
        """
        if self._are_bytes:
            return self._index.search(as_points(descriptors), k, device=self._device)
        exact = _squared_distances(
            descriptors.as_bytes().astype(float), self.integers.astype(float)
        )
        keys = exact.astype(np.int64) << 32 | np.arange(len(self))
        best = np.sort(np.partition(keys, k - 1, axis=1)[:, :k], axis=1)
        return Neighbours(best.astype(np.int32), (best >> 32).astype(np.int32))

    def cells(self, descriptors: Descriptors) -> Ints:
        """(n, m): the nearest word, or the leaf that each of the dictionary's m trees gives."""
        if self._quantiser:
            return self._quantiser.cells(descriptors)
        return self.nearest(descriptors, 1).ids

    def lasso(self, sparsity: float) -> Lasso:
        solvers: dict[float, Lasso] = vars(self).setdefault("_solvers", {})
        if sparsity not in solvers:
            solvers[sparsity] = Lasso(self.vectors, sparsity)
        return solvers[sparsity]

    @cached_property
    def _index(self) -> NeighbourIndex:
        return NeighbourIndex.flat(from_parts(self._words, np.zeros((len(self), 2))))


def _squared_distances(rows: Floats, words: Floats) -> Floats:
    distances = rows @ (-2 * words.T)
    distances += np.einsum("ij,ij->i", words, words)
    distances += np.einsum("ij,ij->i", rows, rows)[:, None]
    return np.asarray(np.maximum(distances, 0, out=distances))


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


def class_saliency(found: Neighbours, point_labels: Ints) -> tuple[Ints, Floats]:
    """Make LDC's codes, by equation 12 of Yang, Zhang & Xu (2013).

    Each class among the first k neighbours gets its nearest squared distance minus that of
    neighbour k + 1, in units where a descriptor has length 1. Where fewer neighbours exist, the
    last stands in for k + 1.

    Args:
        found: each descriptor's k + 1 nearest points.
        point_labels: the class of each point in the index.

    Returns:
        The sparse codes' classes and values, both (n, k).
    """
    columns = np.zeros((len(found.ids), found.ids.shape[1] - 1), np.int32)
    values = np.zeros(columns.shape, np.float32)
    _fill(found.ids, found.squared_distances, point_labels, columns, values)
    return columns, values


@kernel
def _fill(ids: Array, distances: Array, labels: Array, columns: Array, values: Array) -> None:
    for i in range(len(ids)):
        last = ids.shape[1] - 1
        while last > 0 and ids[i, last] < 0:
            last -= 1
        for j in range(last):
            columns[i, j] = labels[ids[i, j]]
        for j in range(last):
            is_nearest_of_class = True
            for earlier in range(j):
                is_nearest_of_class &= columns[i, earlier] != columns[i, j]
            values[i, j] = is_nearest_of_class * (distances[i, j] - distances[i, last]) / UNIT**2
