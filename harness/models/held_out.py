"""What a stored run made of the specimens that it tested."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from harness.arrays import Floats, Ints
from harness.models.calibration import Calibration, calibrate
from harness.stats.dealing import OutOfFold, gather_scores
from harness.store.records import ClassScores, Run


def held_out_scores(run: Run, by_fold: Mapping[int, ClassScores]) -> OutOfFold:
    """Each image that was tested, with its scores in the first fold that tested it."""

    def stored(fold: int, _: Ints) -> Floats:
        own = by_fold[fold]
        full = np.repeat(own.values.min(axis=1, keepdims=True), len(run.board.classes), axis=1)
        full[:, own.classes] = own.values
        return full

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
