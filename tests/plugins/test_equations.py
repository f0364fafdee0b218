"""Each method beside a plain transcription of its paper."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import harness
from harness import vision
from harness_methods import evidence_trees
from harness_methods._search import LocalSearch
from harness_methods._training_index import index_training
from harness_methods.bag_of_words import Bow
from harness_methods.evidence_trees import Forester
from harness_methods.ldc import Ldc
from harness_methods.nbnn import LocalNbnn, Nbnn


def vectors(images, i, weight=1.6):
    found = images.descriptors(i)
    return np.hstack([found.values, np.rint(found.xy * np.float32(weight * 512))]) / 512


def distances_to_training(train, images, i):
    """Squared distances to every training descriptor but its own specimen's, and their labels."""
    others = [
        j
        for j in range(len(train))
        if images is not train or train.specimens[j] != train.specimens[i]
    ]
    known = np.vstack([vectors(train, j) for j in others])
    labels = np.repeat(train.labels[others], train.descriptor_counts()[others])
    return cdist(vectors(images, i), known, "sqeuclidean"), labels


def equation_12(distances, labels, k=10):
    codes = np.zeros((len(distances), 3))
    for code, row in zip(codes, distances, strict=True):
        *nearest, background = np.argsort(row, kind="stable")[: k + 1]
        for label in set(labels[nearest]):
            code[label] = min(row[n] for n in nearest if labels[n] == label) - row[background]
    return codes


def test_ldc_pools_equation_12_and_leaves_out_the_own_specimen(views):
    train, test = views
    search = LocalSearch(10, "exact", (1, 2))
    both = (
        (train, search.pool_training(train, 1.6)),
        (test, search.pool(test, index_training(train, 1.6))),
    )
    for images, pooled in both:
        codes = equation_12(*distances_to_training(train, images, 5))
        x, y = (images.descriptors(5).xy >= 0.5).T
        cells = [codes, codes[~x & ~y], codes[x & ~y], codes[~x & y], codes[x & y]]
        assert pooled[5] == pytest.approx(np.ravel([c.mean(axis=0) for c in cells]), abs=1e-6)


def test_averaging_over_area_counts_missing_patches_as_zeros(views):
    train, test = views
    method = Ldc(effort="exact", location_weight=1.6, pyramid=(1, 2), average_over="area", C=1)
    method.fit(train)
    codes = equation_12(*distances_to_training(train, test, 5))
    x, y = (test.descriptors(5).xy >= 0.5).T
    quarters = [4 * codes[cell].sum(axis=0) for cell in (~x & ~y, x & ~y, ~x & y, x & y)]
    features = vision.unit_length(np.concatenate([codes.sum(axis=0), *quarters])[None])
    assert method.scores(test)[5] == pytest.approx(method.svm_.scores(features)[0], abs=1e-5)


def test_local_nbnn_sums_the_same_code(views):
    train, test = views
    method = LocalNbnn(effort="exact", class_size=0)
    method.fit(train)
    expected = -equation_12(*distances_to_training(train, test, 3)).mean(axis=0)
    assert method.scores(test)[3] == pytest.approx(expected, abs=1e-6)


def test_nbnn_and_its_kernel_use_the_nearest_in_every_class(views):
    train, test = views
    method = Nbnn(effort="exact", class_size=0)
    method.fit(train)
    for images, means in (
        (test, method.mean_distances(test)),
        (train, method.mean_distances(train, train)),
    ):
        distances, labels = distances_to_training(train, images, 4)
        nearest = np.stack([distances[:, labels == c].min(axis=1) for c in range(3)], axis=1)
        margins = [nearest[:, c] - np.delete(nearest, c, axis=1).min(axis=1) for c in range(3)]
        assert means[4, 0] == pytest.approx(nearest.mean(axis=0), abs=1e-6)
        assert means[4, 1] == pytest.approx(np.mean(margins, axis=1), abs=1e-6)
    assert np.array_equal(method.scores(test), -method.mean_distances(test)[:, 0])


