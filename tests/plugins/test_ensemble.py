import numpy as np
import pytest

import harness
from harness.methods.images import TrainingImages
from harness_methods.ensemble import Ensemble, learn_weights


class Memoriser(harness.Method):
    """Right on what it has seen, and at random elsewhere."""

    def fit(self, train):
        self.seen_ = {int(train.pixels(i).sum()): train.labels[i] for i in range(len(train))}

    def scores(self, images):
        sums = [int(images.pixels(i).sum()) for i in range(len(images))]
        return np.eye(3)[[self.seen_.get(each, each % 3) for each in sums]]


def relabelled(train, labels):
    given = {"classes": train.classes, "specimens": train.specimens, "seed": 0}
    return TrainingImages(train._source, train._numbers, train.workspace, labels=labels, **given)


def test_a_member_that_only_memorises_gets_the_smaller_weight(views):
    ensemble = Ensemble(members=[Memoriser(), harness.Registry().method("nbnn").cls()])
    ensemble.fit(views[0])
    memoriser, nbnn = views[0].workspace.choices["weights"]
    assert memoriser < nbnn


def test_on_shuffled_labels_it_scores_chance(views):
    train, nbnn, right = views[0].thinned(8), harness.Registry().method("nbnn").cls(), []
    for seed in range(8):
        labels = np.random.default_rng(seed).permutation(train.labels[::2]).repeat(2)
        ensemble = Ensemble(members=[Memoriser(), nbnn], folds=2)
        rows, scores = harness.out_of_fold_scores(ensemble, relabelled(train, labels), folds=2)
        right += (scores.argmax(axis=1) == labels[rows]).tolist()
    assert np.mean(right) == pytest.approx(1 / 3, abs=0.12)


@pytest.mark.parametrize(("specimens", "low", "high"), [(2000, 1.8, 2.2), (4, 0.7, 1.5)])
def test_the_weights_are_the_likeliest_where_there_is_evidence(specimens, low, high):
    """With unit noise, a member's right weight is the margin by which it favours the truth."""
    rng = np.random.default_rng(0)
    labels = rng.integers(5, size=specimens)
    scores = np.multiply.outer([2, 1], np.eye(5)[labels]) + rng.normal(size=(2, specimens, 5))
    good, poor = learn_weights(scores, labels, np.arange(specimens))
    assert low < good / poor < high


def test_members_take_their_own_settings(larvae):
    settings = ["members=[llc,majority]", "llc.words=16"]
    [run] = harness.evaluate("ensemble", "demo", data=larvae, folds=[0], settings=settings)
    assert (run.spec.params["llc.words"], run.spec.marks, run.errors) == (16, [], {})
    assert run.score() > 1 / 3
