"""Stacked evidence trees: section 3.2 of Lin (2013).

A forest classifies single descriptors, and its leaves keep raw class counts. An image's evidence
is the sum of the counts that its descriptors reach. Boosted trees then learn from the evidence
that each training image gets from the trees that never saw its specimen. Each channel has
its own forest. The defaults are the thesis's form, and the other values are our additions.
"""

from functools import cache
from typing import Annotated, Any, Literal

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
    hookimpl,
    vision,
)
from harness.arrays import Floats, Ints
from harness.digests import routine_versions
from harness_methods._classifiers import Problem, fit_svm, svm_problem
from harness_methods._evidence import Forest, Forester
from harness_methods._parameters import Count, Pyramid

LEAF_SIZES = (320, 80, 20, 5)
_BYTES_PER_LEAF = 50  # as measured, for every `min_leaf` descriptors
_THESIS = {"pyramid": [1], "place_splits": False, "balance": False, "stacker": "boosted"}
_TRIAL_TREES, _TRIAL_COST = 25, 10.0


class EvidenceTrees(ScalingMethod):
    """Stacked evidence trees: a forest over descriptors, then boosted trees over images."""

    name = "evidence-trees"
    citation = "Martínez-Muñoz et al. (2009); Lin (2013), chapter 3"
    routines = ("images", "descriptors", "trees")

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

    def grow_forest(self, train: TrainingImages) -> tuple[Forest, Ints]:
        """One channel's forest, and its out-of-bag evidence (images, cells * classes)."""
        forest, evidence = self._forester.grow(train, self.trees, self._leaf_size(train))
        return forest, evidence.reshape(len(train), -1)

    def identity(self) -> dict[str, Any]:
        """An addition counts only where it is used, and so do the routines that it needs."""
        own = {name: value for name, value in self.params.items() if _THESIS.get(name) != value}
        if self.stacker == "linear" or self.min_leaf == "auto":
            own["routines"] = routine_versions("svm", "tuning")
        return own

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
    def _forester(self) -> Forester:
        return Forester(self.candidates, self.pyramid, self.place_splits, self.balance)

    def _grow(self, train: TrainingImages, trees: int, leaf: int) -> tuple[list[Forest], Floats]:
        grown = [self._forester.grow(channel, trees, leaf) for channel in train.channels()]
        evidence = [self._forester.shares(out_of_bag) for _, out_of_bag in grown]
        return [forest for forest, _ in grown], np.hstack(evidence)

    def _leaf_size(self, train: TrainingImages) -> int:
        """The depth adapts by small trial forests. The winner's trees are reused from the cache."""

        @cache
        def problem(min_leaf: int) -> Problem:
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


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [EvidenceTrees]
