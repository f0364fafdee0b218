"""A forest over single descriptors, and the evidence that it gives for each cell of an image."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from harness import Images, TrainingImages, vision
from harness.arrays import Bytes, Floats, Ints
from harness.digests import digest

Forest: TypeAlias = "tuple[str, list[vision.Tree]]"
"""What stands for it in the cache, and its trees."""


@dataclass(frozen=True)
class Forester:
    """Grows and reads forests. Evidence is (images, cells, classes), over the pyramid's cells."""

    candidates: int
    pyramid: Sequence[int]
    place_splits: bool
    balance: bool

    def grow(self, train: TrainingImages, trees: int, min_leaf: int) -> tuple[Forest, Ints]:
        """One channel's forest, and the training images' evidence from trees that lack them."""
        counts, n_classes = train.descriptor_counts(), len(train.classes)
        values, bounds = self._bags(train, range(len(train)))
        labels = np.repeat(train.labels.astype(np.uint16), counts)
        key = [train.workspace.code, train.key, train.seed, repr(self), min_leaf]
        evidence, adding = np.zeros((len(bounds), n_classes), np.int64), threading.Lock()

        def grow(number: int) -> "tuple[vision.Tree, Ints]":
            random = np.random.default_rng([train.seed, number])
            copies = _bootstrap(train, random)
            tree = vision.grow_tree(
                values,
                labels,
                np.repeat(copies, counts),
                n_classes=n_classes,
                candidates=self.candidates,
                min_leaf=min_leaf,
                seed=int(random.integers(2**31)),
            )
            tree = tree.balanced() if self.balance else tree
            is_out_of_bag = np.repeat(copies == 0, len(bounds) // len(train))
            return tree, tree.evidence(values, bounds * is_out_of_bag[:, None])

        def cached_grow(number: int) -> "vision.Tree":
            tree, own = train.workspace.cached(
                "forest", [key, number], lambda: grow(number), shared=True
            )
            with adding:
                np.add(evidence, own, out=evidence)
            return tree

        grown = train.workspace.map("forest", cached_grow, range(trees))
        return (digest(key, trees), grown), self._by_cell(evidence)

    def evidence(self, images: Images, forest: Forest) -> Ints:
        key, trees = forest

        def shard_evidence(shard: range) -> Ints:
            values, bounds = self._bags(images, shard)
            return self._by_cell(np.asarray(sum(tree.evidence(values, bounds) for tree in trees)))

        return images.encode("evidence", [key, repr(self)], shard_evidence, shared=True)

    def shares(self, evidence: Ints) -> Floats:
        """(images, cells * classes). Each grid's cells together sum to 1."""
        cells = np.square(self.pyramid)
        shares = evidence / np.maximum(evidence.sum(axis=2, keepdims=True), 1)
        return np.reshape(shares / np.repeat(cells, cells)[:, None], (len(evidence), -1))

    @property
    def _edges(self) -> Floats:
        """Where the bags start along a side. Every cell of the pyramid is made of whole bags."""
        return np.unique(np.concatenate([np.arange(side) / side for side in self.pyramid]))

    def _bags(self, images: Images, numbers: range) -> tuple[Bytes, Ints]:
        """The images' descriptors in one array, and the rows where each bag starts and stops."""
        counts, edges = images.descriptor_counts()[numbers], self._edges
        width = images.descriptors(numbers[0]).values.shape[1]
        values, sizes = np.empty((counts.sum(), width + 2 * self.place_splits), np.uint8), []
        for i, start in zip(numbers, np.cumsum(counts) - counts, strict=True):
            found = images.descriptors(i)
            bags = np.searchsorted(edges[1:], found.xy, "right") @ (1, len(edges))
            found = found[np.argsort(bags, kind="stable")]
            rows = values[start : start + len(found)]
            rows[:, :width] = found.as_bytes()
            if self.place_splits:
                rows[:, width:] = np.clip(found.xy, 0, 1) * 255
            sizes.append(np.bincount(bags, minlength=len(edges) ** 2))
        stops = np.cumsum(sizes)
        return values, np.stack([stops - np.ravel(sizes), stops], axis=1)

    def _by_cell(self, by_bag: Ints) -> Ints:
        edges, grids = self._edges, []
        bags = by_bag.reshape(-1, len(edges), len(edges), by_bag.shape[1])
        for side in self.pyramid:
            starts = np.searchsorted(edges, np.arange(side) / side)
            cells = np.add.reduceat(np.add.reduceat(bags, starts, axis=1), starts, axis=2)
            grids.append(cells.reshape(len(bags), side * side, -1))
        return np.concatenate(grids, axis=1)


def _bootstrap(train: TrainingImages, random: np.random.Generator) -> Ints:
    """How often each image is drawn, when each class's specimens are drawn with replacement.

    Across classes, the few specimens would make class sizes vary between trees. With raw counts
    that noise drowns the out-of-bag evidence.
    """
    drawn = np.zeros(train.specimens[-1] + 1, np.uint16)
    for label in range(len(train.classes)):
        members = np.unique(train.specimens[train.labels == label])
        np.add.at(drawn, random.choice(members, len(members)), 1)
    return drawn[train.specimens]
