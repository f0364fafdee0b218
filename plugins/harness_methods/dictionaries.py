"""Dictionary stages: from the training fold to visual words (Lin 2013, section 2.4)."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from harness import HarnessError, MethodError, Stage, TrainingImages, hookimpl, stage, vision
from harness.arrays import Bytes, Floats, Ints
from harness_methods._parameters import LEAVES, MERGED, Count, Positive, Sample, Sparsity, Words


def training_sample(train: TrainingImages, sample: int, **size: int) -> "list[vision.Descriptors]":
    """A part for each image. `size` names the parameter that needs so many descriptors."""
    [(name, needed)] = size.items()
    parts = train.sample_by_image(sample, seed=train.seed)
    if (drawn := sum(map(len, parts))) < needed:
        raise MethodError(
            f"{needed} {name} cannot be learned from {drawn} training descriptors. "
            f"Lower {name} (for example --set {name}=64), or "
            + ("raise sample." if drawn == sample else "lower step.")
        )
    return parts


@stage("dictionary", uses=["kmeans", "neighbours"])
def kmeans(train: TrainingImages, *, words: Words = 1024, sample: Sample = 200_000) -> Bytes:
    """The centres of k-means."""
    points = vision.as_points(vision.Descriptors.join(training_sample(train, sample, words=words)))
    return _centres(train, points, words)


@stage("dictionary")
def random(train: TrainingImages, *, words: Words = 1024) -> Bytes:
    """Training descriptors drawn at random (Coates & Ng 2011)."""
    return vision.Descriptors.join(training_sample(train, words, words=words)).as_bytes()


@stage("dictionary", uses=["kmeans", "neighbours"])
def hierarchical(
    train: TrainingImages,
    *,
    words: Words = 1024,
    sample: Sample = 200_000,
    branches: Annotated[int, Field(ge=2), "Children of each node."] = 10,
) -> "vision.VocabularyTree":
    """The leaves of a tree of k-means (Nistér & Stewénius 2006)."""
    drawn = vision.Descriptors.join(training_sample(train, sample, words=words))
    threads, device = train.workspace.threads, train.workspace.device
    return vision.vocabulary_tree(
        drawn, words, branches=branches, seed=train.seed, threads=threads, device=device
    )


@stage("dictionary", uses=["lasso"])
def sparse(
    train: TrainingImages,
    *,
    atoms: Words = 1024,
    sample: Sample = 200_000,
    sparsity: Sparsity = 0.15,
) -> Floats:
    """Atoms that give good lasso codes (Mairal et al. 2009)."""
    vectors = vision.Descriptors.join(training_sample(train, sample, atoms=atoms)).unit_vectors()
    threads = train.workspace.threads
    return vision.learn_atoms(vectors, atoms, sparsity=sparsity, seed=train.seed, threads=threads)


def _a_word_per_tree(values: Mapping[str, Any]) -> None:
    if values["word_trees"] > values["words"]:
        raise HarnessError("dictionary=forest needs a word for each tree. Lower word_trees.")


@stage("dictionary", gives=[LEAVES], uses=["trees"], check=_a_word_per_tree)
def forest(
    train: TrainingImages,
    *,
    words: Words = 1024,
    sample: Sample = 200_000,
    word_trees: Annotated[Count, "Trees that share the words."] = 5,
) -> "vision.ClusteringForest":
    """The leaves of random trees that separate the classes (Moosmann et al. 2006)."""
    parts = training_sample(train, sample, words=words)
    drawn, labels = vision.Descriptors.join(parts), _labels_of(parts, train)
    return vision.clustering_forest(drawn, labels, words, trees=word_trees, seed=train.seed)


@stage("dictionary")
def radius(
    train: TrainingImages,
    *,
    words: Words = 1024,
    sample: Sample = 200_000,
    radius: Annotated[Positive, "Of a word's cluster, between unit vectors."] = 0.4,
) -> Bytes:
    """Modes of the descriptors that lie near no earlier word (Jurie & Triggs 2005)."""
    values = vision.Descriptors.join(training_sample(train, sample, words=words)).as_bytes()
    return vision.radius_clusters(values, words, radius=radius * vision.UNIT, seed=train.seed)


@stage("dictionary", gives=[MERGED], uses=["kmeans", "neighbours"])
def merged(
    train: TrainingImages,
    *,
    words: Words = 1024,
    sample: Sample = 200_000,
    merge: Annotated[Count, "Centres of k-means for each word that is left."] = 2,
) -> "vision.MergedWords":
    """Centres of k-means, merged to keep most information on the class (Fulkerson et al. 2008)."""
    parts = training_sample(train, sample, words=words)
    points = vision.as_points(vision.Descriptors.join(parts))
    centres = _centres(train, points, min(words * merge, len(points)))
    index = vision.NeighbourIndex.flat(centres)
    nearest = index.search(points, 1, threads=train.workspace.threads).ids[:, 0]
    counts = np.zeros((len(centres), len(train.classes)), np.int64)
    np.add.at(counts, (nearest, _labels_of(parts, train)), 1)
    return vision.MergedWords(centres, vision.merge_by_information(counts, words))


@stage("dictionary", uses=["kmeans", "neighbours"])
def per_class(train: TrainingImages, *, words: Words = 1024, sample: Sample = 200_000) -> Bytes:
    """The centres of k-means in each class, which share the words equally."""
    if words < len(train.classes):
        raise MethodError(
            f"dictionary=per-class needs a word for each of {len(train.classes)} classes. "
            "Raise words."
        )
    centres = []
    for label, own in enumerate(np.array_split(np.arange(words), len(train.classes))):
        wanted = max(sample // len(train.classes), len(own))
        drawn = train.subset(train.labels == label).sample_descriptors(wanted, seed=train.seed)
        if len(drawn):
            centres.append(_centres(train, vision.as_points(drawn), min(len(own), len(drawn))))
    if not centres:
        raise MethodError("No training image has a descriptor. Lower min_contrast or patches.")
    return np.concatenate(centres)


def _centres(train: TrainingImages, points: Bytes, count: int) -> Bytes:
    threads, device = train.workspace.threads, train.workspace.device
    return vision.kmeans(points, count, seed=train.seed, threads=threads, device=device)


def _labels_of(parts: "list[vision.Descriptors]", train: TrainingImages) -> Ints:
    return np.repeat(train.labels, [len(part) for part in parts])


@hookimpl
def provide_stages() -> list[Stage]:
    return [kmeans, random, hierarchical, sparse, forest, radius, merged, per_class]
