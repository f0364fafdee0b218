"""Dictionaries of visual words, learned from the training fold and shared through the cache."""

from collections.abc import Callable

from harness import MethodError, TrainingImages, vision
from harness.arrays import Array, Bytes, Floats
from harness.versions import stage_versions


def kmeans_words(train: TrainingImages, words: int, sample: int) -> Bytes:
    """`words` k-means centres of `sample` training descriptors, as points."""

    def learn() -> Bytes:
        points = vision.as_points(_training_sample(train, words, sample, "words"))
        return vision.kmeans(points, words, seed=train.seed, threads=train.workspace.threads)

    return _cached(train, [stage_versions("kmeans"), words, sample], learn)


def sparse_atoms(train: TrainingImages, atoms: int, sample: int, sparsity: float) -> Floats:
    """`atoms` vectors that give `sample` training descriptors good lasso codes."""

    def learn() -> Floats:
        vectors = _training_sample(train, atoms, sample, "atoms").unit_vectors()
        threads = train.workspace.threads
        return vision.learn_atoms(
            vectors, atoms, sparsity=sparsity, seed=train.seed, threads=threads
        )

    return _cached(train, [stage_versions("lasso"), atoms, sample, sparsity], learn)


def _cached(train: TrainingImages, key: object, learn: Callable[[], Array]) -> Array:
    train.descriptor_counts()  # extraction must not count as the dictionary's cost
    return train.workspace.cached("dictionary", [key, train.key, train.seed], learn, shared=True)


def _training_sample(
    train: TrainingImages, words: int, sample: int, name: str
) -> "vision.Descriptors":
    drawn = train.sample_descriptors(sample, seed=train.seed)
    if len(drawn) < words:
        raise MethodError(
            f"{words} {name} cannot be learned from {len(drawn)} training descriptors. "
            f"Lower {name} (for example --set {name}=64), or raise sample."
        )
    return drawn
