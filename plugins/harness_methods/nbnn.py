from harness import Images, Method, TrainingImages, hookimpl
from harness.arrays import Floats
from harness_methods._class_search import PerClassSearch
from harness_methods._class_size import ClassSizeCorrection


class Nbnn(ClassSizeCorrection, PerClassSearch):
    """Naive Bayes nearest neighbour: the class with the least sum of squared distances."""

    name = "nbnn"
    citation = (
        "Boiman, Shechtman & Irani (2008), In Defense of Nearest-Neighbor Based Image "
        "Classification"
    )
    powers = (0.0, 0.02, 0.04, 0.08, 0.12, 0.16)
    sign = 1

    def fit(self, train: TrainingImages) -> None:
        self.index_classes(train)
        self.learn_factors(train, lambda: -self.mean_distances(train, train)[:, 0])

    def scores(self, images: Images) -> Floats:
        return -self.mean_distances(images)[:, 0] * self.class_factors_


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [Nbnn]
