"""The lasso, and the dictionary that suits it (Yang, Yu, Gong & Huang 2009).

minimise  0.5 |x - atoms' a|^2 + sparsity |a|_1 + RIDGE |a|^2
"""

import numpy as np
from scipy import sparse

from harness.arrays import Array, Floats, Ints
from harness.parallel import spans, thread_map
from harness.vision._cholesky import extend_factor, solve_factored
from harness.vision._jit import inline, kernel

RIDGE = 1e-4
_SLACK = 1e-5  # just above float32's rounding in the correlations
_ROWS = 128  # their correlations stay in the cache
_BATCH = 8192


class Lasso:
    """An exact active-set solver for one dictionary of `atoms` (m, d)."""

    def __init__(self, atoms: Floats, sparsity: float) -> None:
        self._transposed = np.ascontiguousarray(atoms.T, np.float32)
        self._gram = self._transposed.T @ self._transposed
        self._gram[np.diag_indices(len(atoms))] += 2 * RIDGE
        self._sparsity = float(sparsity)

    def __len__(self) -> int:
        return len(self._gram)

    def encode(
        self,
        vectors: Floats,
        *,
        pulls: "sparse.csr_matrix | None" = None,
        ridges: Floats | None = None,
    ) -> tuple[Ints, Floats]:
        """Sparse codes of `vectors` (n, d): atom numbers and weights, (n, k), padded with zeros.

        `ridges` (n,) and `pulls` (n, atoms) add 0.5 ridge |a|^2 - pull . a to each objective.
        """
        extra = np.zeros(len(vectors)) if ridges is None else ridges.astype(np.float64)
        columns = np.zeros((len(vectors), min(32, len(self._gram))), np.int32)
        values = np.zeros(columns.shape, np.float32)
        widest = 0
        for rows in spans(len(vectors), _ROWS):
            correlations = vectors[rows].astype(np.float32, copy=False) @ self._transposed
            if pulls is not None:
                correlations += pulls[rows].toarray()
            while (
                used := _solve(
                    self._gram,
                    correlations,
                    self._sparsity,
                    extra[rows],
                    columns[rows],
                    values[rows],
                )
            ) < 0:
                wider = ((0, 0), (0, columns.shape[1]))
                columns, values = np.pad(columns, wider), np.pad(values, wider)
            widest = max(widest, used)
        return columns[:, :widest].copy(), values[:, :widest].copy()


