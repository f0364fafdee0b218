"""The built-in metrics: the usual ones, and those of taxonomy, confidence and counts."""

import numpy as np

from harness import Answers, Metric, hookimpl, metric
from harness.arrays import Bools, Floats, Ints
from harness.stats import LEAST_PROBABILITY, USUAL_METRICS

_RANKS = ("genus", "family", "order")


def _taxa_at(rank: str, answers: Answers) -> Ints | None:
    """A number for each class's taxon at a rank. A class with no name there stands alone."""
    if not any(rank in lineage for lineage in answers.lineages):
        return None
    names = [lineage.get(rank, number) for number, lineage in enumerate(answers.lineages)]
    numbers = {name: number for number, name in enumerate(names)}
    return np.array([numbers[name] for name in names])


def _accuracy_at(rank: str) -> Metric:
    def is_right(answers: Answers) -> Bools | None:
        taxa = _taxa_at(rank, answers)
        return None if taxa is None else taxa[answers.predicted] == taxa[answers.truth]

    is_right.__doc__ = f"The share of images whose answer lies in the right {rank}."
    needs = f"a taxonomy with the rank {rank}"
    return metric(rank.capitalize(), name=f"{rank}_accuracy", needs=needs)(is_right)


@metric("Mistake height", higher_is_better=False, is_share=False, needs="a taxonomy")
def mistake_height(answers: Answers) -> float | None:
    """How far up a mistake goes, on average: 1 in a genus, 2 a family, 3 an order, and 4 beyond."""
    by_rank = [_taxa_at(rank, answers) for rank in _RANKS]
    if all(taxa is None for taxa in by_rank):
        return None
    is_wrong = answers.predicted != answers.truth
    truth, predicted = answers.truth[is_wrong], answers.predicted[is_wrong]
    heights = np.full(len(truth), len(_RANKS) + 1)
    for height, taxa in reversed(list(enumerate(by_rank, 1))):
        if taxa is not None:
            heights[taxa[truth] == taxa[predicted]] = height
    return float(heights.mean()) if len(heights) else 0.0


@metric("Log loss", higher_is_better=False, is_share=False)
def log_loss(answers: Answers) -> Floats:
    """The mean of minus the natural logarithm of the probability that the true class was given."""
    columns = answers.true_columns
    given = np.where(columns >= 0, answers.probabilities[np.arange(len(columns)), columns], 0)
    return np.asarray(-np.log(np.clip(given, LEAST_PROBABILITY, 1)))


@metric("Count error", per="specimen", higher_is_better=False)
def count_error(answers: Answers) -> float:
    """The share of a sample's specimens that must be renamed for its counts to be right."""
    first = answers.first_views
    _, lots, sizes = np.unique(answers.lots[first], return_inverse=True, return_counts=True)
    surplus = np.zeros((len(sizes), len(answers.classes)))
    np.add.at(surplus, (lots, answers.specimen_predicted[first]), 1)
    np.add.at(surplus, (lots, answers.truth[first]), -1)
    return float(surplus.clip(0).sum() / len(first))


@hookimpl
def provide_metrics() -> list[Metric]:
    by_rank = map(_accuracy_at, _RANKS)
    return [*USUAL_METRICS.values(), *by_rank, mistake_height, log_loss, count_error]
