"""What takes a fold's class scores to work out. It is worked out once, as the fold is stored."""

from typing import Any

from harness.stats.metrics import are_probabilities, reliability_sums
from harness.stats.usual_metrics import specimen_accuracy, top5_accuracy
from harness.store.board import Board, ClassScores
from harness.store.records import FoldResult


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
    answers = board.answers(fold.fold, fold.predicted, scores=lambda: scores)
    if board.withholds_taxa:
        answers = answers.subset(answers.true_columns >= 0)
    confidence, is_right = answers.probabilities.max(axis=1), answers.truth == answers.predicted
    return {
        **{metric.name: metric(answers) for metric in (top5_accuracy, specimen_accuracy)},
        "reliability": reliability_sums(confidence, is_right).tolist(),
        "is_fitted": not are_probabilities(scores.values),
    }