def learn_atoms(
    vectors: Floats, count: int, *, sparsity: float, seed: int, epochs: int = 4, threads: int = 1
) -> Floats:
    """Learn a dictionary for sparse coding, by the online method of Mairal et al. (2009).

    Args:
        vectors: training descriptors as unit vectors, (n, d).
        count: the number of atoms.
        sparsity: the weight of the lasso's penalty.
        seed: picks the first atoms and the order of the vectors.
        epochs: the passes over the vectors.
        threads: the cores to use.

    Returns:
        The atoms, (count, d), each of length at most 1.
    """
    random = np.random.default_rng(seed)

    def random_atoms(how_many: int) -> Floats:
        drawn = vectors[random.choice(len(vectors), how_many, replace=False)]
        return np.asarray(drawn / np.maximum(np.linalg.norm(drawn, axis=1, keepdims=True), 1e-6))

    atoms = random_atoms(count).astype(np.float32)
    code_products, data_products = np.zeros((count, count), np.float32), np.zeros_like(atoms)
    batches = spans(len(vectors), _BATCH)
    for epoch in range(max(epochs, -(-20 // len(batches)))):  # a small sample needs more passes
        order = random.permutation(len(vectors))
        for rows in batches:
            batch = vectors[order[rows]]
            codes = _code_matrix(Lasso(atoms, sparsity), batch, count, threads)
            memory = min(0.9, 1 - 1 / len(batches))  # older codes came from worse atoms
            code_products = memory * code_products + (codes.T @ codes).toarray()
            data_products = memory * data_products + codes.T @ batch
            _update_atoms(atoms, code_products, data_products)
        if epoch == 0:
            unused = np.flatnonzero(code_products.diagonal() == 0)
            atoms[unused] = random_atoms(len(unused))
    return atoms


def _code_matrix(lasso: Lasso, vectors: Floats, count: int, threads: int) -> "sparse.csr_matrix":
    def encode(rows: slice) -> "sparse.csr_matrix":
        columns, values = lasso.encode(vectors[rows])
        used = np.nonzero(values)
        return sparse.csr_matrix((values[used], (used[0], columns[used])), (len(values), count))

    return sparse.vstack(list(thread_map(encode, spans(len(vectors), 1024), threads)), "csr")


def _update_atoms(atoms: Floats, code_products: Floats, data_products: Floats) -> None:
    for j in np.flatnonzero(code_products.diagonal() > 1e-12):
        atom = atoms[j] + (data_products[j] - code_products[j] @ atoms) / code_products[j, j]
        atoms[j] = atom / max(float(np.linalg.norm(atom)), 1.0)


@inline
def _strongest(
    gram: Array, start: Array, active: Array, weights: Array, size: int, out: Array
) -> int:
    """Put each atom's correlation with the residual into `out`. Returns the largest in size."""
    for j in range(len(out)):
        out[j] = start[j]
    for i in range(0, size, 2):
        twin = min(i + 1, size - 1)
        first, second = gram[active[i]], gram[active[twin]]
        a, b = np.float32(weights[i]), np.float32(weights[twin] if twin > i else 0)
        for j in range(len(out)):
            out[j] -= a * first[j] + b * second[j]
    for i in range(size):
        out[active[i]] = 0
    # Magnitudes order like their bits, and a maximum of integers vectorises.
    bits, top, place = out.view(np.int32), np.int32(0), np.int32(0)
    for j in range(len(bits)):
        top = max(top, np.int32(bits[j] & 0x7FFFFFFF))
    for j in range(len(bits)):
        place = max(place, np.int32(j) if np.int32(bits[j] & 0x7FFFFFFF) == top else np.int32(0))
    return int(place)


@inline
def _factor_from(
    first: int, size: int, gram: Array, ridge: float, active: Array, factor: Array, row: Array
) -> None:
    for i in range(first, size):
        for j in range(i + 1):
            row[j] = gram[active[i], active[j]]
        row[i] += ridge
        extend_factor(factor, row, i)


@kernel
def _solve(
    gram: Array, correlations: Array, sparsity: float, ridges: Array, columns: Array, values: Array
) -> int:
    """Returns the most atoms in any code, or -1 if one needs more than `columns` can hold.

    Each round adds the atom that most violates optimality and solves for the active atoms with
    their signs fixed. If a weight would cross zero on the way, that atom leaves.
    """
    room, widest = columns.shape[1], 0
    active, residual = np.empty(room, np.int64), np.empty(len(gram), np.float32)
    signs, weights, target, row = np.empty(room), np.empty(room), np.empty(room), np.empty(room)
    factor = np.empty((room, room))
    for n in range(len(correlations)):
        size = 0
        for _ in range(20 * room):
            atom = _strongest(gram, correlations[n], active, weights, size, residual)
            if abs(residual[atom]) <= sparsity + _SLACK:
                break
            if size == room:
                return -1
            active[size], signs[size], weights[size] = atom, np.sign(residual[atom]), 0.0
            stale, size = size, size + 1
            while stale >= 0:
                _factor_from(stale, size, gram, ridges[n], active, factor, row)
                for i in range(size):
                    target[i] = correlations[n, active[i]] - sparsity * signs[i]
                solve_factored(factor, target, size)
                share, stale = 1.0, -1
                for i in range(size):
                    if target[i] * signs[i] < 0 and weights[i] / (weights[i] - target[i]) <= share:
                        share, stale = weights[i] / (weights[i] - target[i]), i
                for i in range(size):
                    weights[i] += share * (target[i] - weights[i])
                if stale >= 0:
                    size -= 1
                    for i in range(stale, size):
                        active[i], signs[i], weights[i] = (
                            active[i + 1],
                            signs[i + 1],
                            weights[i + 1],
                        )
        for i in range(size):
            columns[n, i], values[n, i] = active[i], weights[i]
        widest = max(widest, size)
    return widest
