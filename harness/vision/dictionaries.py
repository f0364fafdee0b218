"""Dictionaries beyond k-means: the leaves of trees, merged words, and clusters of one radius."""

import heapq
from collections import deque
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.arrays import Array, Bools, Bytes, Floats, Ints
from harness.vision._jit import kernel
from harness.vision.descriptors import Descriptors, as_points
from harness.vision.neighbours import NeighbourIndex, kmeans
from harness.vision.trees import grow_tree

_ROWS_FOR_A_MODE = 1000
_MEAN_SHIFTS = 8


@dataclass(frozen=True)
class VocabularyTree:
    """Nistér & Stewénius (2006). A node's `children` are a range of rows, empty for a leaf."""

    centres: Bytes
    children: Ints

    @property
    def words(self) -> Bytes:
        return self.centres[self._is_leaf]

    def cells(self, descriptors: Descriptors) -> Ints:
        """(n, 1): the leaf that is reached by taking the nearest child at each level."""
        nodes = _descend(np.ascontiguousarray(descriptors.as_bytes()), self.centres, self.children)
        return np.asarray((np.cumsum(self._is_leaf) - 1)[nodes, None])

    @property
    def _is_leaf(self) -> Array:
        return np.asarray(self.children[:, 0] == self.children[:, 1])


def vocabulary_tree(
    sample: Descriptors,
    words: int,
    *,
    branches: int,
    seed: int,
    threads: int = 1,
    device: str = "cpu",
) -> VocabularyTree:
    """Make a dictionary by k-means inside each cluster.

    Args:
        sample: training descriptors.
        words: the number of leaves. Equal descriptors may leave fewer.
        branches: the clusters at each level.
        seed, threads, device: as for `kmeans`.

    Returns:
        The tree, whose leaves are the words.
    """
    points = as_points(sample)
    centres, children = [points[0]], []
    waiting = deque([(points, words)])
    while waiting:
        members, budget = waiting.popleft()
        first = len(centres)
        if (count := min(branches, budget, len(members))) > 1:
            found = kmeans(members, count, seed=seed, threads=threads, device=device)
            cells = NeighbourIndex.flat(found).search(members, 1, threads=threads).ids[:, 0]
            used, sizes = np.unique(cells, return_counts=True)
            for cell, share in zip(used, _shares(budget, sizes), strict=True):
                centres.append(found[cell])
                waiting.append((members[cells == cell], share if len(used) > 1 else 1))
        children.append((first, len(centres)))
    return VocabularyTree(np.array(centres)[:, : sample.values.shape[1]].copy(), np.array(children))


