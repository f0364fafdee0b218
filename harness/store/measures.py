"""What takes a fold's class scores to work out. It is worked out once, as the fold is stored."""

from typing import Any

import numpy as np

from harness.stats.metrics import (
    are_probabilities,
    confidences,
    reliability_sums,
    top_k_accuracy,
)
from harness.stats.specimens import specimen_accuracy
from harness.store.records import Board, ClassScores, FoldResult


def measure_fold(board: Board, fold: FoldResult, scores: ClassScores) -> dict[str, Any]:
    """Work out a fold's `measures`, for one that does not come with them.

    Args:
        board: the run's.
        fold: one of its folds.
        scores: that fold's.

    Returns:
        `top5_accuracy`, `specimen_accuracy`, the `reliability` sums, and `is_fitted`, which says
        that the scores were no probabilities and needed a temperature.
    """
    truth, specimens = board.truth(fold.fold), board.tested_specimens(fold.fold)
    answers = truth, fold.predicted, scores.values, scores.classes
    if is_fitted := not are_probabilities(scores.values):
        columns = np.full(len(board.classes), -1)
        columns[scores.classes] = np.arange(len(scores.classes))
        confidence = confidences(scores.values, columns[truth], specimens)
    else:
        confidence = scores.values.max(axis=1)
    return {
        "top5_accuracy": top_k_accuracy(*answers, 5),
        "specimen_accuracy": specimen_accuracy(*answers, specimens),
        "reliability": reliability_sums(confidence, truth == fold.predicted).tolist(),
        "is_fitted": is_fitted,
    }
