"""What methods do when a fold is too large for memory."""

import numpy as np
import pytest

import harness
from harness import vision
from harness.vision import neighbours, svm_streaming
from harness_methods.ldc import tuning_sample


@pytest.fixture
def sorted_sparse_rows(monkeypatch):
    monkeypatch.setattr(svm_streaming, "_VALUES_PER_BLOCK", 5000)
    random, labels = np.random.default_rng(0), np.repeat(np.arange(4), 150)
    rates = random.random((4, 100)) * 0.15 + random.random(100) * 0.3
    return np.float32((random.random((600, 100)) < rates[labels]) * 3), labels


@pytest.mark.parametrize(("C", "slack"), [(0.1, 0.02), (3.0, 0.07)])
def test_the_streaming_solver_finds_the_svm_of_the_gram_matrix(sorted_sparse_rows, C, slack):
    features, labels = sorted_sparse_rows
    blocks = vision.RowBlocks.of(features)
    assert len(blocks.slices()) == 12
    exact = vision.SvmProblem(features, labels, 4)
    streamed = vision.StreamingProblem(blocks, labels, 4)
    scores = [problem.solve(C).scores(features) for problem in (exact, streamed)]
    assert np.abs(scores[0] - scores[1]).mean() < slack
    fit, held_out = np.flatnonzero(np.arange(600) % 5), np.arange(0, 600, 5)
    scores = [problem.held_out_scores(fit, held_out, C) for problem in (exact, streamed)]
    assert np.abs(scores[0] - scores[1]).mean() < slack


def test_it_ignores_the_thread_count_and_the_labels_that_are_held_out(sorted_sparse_rows):
    features, labels = sorted_sparse_rows
    wrong = np.concatenate([labels[:500], np.zeros(100, int)])
    one, other = (
        vision.StreamingProblem(vision.RowBlocks.of(features), y, 4, threads=n).held_out_scores(
            np.arange(500), np.arange(500, 600), 1.0
        )
        for y, n in ((labels, 1), (wrong, 3))
    )
    assert np.array_equal(one, other)


def fold(method, larvae, **settings):
    [run] = harness.evaluate(method, "demo", data=larvae, folds=[0], settings=settings, force=True)
    assert run.errors == {}
    return run.folds[0], harness.Store().scores(run.id, 0).values


@pytest.mark.parametrize("method", ["llc", "vlad"])
def test_vectors_that_do_not_fit_are_streamed_and_that_is_recorded(method, larvae, monkeypatch):
    settings = {"C": 1.0, "pyramid": [1, 4], "words" if method == "llc" else "centres": 16}
    result, roomy = fold(method, larvae, **settings)
    assert "solver" not in result.choices
    length = 17 * 16 * (1 if method == "llc" else 128)
    monkeypatch.setenv("HARNESS_MEMORY_GB", str(length * 170 / 1e9))
    result, tight = fold(method, larvae, **settings)
    assert result.choices["solver"] == "streaming"
    assert np.abs(tight - roomy).max() < 0.1


@pytest.mark.parametrize("method", ["ldc", "local-nbnn", "nbnn-kernel"])
def test_an_index_that_does_not_fit_is_thinned_and_that_is_said(method, larvae, views, monkeypatch):
    needed = views[0].descriptor_counts().sum() * 145
    monkeypatch.setenv("HARNESS_MEMORY_GB", str(2 * needed / 2.5 / 1e9))
    with pytest.warns(harness.HarnessWarning, match="keeps one training descriptor in 3"):
        result, _ = fold(method, larvae)
    assert result.choices["index_thinning"] == 3


def test_a_thinned_index_still_bars_a_training_image_from_its_own_specimen(views, monkeypatch):
    from harness_methods._search import LocalSearch
    from harness_methods._training_index import index_training

    train, search = views[0], LocalSearch(3, "exact", (1,))
    monkeypatch.setattr(vision, "MAX_POINTS", train.descriptor_counts().sum() // 3)
    with pytest.warns(harness.HarnessWarning):
        pooled = search.pool_training(train, 1.0)
    monkeypatch.undo()
    own = train.specimens == 0
    others = index_training(train.thinned(4).subset(~own), 1.0)
    assert np.allclose(pooled[own], search.pool(train.subset(own), others))


def test_an_index_refuses_more_points_than_its_ids_can_number(monkeypatch):
    monkeypatch.setattr(neighbours, "MAX_POINTS", 9)
    with pytest.raises(ValueError, match="at most 9 points"):
        vision.NeighbourIndex.flat(np.zeros((10, 8), np.uint8))


def test_a_tree_refuses_more_rows_than_its_counts_can_hold():
    with pytest.raises(ValueError, match="fewer than 2"):
        vision.grow_tree(
            *(np.zeros((2, 4), np.uint8), np.arange(2), np.full(2, 2**30)),
            n_classes=2,
            candidates=1,
            min_leaf=1,
            seed=0,
        )


def test_the_tuning_sample_keeps_every_class_and_about_the_descriptors_asked_for(views):
    train = views[0]
    wanted = train.descriptor_counts().sum() // 4
    sample = tuning_sample(train, wanted)
    assert sample.classes == train.classes
    assert sample.descriptor_counts().sum() == pytest.approx(wanted, rel=0.05)


def test_ldc_builds_one_whole_index_when_it_tunes_on_a_sample(views, monkeypatch):
    from harness_methods import _search, ldc

    train, built, real = views[0], [], _search.index_training
    total = train.descriptor_counts().sum()

    def counted(images, weight, **more):
        built.append(images.descriptor_counts().sum() == total)
        return real(images, weight, **more)

    monkeypatch.setattr(_search, "index_training", counted)
    ldc.Ldc(tune_on=int(total // 4)).fit(train)
    assert built == [False, False, False, True]
