"""Dictionaries whose words are the leaves of trees."""

import heapq
from collections import deque
from dataclasses import dataclass

import numpy as np

from harness.arrays import Array, Bytes, Ints
from harness.vision._jit import kernel
from harness.vision.clustering import kmeans
from harness.vision.descriptors import Descriptors
from harness.vision.neighbours import NeighbourIndex
from harness.vision.points import as_points
from harness.vision.trees import grow_tree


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