def _shares(budget: int, sizes: Ints) -> Ints:
    """As equal as can be, but no more leaves than a cluster has members."""
    shares = np.zeros(len(sizes), np.int64)
    for done, cluster in enumerate(np.argsort(sizes, kind="stable")):
        shares[cluster] = min(sizes[cluster], (budget - shares.sum()) // (len(sizes) - done))
    return shares


@kernel
def _descend(values: Array, centres: Array, children: Array) -> Array:
    nodes = np.zeros(len(values), np.int64)
    for row in range(len(values)):
        while children[nodes[row], 0] < children[nodes[row], 1]:
            least = np.int32(2**31 - 1)
            for child in range(children[nodes[row], 0], children[nodes[row], 1]):
                distance = np.int32(0)
                for d in range(values.shape[1]):
                    step = np.int32(np.int32(values[row, d]) - np.int32(centres[child, d]))
                    distance = np.int32(distance + step * step)
                if distance < least:
                    least, nodes[row] = distance, child
    return nodes


@dataclass(frozen=True)
class ClusteringForest:
    """Moosmann, Triggs & Jurie (2006). Each tree is as `Tree.nodes`, with a leaf's word last.

    `words` has the mean of each leaf's training descriptors.
    """

    trees: list[Ints]
    words: Bytes

    def cells(self, descriptors: Descriptors) -> Ints:
        """(n, trees)."""
        values = descriptors.as_bytes()
        leaves = [nodes[_path(nodes, values)[-1], 2] for nodes in self.trees]
        return np.stack(leaves, axis=1)


def clustering_forest(
    sample: Descriptors, labels: Ints, words: int, *, trees: int, seed: int
) -> ClusteringForest:
    """Make a dictionary of random trees that separate the classes.

    Args:
        sample: training descriptors.
        labels: the class of each.
        words: the number of leaves, which the trees share.
        trees: the number of trees.
        seed: for the trees' features.

    Returns:
        The forest, whose leaves are the words.
    """
    values, random = sample.as_bytes(), np.random.default_rng(seed)
    grown, means = list[Ints](), list[Array]()
    for budget in _shares(words, np.full(trees, words)).tolist():
        tree = grow_tree(
            values,
            labels,
            random.poisson(size=len(values)),
            n_classes=int(labels.max()) + 1,
            candidates=1 + int(np.log2(values.shape[1])),
            min_leaf=max(1, len(values) // (8 * budget)),
            seed=int(random.integers(2**31)),
        )
        nodes = tree.nodes.astype(np.int64)
        for leaf, rows in _cut_back(nodes, _path(nodes, values), budget):
            # No byte is above this threshold, so a row that reaches the node stays there.
            nodes[leaf] = (255, leaf, len(means))
            means.append(np.rint(values[rows].mean(axis=0)) if len(rows) else values[0])
        grown.append(nodes)
    return ClusteringForest(grown, np.array(means, np.uint8))


def _path(nodes: Ints, values: Bytes) -> list[Ints]:
    """Each row's node at each depth."""
    rows = np.arange(len(values))
    path: list[Ints] = [np.zeros(len(values), np.int64)]
    while True:
        rule, left = nodes[path[-1], 0], nodes[path[-1], 1]
        below = left + (values[rows, rule >> 8] > (rule & 255))
        if np.array_equal(below, path[-1]):
            return path
        path.append(below)


def _cut_back(nodes: Ints, path: list[Ints], budget: int) -> list[tuple[int, Ints]]:
    """The leaves, with their rows, after splitting the fullest node until there are `budget`."""
    leaves: list[tuple[int, Ints]] = []
    open_nodes: list[tuple[int, int, int, Ints]] = [(0, 0, 0, np.arange(len(path[0])))]
    while open_nodes:
        _, node, depth, rows = heapq.heappop(open_nodes)
        left = int(nodes[node, 1])
        if left == node or len(leaves) + len(open_nodes) + 1 >= budget:
            leaves.append((node, rows))
            continue
        for child in (left, left + 1):
            own = rows[path[depth + 1][rows] == child]
            heapq.heappush(open_nodes, (-len(own), child, depth + 1, own))
    return leaves


@dataclass(frozen=True)
class MergedWords:
    """`centres` are points, and `groups` has the word that each belongs to."""

    centres: Bytes
    groups: Ints

    @property
    def words(self) -> Bytes:
        """The first centre of each word."""
        return self.centres[np.unique(self.groups, return_index=True)[1]]

    def cells(self, descriptors: Descriptors) -> Ints:
        """(n, 1): the word of the nearest centre."""
        return self.groups[self._index.search(as_points(descriptors), 1).ids]

    @cached_property
    def _index(self) -> NeighbourIndex:
        return NeighbourIndex.flat(self.centres)


def merge_by_information(counts: Ints, words: int) -> Ints:
    """Merge the pair of rows that loses least mutual information with the class, until `words`.

    This is the agglomerative information bottleneck, as Fulkerson, Vedaldi & Soatto (2008) use it.

    Args:
        counts: (rows, classes), how often each row occurs in each class.
        words: how many groups to leave.

    Returns:
        The group of each row, numbered from 0.
    """
    table, groups = counts.astype(np.float64), np.arange(len(counts))
    entropies, is_open = _entropies(table), np.ones(len(table), np.bool_)
    partner, least = np.zeros(len(table), np.int64), np.full(len(table), np.inf)

    def find_partner(row: int) -> Floats:
        losses = np.full(len(table), np.inf)
        losses[is_open] = _entropies(table[is_open] + table[row]) - entropies[is_open]
        losses -= entropies[row]
        losses[row] = np.inf
        partner[row], least[row] = losses.argmin(), losses.min()
        return losses

    for row in range(len(table)):
        find_partner(row)
    for _ in range(len(table) - words):
        kept = int(least.argmin())
        gone = int(partner[kept])
        table[kept] += table[gone]
        entropies[kept] = _entropies(table[kept])
        groups[groups == gone], is_open[gone], least[gone] = kept, False, np.inf
        bereft = np.flatnonzero(is_open & np.isin(partner, (kept, gone)))
        losses = find_partner(kept)
        is_nearer = losses < least
        partner[is_nearer], least[is_nearer] = kept, losses[is_nearer]
        for row in bereft[~is_nearer[bereft] & (bereft != kept)]:
            find_partner(row)
    return np.asarray(np.unique(groups, return_inverse=True)[1], np.int32)


def _entropies(table: Floats) -> Floats:
    """Each row's total times the entropy of its classes."""
    from scipy.special import xlogy  # slow to import

    totals = table.sum(axis=-1)
    return np.asarray(xlogy(totals, totals) - xlogy(table, table).sum(axis=-1))


def radius_clusters(values: Bytes, count: int, *, radius: float, seed: int) -> Bytes:
    """Up to `count` centres. Each is a mode of the rows that lie near no earlier one.

    Clusters of one radius cover the descriptors evenly (Jurie & Triggs 2005).

    Args:
        values: (n, d).
        count: the most centres. There are fewer if the rows run out.
        radius: in the units of `values`.
        seed: for the rows among which each mode is sought.

    Returns:
        The centres, one in each row.
    """
    random, left = np.random.default_rng(seed), values.astype(np.float32)
    lengths, is_free = np.einsum("ij,ij->i", left, left), np.ones(len(left), np.bool_)
    centres: list[Floats] = []
    while len(centres) < count and is_free.any():
        if 2 * np.count_nonzero(is_free) < len(left):
            left, lengths, is_free = left[is_free], lengths[is_free], is_free[is_free]
        free = np.flatnonzero(is_free)
        drawn = random.choice(free, min(_ROWS_FOR_A_MODE, len(free)), replace=False)
        centres.append(_mode(left[drawn], lengths[drawn], radius))
        is_free &= ~_within(left, lengths, centres[-1], radius)
    return np.array(centres, np.uint8)


def _mode(rows: Floats, lengths: Floats, radius: float) -> Floats:
    """Mean shift from the first row, which is random and so likely to lie among many."""
    centre = rows[0]
    for _ in range(_MEAN_SHIFTS):
        moved = np.rint(rows[_within(rows, lengths, centre, radius)].mean(axis=0))
        if np.array_equal(moved, centre) or not _within(rows, lengths, moved, radius).any():
            break
        centre = moved
    return np.asarray(centre)


def _within(rows: Floats, lengths: Floats, centre: Floats, radius: float) -> Bools:
    # The slack covers float32's rounding, so that a row is always within reach of itself.
    squares = lengths - 2 * (rows @ centre) + centre @ centre
    return np.asarray(squares <= radius**2 + 1e-6 * lengths)
