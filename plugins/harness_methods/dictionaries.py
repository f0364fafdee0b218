"""Dictionary stages: from the training fold to visual words (Lin 2013, section 2.4)."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from harness import HarnessError, Stage, TrainingImages, hookimpl, stage, vision
from harness.arrays import Bytes, Floats
from harness_methods._dictionaries import training_sample
from harness_methods._parameters import LEAVES, Count, Sample, Sparsity, Words


@stage("dictionary", uses=["kmeans", "neighbours"])
def kmeans(train: TrainingImages, *, words: Words = 1024, sample: Sample = 200_000) -> Bytes:
    """The centres of k-means."""
    points = vision.as_points(vision.Descriptors.join(training_sample(train, sample, words=words)))
    threads, device = train.workspace.threads, train.workspace.device
    return vision.kmeans(points, words, seed=train.seed, threads=threads, device=device)


@stage("dictionary")
def random(train: TrainingImages, *, words: Words = 1024) -> Bytes:
    """Training descriptors drawn at random (Coates & Ng 2011)."""
    return vision.Descriptors.join(training_sample(train, words, words=words)).values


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
    labels = np.repeat(train.labels, [len(part) for part in parts])
    drawn = vision.Descriptors.join(parts)
    return vision.clustering_forest(drawn, labels, words, trees=word_trees, seed=train.seed)


@hookimpl
def provide_stages() -> list[Stage]:
    return [kmeans, random, hierarchical, sparse, forest]
