"""Fisher vectors and VLAD: PCA, a model of the descriptors, and a vector of residuals per cell."""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar

import numpy as np

from harness import (
    Footprint,
    HarnessError,
    Images,
    Method,
    TrainingImages,
    Workload,
    digest,
    hookimpl,
    vision,
)
from harness.arrays import Floats
from harness_methods._parameters import NEGATIVE, Axes, Count, Pyramid, Sample
from harness_methods._vectors import ImageVectors
from harness_methods.dictionaries import training_sample


class Residuals(ImageVectors):
    routines: ClassVar[tuple[str, ...]] = ("images", "descriptors", "residuals", "svm", "tuning")
    has_long_vectors = True
    whiten: ClassVar[bool]
    size: ClassVar[str]
    """The parameter that counts the model's components."""
    values_per_axis: ClassVar[int]

    axes: int = 0
    sample: Sample = 200_000
    pyramid: Pyramid = (1,)

    @abstractmethod
    def learn_model(self, vectors: Floats, train: TrainingImages) -> Any: ...

    @abstractmethod
    def aggregate(self, vectors: Floats) -> Floats:
        """One vector of a cell's projected descriptors, by `self.model_`."""

    def check_parameters(self) -> None:
        if NEGATIVE in (classifier := self.slots["classifier"]).refuses:
            raise HarnessError(
                f"classifier={classifier.name} cannot take the {NEGATIVE} that {self.name} gives. "
                "Choose another classifier: `harness stages` lists them."
            )

    def learn(self, train: TrainingImages) -> None:
        size = {self.size: self.params[self.size]}

        def learn_both() -> tuple["vision.Projection", Any]:
            drawn = vision.Descriptors.join(training_sample(train, self.sample, **size))
            project = vision.principal_axes(drawn.unit_vectors(), self.axes, whiten=self.whiten)
            return project, self.learn_model(project(drawn.unit_vectors()), train)

        train.descriptor_counts()  # extraction must not count as the dictionary's cost
        code = train.workspace.code
        self.key_ = digest(code, train.key, train.seed, self.axes, self.sample, size)
        self.project_, self.model_ = train.workspace.cached(
            "dictionary", self.key_, learn_both, shared=True
        )

    def features(self, images: Images) -> Floats:
        def image_vector(i: int) -> Floats:
            found, cells = images.descriptors(i), []
            vectors = self.project_(found.unit_vectors())
            for side in self.pyramid:
                place = np.minimum((found.xy * side).astype(int), side - 1) @ (1, side)
                cells += [self.aggregate(vectors[place == cell]) for cell in range(side**2)]
            return vision.unit_length(np.concatenate(cells))

        key = [images.workspace.code, self.key_, self.pyramid]
        return images.encode(
            "coding", key, lambda shard: np.stack(list(map(image_vector, shard))), shared=True
        )

    def footprint(self, workload: Workload) -> Footprint:
        cell = self.params[self.size] * min(self.axes, workload.dimensions) * self.values_per_axis
        length = cell * sum(side**2 for side in self.pyramid)
        return self.vectors_footprint(workload, length, f"Lower {self.size} or axes")


class Fisher(Residuals):
    """Improved Fisher vectors: how an image would move each Gaussian of a mixture."""

    name = "fisher"
    citation = (
        "Perronnin, Sánchez & Mensink (2010), Improving the Fisher Kernel for Large-Scale Image "
        "Classification"
    )
    whiten, size, values_per_axis = False, "gaussians", 2
    C = 10.0

    axes: Axes = 80
    gaussians: Annotated[Count, "Components of the mixture."] = 256

    def learn_model(self, vectors: Floats, train: TrainingImages) -> "vision.Mixture":
        threads = train.workspace.threads
        return vision.fit_mixture(vectors, self.gaussians, seed=train.seed, threads=threads)

    def aggregate(self, vectors: Floats) -> Floats:
        return vision.fisher_vector(vectors, self.model_)


class Vlad(Residuals):
    """Vector of locally aggregated descriptors: the summed residuals from each nearest word."""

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
    return [Fisher, Vlad]
