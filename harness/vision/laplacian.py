"""Laplacian sparse coding (Gao, Tsang, Chia & Zhao 2010): like descriptors get like codes.

minimise  0.5 |x - atoms' a|^2 + sparsity |a|_1 + 0.5 smoothness sum_i w_i |a - a_i|^2

The a_i are the codes of x's nearest templates, and w_i is its histogram intersection with each.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from harness.arrays import Array, Bytes, Floats, Ints
from harness.parallel import spans, thread_map
from harness.vision._jit import kernel
from harness.vision.clustering import build_index
from harness.vision.codebook import Codes
from harness.vision.descriptors import Descriptors
from harness.vision.neighbours import NeighbourIndex
from harness.vision.points import as_points
from harness.vision.sparse_coding import Lasso

_EFFORT = 8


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
        near = self.index.search(as_points(found), k, effort=_EFFORT, leave_out=barred).ids
        ties = _similarities(np.ascontiguousarray(found.as_bytes()), self.values, near) * smoothness
        graph = Codes(np.maximum(near, 0), ties, len(self.values)).matrix()
        used = np.unique(graph.indices)
        pulls = graph[:, used] @ Codes(self.columns[used], self.weights[used], len(lasso)).matrix()
        codes = lasso.encode(
            found.unit_vectors(), pulls=sparse.csr_matrix(pulls), ridges=ties.sum(axis=1)
        )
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
