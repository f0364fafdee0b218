"""Locality Discriminative Coding: section 3 of Yang, Zhang & Xu (2013).

A descriptor's code has an entry per class: how much nearer that class's nearest training
descriptor is than the (k+1)-th nearest of all (equation 12). There is no dictionary. Codes are
averaged over a spatial pyramid and classified by a linear SVM.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np

from harness import (
    Auto,
    Footprint,
    Images,
    Method,
    ScalingMethod,
    TrainingImages,
    Workload,
    candidates,
    hookimpl,
    vision,
)
from harness.arrays import Floats, Ints
from harness_methods._parameters import Cost, Count, Effort, Neighbours, Pyramid, Weight
from harness_methods._search import SEARCH_ROUTINES, LocalSearch
from harness_methods._training_index import TrainingDescriptors, index_footprint
from harness_methods.classifiers import COSTS, SvmSolver, choose_for_svm, must_stream, svm_problem

LOCATION_WEIGHTS = (0.5, 1.0, 1.6)
_USUAL_WEIGHT = 1.0
_MOST_TUNING_IMAGES = 2000

AverageOver = Literal["patches", "area"]


class Ldc(ScalingMethod):
    """Locality discriminative coding: feature-to-class distances, a pyramid and a linear SVM."""

    name = "ldc"
    version = 3
    citation = "Yang, Zhang & Xu (2013), Locality Discriminative Coding for Image Classification"
    routines = (*SEARCH_ROUTINES, "svm", "tuning")

    k: Annotated[Neighbours, "Neighbours that enter a code."] = 10
    location_weight: Annotated[Weight | Auto, "Weight of a patch's place in the search."] = "auto"
    effort: Effort = 16
    pyramid: Pyramid = (1, 2, 4)
    average_over: Annotated[
        AverageOver | Auto, "A cell's patches, or its area, where a missing patch counts as zero."
    ] = "patches"
    C: Cost = "auto"
    tune_on: Annotated[
        Count | Literal["all"], "About how many descriptors location_weight is chosen on."
    ] = 300_000

    def idle_parameters(self) -> dict[str, str]:
        return {} if self.location_weight == "auto" else {"tune_on": "location_weight is not auto"}

    def fit(self, train: TrainingImages) -> None:
        train = self.learn_scale(train)
        weights = candidates(self.location_weight, LOCATION_WEIGHTS)
        if len(weights) > 1 and self.tune_on != "all":
            # Each weight needs an index and a search of its own, which is nearly all of the cost.
            # Folds share that search if they agree, so chance alone must not part them.
            sample = _Training(self, tuning_sample(train, self.tune_on))
            chosen = sample.choose(weights, usual={"location_weight": _USUAL_WEIGHT})
            weights = [chosen["location_weight"]]
        training = _Training(self, train)
        best = training.choose(weights)
        self.average_over_ = best["average_over"]
        with train.workspace.phase("svm"):
            problem = training.problem(best["location_weight"], self.average_over_)
            self.svm_ = problem.solve(best["C"])
        self.training_ = training.index(best["location_weight"])

    def scores(self, images: Images) -> Floats:
        pooled = self._search.pool(self.scaled(images), self.training_)
        return self.svm_.scores(self._features(images, pooled, self.average_over_))

    def local_scores(self, images: Images, i: int) -> tuple[Floats, Floats]:
        """Pooling and the SVM are both linear, so a score is a sum over descriptors and a bias."""
        assert isinstance(self.svm_, vision.LinearSvm)
        places = images.descriptors(i).xy
        codes = self._search.saliencies(self.scaled(images), i, self.training_)
        weights = self.svm_.weights.reshape(len(self.svm_.weights), -1, codes.shape[1])
        scores, squares, first = np.zeros((len(codes), len(weights))), 0.0, 0
        for side in self.pyramid:
            cells = (places * np.float32(side)).astype(int).clip(0, side - 1) @ (1, side)
            for cell in np.unique(cells):
                is_own = cells == cell
                count = len(codes) / side**2 if self.average_over_ == "area" else is_own.sum()
                scores[is_own] += codes[is_own] / count @ weights[:, first + cell].T
                squares += np.square(codes[is_own].sum(axis=0) / count).sum()
            first += side**2
        return places, scores / (np.sqrt(squares) or 1.0)

    def footprint(self, workload: Workload) -> Footprint:
        length = workload.classes * sum(side**2 for side in self.pyramid)
        return index_footprint(workload, length)

    @property
    def _search(self) -> LocalSearch:
        # Each fold scales float descriptors in its own way, so none could use another's search.
        return LocalSearch(self.k, self.effort, self.pyramid, shares_cells=not self.scalings_)

    def _features(self, images: Images, pooled: Floats, average_over: AverageOver) -> Floats:
        if average_over == "area":
            places = (images.descriptors(i).xy for i in range(len(images)))
            fullness = np.stack([vision.cell_fullness(xy, self.pyramid) for xy in places])
            pooled = pooled * np.repeat(fullness, pooled.shape[1] // fullness.shape[1], axis=1)
        return vision.unit_length(pooled)


class _Training:
    """The codes of some training images under each setting. Only the last of each kind is kept."""

    def __init__(self, method: Ldc, train: TrainingImages) -> None:
        self._method, self._train = method, train
        self._indexes: dict[float, TrainingDescriptors] = {}
        self._problems: dict[tuple[float, AverageOver], SvmSolver] = {}

    def index(self, location_weight: float) -> TrainingDescriptors:
        if location_weight not in self._indexes:
            self._indexes.clear()
            search = self._method._search
            self._indexes[location_weight] = search.index(self._train, location_weight)
        return self._indexes[location_weight]

    def problem(self, location_weight: float, average_over: AverageOver) -> SvmSolver:
        method, train, setting = self._method, self._train, (location_weight, average_over)
        if setting not in self._problems:
            self._problems.clear()
            index = partial(self.index, location_weight)
            pooled = method._search.pool_training(train, location_weight, index=index)
            features = method._features(train, pooled, average_over)
            self._problems[setting] = svm_problem(train, features)
        return self._problems[setting]

    def choose(
        self, weights: Sequence[float], usual: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        method, train = self._method, self._train

        def held_out_scores(
            fit: Ints, held_out: Ints, location_weight: float, average_over: AverageOver, C: float
        ) -> Floats:
            return self.problem(location_weight, average_over).held_out_scores(fit, held_out, C)

        grid: dict[str, Sequence[Any]] = {
            "location_weight": weights,
            "average_over": candidates(method.average_over, ("patches", "area")),
            "C": candidates(method.C, COSTS),
        }
        length = len(train.classes) * sum(side**2 for side in method.pyramid)
        streams = must_stream(len(train), length)
        # The highest costs are much the slowest to solve, and on these short codes they overfit.
        return choose_for_svm(train, grid, held_out_scores, streams, one_peak=True, usual=usual)


def tuning_sample(train: TrainingImages, descriptors: int) -> TrainingImages:
    """Every n-th image of each class, with so few of its descriptors that `descriptors` remain."""
    step = math.ceil(len(train) / _MOST_TUNING_IMAGES)
    if step > 1:  # else it keeps its parts, and folds share this search too
        by_class = (np.flatnonzero(train.labels == label) for label in range(len(train.classes)))
        train = train.subset(np.sort(np.concatenate([rows[::step] for rows in by_class])))
    factor = max(1, round(train.descriptor_counts().sum() / descriptors))
    return train.thinned(factor).in_memory()


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [Ldc]
