import numpy as np
import pytest
from scipy import special

from harness.stats import abundance
from harness.stats.abundance import Correction, estimate_counts, fit_correction

TRAINED = np.array([0.5, 0.3, 0.1, 0.1])


def classified(rng, labels):
    """Exact probabilities under the training shares, for a classifier that is often wrong."""
    signals = 1.5 * np.eye(4)[labels] + rng.normal(size=(len(labels), 4))
    return special.softmax(1.5 * signals + np.log(TRAINED), axis=1)


def test_it_beats_plain_counting_under_shifted_shares_and_its_intervals_cover():
    rng = np.random.default_rng(0)
    known, truth = rng.choice(4, 600, p=TRAINED), rng.multinomial(80, rng.dirichlet([0.5] * 4, 40))
    labels, samples = np.tile(np.arange(4), 40).repeat(truth.ravel()), np.arange(40).repeat(80)
    shares, correction = classified(rng, labels), fit_correction(classified(rng, known), known)
    plain = np.zeros_like(truth)
    np.add.at(plain, (samples, shares.argmax(axis=1)), 1)
    found = estimate_counts(
        shares, samples, np.ones(len(labels)), np.zeros((40, 5), int), correction
    )
    mean, low, high = (each[:, :4] for each in found)
    assert np.abs(mean - truth).mean() < 0.5 * np.abs(plain - truth).mean()
    assert np.mean((low <= truth) & (truth <= high)) >= 0.9
    assert np.mean(high - low) < 6 * np.sqrt(np.mean((mean - truth) ** 2))
    assert mean.sum(axis=1) == pytest.approx(80)


def test_settled_specimens_are_certain_and_sway_the_open_ones():
    shares, belongs = np.full((11, 2), 0.5), np.append(np.ones(10), 0)
    found = estimate_counts(
        shares,
        np.zeros(11, int),
        belongs,
        np.array([[50, 0, 0]]),
        Correction(1.0, np.zeros(2), np.zeros((2, 2))),
    )
    assert found.mean[0] == pytest.approx([60, 0, 1], abs=0.5)
    assert found.low[0, 0] >= 50


def test_classes_are_added_up_by_group_in_every_block_of_samples(monkeypatch):
    monkeypatch.setattr(abundance, "_CELLS_TOGETHER", 8)
    shares, samples = np.tile([0.5, 0.0, 0.5], (15, 1)), np.arange(5).repeat(range(1, 6))
    correction, groups = Correction(1.0, np.zeros(3), np.zeros((3, 3))), np.array([1, 0, 1, 0])
    found = estimate_counts(shares, samples, np.ones(15), np.zeros((5, 4), int), correction, groups)
    assert found.low.tolist() == found.high.tolist() == [[0, n] for n in range(1, 6)]
