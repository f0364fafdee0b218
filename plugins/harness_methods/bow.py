"""The baseline of Lin (2013), section 2.3."""

from typing import Annotated

import numpy as np

from harness import Images, Method, TrainingImages, hookimpl, vision
from harness.arrays import Floats
from harness.hashing import digest
from harness_methods._classifiers import fit_linear_svm
from harness_methods._dictionaries import kmeans_words
from harness_methods._parameters import Cost, Count, Pyramid


class Bow(Method):
    """Bag of words: k-means, hard assignment, average pooling and a linear SVM."""

    name = "bow"
    citation = "Csurka et al. (2004); Lin (2013), section 2.3"

    words: Annotated[Count, "Size of the dictionary."] = 1024
    sample: Annotated[Count, "Training descriptors that the dictionary is learned from."] = 200_000
    pyramid: Pyramid = (1,)
    C: Cost = "auto"

    def fit(self, train: TrainingImages) -> None:
        self.words_ = kmeans_words(train, self.words, self.sample)
        self.svm_ = fit_linear_svm(train, self._histograms(train), self.C)

    def scores(self, images: Images) -> Floats:
        return self.svm_.scores(self._histograms(images))

    def _histograms(self, images: Images) -> Floats:
        index = vision.NeighbourIndex.flat(self.words_)

        def histogram(i: int) -> Floats:
            found = images.descriptors(i)
            nearest = index.search(vision.as_points(found), 1).ids
            votes = np.ones(nearest.shape, np.float32)
            return vision.average_pool(
                nearest, votes, found.xy, width=self.words, pyramid=self.pyramid
            )

        key = [digest(self.words_.tobytes().hex()), self.pyramid]
        return images.encode("coding", key, lambda shard: np.stack([histogram(i) for i in shard]))


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [Bow]
