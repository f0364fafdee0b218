import numpy as np
import pytest

from harness.models.calibration import Calibration, calibrate, specimens_needed


def batch(random, n, classes, scale=1):
    """Three views of each specimen, with errors that they share."""
    labels = random.integers(classes, size=n)
    shared = 2 * np.eye(classes)[labels] + random.normal(size=(n, classes))
    scores = shared.repeat(3, axis=0) + random.normal(0, 0.5, (3 * n, classes))
    return scale * scores + 7, np.arange(n).repeat(3), labels.repeat(3)


def on_new_specimens(calibration, scores, specimens, labels):
    answers, shares = calibration.answers(scores, specimens)
    return shares[np.arange(len(answers)), answers], answers == labels[::3]


@pytest.mark.parametrize(("classes", "scale"), [(2, 1), (9, 1e-3), (9, 1e3)])
def test_a_confidence_is_the_chance_of_being_right(classes, scale):
    random = np.random.default_rng(0)
    calibration = calibrate(*batch(random, 3000, classes, scale))
    confidences, right = on_new_specimens(calibration, *batch(random, 10_000, classes, scale))
    for part in np.array_split(np.argsort(confidences), 5):
        assert right[part].mean() == pytest.approx(confidences[part].mean(), abs=0.04)


def test_the_threshold_reaches_its_precision_on_new_specimens():
    random = np.random.default_rng(0)
    unseen, reached = batch(random, 5000, 4), []
    for _ in range(40):
        calibration = calibrate(*batch(random, 1200, 4))
        confidences, right = on_new_specimens(calibration, *unseen)
        answered = confidences >= calibration.threshold(0.95)
        reached += [right[answered].mean() >= 0.95] if answered.any() else []
    assert len(reached) >= 30
    assert np.mean(reached) >= 0.9


@pytest.mark.parametrize(("count", "threshold"), [(71, np.inf), (72, 0.5)])
def test_a_few_right_answers_vouch_for_nothing(count, threshold):
    held_out = Calibration(np.ones(2), np.linspace(0.5, 1, count), np.ones(count, bool))
    assert (held_out.threshold(0.95), specimens_needed(0.95)) == (threshold, 72)


@pytest.mark.parametrize("worst", [0.055, 0.07])
def test_a_precision_just_out_of_reach_is_vouched_for_at_most_once_in_twenty(worst):
    """Answers are wrong just over 5% of the time at any confidence, so every threshold is false."""
    random, confidences = np.random.default_rng(0), np.linspace(1, 0.5, 3000)
    errors = np.linspace(0.0501, worst, len(confidences))
    trials = [
        Calibration(np.ones(2), confidences, random.random(3000) > errors) for _ in range(600)
    ]
    assert np.mean([np.isfinite(each.threshold(0.95)) for each in trials]) <= 0.05


def test_the_answer_is_never_less_likely_than_another_class():
    scores = np.array([[1.0, 0, 0], [1, 0, 0], [0, 9, 0]])
    calibration = Calibration(np.array([0.1, 1]), np.empty(0), np.empty(0, bool))
    [answer], [shares] = calibration.answers(scores, np.zeros(3, int))
    assert (answer, shares.sum()) == (0, pytest.approx(1))
    assert shares[0] == shares[1] > shares[2]
