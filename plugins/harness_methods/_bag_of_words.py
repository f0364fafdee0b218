"""The pipeline of every bag-of-words method: dictionary, coder, pooling, classifier."""

import hashlib
from abc import abstractmethod
from collections.abc import Callable
from functools import cache
from typing import Annotated, ClassVar, Literal

import numpy as np

from harness import HarnessError, Images, Method, TrainingImages, vision
from harness.arrays import Array, Floats, Ints
from harness_methods._classifiers import fit_svm
from harness_methods._dictionaries import kmeans_words
from harness_methods._parameters import Classifier, Cost, Count, Pyramid, Words

Coder = Callable[["vision.Descriptors"], tuple[Ints, Floats]]
"""From an image's descriptors to sparse codes: word numbers and weights, both (n, k)."""


class BagOfWords(Method):
    """A preset names its pooling, and says how to learn a dictionary and how to code with it."""

    pooling: ClassVar[Literal["average", "pyramid match", "max"]]

    sample: Annotated[Count, "Training descriptors that the dictionary is learned from."] = 200_000
    pyramid: Pyramid = (1, 2, 4)
    classifier: Classifier = "linear"
    C: Cost = "auto"

    @abstractmethod
    def learn_dictionary(self, train: TrainingImages) -> Array:
        """A row per word."""

    @abstractmethod
    def coder(self) -> Coder:
        """The coder for `self.dictionary_`."""

    def fit(self, train: TrainingImages) -> None:
        self.dictionary_ = self.learn_dictionary(train)
        self.svm_ = fit_svm(train, self.features(train), self.C, self.classifier)

    def scores(self, images: Images) -> Floats:
        return self.svm_.scores(self.features(images))

    def features(self, images: Images) -> Floats:
        """A vector per image. Its codes are pooled as they are made, and then dropped."""
        coder = cache(self.coder)

        def image_vector(i: int) -> Floats:
            found = images.descriptors(i)
            return self._pooled(*coder()(found), found.xy)

        settings = {name: v for name, v in self.params.items() if name not in ("classifier", "C")}
        key = [
            self.name,
            images.workspace.code,
            hashlib.sha256(self.dictionary_.tobytes()).hexdigest(),
            settings,
        ]
        return images.encode(
            "coding", key, lambda shard: np.stack(list(map(image_vector, shard))), shared=True
        )

    def _pooled(self, columns: Ints, values: Floats, xy: Floats) -> Floats:
        pool = {
            "average": vision.average_pool,
            "pyramid match": vision.pyramid_match_pool,
            "max": vision.max_pool,
        }[self.pooling]
        pooled = pool(columns, values, xy, width=len(self.dictionary_), pyramid=self.pyramid)
        return vision.unit_length(pooled) if self.pooling == "max" else pooled


class NearestWords(BagOfWords):
    """The presets that weigh a descriptor's nearest k-means words. By default one gets it all."""

    stages = ("images", "descriptors", "kmeans", "neighbours", "coding", "svm", "tuning")

    words: Words = 1024

    def check_parameters(self) -> None:
        if self._neighbours > self.words:
            raise HarnessError(
                f"{self.name} cannot find k={self._neighbours} of words={self.words}. Lower k."
            )

    def weights(self, nearest: "vision.Neighbours") -> Floats:
        return np.ones(nearest.ids.shape, np.float32)

    def learn_dictionary(self, train: TrainingImages) -> Array:
        return kmeans_words(train, self.words, self.sample)

    def coder(self) -> Coder:
        index = vision.NeighbourIndex.flat(self.dictionary_)

        def code(descriptors: "vision.Descriptors") -> tuple[Ints, Floats]:
            nearest = index.search(vision.as_points(descriptors), self._neighbours)
            return nearest.ids, self.weights(nearest)

        return code

    @property
    def _neighbours(self) -> int:
        return int(getattr(self, "k", 1))
