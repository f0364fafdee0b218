"""Locality Discriminative Coding: section 3 of Yang, Zhang & Xu (2013).

A descriptor's code has an entry per class: how much nearer that class's nearest training
descriptor is than the (k+1)-th nearest of all (equation 12). There is no dictionary. Codes are
averaged over a spatial pyramid and classified by a linear SVM.
"""

from collections.abc import Sequence
from functools import cache, lru_cache, partial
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
    choose,
    hookimpl,
    vision,
)
from harness.arrays import Floats, Ints
from harness_methods._classifiers import COSTS, Problem, svm_problem
from harness_methods._local_search import (
    SEARCH_ROUTINES,
    LocalSearch,
    index_footprint,
    index_training,
)
from harness_methods._parameters import Cost, Effort, Neighbours, Pyramid, Weight

LOCATION_WEIGHTS = (0.5, 1.0, 1.6)
AverageOver = Literal["patches", "area"]


class Ldc(ScalingMethod):
    """Locality Discriminative Coding: feature-to-class distances, a pyramid and a linear SVM."""

    name = "ldc"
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

    def fit(self, train: TrainingImages) -> None:
        train = self.learn_scale(train)
        pooled = cache(partial(self._search.pool_training, train))

        @lru_cache(maxsize=1)
        def problem(location_weight: float, average_over: AverageOver) -> Problem:
            return svm_problem(train, self._features(train, pooled(location_weight), average_over))

        def held_out_scores(
            fit: Ints, held_out: Ints, location_weight: float, average_over: AverageOver, C: float
        ) -> Floats:
            return problem(location_weight, average_over).held_out_scores(fit, held_out, C)

        grid: dict[str, Sequence[Any]] = {
            "location_weight": candidates(self.location_weight, LOCATION_WEIGHTS),
            "average_over": candidates(self.average_over, ("patches", "area")),
            "C": candidates(self.C, COSTS),
        }
        best = choose(train, grid, held_out_scores)
        self.average_over_ = best["average_over"]
        with train.workspace.phase("svm"):
            self.svm_ = problem(best["location_weight"], self.average_over_).solve(best["C"])
        self.training_ = index_training(train, best["location_weight"])

    def scores(self, images: Images) -> Floats:
        pooled = self._search.pool(self.scaled(images), self.training_)
        return self.svm_.scores(self._features(images, pooled, self.average_over_))

    def footprint(self, workload: Workload) -> Footprint:
        return index_footprint(workload)

    @property
    def _search(self) -> LocalSearch:
        return LocalSearch(self.k, self.effort, self.pyramid)

    def _features(self, images: Images, pooled: Floats, average_over: AverageOver) -> Floats:
        if average_over == "area":
            places = (images.descriptors(i).xy for i in range(len(images)))
            fullness = np.stack([vision.cell_fullness(xy, self.pyramid) for xy in places])
            pooled = pooled * np.repeat(fullness, pooled.shape[1] // fullness.shape[1], axis=1)
        return vision.unit_length(pooled)


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [Ldc]
