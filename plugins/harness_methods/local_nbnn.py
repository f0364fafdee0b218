import math
from typing import Annotated

from harness import Footprint, Images, Method, ScalingMethod, TrainingImages, Workload, hookimpl
from harness.arrays import Floats
from harness_methods._class_size import ClassSizeCorrection
from harness_methods._index_budget import index_footprint
from harness_methods._local_search import (
    SEARCH_ROUTINES,
    LocalSearch,
    index_training,
)
from harness_methods._parameters import Effort, LocationWeight, Neighbours

_TUNING_QUERIES = 1_000_000  # enough to choose one number


class LocalNbnn(ClassSizeCorrection, ScalingMethod):
    """Local NBNN: each class among a descriptor's k nearest gains by how much nearer it is."""

    name = "local-nbnn"
    citation = "McCann & Lowe (2012), Local Naive Bayes Nearest Neighbor for Image Classification"
    routines = SEARCH_ROUTINES
    powers = (0.0, 0.25, 0.5, 0.75, 1.0)
    sign = -1

    k: Annotated[Neighbours, "Neighbours that vote."] = 10
    location_weight: LocationWeight = 1.6
    effort: Effort = 16

    def fit(self, train: TrainingImages) -> None:
        train, classes = self.learn_scale(train), len(train.classes)

        def left_out_scores() -> Floats:
            thin = math.ceil(train.descriptor_counts().sum() / _TUNING_QUERIES)
            return -self._search.pool_training(train, self.location_weight, thin)[:, :classes]

        self.learn_factors(train, left_out_scores)
        self.training_ = index_training(train, self.location_weight)

    def footprint(self, workload: Workload) -> Footprint:
        return index_footprint(workload)

    def scores(self, images: Images) -> Floats:
        pooled = self._search.pool(self.scaled(images), self.training_)
        return -pooled[:, : self.training_.n_classes] * self.class_factors_

    @property
    def _search(self) -> LocalSearch:
        # Only the whole-image cell is needed. Asking for LDC's pyramid shares its search.
        return LocalSearch(self.k, self.effort, (1, 2, 4))


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [LocalNbnn]
