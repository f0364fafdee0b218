import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import harness
from harness import Cache

KEYS = [f"{n:032x}" for n in range(6)]


def fill(cache, keys=KEYS):
    for key in keys:
        cache.put("stage", key, np.full(1000, int(key, 16), np.uint8), sharded=True)


def found(keys=KEYS):
    """The first value of each entry, as a new reader sees it."""
    cache = Cache()
    entries = [cache.peek("stage", key, sharded=True) for key in keys]
    return [entry and int(entry.value[0]) for entry in entries]


def test_a_run_writes_no_file_for_each_image(larvae, home):
    harness.evaluate("bow", "demo", data=larvae, folds=[0], settings={"words": 8})
    entries = {usage.stage: usage.entries for usage in Cache().usage()}
    for stage in ("masks", "prepared", "descriptors"):
        files = [path for path in (home / "cache/stages" / stage).rglob("*") if path.is_file()]
        assert (entries[stage], len(files)) == (36, 2)


def test_readers_see_the_entries_of_every_writer_and_a_full_shard_is_left(monkeypatch):
    monkeypatch.setattr("harness.state.cache.SHARD_BYTES", 2000)
    fill(Cache(), KEYS[:5])
    fill(Cache(), KEYS[5:])
    assert found() == [0, 1, 2, 3, 4, 5]
    assert len(list(Cache().folder.rglob("*.shard"))) == 4


def test_two_askers_compute_once():
    calls = []

    def ask(_):
        return Cache().get("stage", KEYS[0], lambda: calls.append(time.sleep(0.2)), sharded=True)

    with ThreadPoolExecutor(4) as pool:
        assert sorted(each.reused for each in pool.map(ask, range(4))) == [False, True, True, True]
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("suffix", "damage", "left"),
    [
        (".shard", lambda b: b[:-9], [0, 1, 2, 3, 4, None]),
        (".shard", lambda b: b[:500] + b"\7" + b[501:], [None, 1, 2, 3, 4, 5]),
        (".keys", lambda b: b[:-9], [0, 1, 2, 3, 4, None]),
        (".keys", lambda b: b[:16] + b[48:64] + b[32:], [None, 1, 2, 3, 4, 5]),
        (".keys", lambda b: b"\xff" * len(b), [None] * 6),
    ],
)
def test_damage_loses_entries_but_never_gives_a_wrong_one(suffix, damage, left):
    fill(Cache())
    [path] = Cache().folder.rglob(f"*{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert found() == left
    cache = Cache()
    for number, key in enumerate(KEYS):
        cache.get("stage", key, lambda number=number: np.array([number]), sharded=True)
    assert found() == [0, 1, 2, 3, 4, 5]


def test_pruning_takes_whole_shards_and_spares_the_one_that_was_read():
    fill(Cache(), KEYS[:3])
    fill(Cache(), KEYS[3:])
    for path in Cache().folder.rglob("*.shard"):
        os.utime(path, (time.time() - 60,) * 2)
    with Cache().in_use():
        found(KEYS[:1])
        Cache().prune(0)
    assert found() == [0, 1, 2, None, None, None]
    Cache().prune(0)
    assert not [path for path in Cache().folder.rglob("*") if path.is_file()]


def test_a_writer_goes_on_after_its_shard_is_evicted():
    cache = Cache()
    fill(cache, KEYS[:3])
    Cache().prune(0)
    fill(cache, KEYS[3:])
    assert cache.peek("stage", KEYS[0], sharded=True) is None
    assert found() == [None, None, None, 3, 4, 5]
