from typing import Annotated

from harness import Method, TrainingImages, hookimpl, vision
from harness.arrays import Floats
from harness_methods._parameters import Axes, Count
from harness_methods._residuals import Residuals


class Vlad(Residuals):
    """VLAD: for each word, the summed residuals of the descriptors that are nearest to it."""

    name = "vlad"
    citation = (
        "Jégou, Douze, Schmid & Pérez (2010), Aggregating Local Descriptors into a Compact Image "
        "Representation"
    )
    whiten, size, values_per_axis = True, "centres", 1

    axes: Axes = 100
    centres: Annotated[Count, "Size of the dictionary."] = 256

    def learn_model(self, vectors: Floats, train: TrainingImages) -> Floats:
        return vision.float_kmeans(vectors, self.centres, seed=train.seed)

    def aggregate(self, vectors: Floats) -> Floats:
        return vision.vlad(vectors, self.model_)


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [Vlad]
