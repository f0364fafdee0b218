"""One run's metrics and mistakes, derived from what is stored."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from harness import Metric, Problem, Registry, Run
from harness.arrays import Ints
from harness.stats import USUAL_METRICS, bins_of, calibration_error, confusion
from harness.store import Board, DamagedScoresError
from harness_leaderboard.ranking import Row, mean
from harness_leaderboard.results import Results
from harness_leaderboard.scoring import fold_scores

_STORED = ("top5_accuracy", "specimen_accuracy")


class Confused(NamedTuple):
    """How many tests of the class `truth` were answered with `predicted`."""

    truth: int
    predicted: int
    times: int


def usual_metrics(board: Board) -> list[Metric]:
    """Those that every row reports. They take no reading of class scores."""
    return [each for each in USUAL_METRICS.values() if board.withholds_taxa or not each.needs]


def fold_metrics(
    run: Run, results: Results, further: Iterable[Metric] = ()
) -> dict[str, list[float]]:
    """The usual metrics on each finished fold, and those of `further` that apply to the run.

    A usual one is empty if the run joins views and it is per image, or if it needs damaged scores.
    """
    answers, stored = run.answers(results.scores), _fold_measures(run, results, warn=True)

    def measured(metric: Metric) -> list[float]:
        if metric.name in _STORED and run.is_measured_by(metric):
            return [each[metric.name] for each in stored]
        try:
            return fold_scores(metric, run, answers)
        except DamagedScoresError:
            return []

    values = {metric.name: measured(metric) for metric in usual_metrics(run.board)}
    others = {metric.name: measured(metric) for metric in further if metric.name not in values}
    return values | {name: own for name, own in others.items() if own}


def metrics(
    run: Run, results: Results | None = None, *, registry: Registry | None = None
) -> dict[str, float | None]:
    """Work out a run's metrics.

    Args:
        run: a stored run.
        results: where its scores are. The default is the user's database and the reference runs.
        registry: adds each of its metrics that applies, such as the log loss, to the usual ones.

    Returns:
        Each metric's mean over folds as `NAME`, and its deviation as `NAME_deviation`.
    """
    return summarised(fold_metrics(run, results or Results(), registry.metrics if registry else ()))


def row_metrics(
    row: Row, results: Results, further: Sequence[Metric] = ()
) -> dict[str, float | None]:
    """The mean of `metrics` over a row's seeds, with the metric that it is ranked by."""
    each = [summarised(fold_metrics(run, results, further)) for run in row.runs]
    ranking = {row.metric.name: row.score, f"{row.metric.name}_deviation": row.deviation}
    return {name: mean(own.get(name) for own in each) for name in each[0]} | ranking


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


def telling_metrics(board: Board, known: Iterable[Metric], measured: Iterable[str]) -> list[Metric]:
    """Of `known`, those that have been `measured` and tell something new on this board."""
    idle = {
        "top5_accuracy": len(board.classes) <= 5,
        "specimen_accuracy": len(board.specimen_names) == len(board.labels),
    }
    names = {name for name in measured if not idle.get(name)}
    return [metric for metric in known if metric.name in names]


def tests_of(run: Run) -> tuple[Ints, Ints]:
    """The image number and the predicted class of every test, over the finished folds.

    Those of withheld taxa are left out, since no answer for them could be right.
    """
    nothing: Ints = np.empty(0, np.int64)
    board, images, predicted = run.board, [nothing], [nothing]
    for fold in run.folds:
        counts = (
            np.isin(board.truth(fold.fold), board.trained[fold.fold])
            if board.withholds_taxa
            else ...
        )
        images.append(board.folds[fold.fold]["test"][counts])
        predicted.append(fold.predicted[counts])
    return np.concatenate(images), np.concatenate(predicted)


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
