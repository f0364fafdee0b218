"""Stacked evidence trees: section 3.2 of Lin (2013).

A forest classifies single descriptors, and its leaves keep raw class counts. An image's evidence
is the sum of the counts that its descriptors reach. Boosted trees then learn from the evidence
that each training image gets from the trees that never saw its specimen. Each channel has
its own forest. The defaults are the thesis's form, and the other values are our additions.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np

from harness import (
    Auto,
    Footprint,
    Images,
    Method,
    MethodError,
    ScalingMethod,
    TrainingImages,
    Workload,
    candidates,
    choose,
    digest,
    hookimpl,
    vision,
)
from harness.arrays import Bytes, Floats, Ints
from harness_methods._parameters import Count, Pyramid
from harness_methods.classifiers import SvmSolver, fit_svm, svm_problem

LEAF_SIZES = (320, 80, 20, 5)
_BYTES_PER_LEAF = 50  # as measured, for every `min_leaf` descriptors
_TRIAL_TREES, _TRIAL_COST = 25, 10.0


Forest: TypeAlias = "tuple[str, list[vision.Tree]]"
"""What stands for it in the cache, and its trees."""


class EvidenceTrees(ScalingMethod):
    """Stacked evidence trees: a forest over descriptors, then boosted trees over images."""

    name = "evidence-trees"
    citation = "Martínez-Muñoz et al. (2009); Lin (2013), chapter 3"
    routines = ("images", "descriptors", "trees", "svm", "tuning")

    trees: Annotated[Count, "Trees in the forest."] = 100
    candidates: Annotated[Count, "Random features tried at each split."] = 8
    min_leaf: Annotated[Count | Auto, "Fewest descriptors in a leaf."] = 20
    rounds: Annotated[Count, "Rounds of boosting."] = 200
    thin: Annotated[Count, "Use one descriptor in this many."] = 1
    pyramid: Pyramid = (1,)
    place_splits: Annotated[bool, "Let the trees split on a patch's place too."] = False
    balance: Annotated[bool, "Leaves hold shares, as if all classes were of one size."] = False
    stacker: Annotated[
        Literal["boosted", "linear"], "Boosted trees, or a linear SVM on the evidence's roots."
    ] = "boosted"

    def idle_parameters(self) -> dict[str, str]:
        return {} if self.stacker == "boosted" else {"rounds": "only stacker=boosted has rounds"}

    def fit(self, train: TrainingImages) -> None:
        train = self.learn_scale(train).thinned(self.thin)
        self.forests_, evidence = self._grow(train, self.trees, self._leaf_size(train))
        usable = evidence.any(axis=1)
        if not usable.any():
            raise MethodError(
                "No training image has out-of-bag evidence. Raise trees, or add specimens."
            )
        if self.stacker == "linear":
            self.stacker_: Any = _linear_stacker(train, evidence)
            return
        with train.workspace.phase("boosting"):
            self.stacker_ = vision.boost_trees(
                evidence[usable],
                train.labels[usable],
                n_classes=len(train.classes),
                rounds=self.rounds,
                seed=train.seed,
            )

    def scores(self, images: Images) -> Floats:
        forester, channels = self._forester, self.scaled(images).thinned(self.thin).channels()
        pairs = zip(channels, self.forests_, strict=True)
        evidence = np.hstack([forester.shares(forester.evidence(*pair)) for pair in pairs])
        features = np.sqrt(evidence) if self.stacker == "linear" else evidence
        return np.asarray(self.stacker_.scores(features))

    def footprint(self, workload: Workload) -> Footprint:
        n = workload.train_descriptors / self.thin
        forest = self.trees * _BYTES_PER_LEAF * n / max(candidates(self.min_leaf, LEAF_SIZES))
        held = n * (workload.dimensions + 4) / workload.channels
        return Footprint(held + forest, forest, "Raise thin or step, or lower trees")

    def restore(self, fitted: dict[str, Any]) -> None:
        if "forest_" in fitted:  # as saved before there could be several detectors
            forest = (fitted["key_"], fitted["forest_"])
            fitted = {"forests_": [forest], "stacker_": fitted["stacker_"]}
        super().restore(fitted)

    @property
    def _forester(self) -> "Forester":
        return Forester(self.candidates, self.pyramid, self.place_splits, self.balance)

    def _grow(self, train: TrainingImages, trees: int, leaf: int) -> tuple[list[Forest], Floats]:
        grown = [self._forester.grow(channel, trees, leaf) for channel in train.channels()]
        evidence = [self._forester.shares(out_of_bag) for _, out_of_bag in grown]
        return [forest for forest, _ in grown], np.hstack(evidence)

    def _leaf_size(self, train: TrainingImages) -> int:
        """The depth adapts by small trial forests. The winner's trees are reused from the cache."""

        @cache
        def problem(min_leaf: int) -> SvmSolver:
            evidence = self._grow(train, min(self.trees, _TRIAL_TREES), min_leaf)[1]
            return svm_problem(train, _centred_roots(evidence)[0])

        def held_out_scores(fit: Ints, held_out: Ints, min_leaf: int) -> Floats:
            return problem(min_leaf).held_out_scores(fit, held_out, _TRIAL_COST)

        grid = {"min_leaf": candidates(self.min_leaf, LEAF_SIZES)}
        return int(choose(train, grid, held_out_scores)["min_leaf"])


def _centred_roots(evidence: Floats) -> tuple[Floats, Floats]:
    """And their mean: all images share much of their evidence, which would set the scale of C."""
    roots = np.sqrt(evidence)
    mean = roots.mean(axis=0)
    return np.asarray(roots - mean, np.float32), mean


def _linear_stacker(train: TrainingImages, evidence: Floats) -> "vision.LinearSvm":
    roots, mean = _centred_roots(evidence)
    svm = fit_svm(train, roots, "auto")
    assert isinstance(svm, vision.LinearSvm)
    return vision.LinearSvm(svm.weights, svm.biases - svm.weights @ mean)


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


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [EvidenceTrees]
