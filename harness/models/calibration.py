"""From a run's held-out scores to confidences, and to the confidence that an answer needs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import optimize, special

from harness.arrays import Bools, Floats, Ints
from harness.stats.dealing import OutOfFold, gather_scores
from harness.stats.specimens import mean_over_views, specimen_scores
from harness.store.board import ClassScores
from harness.store.records import Run

LEVEL = 0.975
"""Of each of a threshold's two series of tests, so that together they have 0.95."""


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
        answers = terms[0].argmax(axis=1)
        shares = special.softmax(np.tensordot(self.weights, terms, 1), axis=1)
        for row in np.flatnonzero(shares.argmax(axis=1) != answers):
            _level_with(shares[row], answers[row])
        return answers, shares

    def threshold(self, precision: float) -> float:
        """A confidence above which, with 95% confidence, new answers have this precision.

        Trying every threshold would let one pass by luck. So thresholds are tested in a fixed
        order, by Clopper and Pearson's bound, until one fails (Angelopoulos et al. 2021). One
        series starts where the confidences alone promise the best chance, and one with half of
        all the answers. Infinite if neither passes its first test.
        """
        order = np.argsort(-self.confidences, kind="stable")
        confidences, wrong = self.confidences[order], np.cumsum(~self.correct[order])
        # Equal confidences go together.
        ends = np.flatnonzero(np.append(np.diff(confidences) < 0, True)) + 1
        counts = ends[np.searchsorted(ends, _counts_to_test(len(order), precision))]
        passes = special.bdtr(wrong[counts - 1], counts, 1 - precision) <= 1 - LEVEL
        expected = np.cumsum(1 - confidences)[counts - 1]
        chances = special.pdtr(np.floor(special.bdtrik(1 - LEVEL, counts, 1 - precision)), expected)
        starts = np.nan_to_num(chances).argmax(), np.searchsorted(counts, len(order) / 2)
        passed = [counts[start:][np.logical_and.accumulate(passes[start:])] for start in starts]
        return float(confidences[np.concatenate(passed) - 1].min(initial=math.inf))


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


def _counts_to_test(total: int, precision: float) -> Ints:
    """Each number of answers that can bear one more error than the one before, and the total."""
    errors = np.arange(math.ceil(total * (1 - precision)) + 1)
    least = np.ceil(special.bdtrin(errors, 1 - LEVEL, 1 - precision)).astype(np.int64)
    return np.append(least[least < total], total)


def _level_with(shares: Floats, answer: int) -> None:
    """Where the two terms disagree, the answer and the classes above it share their mean."""
    pooled = [answer]
    for rival in np.argsort(-shares):
        if rival != answer and shares[rival] > shares[pooled].mean():
            pooled.append(rival)
    shares[pooled] = shares[pooled].mean()


def _terms(scores: Floats, specimens: Ints) -> Floats:
    raw = mean_over_views(scores - scores.mean(axis=1, keepdims=True), specimens)
    return np.stack([specimen_scores(scores, specimens), raw])


def held_out_scores(run: Run, by_fold: Mapping[int, ClassScores]) -> OutOfFold:
    """Each image that was tested, with its scores in the first fold that tested it."""

    def stored(fold: int, _: Ints) -> Floats:
        return by_fold[fold].of_classes(np.arange(len(run.board.classes)))

    return gather_scores(((f.fold, run.board.folds[f.fold]["test"]) for f in run.folds), stored)


@dataclass(frozen=True)
class HeldOut:
    """`specimens`, `labels`, `answers` and `shares` have a row for each tested specimen.

    Attributes:
        by_specimen, by_image: the calibrations for several views, and for one.
        specimens: their numbers on the board.
        shares: their probability for every class.
    """

    images: OutOfFold
    by_specimen: Calibration
    by_image: Calibration
    specimens: Ints
    labels: Ints
    answers: Ints
    shares: Floats

    @classmethod
    def of(cls, run: Run, by_fold: Mapping[int, ClassScores]) -> Self:
        images = rows, scores = held_out_scores(run, by_fold)
        specimens, labels = run.board.specimens[rows], run.board.labels[rows]
        by_specimen = calibrate(scores, specimens, labels)
        # Views are alike, and must not count twice.
        numbers, first = np.unique(specimens, return_index=True)
        by_image = calibrate(scores[first], numbers, labels[first])
        answers, shares = by_specimen.answers(scores, specimens)
        return cls(images, by_specimen, by_image, numbers, labels[first], answers, shares)
