"""Folds share an exact search, and no score shows it."""

import numpy as np
import pytest

import harness
from harness import vision
from harness.data.loading import Benchmark
from harness_methods._shared_search import PartedIndex


@pytest.fixture
def pairs(monkeypatch, tasks_run_here):
    """How many distances each exact search among training descriptors has worked out."""
    counted, search = [], vision.NeighbourIndex.search

    def counting(index, queries, k, **options):
        counted.append(len(index) * len(queries))
        return search(index, queries, k, **options)

    monkeypatch.setattr(vision.NeighbourIndex, "search", counting)
    return counted


@pytest.mark.parametrize(
    ("method", "settings", "share"),
    [
        ("ldc", ["location_weight=1"], 9 / 18),
        ("ldc", ["tune_on=all"], 27 / 42),  # pairs of parts, under three weights
        ("local-nbnn", [], 9 / 18),
    ],
)
def test_three_folds_search_each_pair_of_parts_once_for_the_same_scores(
    method, settings, share, larvae, pairs, tmp_path, monkeypatch
):
    def scores():
        pairs.clear()
        [run] = harness.evaluate(
            method, "demo", data=larvae, settings=["effort=exact", "step=16", *settings]
        )
        return [harness.Store().scores(run.id, n).values.tolist() for n in range(3)], sum(pairs)

    shared, less = scores()
    monkeypatch.setenv("HARNESS_HOME", str(tmp_path / "apart"))
    monkeypatch.setattr(Benchmark, "training_parts", lambda *_: None)
    apart, more = scores()
    assert shared == apart
    assert less / more == pytest.approx(share, abs=0.01)


def test_parts_are_the_other_folds_test_sets_and_a_subset_has_one(larvae):
    benchmark = harness.load_benchmark("demo", data=larvae)
    train, rows = harness.fold_views(benchmark, 1)[0], benchmark.folds[1].train
    others = [benchmark.folds[number].test.tolist() for number in (0, 2)]
    assert [rows[part].tolist() for part in train.parts] == others
    assert [part.tolist() for part in train.subset(slice(4)).parts] == [[0, 1, 2, 3]]
    drawn = harness.load_benchmark("demo", data=larvae, protocol="1-shot")
    assert len(harness.fold_views(drawn, 0)[0].parts) == 1


def test_a_fold_with_parts_can_score_its_own_training_images(views):
    train, ldc = views[0], harness.Registry().method("ldc").cls(effort="exact", location_weight=1)
    ldc.fit(train)
    assert isinstance(ldc.training_.index, PartedIndex)
    images, rows = train.held_out(slice(None))
    assert np.allclose(ldc.scores(train)[rows], ldc.scores(images), atol=1e-6)


def test_a_model_has_one_index(larvae, tmp_path):
    settings = ["effort=exact", "step=16", "location_weight=1"]
    model = harness.train("ldc", "demo", tmp_path / "model", data=larvae, settings=settings)
    saved = model.path.read_bytes()
    assert b"NeighbourIndex" in saved and b"PartedIndex" not in saved


@pytest.mark.parametrize("k", [1, 5, 40])
def test_parts_give_the_neighbours_of_the_whole_even_where_there_are_too_few(k):
    values = np.random.default_rng(0).integers(256, size=(30, 128), dtype=np.uint8)
    points = vision.as_points(vision.Descriptors(values, np.zeros((30, 2))))
    parts = [vision.NeighbourIndex.flat(each) for each in np.split(points, [3, 20])]
    index = PartedIndex(["a", "b", "c"], parts)
    workspace, whole = harness.Workspace(), vision.NeighbourIndex.flat(points)
    for own in (None, np.arange(30)[:, None] + np.array([0, 4]), np.tile([0, 3], (30, 1))):
        found = index.search(points, k, own, workspace)
        assert all(map(np.array_equal, found, whole.search(points, k, leave_out=own)))
