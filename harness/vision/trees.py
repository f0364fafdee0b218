"""Decision trees whose leaves keep raw class counts."""

from dataclasses import dataclass, replace

import numpy as np

from harness.arrays import Array, Bytes, Ints
from harness.vision import _tree_growing
from harness.vision._jit import kernel
from harness.vision._tile import prefetch
from harness.vision._tree_growing import MAX_CLASSES, MAX_WEIGHT

_WALKERS = 256
_WHOLE_LEAF = 10_000


@dataclass(frozen=True)
class Tree:
    """One tree, as arrays.

    nodes: (n, 3): feature << 8 | threshold; the left child, with the right one after it; and for
        a leaf its first entry. A value above the threshold goes right. A leaf is its own child.
    entries: (m, 2): a class and a count. A count of 0 ends a leaf.
    """

    nodes: Ints
    entries: Ints
    n_features: int
    n_classes: int

    def evidence(self, values: Bytes, bounds: Ints) -> Ints:
        """(bags, classes): the leaf counts summed over each bag of rows of `values` (n, d).

        `bounds` (bags, 2) has each bag's first row and the row after its last.
        """
        values, bounds = np.ascontiguousarray(values, np.uint8), np.asarray(bounds, np.int64)
        inside = not len(bounds) or (bounds.min() >= 0 and bounds.max() <= len(values))
        if values.shape[1:] != (self.n_features,) or not inside:
            raise ValueError(f"expected rows of {self.n_features} values, and bounds within them")
        sums = np.zeros((len(bounds), self.n_classes), np.int64)
        _add_evidence(self.nodes, self.entries, values, bounds, sums)
        return sums

    def balanced(self) -> "Tree":
        """A copy whose leaves each hold 10,000, in the shares that equal classes would have."""
        classes, counts = self.entries.T
        weights = counts / np.maximum(np.bincount(classes, counts), 1)[classes]
        leaves = np.cumsum(counts == 0) - (counts == 0)
        shares = weights / np.maximum(np.bincount(leaves, weights), 1e-30)[leaves]
        entries = np.stack([classes, np.ceil(shares * _WHOLE_LEAF)], axis=1)
        return replace(self, entries=entries.astype(self.entries.dtype))

    def row_evidence(self, values: Bytes) -> Ints:
        """(n, classes): the counts in each row's leaf."""
        return self.evidence(values, np.arange(len(values))[:, None] + np.array([0, 1]))


def grow_tree(
    values: Bytes,
    labels: Ints,
    weights: Ints,
    *,
    n_classes: int,
    candidates: int,
    min_leaf: int,
    seed: int,
) -> Tree:
    """Grow one randomised decision tree.

    Args:
        values: (n, d).
        labels: a class for each row, from 0.
        weights: how many times each row counts, as in a bootstrap sample.
        n_classes: the number of classes.
        candidates: the number of random features of which the best makes each split.
        min_leaf: the fewest rows on either side of a split.
        seed: for the features.

    Returns:
        The tree, whose leaves hold the counts of each class.
    """
    if not len(values) == len(labels) == len(weights) or min(candidates, min_leaf) < 1:
        raise ValueError("each row needs a label and a weight; candidates and min_leaf are >= 1")
    if n_classes > MAX_CLASSES or labels.max(initial=0) >= n_classes or labels.min(initial=0) < 0:
        raise ValueError(f"labels must be under n_classes, which is at most {MAX_CLASSES}")
    if max(len(values), weights.sum(dtype=np.int64)) >= 2**31:
        raise ValueError("a tree takes fewer than 2**31 rows, each counted by its weight")
    rows = np.flatnonzero(weights > 0).astype(np.uint32)
    tags = labels[rows].astype(np.uint32) << 12
    tags |= np.minimum(weights[rows].astype(np.uint32), MAX_WEIGHT)
    values, n_features = np.ascontiguousarray(values, np.uint8), values.shape[1]
    nodes, entries = _tree_growing.grow(
        values,
        rows,
        tags,
        n_classes,
        min(candidates, n_features),
        min_leaf,
        seed,
        _tree_growing.N_LOG_N,
    )
    return Tree(nodes, entries, n_features, n_classes)


@kernel
def _add_evidence(nodes: Array, entries: Array, values: Array, bounds: Array, sums: Array) -> None:
    """Many rows descend together, so that their waits for memory overlap."""
    at, walking = np.empty(_WALKERS, np.uint32), np.empty(_WALKERS, np.uint32)
    for bag in range(len(bounds)):
        for first in range(bounds[bag, 0], bounds[bag, 1], _WALKERS):
            batch = values[first : min(first + _WALKERS, bounds[bag, 1])]
            n_walking = len(batch)
            for i in range(n_walking):
                at[i], walking[i] = 0, i
            while n_walking:
                still = 0
                for place in range(n_walking):
                    walker = walking[place]
                    node = at[walker]
                    rule = nodes[node, 0]
                    child = nodes[node, 1] + (batch[walker, np.uint32(rule >> 8)] > (rule & 255))
                    at[walker], walking[still] = child, walker
                    still += child != node
                n_walking = still
            for i in range(len(batch)):
                at[i] = nodes[at[i], 2]
                prefetch(entries, 2 * np.int64(at[i]))
            for i in range(len(batch)):
                entry = np.int64(at[i])
                while entries[entry, 1]:
                    sums[bag, entries[entry, 0]] += entries[entry, 1]
                    entry += 1
