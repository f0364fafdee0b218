import numpy as np

from harness import Images, Method, TrainingImages, hookimpl
from harness.arrays import Floats


class NearestColour(Method):
    """The class whose mean colour is nearest."""

    name = "nearest-colour"
    power: float = 2.0

    def fit(self, train: TrainingImages) -> None:
        colours, classes = self._colours(train), range(len(train.classes))
        self.means_ = np.array([colours[train.labels == c].mean(axis=0) for c in classes])

    def scores(self, images: Images) -> Floats:
        apart = np.abs(self._colours(images)[:, None] - self.means_)
        return -np.array((apart**self.power).sum(axis=2))

    def _colours(self, images: Images) -> Floats:
        return np.array([images.pixels(i).mean(axis=(0, 1)) for i in range(len(images))])


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [NearestColour]
