"""One run's metrics and mistakes, derived from what is stored."""

from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from harness import Problem, Run
from harness.arrays import Ints
from harness.stats import METRICS, bins_of, calibration_error, confusion, macro_f1
from harness.store import Board, DamagedScoresError
from harness_leaderboard.ranking import Row, mean
from harness_leaderboard.results import Results

METRIC_NAMES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Class mean",
    "macro_f1": "Macro F1",
    "top5_accuracy": "Top-5",
    "specimen_accuracy": "Per specimen",
}


class Confused(NamedTuple):
    """How many tests of the class `truth` were answered with `predicted`."""

    truth: int
    predicted: int
    times: int


def fold_metrics(run: Run, results: Results) -> dict[str, list[float]]:
    """Each of `METRIC_NAMES` on each finished fold. Damaged scores leave the last two empty."""
    board = run.board
    values: dict[str, list[float]] = {name: [] for name in METRIC_NAMES}
    for name, measure in {**METRICS, "macro_f1": macro_f1}.items():
        values[name] = [measure(board.truth(fold.fold), fold.predicted) for fold in run.folds]
    for measured in _fold_measures(run, results, warn=True):
        for name in ("top5_accuracy", "specimen_accuracy"):
            values[name].append(measured[name])
    return values


def metrics(run: Run, results: Results | None = None) -> dict[str, float | None]:
    """Work out every metric of a run.

    Args:
        run: a stored run.
        results: where its scores are. The default is the user's database and the reference runs.

    Returns:
        Each metric's mean over folds as `NAME`, and its deviation as `NAME_deviation`.
    """
    return summarised(fold_metrics(run, results or Results()))


def row_metrics(row: Row, results: Results) -> dict[str, float | None]:
    """The mean of `metrics` over a row's seeds."""
    each = [metrics(run, results) for run in row.runs]
    return {name: mean(own[name] for own in each) for name in each[0]}


def calibration(run: Run, results: Results) -> dict[str, Any] | None:
    """The expected calibration `error` and its `bins`. `is_fitted` unless it gave probabilities."""
    if not (by_fold := _fold_measures(run, results, warn=False)):
        return None
    bins = bins_of(np.sum([each["reliability"] for each in by_fold], axis=0))
    return {
        "error": calibration_error(bins),
        "is_fitted": any(each["is_fitted"] for each in by_fold),
        "bins": [each._asdict() for each in bins],
    }


def telling_metrics(board: Board) -> list[str]:
    """Top-5 says nothing with five classes, and per specimen nothing new without views."""
    idle = {
        "top5_accuracy": len(board.classes) <= 5,
        "specimen_accuracy": len(board.specimen_names) == len(board.labels),
    }
    return [name for name in METRIC_NAMES if not idle.get(name)]


def tests_of(run: Run) -> tuple[Ints, Ints]:
    """The image number and the predicted class of every test, over the finished folds."""
    nothing = np.empty(0, np.int64)
    images = [run.board.folds[fold.fold]["test"] for fold in run.folds]
    predicted = [fold.predicted for fold in run.folds]
    return np.concatenate([nothing, *images]), np.concatenate([nothing, *predicted])


def confusion_matrix(run: Run) -> Ints:
    """Count a run's tests by their true and their predicted class.

    Args:
        run: its finished folds are summed.

    Returns:
        A row for each true class, and a column for each predicted one.
    """
    images, predicted = tests_of(run)
    return confusion(run.board.labels[images], predicted, len(run.board.classes))


def most_confused(matrix: Ints, limit: int = 8) -> list[Confused]:
    """By share of the true class, so that large classes do not fill the list.

    The share is taken of five tests more than the class has, or a lone test would lead it.
    """
    truth, predicted = np.nonzero(matrix * ~np.eye(len(matrix), dtype=bool))
    counts = matrix[truth, predicted]
    worst = np.argsort(-counts / (matrix.sum(axis=1)[truth] + 5), kind="stable")[:limit]
    return [Confused(int(truth[n]), int(predicted[n]), int(counts[n])) for n in worst]


def _fold_measures(run: Run, results: Results, *, warn: bool) -> list[dict[str, Any]]:
    try:
        return results.measures(run)
    except DamagedScoresError as error:
        if warn:
            message = f"{error} Until then it has no top-5, specimen accuracy or calibration."
            Problem("damaged results", message).report()
        return []


def summarised(by_fold: dict[str, list[float]]) -> dict[str, float | None]:
    summary: dict[str, float | None] = {}
    for name, values in by_fold.items():
        summary[name] = fmean(values) if values else None
        summary[f"{name}_deviation"] = float(np.std(values, ddof=1)) if len(values) > 1 else None
    return summary
