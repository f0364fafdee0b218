import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sklearn

from harness.stats.metrics import confusion, macro_f1, top_k_accuracy
from harness.stats.specimens import specimen_accuracy, specimen_scores
from harness.stats.uncertainty import difference_interval, p_value, tied_with_best
from harness.store.board import ClassScores

CLASSES = np.arange(9)


@pytest.fixture
def scored():
    random = np.random.default_rng(0)
    specimens = random.permutation(np.arange(200) % 70) * 3
    truth = specimens // 3 % 8  # the last class is predicted, but never true
    return truth, random.normal(size=(200, 9)) + np.eye(9)[truth], specimens


def test_the_metrics_agree_with_scikit_learn(scored):
    truth, scores, _ = scored
    predicted = scores.argmax(axis=1)
    assert macro_f1(truth, predicted) == pytest.approx(
        sklearn.f1_score(truth, predicted, average="macro")
    )
    assert np.array_equal(
        confusion(truth, predicted, 9), sklearn.confusion_matrix(truth, predicted)
    )
    assert top_k_accuracy(truth, predicted, scores, CLASSES, 5) == pytest.approx(
        sklearn.top_k_accuracy_score(truth, scores, k=5, labels=CLASSES)
    )


def test_equal_scores_favour_the_first_columns_and_an_untrained_class_is_wrong():
    trained = CLASSES[1:]
    assert top_k_accuracy(CLASSES, np.ones(9, int), np.zeros((9, 8)), trained, 5) == 5 / 9
    assert top_k_accuracy(CLASSES, np.ones(9, int), np.zeros((9, 8)), trained, 20) == 8 / 9


def test_rounded_scores_never_overrule_the_predicted_label():
    """As an earlier harness stored [1, 1 + 1e-12, 0]."""
    stored, predicted = ClassScores(CLASSES[:3], np.array([[1.0, 1, 0]] * 2)), np.array([1, 1])
    for truth in (0, 1):
        labels = np.full(2, truth), predicted, stored.values, stored.classes
        assert top_k_accuracy(*labels, 1) == specimen_accuracy(*labels, np.zeros(2, int)) == truth


def test_a_specimens_scores_are_the_mean_of_its_standardised_views(scored):
    truth, scores, specimens = scored
    names = np.unique(specimens)
    expected = np.array([stats.zscore(scores[specimens == n], axis=1).mean(axis=0) for n in names])
    scales = np.logspace(-200, 300, 200)[:, None]
    assert specimen_scores((scores + 5) * scales, specimens) == pytest.approx(expected)
    accuracy = specimen_accuracy(truth, scores.argmax(axis=1), scores, CLASSES, specimens)
    assert accuracy == np.mean(expected.argmax(axis=1) == names // 3 % 8)


def test_a_view_that_scores_all_classes_alike_abstains():
    combined = specimen_scores(np.array([[0.1, 0.1], [0, 2]]), np.array([4, 4]))
    assert combined.tolist() == [[-0.5, 0.5]]
    with pytest.raises(ValueError, match="a specimen for each image"):
        specimen_scores(np.zeros((2, 2)), np.arange(3))


def test_few_unequal_differences_get_the_exact_sign_flip_test():
    differences = np.random.default_rng(0).normal(0.5, 1, 11) / 100
    exact = stats.permutation_test([differences], np.sum, permutation_type="samples").pvalue
    assert p_value(np.append(differences, np.zeros(50))) == pytest.approx(exact)


@pytest.mark.parametrize(
    ("wins", "losses"), [(3, 0), (4, 0), (6, 0), (5, 5), (30, 17), (30, 16), (5, 60)]
)
def test_the_paired_test_is_mcnemars_and_agrees_with_its_interval(wins, losses):
    differences = np.repeat([1, -1, 0], [wins, losses, 200 - wins - losses]) / 200
    p, exact = p_value(differences), stats.binomtest(wins, wins + losses).pvalue
    approximate = stats.chi2.sf((wins - losses) ** 2 / (wins + losses), 1)
    assert p == pytest.approx(exact if wins + losses < 25 else approximate)
    low, high = difference_interval(differences, np.full(200, 1 / 200))
    assert (low <= 0 <= high) == (p >= 0.05)


def test_three_specimens_rule_nothing_out():
    assert difference_interval(np.full(3, 1 / 3), np.full(3, 1 / 3)) == (-1, 1)


def test_among_a_thousand_rows_a_clear_loser_is_still_found_and_a_near_one_is_not():
    earned = np.full((1000, 100), 0.01)
    earned[1, :60], earned[2, :15] = 0, 0
    assert np.flatnonzero(np.logical_not(tied_with_best(earned))).tolist() == [1]
