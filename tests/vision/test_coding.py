import numpy as np
import pytest
from sklearn.linear_model import ElasticNet

from harness import vision
from harness.vision.sparse_coding import RIDGE


@pytest.fixture
def sample(views):
    return views[0].sample_descriptors(3000, seed=0)


@pytest.fixture
def words(sample):
    return vision.kmeans(vision.as_points(sample), 40, seed=0)


def dense(columns, values, width):
    codes = np.zeros((len(columns), width))
    np.add.at(codes, (np.arange(len(columns))[:, None], columns), values)
    return codes


def test_llc_solves_the_local_least_squares(sample, words):
    nearest = vision.NeighbourIndex.flat(words).search(vision.as_points(sample[:50]), 5)
    weights = vision.llc_weights(nearest, words, ridge=1e-4)
    for x, ids, found in zip(sample.unit_vectors(), nearest.ids, weights, strict=False):
        offsets = words[ids, :128] / 512 - x
        gram = offsets @ offsets.T
        expected = np.linalg.solve(gram + 1e-4 * np.trace(gram) * np.eye(5), np.ones(5))
        assert found == pytest.approx(expected / expected.sum(), abs=1e-5)


def test_llc_survives_identical_words():
    words = np.zeros((5, 132), np.uint8)
    nearest = vision.NeighbourIndex.flat(words).search(words[:1], 5)
    assert vision.llc_weights(nearest, words, ridge=1e-4)[0] == pytest.approx([0.2] * 5)


def test_localized_soft_assignment_is_equation_5(sample, words):
    nearest = vision.NeighbourIndex.flat(words).search(vision.as_points(sample), 10)
    offsets = words[nearest.ids, :128] / 512 - sample.unit_vectors()[:, None]
    terms = np.exp(-10 * np.square(offsets).sum(axis=2))
    weights = vision.localized_soft_weights(nearest, beta=10)
    assert np.allclose(weights, terms / terms.sum(axis=1, keepdims=True), atol=1e-6)


@pytest.mark.parametrize("sparsity", [0.15, 0.002])
def test_lasso_codes_meet_the_optimality_conditions(sample, sparsity):
    vectors = np.vstack([sample.unit_vectors(), np.zeros((1, 128), np.float32)])
    atoms = vision.unit_length(np.vstack([vectors[:200], vectors[:5]]))  # some twice
    vectors = vectors[-300:]
    codes = dense(*vision.Lasso(atoms, sparsity).encode(vectors), len(atoms))
    pull = (vectors - codes @ atoms) @ atoms.T - 2 * RIDGE * codes
    assert np.abs(pull).max() < sparsity + 1e-4
    assert np.abs(pull - sparsity * np.sign(codes))[codes != 0].max() < 1e-4
    assert (np.count_nonzero(codes, axis=1).max() > 32) == (sparsity < 0.1)


def test_lasso_agrees_with_scikit_learn(sample):
    atoms, x = vision.unit_length(sample.unit_vectors()[:2000:20]), sample.unit_vectors()[-1:]
    penalty = 0.15 + 2 * RIDGE
    peer = ElasticNet(
        alpha=penalty / 128, l1_ratio=0.15 / penalty, fit_intercept=False, tol=1e-9, max_iter=10**5
    )
    expected = peer.fit(atoms.T.astype(float), x[0].astype(float)).coef_
    assert dense(*vision.Lasso(atoms, 0.15).encode(x), 100)[0] == pytest.approx(expected, abs=1e-3)


def test_learned_atoms_code_unseen_descriptors_better_than_kmeans_words(views, sample, words):
    unseen = views[1].sample_descriptors(500, seed=0).unit_vectors()

    def objective(atoms):
        codes = dense(*vision.Lasso(atoms, 0.15).encode(unseen), 40)
        return 0.5 * np.square(unseen - codes @ atoms).sum() + 0.15 * np.abs(codes).sum()

    atoms = vision.learn_atoms(sample.unit_vectors(), 40, sparsity=0.15, seed=0)
    assert np.linalg.norm(atoms, axis=1).max() < 1.0001
    assert objective(atoms) < 0.99 * objective(vision.unit_length(words[:, :128] / 512))


def test_pooling_matches_dense_codes():
    random = np.random.default_rng(0)
    columns = random.permuted(np.tile(np.arange(6), (40, 1)), axis=1)[:, :3]
    values, xy = random.normal(size=(40, 3)), np.vstack([random.random((39, 2)), [[1, 1]]])
    codes, average, largest, matched = dense(columns, values, 6), [], [], []
    for side, weight in ((1, 1 / 4), (2, 1 / 4), (4, 1 / 2)):
        for row, column in np.ndindex(side, side):
            inside = codes[
                (np.minimum(xy * side, side - 1).astype(int) == (column, row)).all(axis=1)
            ]
            average.append(inside.sum(axis=0) / max(len(inside), 1))
            largest.append(inside.max(axis=0, initial=0))
            matched.append(weight * inside.sum(axis=0) / 40)
    pools = (vision.average_pool, vision.max_pool, vision.pyramid_match_pool)
    for pool, expected in zip(pools, (average, largest, matched), strict=True):
        pooled = pool(columns, values, xy, width=6, pyramid=(1, 2, 4))
        assert pooled == pytest.approx(np.ravel(expected), abs=1e-6)


def test_class_saliency_is_equation_12():
    ids = np.array([[0, 1, 2, 3], [2, 0, -1, -1], [-1, -1, -1, -1]], np.int32)
    distances = np.array([[1, 2, 4, 7], [3, 5, 99, 99], [99] * 4], np.int32) * 512**2
    codes = vision.class_saliency(vision.Neighbours(ids, distances), np.array([1, 1, 0, 2]))
    assert dense(*codes, 3).tolist() == [[4 - 7, 1 - 7, 0], [3 - 5, 0, 0], [0, 0, 0]]
