"""The lasso, and the dictionary that suits it (Yang, Yu, Gong & Huang 2009):

    minimise  0.5 |x - atoms' a|^2 + sparsity |a|_1 + RIDGE |a|^2

Laplacian sparse coding (Gao, Tsang, Chia & Zhao 2010) gives like descriptors like codes, by adding

    0.5 smoothness sum_i w_i |a - a_i|^2

The a_i are the codes of x's nearest templates, and w_i is its histogram intersection with each.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from harness.arrays import Array, Bytes, Floats, Ints
from harness.parallel import spans, thread_map
from harness.vision._jit import inline, kernel
from harness.vision.descriptors import Descriptors, as_points
from harness.vision.neighbours import NeighbourIndex, build_index
from harness.vision.pooling import Codes

if TYPE_CHECKING:
    from scipy import sparse

RIDGE = 1e-4
_SLACK = 1e-5  # just above float32's rounding in the correlations
_ROWS = 128  # their correlations stay in the cache
_BATCH = 8192
_TEMPLATE_EFFORT = 8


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
            codes = _code_matrix(Lasso(atoms, sparsity), batch, threads)
            memory = min(0.9, 1 - 1 / len(batches))  # older codes came from worse atoms
            code_products = memory * code_products + (codes.T @ codes).toarray()
            data_products = memory * data_products + codes.T @ batch
            _update_atoms(atoms, code_products, data_products)
        if epoch == 0:
            unused = np.flatnonzero(code_products.diagonal() == 0)
            atoms[unused] = random_atoms(len(unused))
    return atoms


def _code_matrix(lasso: Lasso, vectors: Floats, threads: int) -> "sparse.csr_matrix":
    from scipy import sparse  # slow to import, and LDC's codes come through this module

    def encode(rows: slice) -> "sparse.csr_matrix":
        return Codes(*lasso.encode(vectors[rows]), len(lasso)).matrix()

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


@dataclass(frozen=True)
class Templates:
    """Training descriptors with their codes, as in `Codes`."""

    values: Bytes
    index: NeighbourIndex
    columns: Ints
    weights: Floats

    def encode(
        self,
        found: Descriptors,
        lasso: Lasso,
        *,
        k: int,
        smoothness: float,
        own: Ints | None = None,
    ) -> Codes:
        """`own` has each descriptor's number among the templates, if it is one of them."""
        barred = None if own is None else own[:, None] + np.array([0, 1])
        near = self.index.search(as_points(found), k, effort=_TEMPLATE_EFFORT, leave_out=barred).ids
        ties = _similarities(np.ascontiguousarray(found.as_bytes()), self.values, near) * smoothness
        graph = Codes(np.maximum(near, 0), ties, len(self.values)).matrix()
        used = np.unique(graph.indices)
        pulls = graph[:, used] @ Codes(self.columns[used], self.weights[used], len(lasso)).matrix()
        codes = lasso.encode(found.unit_vectors(), pulls=pulls, ridges=ties.sum(axis=1))
        return Codes(*codes, len(lasso))


def learn_templates(
    sample: Descriptors,
    lasso: Lasso,
    *,
    k: int,
    smoothness: float,
    seed: int,
    rounds: int = 3,
    threads: int = 1,
) -> Templates:
    """Code some training descriptors, towards whose codes Laplacian sparse coding pulls others.

    Args:
        sample: the descriptors that become templates.
        lasso: gives their first codes.
        k: how many of the nearest templates pull on a code.
        smoothness: the strength of the pull.
        seed: for the index of the templates.
        rounds: how often every template is coded again, against the others' codes.
        threads: the cores to use.

    Returns:
        The templates, with their codes.
    """
    index = build_index(as_points(sample), seed=seed, threads=threads)
    templates = Templates(sample.as_bytes(), index, *lasso.encode(sample.unit_vectors()))

    def again(rows: slice) -> Codes:
        own = np.arange(len(sample))[rows]
        return templates.encode(sample[rows], lasso, k=k, smoothness=smoothness, own=own)

    for _ in range(rounds):
        parts = list(thread_map(again, spans(len(sample), 4096), threads))
        widest = max(part.columns.shape[1] for part in parts)
        columns, weights = (
            np.concatenate([np.pad(a, ((0, 0), (0, widest - a.shape[1]))) for a in arrays])
            for arrays in ([p.columns for p in parts], [p.values for p in parts])
        )
        templates = replace(templates, columns=columns, weights=weights)
    return templates


@kernel
def _similarities(values: Array, templates: Array, near: Array) -> Array:
    """Histogram intersections, with each descriptor scaled to sum to 1."""
    out = np.zeros(near.shape, np.float32)
    for row in range(len(values)):
        own_sum = np.int32(values[row].sum())
        for j in range(near.shape[1]):
            if near[row, j] >= 0:
                other = templates[near[row, j]]
                other_sum, shared = np.int32(other.sum()), np.int64(0)
                for d in range(len(other)):
                    shared += min(
                        np.int32(values[row, d]) * other_sum, np.int32(other[d]) * own_sum
                    )
                out[row, j] = shared / max(float(own_sum) * float(other_sum), 1.0)
    return out


@inline
def extend_factor(factor: Array, row: Array, size: int) -> None:
    """Add the matrix row `row[: size + 1]` to a Cholesky factor of `size` rows.

    A factor is lower triangular and holds the reciprocals of its diagonal. These systems are so
    small that a LAPACK call would cost more than the arithmetic.
    """
    remainder = row[size]
    for i in range(size):
        value = row[i]
        for j in range(i):
            value -= factor[size, j] * factor[i, j]
        factor[size, i] = value * factor[i, i]
        remainder -= factor[size, i] ** 2
    factor[size, size] = 1 / np.sqrt(max(remainder, 1e-12))


@inline
def solve_factored(factor: Array, vector: Array, size: int) -> None:
    """Replace `vector[:size]` by the matrix's inverse times it."""
    for i in range(size):
        value = vector[i]
        for j in range(i):
            value -= factor[i, j] * vector[j]
        vector[i] = value * factor[i, i]
    for i in range(size - 1, -1, -1):
        vector[i] *= factor[i, i]
        for j in range(i):
            vector[j] -= factor[i, j] * vector[i]