@pytest.mark.parametrize(("cls", "sign"), [(Nbnn, 1), (LocalNbnn, -1)])
def test_the_correction_for_class_size_is_a_power_of_each_classs_share(views, cls, sign):
    train, test = (images.thinned(8) for images in views)
    train = train.subset((train.labels > 0) | (np.cumsum(train.labels == 0) <= 4))
    plain, corrected, chosen = cls(class_size=0), cls(class_size=0.5), cls()
    for method in (plain, corrected, chosen):
        method.fit(train)
    sizes = np.bincount(train.labels, train.descriptor_counts())
    shares = (sizes / sizes.mean()) ** sign
    assert corrected.scores(test) == pytest.approx(plain.scores(test) * shares**0.5)
    power = train.workspace.choices["class_size"]
    assert chosen.scores(test) == pytest.approx(plain.scores(test) * shares**power)


def test_bow_is_a_normalised_histogram_of_nearest_words(views):
    train, test = views
    method = Bow(words=20)
    method.fit(train)
    nearest = cdist(test.descriptors(0).values, method.encoders_[0].dictionary[:, :128]).argmin(
        axis=1
    )
    assert method.features(test)[0] == pytest.approx(
        np.bincount(nearest, minlength=20) / len(nearest)
    )


def test_the_stackers_rows_come_from_no_tree_that_saw_the_specimen(views, monkeypatch):
    train, _ = views
    grown, stacked = [], []
    grow_tree, boost_trees = vision.grow_tree, vision.boost_trees

    def watched_growing(values, labels, weights, **options):
        grown.append((grow_tree(values, labels, weights, **options), weights))
        return grown[-1][0]

    def watched_boosting(features, labels, **options):
        stacked.append(features)
        return boost_trees(features, labels, **options)

    monkeypatch.setattr(vision, "grow_tree", watched_growing)
    monkeypatch.setattr(vision, "boost_trees", watched_boosting)
    evidence_trees.EvidenceTrees(trees=25, rounds=2).fit(train)

    specimen_of_row = np.repeat(train.specimens, train.descriptor_counts())
    expected = np.zeros((len(train), 3))
    for tree, weights in grown:
        for i, specimen in enumerate(train.specimens):
            [copies] = set(weights[specimen_of_row == specimen])  # drawn whole, or not at all
            if copies == 0:
                expected[i] += tree.row_evidence(train.descriptors(i).values).sum(axis=0)
    assert np.allclose(stacked[0], expected / expected.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("sharpen", [False, True])
def test_a_pyramid_of_evidence_pools_balanced_leaves_that_may_split_on_place(
    views, sharpen, monkeypatch
):
    monkeypatch.setattr(evidence_trees, "_SHARPENED_AT_ONCE", 100)
    train, test = (images.thinned(8) for images in views)
    forester = Forester(130, (1, 2, 3), place_splits=True, balance=True, sharpen=sharpen)
    forest, _ = forester.grow(train, 2, 5)
    found = test.descriptors(2)
    values = np.hstack([found.values, (found.xy * 255).astype(np.uint8)])
    rows = sum(tree.row_evidence(values) for tree in forest[1]).astype(float)
    assert rows.sum(axis=1) == pytest.approx(20_000, abs=6)
    if sharpen:
        rows = rows**3 / (rows**3).sum(axis=1, keepdims=True)
    expected = [
        (sums := rows[cell == n].sum(axis=0)) / (sums.sum() or 1) / side**2
        for side in (1, 2, 3)
        for cell in [np.minimum((found.xy * side).astype(int), side - 1) @ (1, side)]
        for n in range(side**2)
    ]
    assert forester.evidence(test, forest)[2] == pytest.approx(np.ravel(expected))
    assert (forest[1][0].nodes[:, 0] >> 8).max() >= 128


def test_the_trees_thin_only_what_would_make_too_large_a_forest(views, monkeypatch):
    train, test = views
    whole = evidence_trees.EvidenceTrees(trees=5, rounds=2)
    whole.fit(train)
    monkeypatch.setattr(evidence_trees, "_MOST_LEAVES", train.descriptor_counts().sum() / 50)
    thinned, given = (evidence_trees.EvidenceTrees(trees=5, rounds=2, thin=n) for n in ("auto", 3))
    for method in (thinned, given):
        method.fit(train)
    assert (whole.thin_, train.workspace.choices["thin"]) == (1, 3)
    assert np.array_equal(thinned.scores(test), given.scores(test))


def test_balanced_leaves_weigh_a_small_class_like_a_large_one():
    values, labels = np.array([[0]] * 8 + [[9]] * 4, np.uint8), np.array([0] * 7 + [1] + [0, 1] * 2)
    tree = vision.grow_tree(
        values, labels, np.ones(12), n_classes=2, candidates=1, min_leaf=1, seed=0
    )
    assert tree.balanced().row_evidence(values[[0, -1]]) == pytest.approx(
        np.array([[7000, 3000], [2500, 7500]]), abs=1
    )


def test_evidence_trees_choose_their_depth_and_stack_linearly(views):
    train, test = (images.thinned(4) for images in views)
    added = {"trees": 30, "stacker": "linear", "balance": True, "pyramid": (1, 2)}
    chosen = evidence_trees.EvidenceTrees(min_leaf="auto", **added)
    chosen.fit(train)
    fixed = evidence_trees.EvidenceTrees(min_leaf=train.workspace.choices["min_leaf"], **added)
    fixed.fit(train)
    assert np.array_equal(chosen.scores(test), fixed.scores(test))
    assert chosen.stacker_.weights.shape == (3, 5 * 3)
    assert train.workspace.choices["min_leaf"] in evidence_trees.LEAF_SIZES


def test_thinning_keeps_a_share_of_every_image_under_another_key(views):
    train, _ = views
    thin = train.thinned(4)
    assert thin.descriptor_counts().tolist() == [len(thin.descriptors(i)) for i in range(len(thin))]
    assert np.array_equal(thin.descriptor_counts(), np.ceil(train.descriptor_counts() / 4))
    assert set(map(bytes, thin.descriptors(0).values)) < set(
        map(bytes, train.descriptors(0).values)
    )
    assert thin.key != train.key


def test_choose_finds_the_best_setting_on_folds_that_keep_specimens_whole(views):
    train, _ = views
    tested = []

    def held_out_scores(fit, held_out, shift, other):
        assert not set(train.specimens[fit]) & set(train.specimens[held_out])
        tested.extend(held_out)
        return np.eye(3)[(train.labels[held_out] + shift) % 3]

    best = harness.choose(train, {"shift": [1, 3, 0], "other": ["fixed"]}, held_out_scores)
    assert best == {"shift": 3, "other": "fixed"}
    assert train.workspace.choices == {"shift": 3}
    assert np.bincount(tested).tolist() == [3] * len(train)


@pytest.mark.parametrize(
    ("one_peak", "best", "skipped"),
    [(False, ("falls", 3), []), (True, ("dips", 2), [("falls", 2), ("falls", 3)])],
)
def test_choose_leaves_a_path_only_once_it_falls_by_more_than_chance(
    views, one_peak, best, skipped
):
    train, _ = views
    mistakes = {"falls": [3, len(train), 3, 0], "dips": [2, 3, 1, 1]}
    untried = {(path, step) for path in mistakes for step in range(4)}

    def held_out_scores(fit, held_out, path, step):
        untried.discard((path, step))
        return np.eye(3)[(train.labels[held_out] + (held_out < mistakes[path][step])) % 3]

    grid = {"path": list(mistakes), "step": range(4)}
    assert tuple(harness.choose(train, grid, held_out_scores, one_peak=one_peak).values()) == best
    assert sorted(untried) == skipped


@pytest.mark.parametrize(("other_mistakes", "best"), [(9, "usual"), (8, "usual"), (4, "other")])
def test_choose_keeps_the_usual_value_unless_another_leads_by_a_standard_error(
    views, other_mistakes, best
):
    train, mistakes = views[0], {"other": other_mistakes, "usual": 9}

    def held_out_scores(fit, held_out, kind):
        return np.eye(3)[(train.labels[held_out] + (held_out < mistakes[kind])) % 3]

    chosen = harness.choose(
        train, {"kind": list(mistakes)}, held_out_scores, usual={"kind": "usual"}
    )
    assert chosen == {"kind": best}
