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
    defined_at,
    memory_budget,
    saveable,
    vision,
)
from harness.arrays import Array, Floats
from harness_methods.classifiers import Features, gram_bytes, linear, must_stream

_MOST_SCORED_TOGETHER = 1e9  # bytes of vectors, which would also fill the cache


class ImageVectors(Method):
    slots: ClassVar[Mapping[str, Stage]] = {"classifier": linear}
    has_long_vectors: ClassVar[bool] = False
    """Whether `features` of many images may not fit in memory, and so is called for blocks."""

    def learn(self, train: TrainingImages) -> None:
        """Fit what `features` needs."""

    @abstractmethod
    def features(self, images: Images) -> Floats:
        """(images, length)."""

    def fit(self, train: TrainingImages) -> None:
        self.learn(train)
        stage = self.slots["classifier"]
        features = self._training_features(train)
        with train.workspace.phase("classifier"):
            made = stage.run(vars(self), train, features)
            if not hasattr(made, "scores") and not hasattr(made, "fit"):
                raise MethodError(
                    f"The classifier {stage.name} must return a scikit-learn estimator, or an "
                    f"object with scores(features) {defined_at(stage.function)}."
                )
            self.classifier_ = made if hasattr(made, "scores") else _fitted(made, train, features)

    def scores(self, images: Images) -> Floats:
        length = self._length(images) if self.has_long_vectors else 0
        if 8 * len(images) * length <= min(memory_budget(), _MOST_SCORED_TOGETHER):
            return np.asarray(self.classifier_.scores(self.features(images)))

        def block_scores(rows: slice) -> Floats:
            block = self.features(images.subset(rows).in_passing())
            return np.asarray(self.classifier_.scores(block))

        size = vision.rows_per_block(length)
        blocks = [slice(start, start + size) for start in range(0, len(images), size)]
        return np.concatenate(images.workspace.map("coding", block_scores, blocks))

    def vectors_footprint(self, workload: Workload, length: float, remedy: str) -> Footprint:
        n, each = workload.train_images, 4 * length
        if self._streams(n, length):
            # Weights and duals for each class. How many of the values are zero is not known yet.
            return Footprint(24 * (length + n) * workload.classes, 0, remedy)
        memory = gram_bytes(n, length) if "C" in self.params else 2 * n * each
        return Footprint(memory, (n + workload.test_images) * each, remedy)

    def _streams(self, images: int, length: float) -> bool:
        return self.slots["classifier"].name == linear.name and must_stream(images, length)

    def _length(self, images: Images) -> int:
        return int(self.features(images.subset(slice(1)).in_passing()).shape[1])

    def _training_features(self, train: TrainingImages) -> Features:
        """An array, or else blocks that wait in the cache until the solver reads them."""
        length = self._length(train) if self.has_long_vectors else 0
        if not length or not self._streams(len(train), length):
            return self.features(train)
        workspace = train.workspace

        def read(rows: slice) -> "vision.SparseRows":
            def encode() -> tuple[Array, ...]:
                return tuple(vision.SparseRows.of(self.features(train.subset(rows).in_passing())))

            key = [train.key, rows.start, rows.step]
            return vision.SparseRows(*workspace.cached("coding", key, encode))

        blocks = vision.RowBlocks((len(train), length), read)
        workspace.map("coding", lambda rows: len(read(rows)), blocks.slices())
        return blocks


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


def _fitted(estimator: Any, train: TrainingImages, features: Features) -> FittedEstimator:
    from sklearn.base import clone

    estimator = clone(estimator)  # the stage may hand out the same one every time
    unseeded = [
        n for n, v in estimator.get_params().items() if n.endswith("random_state") and v is None
    ]
    estimator.set_params(**dict.fromkeys(unseeded, train.seed))
    return FittedEstimator(estimator.fit(features, train.labels))
