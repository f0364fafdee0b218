"""A dictionary as a coder sees it, and the codes that a coder makes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, runtime_checkable

import numpy as np
from scipy import sparse

from harness.arrays import Array, Floats, Ints
from harness.vision.descriptors import UNIT, Descriptors
from harness.vision.neighbours import NeighbourIndex, Neighbours
from harness.vision.points import as_points, from_parts
from harness.vision.sparse_coding import Lasso


@dataclass(frozen=True)
class Codes:
    """A sparse row of length `width` per descriptor: `values` (n, k) go into `columns` (n, k)."""

    columns: Ints
    values: Floats
    width: int

    @staticmethod
    def of_dense(rows: Floats) -> "Codes":
        width = rows.shape[1]
        return Codes(np.broadcast_to(np.arange(width, dtype=np.int32), rows.shape), rows, width)

    def matrix(self) -> "sparse.csr_matrix":
        """(n, width)."""
        n, k = self.columns.shape
        parts = self.values.flatten(), self.columns.flatten(), np.arange(n + 1) * k
        matrix = sparse.csr_matrix(parts, (n, self.width), dtype=np.float32)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return matrix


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
