"""Stacked evidence trees: section 3.2 of Lin (2013), and what its chapter 5 proposes.

A forest classifies single descriptors, and its leaves keep raw class counts. An image's evidence
is the sum of the counts that its descriptors reach. Boosted trees then learn from the evidence
that each training image gets from the trees that never saw its specimen. Each channel has
its own forest.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

import numpy as np
from pydantic import Field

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
from harness.arrays import Bools, Bytes, Floats, Ints
from harness_methods._parameters import Count, Pyramid
from harness_methods.classifiers import SvmSolver, fit_svm, svm_problem

LEAF_SIZES = (80, 20, 5)
_USUAL_LEAF = 20
_BYTES_PER_LEAF = 50  # as measured, for every `min_leaf` descriptors
_MOST_LEAVES = 300_000  # in a tree, which makes a forest of 1.5 GB
_TRIAL_TREES, _TRIAL_COST = 25, 1.0
_PROJECTED_SAMPLE = 100_000
_LEVELS_PER_DEVIATION = 36  # a byte then spans 3.5 deviations on either side
_SHARPNESS = 3
_SHARPENED_AT_ONCE = 1 << 23

Forest: TypeAlias = "tuple[str, list[vision.Tree]]"
"""What stands for it in the cache, and its trees."""
AnyImages = TypeVar("AnyImages", bound=Images)


class EvidenceTrees(ScalingMethod):
    """Stacked evidence trees: a forest over descriptors, then boosted trees over images."""

    name = "evidence-trees"
    version = 2
    citation = "Martínez-Muñoz et al. (2009); Lin (2013), chapter 3"
    routines = ("images", "descriptors", "trees", "svm", "tuning")

    trees: Annotated[Count, "Trees in the forest."] = 100
    candidates: Annotated[Count, "Random features tried at each split."] = 8
    min_leaf: Annotated[Count | Auto, "Fewest descriptors in a leaf."] = _USUAL_LEAF
    rounds: Annotated[Count, "Rounds of boosting."] = 200
    thin: Annotated[
        Count | Auto, "Use one descriptor in this many. auto keeps at most 6 million."
    ] = "auto"
    axes: Annotated[
        int, Field(ge=0), "Split on so many principal axes, or with 0 on the values themselves."
    ] = 0
    place_splits: Annotated[bool | Auto, "Let the trees split on a patch's place too."] = False
    balance: Annotated[bool, "Leaves hold shares, as if all classes were of one size."] = False
    sharpen: Annotated[bool, "Cube each descriptor's evidence before it is pooled."] = False
    pyramid: Pyramid = (1,)
    stacker: Annotated[
        Literal["boosted", "linear"], "Boosted trees, or a linear SVM on the evidence's roots."
    ] = "boosted"

    projections_: Sequence[Any] = ()  # naming vision.Projection would load Numba with the plugin

    def idle_parameters(self) -> dict[str, str]:
        return {} if self.stacker == "boosted" else {"rounds": "only stacker=boosted has rounds"}

    def fit(self, train: TrainingImages) -> None:
        train = self.learn_scale(train)
        self.thin_ = self._thinning(max(c.descriptor_counts().sum() for c in train.channels()))
        if self.thin == "auto" and self.thin_ > 1:
            train.workspace.choices["thin"] = self.thin_
        self.projections_ = [self._learn_axes(each) for each in train.channels() if self.axes]
        train = self._described(train)
        self.place_splits_, leaf = self._choose_shape(train)
        self.forests_, evidence = self._grow(train, self._forester, self.trees, leaf)
        usable = evidence.any(axis=1)
        if not usable.any():
            raise MethodError(
                "No training image has out-of-bag evidence. Raise trees, or add specimens."
            )
        if self.stacker == "linear":
            self.stacker_: Any = _linear_stacker(train, self._roots(evidence, len(train.classes)))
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
        pairs = zip(self._described(self.scaled(images)).channels(), self.forests_, strict=True)
        evidence = np.hstack([self._forester.evidence(*pair) for pair in pairs])
        if self.stacker == "linear":
            evidence = self._roots(evidence, self.forests_[0][1][0].n_classes)
        return np.asarray(self.stacker_.scores(evidence))

    def local_scores(self, images: Images, i: int) -> tuple[Floats, Floats]:
        """Each descriptor's votes in its forest, which are what the stacker weighs."""
        pairs = zip(self._described(self.scaled(images)).channels(), self.forests_, strict=True)
        places, votes = zip(*(self._forester.votes(*pair, i) for pair in pairs), strict=True)
        return np.concatenate(places), np.concatenate(votes)

    def footprint(self, workload: Workload) -> Footprint:
        n = workload.train_descriptors
        n /= self._thinning(n / workload.channels)
        leaf = min(self._leaf_sizes(n / workload.channels))
        forest = self.trees * _BYTES_PER_LEAF * n / leaf
        held = n * ((self.axes or workload.dimensions) + 4) / workload.channels
        return Footprint(held + forest, forest, "Raise thin or step, or lower trees")

    def restore(self, fitted: dict[str, Any]) -> None:
        if "forest_" in fitted:  # as saved before there could be several detectors
            forest = (fitted["key_"], fitted["forest_"])
            fitted = {"forests_": [forest], "stacker_": fitted["stacker_"]}
        # Release 0.2 had no auto for these two.
        given = {"thin_": self._thinning(0), "place_splits_": self.place_splits}
        super().restore(given | fitted)

    @property
    def _forester(self) -> "Forester":
        return self._forester_with(self.place_splits_)

    def _forester_with(self, place_splits: bool) -> "Forester":
        return Forester(self.candidates, self.pyramid, place_splits, self.balance, self.sharpen)

    def _thinning(self, descriptors: float) -> int:
        if self.thin != "auto":
            return self.thin
        return max(1, math.ceil(descriptors / (_MOST_LEAVES * _USUAL_LEAF)))

    def _leaf_sizes(self, descriptors: float) -> Sequence[int]:
        fitting = [size for size in LEAF_SIZES if descriptors <= size * _MOST_LEAVES]
        return candidates(self.min_leaf, fitting or LEAF_SIZES[:1])

    def _learn_axes(self, channel: TrainingImages) -> "vision.Projection":
        sample = channel.sample_descriptors(_PROJECTED_SAMPLE, seed=channel.seed)
        if len(sample) < 2:
            raise MethodError("The training images have too few descriptors. Lower min_contrast.")
        return vision.principal_axes(sample.unit_vectors(), self.axes, whiten=True)

    def _described(self, images: AnyImages) -> AnyImages:
        """With the descriptors that the trees split."""
        images = images.thinned(self.thin_)
        changes = [
            (digest(each.mean.tolist(), each.axes.tolist()), partial(_projected, each))
            for each in self.projections_
        ]
        return images.mapped(changes) if changes else images

    def _grow(
        self, train: TrainingImages, forester: "Forester", trees: int, leaf: int
    ) -> tuple[list[Forest], Floats]:
        grown = [forester.grow(channel, trees, leaf) for channel in train.channels()]
        return [forest for forest, _ in grown], np.hstack([evidence for _, evidence in grown])

    def _choose_shape(self, train: TrainingImages) -> tuple[bool, int]:
        """Whether to split on places, and then the depth, by small trial forests.

        The winner's trees are reused from the cache.
        """

        @cache
        def problem(place_splits: bool, min_leaf: int) -> SvmSolver:
            forester, trees = self._forester_with(place_splits), min(self.trees, _TRIAL_TREES)
            roots = self._roots(self._grow(train, forester, trees, min_leaf)[1], len(train.classes))
            return svm_problem(train, _centred(roots))

        def held_out_scores(fit: Ints, held_out: Ints, place_splits: bool, min_leaf: int) -> Floats:
            return problem(place_splits, min_leaf).held_out_scores(fit, held_out, _TRIAL_COST)

        descriptors = max(channel.descriptor_counts().sum() for channel in train.channels())
        grid: dict[str, Sequence[Any]] = {
            "place_splits": candidates(self.place_splits, (False, True)),
            "min_leaf": candidates(self.min_leaf, [_USUAL_LEAF]),
        }
        grid["place_splits"] = [choose(train, grid, held_out_scores)["place_splits"]]
        grid["min_leaf"] = self._leaf_sizes(descriptors)
        best = choose(train, grid, held_out_scores)
        return best["place_splits"], best["min_leaf"]

    def _roots(self, evidence: Floats, n_classes: int) -> Floats:
        """What the linear stacker sees. Sharpened evidence varies in contrast, which is evened."""
        roots: Floats = np.sqrt(evidence)
        if not self.sharpen:
            return roots
        cells = roots.reshape(len(roots), -1, n_classes)
        return vision.unit_length((cells - cells.mean(axis=2, keepdims=True)).reshape(roots.shape))


