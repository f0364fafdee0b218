import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier

from harness import vision


def children_entropy(labels, weights, goes_left):
    sides = [np.bincount(labels[side], weights[side]) for side in (goes_left, ~goes_left)]
    return sum(counts.sum() * entropy(counts) for counts in sides)


@given(
    rows=st.integers(1, 400),
    classes=st.integers(2, 5),
    leaf=st.integers(1, 20),
    seed=st.integers(0, 99),
)
def test_splits_have_the_most_gain_and_leaves_keep_raw_counts(rows, classes, leaf, seed):
    random = np.random.default_rng(seed)
    values = random.choice(np.array([0, 1, 7, 90, 200, 254, 255], np.uint8), (rows, 3))
    labels, weights = random.integers(classes, size=rows), random.integers(4, size=rows)
    tree = vision.grow_tree(
        values, labels, weights, n_classes=classes, candidates=3, min_leaf=leaf, seed=seed
    )
    evidence, to_visit = tree.row_evidence(values), [(0, np.arange(rows))]
    while to_visit:
        node, inside = to_visit.pop()
        x, y, w = values[inside], labels[inside], weights[inside]
        allowed = [
            children_entropy(y, w, left)
            for column in x.T
            for left in (column <= level for level in np.unique(column))
            if min(w[left].sum(), w[~left].sum()) >= leaf
        ]
        rule, child, _ = tree.nodes[node]
        if child == node:
            assert (evidence[inside] == np.bincount(y, w, classes)).all()
            assert not allowed or len(set(y[w > 0])) == 1
        else:
            left = x[:, rule >> 8] <= rule & 255
            assert children_entropy(y, w, left) == pytest.approx(min(allowed), abs=1e-4)
            to_visit += [(child, inside[left]), (child + 1, inside[~left])]


def test_large_counts_survive_and_bags_add_up():
    labels = np.arange(200_000) % 2
    values = labels.astype(np.uint8)[:, None]
    tree = vision.grow_tree(
        values, labels, labels + 1, n_classes=2, candidates=1, min_leaf=20, seed=0
    )
    bags = tree.evidence(values, np.array([[0, 601], [5, 5]]))
    assert bags.tolist() == [[301 * 100_000, 300 * 200_000], [0, 0]]


def test_boosting_does_as_well_as_scikit_learns_adaboost():
    features = np.random.default_rng(0).normal(size=(1500, 5))
    labels = np.digitize(features[:, :3].sum(axis=1), [-1, 0, 1])
    ours = vision.boost_trees(features[:500], labels[:500], n_classes=4, rounds=60, seed=0)
    tree = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2)
    peer = AdaBoostClassifier(tree, n_estimators=60, random_state=0).fit(
        features[:500], labels[:500]
    )
    accuracy = np.mean(ours.scores(features[500:]).argmax(axis=1) == labels[500:])
    assert accuracy > peer.score(features[500:], labels[500:]) - 0.02
