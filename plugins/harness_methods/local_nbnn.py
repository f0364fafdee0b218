from typing import Annotated

from harness import Footprint, Images, Method, TrainingImages, Workload, hookimpl
from harness.arrays import Floats
from harness_methods._local_search import (
    SEARCH_ROUTINES,
    LocalSearch,
    index_footprint,
    index_training,
)
from harness_methods._parameters import Effort, LocationWeight, Neighbours


class LocalNbnn(Method):
    """Local NBNN: each class among a descriptor's k nearest gains by how much nearer it is."""

    name = "local-nbnn"
    citation = "McCann & Lowe (2012), Local Naive Bayes Nearest Neighbor for Image Classification"
    routines = SEARCH_ROUTINES

    k: Annotated[Neighbours, "Neighbours that vote."] = 10
    location_weight: LocationWeight = 1.6
    effort: Effort = 16

    def fit(self, train: TrainingImages) -> None:
        self.training_ = index_training(train, self.location_weight)

    def footprint(self, workload: Workload) -> Footprint:
        return index_footprint(workload)

    def scores(self, images: Images) -> Floats:
        # Only the whole-image cell is needed. Asking for LDC's pyramid shares its search.
        pooled = LocalSearch(self.k, self.effort, (1, 2, 4)).pool(images, self.training_)
        return -pooled[:, : self.training_.n_classes]


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [LocalNbnn]
