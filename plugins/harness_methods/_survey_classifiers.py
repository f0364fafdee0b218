"""What the topic model and SVM-KNN learn."""

from dataclasses import dataclass

import numpy as np

from harness import saveable, vision
from harness.arrays import Floats, Ints

_INFERENCE_ROUNDS = 30


@saveable(name="harness.Topics")
@dataclass(frozen=True)
class Topics:
    """Latent Dirichlet allocation.

    Attributes:
        scale: turns an image's vector into counts of words.
        words: (topics, words), exp of each word's expected log probability in each topic.
    """

    scale: float
    words: Floats

    def roots_of_shares(self, features: Floats) -> Floats:
        """(n, topics), by the variational updates of Blei, Ng & Jordan (2003)."""
        from scipy.special import digamma

        counts, prior = features * self.scale, 1 / len(self.words)
        weights = np.ones((len(features), len(self.words)))
        for _ in range(_INFERENCE_ROUNDS):
            expected = np.exp(digamma(weights))
            weights = prior + expected * (counts / (expected @ self.words + 1e-100) @ self.words.T)
        return np.asarray(np.sqrt(weights / weights.sum(axis=1, keepdims=True)))


@saveable(name="harness.TopicSvm")
@dataclass(frozen=True)
class TopicSvm:
    topics: Topics
    svm: "vision.LinearSvm | vision.IntersectionSvm"

    def scores(self, features: Floats) -> Floats:
        return self.svm.scores(self.topics.roots_of_shares(features))


@saveable(name="harness.LocalSvm")
@dataclass(frozen=True)
class LocalSvm:
    """The training vectors. Each image to score gets an SVM of the `neighbours` nearest."""

    features: Floats
    labels: Ints
    n_classes: int
    neighbours: int
    cost: float

    def scores(self, features: Floats) -> Floats:
        lengths = np.einsum("ij,ij->i", self.features, self.features)
        scores = np.empty((len(features), self.n_classes))
        for row, vector in enumerate(features):
            distances = lengths - 2 * (self.features @ vector)
            near = np.argsort(distances, kind="stable")[: self.neighbours]
            problem = vision.SvmProblem(self.features[near], self.labels[near], self.n_classes)
            scores[row] = problem.solve(self.cost).scores(vector[None])[0]
        return scores
