"""Methods that make one vector of each image, and classify it with a swappable stage."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from harness import (
    Footprint,
    Images,
    Method,
    MethodError,
    Stage,
    TrainingImages,
    Workload,
    saveable,
)
from harness._utils.plugin_errors import defined_at
from harness.arrays import Floats
from harness_methods.classifiers import linear


class ImageVectors(Method):
    slots: ClassVar[Mapping[str, Stage]] = {"classifier": linear}

    def learn(self, train: TrainingImages) -> None:
        """Fit what `features` needs."""

    @abstractmethod
    def features(self, images: Images) -> Floats:
        """(images, length)."""

    def fit(self, train: TrainingImages) -> None:
        self.learn(train)
        features, stage = self.features(train), self.slots["classifier"]
        with train.workspace.phase("classifier"):
            made = stage.run(vars(self), train, features)
            if not hasattr(made, "scores") and not hasattr(made, "fit"):
                raise MethodError(
                    f"The classifier {stage.name} must return a scikit-learn estimator, or an "
                    f"object with scores(features) {defined_at(stage.function)}."
                )
            self.classifier_ = made if hasattr(made, "scores") else _fitted(made, train, features)

    def scores(self, images: Images) -> Floats:
        return np.asarray(self.classifier_.scores(self.features(images)))

    def vectors_footprint(self, workload: Workload, length: float, remedy: str) -> Footprint:
        """The vectors are held twice while they are stacked, and an SVM adds its Gram matrix."""
        n, each = workload.train_images, 4 * length
        memory = max(2 * n * each, n * each + 4 * n**2 * ("C" in self.params))
        return Footprint(memory, (n + workload.test_images) * each, remedy)


@saveable(name="harness.FittedEstimator", formerly=["harness_methods._vectors.FittedEstimator"])
@dataclass(frozen=True)
class FittedEstimator:
    """A scikit-learn classifier, as class scores."""

    estimator: Any

    def scores(self, features: Floats) -> Floats:
        estimator = self.estimator
        if hasattr(estimator, "decision_function"):
            margins = np.asarray(estimator.decision_function(features))
            return np.stack([-margins, margins], axis=1) if margins.ndim == 1 else margins
        if hasattr(estimator, "predict_proba"):
            return np.asarray(estimator.predict_proba(features))
        return np.asarray(estimator.predict(features)[:, None] == estimator.classes_, np.float32)


def _fitted(estimator: Any, train: TrainingImages, features: Floats) -> FittedEstimator:
    from sklearn.base import clone

    estimator = clone(estimator)  # the stage may hand out the same one every time
    unseeded = [
        n for n, v in estimator.get_params().items() if n.endswith("random_state") and v is None
    ]
    estimator.set_params(**dict.fromkeys(unseeded, train.seed))
    return FittedEstimator(estimator.fit(features, train.labels))
