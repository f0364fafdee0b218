import numpy as np
import pytest
from sklearn.svm import LinearSVC

from harness import vision


@pytest.fixture
def data():
    random = np.random.default_rng(0)
    labels = np.arange(300) % 4
    return np.abs(random.normal(size=(4, 30))[labels] + 2 * random.normal(size=(300, 30))), labels


@pytest.mark.parametrize("C", [0.1, 10])
def test_linear_svm_is_liblinears_solution(data, C):
    features, labels = data
    scaled = (features - features.mean(axis=0)) / np.sqrt(np.square(features).sum(axis=1).mean())
    expected = LinearSVC(C=C, tol=1e-8).fit(scaled, labels).decision_function(scaled)
    scores = vision.SvmProblem(features, labels, 4).solve(C).scores(features)
    assert np.abs(scores - expected).max() < 0.005


def test_threads_change_no_bit(data):
    one, three = (vision.SvmProblem(*data, 4, threads=n).solve(1).weights for n in (1, 3))
    assert np.array_equal(one, three)


def test_held_out_labels_do_not_reach_the_fit(data):
    features, labels = data
    fit, held_out = np.arange(200), np.arange(200, 300)
    wrong = np.concatenate([labels[fit], (labels[held_out] + 1) % 4])
    first, second = (
        vision.SvmProblem(features, y, 4).held_out_scores(fit, held_out, 1) for y in (labels, wrong)
    )
    assert np.array_equal(first, second)
    assert np.mean(first.argmax(axis=1) == labels[held_out]) > 0.3


def test_intersection_svm_is_a_linear_one_on_unary_counts(data):
    counts, labels = np.floor(data[0]), data[1]
    unary = (counts[..., None] > np.arange(counts.max())).reshape(300, -1)
    unary = unary / np.sqrt(counts.sum(axis=1).mean())
    expected = LinearSVC(C=3, tol=1e-8).fit(unary, labels).decision_function(unary)
    scores = vision.IntersectionProblem(counts, labels, 4).solve(3).scores(counts)
    assert np.abs(scores - expected).max() < 0.005
