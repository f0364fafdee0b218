"""Classifiers of vectors that are made of many trees: AdaBoost and the random forest."""

import math
from dataclasses import dataclass

import numpy as np

from harness.arrays import Bytes, Floats, Ints
from harness.parallel import thread_map
from harness.vision.trees import Tree, grow_tree


@dataclass(frozen=True)
class BoostedTrees:
    """`edges` (features, 255) cuts each feature into the 256 levels that the trees split."""

    edges: Floats
    trees: list[Tree]
    votes: Floats

    def scores(self, features: Floats) -> Floats:
        """(n, classes): each class's share of the weighted vote."""
        levels = _levels(features, self.edges)
        scores = np.zeros((len(features), self.trees[0].n_classes))
        for tree, vote in zip(self.trees, self.votes / self.votes.sum(), strict=True):
            scores[np.arange(len(scores)), tree.row_evidence(levels).argmax(axis=1)] += vote
        return scores


def boost_trees(
    features: Floats, labels: Ints, *, n_classes: int, rounds: int, seed: int
) -> BoostedTrees:
    """Boost full trees with two rows a leaf, by SAMME (Zhu et al. 2009) with resampling.

    Args:
        features: (n, d).
        labels: a class for each row, from 0.
        n_classes: the number of classes.
        rounds: the most trees.
        seed: for the resampling.

    Returns:
        The trees, with their weights.
    """
    edges = _edges(features)
    levels, n = _levels(features, edges), len(labels)
    random = np.random.default_rng(seed)
    weights, trees, votes = np.full(n, 1 / n), [], []
    for _ in range(rounds):
        tree = grow_tree(
            levels,
            labels,
            random.multinomial(n, weights),
            n_classes=n_classes,
            candidates=levels.shape[1],
            min_leaf=2,
            seed=int(random.integers(2**31)),
        )
        wrong = tree.row_evidence(levels).argmax(axis=1) != labels
        error = np.clip(weights[wrong].sum(), 0.5 / n, 1 - 0.5 / n)
        vote = np.log((1 - error) / error * (n_classes - 1))
        trees.append(tree)
        votes.append(max(vote, 1e-9))  # a tree that is no better than chance has no say
        weights = weights * np.exp(vote * wrong) if vote > 0 else np.ones(n)
        weights /= weights.sum()
    return BoostedTrees(edges, trees, np.array(votes))


def random_forest(
    features: Floats, labels: Ints, *, n_classes: int, trees: int, seed: int, threads: int = 1
) -> BoostedTrees:
    """Grow full trees on bootstrap samples, trying sqrt(d) features at a split (Breiman 2001).

    Args:
        features: (n, d).
        labels: a class for each row, from 0.
        n_classes: the number of classes.
        trees: the number of trees.
        seed: for the samples and the features.
        threads: the cores to use.

    Returns:
        The trees, with equal weights.
    """
    edges = _edges(features)
    levels, n = _levels(features, edges), len(labels)

    def grow(number: int) -> Tree:
        random = np.random.default_rng([seed, number])
        return grow_tree(
            levels,
            labels,
            np.bincount(random.integers(n, size=n), minlength=n),
            n_classes=n_classes,
            candidates=math.isqrt(levels.shape[1]),
            min_leaf=1,
            seed=int(random.integers(2**31)),
        )

    return BoostedTrees(edges, list(thread_map(grow, range(trees), threads)), np.ones(trees))


def _edges(features: Floats) -> Floats:
    return np.asarray(np.quantile(features, np.arange(1, 256) / 256, axis=0).T)


def _levels(features: Floats, edges: Floats) -> Bytes:
    columns = [
        np.searchsorted(cuts, column) for cuts, column in zip(edges, features.T, strict=True)
    ]
    return np.stack(columns, axis=1).astype(np.uint8)
