import numpy as np

from harness import Images, Method, TrainingImages, hookimpl
from harness.arrays import Floats


class Majority(Method):
    """The floor: always the class with the most training images."""

    name = "majority"
    routines = ()

    def fit(self, train: TrainingImages) -> None:
        self.shares_ = np.bincount(train.labels) / len(train)

    def scores(self, images: Images) -> Floats:
        return np.tile(self.shares_, (len(images), 1))


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [Majority]
