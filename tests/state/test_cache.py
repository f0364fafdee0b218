import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import harness
from harness import Cache
from harness.methods.workspace import Workspace
from harness_methods.bag_of_words import Bow


def age(cache, seconds):
    for path in cache.folder.rglob("*.entry"):
        os.utime(path, (path.stat().st_mtime - seconds,) * 2)


def test_two_askers_compute_once():
    calls = []

    def compute():
        calls.append(time.sleep(0.2))
        return np.arange(3)

    with ThreadPoolExecutor(4) as pool:
        entries = list(pool.map(lambda _: Cache().get("stage", "abcd", compute), range(4)))
    assert len(calls) == 1
    assert sorted(entry.reused for entry in entries) == [False, True, True, True]


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:-50] + b"\1" + b[-49:]]
)
def test_a_damaged_entry_is_recomputed(damage):
    cache = Cache()
    cache.get("stage", "abcd", lambda: np.zeros(100))
    [path] = cache.folder.rglob("*.entry")
    path.write_bytes(damage(path.read_bytes()))
    assert not cache.get("stage", "abcd", lambda: np.zeros(100)).reused
    assert cache.get("stage", "abcd", None).value.tolist() == [0] * 100


def test_a_failure_leaves_no_entry():
    with pytest.raises(ZeroDivisionError):
        Cache().get("stage", "abcd", lambda: 1 / 0)
    assert Cache().usage() == []


def test_pruning_takes_the_least_recently_used_and_spares_what_is_in_use():
    cache = Cache()
    for key in ("aa", "bb", "cc"):
        cache.put("stage", key, np.zeros(1000, np.uint8))
        age(cache, 10)
    cache.peek("stage", "aa")
    cache.prune(2500)
    assert [cache.peek("stage", key) is not None for key in ("aa", "bb", "cc")] == [
        True,
        False,
        True,
    ]
    age(cache, 10)
    with cache.in_use():
        cache.peek("stage", "cc")
        Cache().prune(0)
        assert [cache.peek("stage", key) is not None for key in ("aa", "cc")] == [False, True]
    cache.prune(0)
    assert cache.usage() == []


def test_only_shared_stages_cross_between_methods():
    first, second = Workspace(code="one 1"), Workspace(code="other 1")
    assert [w.cached("s", "key", lambda w=w: w is first) for w in (first, second)] == [True, False]
    shared = [w.cached("s", "key", lambda w=w: w is first, shared=True) for w in (first, second)]
    assert shared == [True, True]


def test_a_dictionary_is_keyed_by_its_training_set_and_seed(larvae):
    benchmark = harness.load_benchmark("demo", data=larvae)
    trains = [harness.fold_views(benchmark, f, seed=s)[0] for f, s in ((0, 0), (1, 0), (0, 1))]
    method, learned = Bow(words=4, sample=500), set()
    for train in trains:
        method.learn(train)
        learned.add(method.encoders_[0].dictionary.tobytes())
    assert len(learned) == 3


def test_cache_commands(cli):
    Cache().put("a stage", "abcd", np.zeros(10**6, np.uint8))
    [stage] = cli("cache info --json").json["stages"]
    assert (stage["stage"], stage["entries"]) == ("a stage", 1)
    assert cli("cache prune").out == "Freed 1.0 MB\n"


def test_what_a_plugin_caches_in_one_fold_never_reaches_another(larvae, plugin_file):
    fit = "assert train.workspace.cached('mine', 'careless', lambda: train.key) == train.key"
    plugins = [plugin_file(fit=fit)]
    [run] = harness.evaluate("mine", "demo", data=larvae, folds=[0, 1], plugins=plugins)
    assert (run.errors, run.spec.options["plugin"]) == ({}, ["mine.py"])
