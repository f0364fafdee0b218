"""Dictionaries of visual words, learned from the training fold and shared through the cache."""

from harness import MethodError, TrainingImages, vision
from harness.arrays import Bytes
from harness.versions import stage_versions


def kmeans_words(train: TrainingImages, words: int, sample: int) -> Bytes:
    """`words` k-means centres of `sample` training descriptors, as points."""

    def learn() -> Bytes:
        points = vision.as_points(_training_sample(train, words, sample))
        return vision.kmeans(points, words, seed=train.seed, threads=train.workspace.threads)

    key = ["kmeans", stage_versions("kmeans"), train.key, words, sample, train.seed]
    train.descriptor_counts()  # extraction must not count as the dictionary's cost
    return train.workspace.cached("dictionary", key, learn, shared=True)


def _training_sample(train: TrainingImages, words: int, sample: int) -> "vision.Descriptors":
    drawn = train.sample_descriptors(sample, seed=train.seed)
    if len(drawn) < words:
        raise MethodError(
            f"{words} words cannot be learned from {len(drawn)} training descriptors. "
            "Lower words (for example --set words=64), or raise sample."
        )
    return drawn
