from typing import Annotated

from harness import Method, TrainingImages, hookimpl, vision
from harness.arrays import Floats
from harness_methods._parameters import Axes, Count
from harness_methods._residuals import Residuals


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


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [Fisher]
