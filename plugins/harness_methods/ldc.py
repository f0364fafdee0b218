"""Locality Discriminative Coding: section 3 of Yang, Zhang & Xu (2013).

A descriptor's code has an entry per class: how much nearer that class's nearest training
descriptor is than the (k+1)-th nearest of all (equation 12). There is no dictionary. Codes are
averaged over a spatial pyramid and classified by a linear SVM.
"""

from functools import cache, lru_cache
from typing import Annotated

from harness import Auto, Images, Method, TrainingImages, candidates, choose, hookimpl, vision
from harness.arrays import Floats, Ints
from harness_methods._classifiers import COSTS, svm_problem
from harness_methods._local_search import SEARCH_STAGES, LocalSearch, index_training
from harness_methods._parameters import Cost, Effort, Neighbours, Pyramid, Weight

LOCATION_WEIGHTS = (0.5, 1.0, 1.6)


class Ldc(Method):
    """Locality Discriminative Coding: feature-to-class distances, a pyramid and a linear SVM."""

    name = "ldc"
    citation = "Yang, Zhang & Xu (2013), Locality Discriminative Coding for Image Classification"
    stages = (*SEARCH_STAGES, "svm", "tuning")

    k: Annotated[Neighbours, "Neighbours that enter a code."] = 10
    location_weight: Annotated[Weight | Auto, "Weight of a patch's place in the search."] = "auto"
    effort: Effort = 16
    pyramid: Pyramid = (1, 2, 4)
    C: Cost = "auto"

    def fit(self, train: TrainingImages) -> None:
        @cache
        def features(location_weight: float) -> Floats:
            return vision.unit_length(self._search.pool_training(train, location_weight))

        @lru_cache(maxsize=1)
        def problem(location_weight: float) -> "vision.SvmProblem | vision.IntersectionProblem":
            return svm_problem(train, features(location_weight))

        def held_out_scores(fit: Ints, held_out: Ints, location_weight: float, C: float) -> Floats:
            return problem(location_weight).held_out_scores(fit, held_out, C)

        grid = {
            "location_weight": candidates(self.location_weight, LOCATION_WEIGHTS),
            "C": candidates(self.C, COSTS),
        }
        best = choose(train, grid, held_out_scores)
        with train.workspace.stage("svm"):
            self.svm_ = problem(best["location_weight"]).solve(best["C"])
        self.training_ = index_training(train, best["location_weight"])

    def scores(self, images: Images) -> Floats:
        return self.svm_.scores(vision.unit_length(self._search.pool(images, self.training_)))

    @property
    def _search(self) -> LocalSearch:
        return LocalSearch(self.k, self.effort, self.pyramid)


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [Ldc]
