from harness import Images, Method, TrainingImages, hookimpl
from harness.arrays import Floats
from harness_methods._class_search import PerClassSearch


class Nbnn(PerClassSearch):
    """Naive Bayes nearest neighbour: the class with the least sum of squared distances."""

    name = "nbnn"
    citation = (
        "Boiman, Shechtman & Irani (2008), In Defense of Nearest-Neighbor Based Image "
        "Classification"
    )

    def fit(self, train: TrainingImages) -> None:
        self.index_classes(train)

    def scores(self, images: Images) -> Floats:
        return -self.mean_distances(images)[:, 0]


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [Nbnn]
