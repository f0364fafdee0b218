"""Methods of known accuracy on correlated views. `pytest -s` prints the rates."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pytest

from harness.stats.uncertainty import difference_interval, intervals, p_value, tied_with_best
from harness.store.board import Board
from harness.store.records import FoldResult, Run, RunSpec, tally

TRIALS = 1000


@dataclass(frozen=True)
class Design:
    """`sizes` has the specimens of each class. Without `draws`, there are three disjoint folds."""

    sizes: tuple[int, ...]
    views: int = 1
    metric: str = "accuracy"
    draws: int = 0
    accuracy: float = 0.75

    def board(self, random):
        label_of = np.repeat(np.arange(len(self.sizes)), self.sizes)
        numbers = np.arange(len(label_of))
        specimens = np.repeat(numbers, random.integers(1, self.views + 1, len(numbers)))
        tested = [numbers[n::3] for n in range(3)]
        if self.draws:
            members = [numbers[label_of == label] for label in range(len(self.sizes))]
            tested = [
                np.concatenate([random.permutation(m)[len(m) // 3 :] for m in members])
                for _ in range(self.draws)
            ]
        folds = [
            {"train": np.arange(0), "test": np.flatnonzero(np.isin(specimens, chosen))}
            for chosen in tested
        ]
        names = list(map(str, numbers))
        return Board("b", "d", "synthetic", [], label_of[specimens], specimens, names, [], folds)

    def simulate(self, trials, handicaps):
        """For each trial, a run of each method on new specimens; and the methods' true scores."""
        random = np.random.default_rng(7)
        board, normal = self.board(random), NormalDist()
        spread = 0.5 * (self.metric == "balanced_accuracy")
        ease = normal.inv_cdf(self.accuracy) + spread * random.normal(size=len(self.sizes))
        bars = ease - np.array(handicaps)[:, None]
        shape = (trials, len(handicaps))
        # A specimen is hard for all methods, and for one; so is a view; and folds add some luck.
        hardness = random.normal(size=(trials, 1, sum(self.sizes)))
        hardness = (hardness + random.normal(size=(*shape, sum(self.sizes))))[..., board.specimens]
        hardness += random.normal(size=hardness.shape)
        predictions, true_scores = [], 0
        for number, roles in enumerate(board.folds):
            truth = board.truth(number)
            luck = random.normal(size=(*shape, len(truth)))
            noise = 0.3**0.5 * hardness[..., roles["test"]] + 0.1**0.5 * luck
            predictions.append(np.where(noise < bars[:, truth], truth, -1))
            chances = np.vectorize(normal.cdf)(bars)[:, truth]
            weights = 1 / np.bincount(truth)[truth] ** (self.metric == "balanced_accuracy")
            true_scores += chances @ weights / weights.sum() / len(board.folds)
        spec = RunSpec("r", "m", "1", "p", self.metric, {}, [], False, 0, None)
        runs = [
            Run(spec, board, [fold(n, p[place]) for n, p in enumerate(predictions)])
            for place in np.ndindex(shape)
        ]
        return runs, true_scores


def fold(number, predicted):
    return FoldResult(number, predicted, 0, 0, [], {}, {}, "")


BY_CLASS = "balanced_accuracy"
DESIGNS = {
    "150 specimens, 1-8 views": Design((50,) * 3, views=8),
    "24 specimens, 1-8 views": Design((8,) * 3, views=8),
    "60 specimens, 97% right": Design((20,) * 3, views=4, accuracy=0.97),
    "ten draws of 120 images": Design((30,) * 4, draws=10),
    "class mean, 2 per class": Design((2,) * 40, views=3, metric=BY_CLASS, draws=1),
    "class mean, 1 per class": Design((1,) * 60, metric=BY_CLASS, draws=1),
    "class mean, 1-60 per class": Design((1, 2, 3, 5, 9, 60) * 3, metric=BY_CLASS, draws=3),
}
each_design = pytest.mark.parametrize("name", DESIGNS)


def rate(what, name, events):
    print(f"\n{name}: {what} {100 * np.mean(events):.1f}%", end="")
    return np.mean(events)


def trials_of(runs, methods):
    counted = tally(runs)
    return counted.earned.reshape(-1, methods, len(counted.possible)), counted.possible


@each_design
def test_intervals_cover_the_true_score(name):
    runs, [truth] = DESIGNS[name].simulate(2 * TRIALS, [0])
    covered = [low <= truth <= high for low, high in intervals(tally(runs))]
    assert 0.93 <= rate("covered", name, covered) <= 0.985


@each_design
def test_intervals_cover_the_true_difference(name):
    runs, truths = DESIGNS[name].simulate(TRIALS, [0, 0.3])
    trials, possible = trials_of(runs, 2)
    ends = [difference_interval(first - second, possible) for first, second in trials]
    covered = [low <= truths[0] - truths[1] <= high for low, high in ends]
    assert 0.925 <= rate("difference covered", name, covered) <= 0.975


@each_design
def test_two_equal_methods_are_called_different_one_time_in_twenty(name):
    trials, _ = trials_of(DESIGNS[name].simulate(2 * TRIALS, [0, 0])[0], 2)
    called = [p_value(first - second) < 0.05 for first, second in trials]
    assert 0.025 <= rate("2 equal called different", name, called) <= 0.065


@pytest.mark.parametrize(("equal", "poor"), [(3, 0), (10, 0), (40, 0), (3, 10)])
def test_picking_the_best_of_equal_methods_does_not_set_it_apart(equal, poor):
    runs, _ = Design((100,) * 2).simulate(TRIALS, [0] * equal + [1.5] * poor)
    ties = np.array([tied_with_best(trial) for trial in trials_of(runs, equal + poor)[0]])
    name = f"{equal} equal and {poor} poor methods"
    assert 0.01 <= rate("any equal one untied", name, ~ties[:, :equal].all(axis=1)) <= 0.065
    assert not ties[:, equal:].any()


@pytest.mark.parametrize("step", [0.01, 0.05])
def test_no_row_is_set_behind_a_method_that_is_truly_worse(step):
    runs, _ = Design((100,) * 2).simulate(TRIALS, step * np.arange(10))
    trials, _ = trials_of(runs, 10)
    wronged = [not all(tied_with_best(t)[: t.sum(axis=1).round(12).argmax()]) for t in trials]
    assert rate("a better one untied", f"10 methods, {step} apart", wronged) <= 0.05


def test_a_real_gap_is_found():
    runs, truths = Design((150,) * 3, views=4).simulate(200, [0, 0.3])
    found = [tied_with_best(trial) == [True, False] for trial in trials_of(runs, 2)[0]]
    assert rate("found", f"a gap of {100 * (truths[0] - truths[1]):.0f} points", found) > 0.9