class EvidenceTreesPlus(EvidenceTrees):
    """Extended evidence trees: an adaptive depth, pooling in a pyramid and a linear stacker."""

    name = "evidence-trees-plus"
    citation = "Our version of what Lin (2013) proposes in chapter 5"

    candidates = 16
    min_leaf = "auto"
    axes = 32
    place_splits = "auto"
    balance = True
    sharpen = True
    pyramid = (1, 2, 4)
    stacker = "linear"


def _projected(project: "vision.Projection", found: "vision.Descriptors") -> "vision.Descriptors":
    levels = project(found.unit_vectors()) * _LEVELS_PER_DEVIATION + 128
    return replace(found, values=np.clip(levels, 0, 255).astype(np.uint8))


def _centred(roots: Floats) -> Floats:
    """All images share much of their evidence, which would set the scale of C."""
    return np.asarray(roots - roots.mean(axis=0), np.float32)


def _linear_stacker(train: TrainingImages, roots: Floats) -> "vision.LinearSvm":
    svm = fit_svm(train, _centred(roots), "auto")
    assert isinstance(svm, vision.LinearSvm)
    return vision.LinearSvm(svm.weights, svm.biases - svm.weights @ roots.mean(axis=0))


@dataclass(frozen=True)
class Forester:
    """Grows and reads forests.

    Evidence is (images, cells * classes), over the pyramid's cells. Each grid's cells sum to 1.
    """

    candidates: int
    pyramid: Sequence[int]
    place_splits: bool
    balance: bool
    sharpen: bool

    def grow(self, train: TrainingImages, trees: int, min_leaf: int) -> tuple[Forest, Floats]:
        """One channel's forest, and the training images' evidence from trees that lack them."""
        counts, values = train.descriptor_counts(), self._bags(train, range(len(train)))[0]
        labels = np.repeat(train.labels.astype(np.uint16), counts)
        key = [train.workspace.code, train.key, train.seed, repr(self), min_leaf]
        generators = [np.random.default_rng([train.seed, number]) for number in range(trees)]
        copies = np.array([_bootstrap(train, random) for random in generators])

        def grow(number: int) -> "vision.Tree":
            tree = vision.grow_tree(
                values,
                labels,
                np.repeat(copies[number], counts),
                n_classes=len(train.classes),
                candidates=self.candidates,
                min_leaf=min_leaf,
                seed=int(generators[number].integers(2**31)),
            )
            return tree.balanced() if self.balance else tree

        def cached_grow(number: int) -> "vision.Tree":
            return train.workspace.cached(
                "forest", [key, number], lambda: grow(number), shared=True
            )

        forest = digest(key, trees), train.workspace.map("forest", cached_grow, range(trees))
        return forest, self.evidence(train, forest, unseen=copies == 0)

    def evidence(self, images: Images, forest: Forest, unseen: Bools | None = None) -> Floats:
        """`unseen` is (trees, images), and says which trees may judge each. The default is all."""
        key, trees = forest
        judges = np.ones((len(trees), len(images)), bool) if unseen is None else unseen

        def shard_evidence(shard: range) -> Floats:
            values, bounds = self._bags(images, shard)
            by_bag = np.repeat(judges[:, shard], len(bounds) // len(shard), axis=1)
            pool = _sharpened_evidence if self.sharpen else _summed_evidence
            return self._shares(pool(trees, by_bag, values, bounds))

        own_key = [key, repr(self), unseen is None]
        return images.encode("evidence", own_key, shard_evidence, shared=True)

    def votes(self, images: Images, forest: Forest, i: int) -> tuple[Floats, Floats]:
        """The places of one image's descriptors, and each one's shares of the classes."""
        found, trees = images.descriptors(i), forest[1]
        rows = self._rows(found)
        counts = np.asarray(sum(tree.row_evidence(rows) for tree in trees))
        return found.xy, _as_shares(_as_shares(counts) ** (_SHARPNESS if self.sharpen else 1))

    def _rows(self, found: "vision.Descriptors") -> Bytes:
        """What the trees split."""
        places = (np.clip(found.xy, 0, 1) * 255).astype(np.uint8)
        return np.hstack([found.as_bytes(), places]) if self.place_splits else found.as_bytes()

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
            values[start : start + len(found)] = self._rows(found[np.argsort(bags, kind="stable")])
            sizes.append(np.bincount(bags, minlength=len(edges) ** 2))
        stops = np.cumsum(sizes)
        return values, np.stack([stops - np.ravel(sizes), stops], axis=1)

    def _shares(self, by_bag: Floats) -> Floats:
        edges, grids = self._edges, []
        bags = by_bag.reshape(-1, len(edges), len(edges), by_bag.shape[1])
        for side in self.pyramid:
            starts = np.searchsorted(edges, np.arange(side) / side)
            cells = np.add.reduceat(np.add.reduceat(bags, starts, axis=1), starts, axis=2)
            grids.append((_as_shares(cells) / side**2).reshape(len(bags), -1))
        return np.hstack(grids)


def _as_shares(evidence: Floats) -> Floats:
    totals = evidence.sum(axis=-1, keepdims=True)
    return np.asarray(evidence / np.where(totals > 0, totals, 1))


def _summed_evidence(
    trees: Sequence["vision.Tree"], judges: Bools, values: Bytes, bounds: Ints
) -> Floats:
    """(bags, classes). `judges` is (trees, bags)."""
    pairs = zip(trees, judges, strict=True)
    return np.asarray(sum(tree.evidence(values, bounds * own[:, None]) for tree, own in pairs))


def _sharpened_evidence(
    trees: Sequence["vision.Tree"], judges: Bools, values: Bytes, bounds: Ints
) -> Floats:
    """The same, where each descriptor has one vote, most of which goes to its likeliest classes."""
    n_classes = trees[0].n_classes
    pooled = np.zeros((len(bounds), n_classes))
    batches = bounds[:, 0] * n_classes // _SHARPENED_AT_ONCE
    for bags in (np.flatnonzero(batches == batch) for batch in np.unique(batches)):
        first, stop = bounds[bags[0], 0], bounds[bags[-1], 1]
        counts, own = np.zeros((stop - first, n_classes), np.int64), bounds[bags] - first
        for tree, may_judge in zip(trees, judges[:, bags], strict=True):
            tree.add_row_evidence(values[first:stop], own[may_judge], counts)
        for bag, (start, end) in zip(bags, own, strict=True):
            pooled[bag] = _as_shares(_as_shares(counts[start:end]) ** _SHARPNESS).sum(axis=0)
    return pooled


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
    return [EvidenceTrees, EvidenceTreesPlus]
