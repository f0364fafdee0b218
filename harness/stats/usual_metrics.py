"""The metrics that protocols rank by, and those that every row of a board reports."""

import numpy as np

from harness.arrays import Bools, Floats
from harness.stats import metrics
from harness.stats.answers import Answers, Metric, metric

_OPEN_SET = "the protocol open-set"
_FALSE_ALARMS = 0.1


@metric("Accuracy")
def accuracy(answers: Answers) -> Bools:
    """The share of test images that are right."""
    return np.asarray(answers.predicted == answers.truth)


@metric("Class mean", per="class")
def balanced_accuracy(answers: Answers) -> Bools:
    """The mean recall of the classes."""
    return np.asarray(answers.predicted == answers.truth)


@metric("Macro F1")
def macro_f1(answers: Answers) -> float:
    """The mean F1 of the classes."""
    return metrics.macro_f1(answers.truth, answers.predicted)


@metric("Top-5")
def top5_accuracy(answers: Answers) -> Bools:
    """The share of images whose class is among the five best."""
    return metrics.in_top_k(answers.truth, answers.predicted, answers.scores, answers.trained, 5)


@metric("Per specimen", per="specimen")
def specimen_accuracy(answers: Answers) -> Bools:
    """The accuracy once each specimen's views are combined."""
    return np.asarray(answers.specimen_predicted == answers.truth)


@metric("AUROC", per="specimen", needs=_OPEN_SET, sees_untrained=True)
def auroc(answers: Answers) -> float | None:
    """The chance that an untrained taxon's specimen gets a higher novelty than a trained one's."""
    if (sides := _novelties(answers)) is None:
        return None
    trained, untrained = sides
    below = [np.searchsorted(trained, untrained, side) for side in ("left", "right")]
    return float(np.mean(below) / len(trained))


@metric("Flagged", per="specimen", needs=_OPEN_SET, sees_untrained=True)
def flagged(answers: Answers) -> float | None:
    """The share of untrained specimens over the limit that flags a tenth of the trained ones."""
    if (sides := _novelties(answers)) is None:
        return None
    trained, untrained = sides
    return float(np.mean(untrained > trained[-1 - int(_FALSE_ALARMS * len(trained))]))


def _novelties(answers: Answers) -> tuple[Floats, Floats] | None:
    """Of the specimens of trained taxa, in ascending order, and of the others."""
    if answers.novelty is None:
        return None
    first = answers.first_views
    novelty, is_trained = answers.novelty[first], answers.true_columns[first] >= 0
    if is_trained.all() or not is_trained.any():
        return None
    return np.sort(novelty[is_trained]), novelty[~is_trained]


USUAL_METRICS: dict[str, Metric] = {
    each.name: each
    for each in (
        *(accuracy, balanced_accuracy, macro_f1, top5_accuracy, specimen_accuracy),
        *(auroc, flagged),
    )
}
"""By name. Plugins provide others, which `Registry.metric` finds."""
