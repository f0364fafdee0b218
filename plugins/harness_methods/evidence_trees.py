"""Stacked evidence trees: section 3.2 of Lin (2013).

A forest classifies single descriptors, and its leaves keep raw class counts. An image's evidence
is the sum of the counts that its descriptors reach. Boosted trees then learn from the evidence
that each training image gets from the trees that never saw its specimen. Each detector has
its own forest.
"""

import threading
from typing import Annotated, Any, TypeAlias

import numpy as np

from harness import (
    Footprint,
    Images,
    Method,
    MethodError,
    TrainingImages,
    Workload,
    hookimpl,
    vision,
)
from harness._utils.hashing import digest
from harness.arrays import Bytes, Floats, Ints
from harness_methods._parameters import Count

_BYTES_PER_LEAF = 50  # as measured, for every `min_leaf` descriptors
Forest: TypeAlias = "tuple[str, list[vision.Tree]]"
"""What stands for it in the cache, and its trees."""


class EvidenceTrees(Method):
    """Stacked evidence trees: a forest over descriptors, then boosted trees over images."""

    name = "evidence-trees"
    citation = "Martínez-Muñoz et al. (2009); Lin (2013), chapter 3"
    routines = ("images", "descriptors", "trees")

    trees: Annotated[Count, "Trees in the forest."] = 100
    candidates: Annotated[Count, "Random features tried at each split."] = 8
    min_leaf: Annotated[Count, "Fewest descriptors in a leaf."] = 20
    rounds: Annotated[Count, "Rounds of boosting."] = 200
    thin: Annotated[Count, "Use one descriptor in this many."] = 1

    def fit(self, train: TrainingImages) -> None:
        grown = [self.grow_forest(channel) for channel in train.thinned(self.thin).channels()]
        self.forests_ = [forest for forest, _ in grown]
        evidence = np.hstack([_shares(out_of_bag) for _, out_of_bag in grown])
        usable = evidence.any(axis=1)
        if not usable.any():
            raise MethodError(
                "No training image has out-of-bag evidence. Raise trees, or add specimens."
            )
        with train.workspace.phase("boosting"):
            self.stacker_ = vision.boost_trees(
                evidence[usable],
                train.labels[usable],
                n_classes=len(train.classes),
                rounds=self.rounds,
                seed=train.seed,
            )

    def grow_forest(self, train: TrainingImages) -> tuple[Forest, Ints]:
        """One detector's forest, and its out-of-bag evidence (images, classes)."""
        counts = train.descriptor_counts()
        values, bounds = _bags(train, range(len(train)))
        labels = np.repeat(train.labels.astype(np.uint16), counts)
        key = [train.workspace.code, train.key, train.seed, self.candidates, self.min_leaf]
        evidence, adding = np.zeros((len(train), len(train.classes)), np.int64), threading.Lock()

        def grow(number: int) -> "tuple[vision.Tree, Ints]":
            random = np.random.default_rng([train.seed, number])
            copies = _bootstrap(train, random)
            tree = vision.grow_tree(
                values,
                labels,
                np.repeat(copies, counts),
                n_classes=len(train.classes),
                candidates=self.candidates,
                min_leaf=self.min_leaf,
                seed=int(random.integers(2**31)),
            )
            return tree, tree.evidence(values, bounds * (copies == 0)[:, None])

        def cached_grow(number: int) -> "vision.Tree":
            tree, own = train.workspace.cached(
                "forest", [key, number], lambda: grow(number), shared=True
            )
            with adding:
                np.add(evidence, own, out=evidence)
            return tree

        trees = train.workspace.map("forest", cached_grow, range(self.trees))
        return (digest(key, self.trees), trees), evidence

    def scores(self, images: Images) -> Floats:
        pairs = zip(images.thinned(self.thin).channels(), self.forests_, strict=True)
        return self.stacker_.scores(np.hstack([_shares(_evidence(*pair)) for pair in pairs]))

    def footprint(self, workload: Workload) -> Footprint:
        n = workload.train_descriptors / self.thin
        forest = self.trees * _BYTES_PER_LEAF * n / self.min_leaf
        held = n * (workload.dimensions + 4) / workload.channels
        return Footprint(held + forest, forest, "Raise thin or step, or lower trees")

    def restore(self, fitted: dict[str, Any]) -> None:
        if "forest_" in fitted:  # as saved before there could be several detectors
            forest = (fitted["key_"], fitted["forest_"])
            fitted = {"forests_": [forest], "stacker_": fitted["stacker_"]}
        super().restore(fitted)


def _evidence(images: Images, forest: Forest) -> Ints:
    key, trees = forest

    def shard_evidence(shard: range) -> Ints:
        values, bounds = _bags(images, shard)
        return np.asarray(sum(tree.evidence(values, bounds) for tree in trees))

    return images.encode("evidence", key, shard_evidence, shared=True)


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


def _bags(images: Images, numbers: range) -> tuple[Bytes, Ints]:
    """The images' descriptors in one array, and the rows where each image starts and stops."""
    counts = images.descriptor_counts()[numbers]
    bounds = np.stack([np.cumsum(counts) - counts, np.cumsum(counts)], axis=1)
    values = np.empty((counts.sum(), images.descriptors(numbers[0]).values.shape[1]), np.uint8)
    for i, (start, stop) in zip(numbers, bounds, strict=True):
        values[start:stop] = images.descriptors(i).values
    return values, bounds


def _shares(evidence: Ints) -> Floats:
    return np.asarray(evidence / np.maximum(evidence.sum(axis=1, keepdims=True), 1))


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [EvidenceTrees]
