"""From held-out scores to confidences, and to the confidence that an answer needs."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from harness.arrays import Bools, Floats, Ints
from harness.stats.specimens import specimen_scores

LEVEL = 0.975
"""Of the one-sided bound on precision. Picking among thresholds leaves about 0.95 of it."""


@dataclass(frozen=True)
class Calibration:
    """A softmax of two terms: the views' mean standardised scores, and their mean raw scores.

    The first decides the answer. The second knows how clear it was, which standardising hides.
    `confidences` and `correct` are those of the held-out specimens.
    """

    weights: Floats
    confidences: Floats
    correct: Bools

    def answers(self, scores: Floats, specimens: Ints) -> tuple[Ints, Floats]:
        """Each specimen's class, and its probability for every class."""
        terms = _terms(scores, specimens)
        return terms[0].argmax(axis=1), special.softmax(
            np.tensordot(self.weights, terms, 1), axis=1
        )

    def threshold(self, precision: float) -> float:
        """The lowest confidence above which the held-out precision is surely `precision`.

        "Surely" is Clopper and Pearson's lower bound. Infinite if there is no such confidence.
        """
        order = np.argsort(-self.confidences, kind="stable")
        confidences, right = self.confidences[order], np.cumsum(self.correct[order])
        wrong = np.arange(1, len(right) + 1) - right
        bound = special.betaincinv(np.maximum(right, 1e-9), wrong + 1, 1 - LEVEL)
        is_cut = np.append(np.diff(confidences) < 0, True)  # equal confidences go together
        return float(confidences[is_cut & (bound >= precision)].min(initial=math.inf))


def calibrate(scores: Floats, specimens: Ints, labels: Ints) -> Calibration:
    """From held-out scores (images, classes), and each image's specimen and true class."""
    terms, truth = _terms(scores, specimens), labels[np.unique(specimens, return_index=True)[1]]
    spreads = np.array([term.std() or 1 for term in terms])
    # As Platt does: without it, a few specimens that are all right would give certainty.
    doubt, n_classes = 1 / (len(truth) + 2), scores.shape[1]
    wanted = np.where(truth[:, None] == np.arange(n_classes), 1 - doubt, doubt / (n_classes - 1))

    def loss(weights: Floats) -> float:
        logits = np.tensordot(weights / spreads, terms, 1)
        return float(-np.sum(wanted * special.log_softmax(logits, axis=1)) / len(truth))

    weights = optimize.minimize(loss, np.ones(2), bounds=[(0, 100)] * 2).x / spreads
    answers, shares = Calibration(weights, np.empty(0), np.empty(0, bool)).answers(
        scores, specimens
    )
    return Calibration(weights, shares[np.arange(len(answers)), answers], answers == truth)


def specimens_needed(precision: float) -> int:
    """How many held-out answers, all right, it takes to be sure of this precision."""
    return math.ceil(math.log(1 - LEVEL) / math.log(precision))


def _terms(scores: Floats, specimens: Ints) -> Floats:
    _, number, views = np.unique(specimens, return_inverse=True, return_counts=True)
    raw = np.zeros((len(views), scores.shape[1]))
    np.add.at(raw, number, scores - scores.mean(axis=1, keepdims=True))
    return np.stack([specimen_scores(scores, specimens), raw / views[:, None]])
