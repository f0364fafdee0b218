"""Folds share their search, and no score shows which of them did the work."""

import copy

import numpy as np
import pytest

import harness
from harness import vision
from harness.data.loading import Benchmark
from harness.state.cache import Cache
from harness_methods._search import LocalSearch
from harness_methods._shared_search import IndexedPart, PartedIndex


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
@pytest.mark.parametrize("class_room", [17, 1 << 12])  # the second needs keys of eight bytes
def test_parts_give_the_neighbours_of_the_whole_even_where_there_are_too_few(k, class_room):
    values = np.random.default_rng(0).integers(256, size=(30, 128), dtype=np.uint8)
    points = vision.as_points(vision.Descriptors(values, np.zeros((30, 2))))
    parts = [
        IndexedPart(str(n), vision.NeighbourIndex.flat(own), np.arange(len(own), dtype=np.uint8))
        for n, own in enumerate(np.split(points, [3, 20]))
    ]
    index, whole = PartedIndex(parts, class_room), vision.NeighbourIndex.flat(points)
    for own in (None, np.arange(30)[:, None] + np.array([0, 4]), np.tile([0, 3], (30, 1))):
        ids, distances = index.search(points, k, "exact", own, harness.Workspace())
        true_ids, true_distances = whole.search(points, k, leave_out=own)
        part, label = np.divmod(ids, class_room)
        assert np.array_equal(np.where(ids < 0, -1, np.array([0, 3, 20])[part] + label), true_ids)
        assert np.array_equal(distances[ids >= 0], true_distances[ids >= 0])


def test_a_part_that_lacks_a_class_keeps_the_others_names(views):
    train = views[0]
    train._parts = np.where(train.labels == 0, 0, train.specimens % 2).tolist()
    search = LocalSearch(5, "exact", (1,))
    whole = search.pool_training(train.subset(slice(None)), 1.0)
    assert len(train.subset(train.parts[1]).classes) < len(train.classes)
    assert np.array_equal(search.pool_training(train, 1.0), whole)


def test_a_training_set_in_other_parts_has_another_key(views):
    assert views[0].key != views[0].subset(slice(None)).key


@pytest.fixture
def approximate(larvae, monkeypatch, tasks_run_here, tmp_path_factory):
    """Runs ldc from an empty cache. Gives the last fold's scores, and how many queries it took."""
    counted, search = [], PartedIndex._nearest

    def counting(index, part, queries, *more):
        counted.append(len(queries))
        return search(index, part, queries, *more)

    def run(**options):
        counted.clear()
        monkeypatch.setenv("HARNESS_HOME", str(tmp_path_factory.mktemp("home")))
        settings = ["effort=2", "step=8", "location_weight=1"]
        [run] = harness.evaluate("ldc", "demo", data=larvae, settings=settings, **options)
        return harness.Store().scores(run.id, 2).values.tolist(), sum(counted)

    monkeypatch.setattr(PartedIndex, "_nearest", counting)
    return run


def test_three_folds_of_ldc_share_the_approximate_search_and_score_as_they_do_alone(approximate):
    (together, of_three), (alone, of_one) = approximate(), approximate(folds=[2])
    assert together == alone
    assert of_three == 1.5 * of_one > 0


def test_without_room_for_the_neighbours_each_fold_searches_again(approximate, monkeypatch):
    kept, once = approximate()
    monkeypatch.setattr(Cache, "room_for", lambda *_: 0)
    assert approximate() == (kept, 2 * once)
    assert "neighbours" not in {each.stage for each in Cache().usage()}


def test_an_approximate_search_never_matches_a_training_images_own_specimen(views):
    train, search = views[0], LocalSearch(5, 1, (1,), shares_cells=True)
    train.labels = train.specimens  # so the codes tell whose descriptors were found
    train.classes = tuple(map(str, np.unique(train.labels)))
    assert isinstance(search.index(train, 1.0).index, PartedIndex)
    codes = search.pool_training(train, 1.0)
    assert codes.any(axis=1).all()
    assert not codes[np.arange(len(train)), train.labels].any()


def test_what_other_folds_could_not_use_is_searched_whole(views):
    train, registry = views[0], harness.Registry()
    floats = train.mapped([("floats", lambda d: vision.Descriptors(d.unit_vectors(), d.xy))])
    many = copy.copy(train)
    many._parts = (train.specimens % 5).tolist()
    for name, images in (("local-nbnn", train), ("ldc", floats), ("ldc", many)):
        method = registry.method(name).cls(location_weight=1)
        method.fit(images)
        assert isinstance(method.training_.index, vision.NeighbourIndex)
