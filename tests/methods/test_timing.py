"""Cached work counts at what it first cost, whatever the cache held then. The clock is made up."""

import pytest

from harness import Cache, Workspace, digest
from harness.methods import timing
from harness.methods.timing import Seconds


@pytest.fixture
def work(monkeypatch):
    """Passes so many seconds on two cores."""
    clock = [Seconds()]
    monkeypatch.setattr(Seconds, "now", lambda: clock[0])

    def work(seconds, *_):
        clock[0] += Seconds(seconds, 2 * seconds)

    return work


def cost(job):
    workspace = Workspace(Cache())
    job(workspace)
    times = workspace.timer.times.values()
    return sum((each.spent + each.saved for each in times), Seconds())


@pytest.mark.parametrize("first", ["nothing", "prepared", "described", "learned", "both"])
def test_a_job_costs_the_same_after_any_other(work, first):
    def prepared(workspace):
        return workspace.entries("prepared").get(digest("p"), lambda: work(1))

    def described(workspace):
        return workspace.entries("described").get(
            digest("d"), lambda: work(10, prepared(workspace))
        )

    def learned(workspace):
        workspace.cached("dictionary", "key", lambda: work(100, described(workspace)))
        described(workspace)

    def both(workspace):
        prepared(workspace)
        described(workspace)

    cost(locals().get(first, lambda _: None))
    assert cost(learned) == cost(learned) == Seconds(111, 222)
    assert cost(described) == cost(both) == Seconds(11, 22)


def test_the_memory_of_cached_work_counts_if_that_work_set_the_peak(monkeypatch):
    held, first, later = [5], Workspace(Cache()), Workspace(Cache())
    monkeypatch.setattr(timing, "held_bytes", lambda: held[-1])
    first.timer.peak_bytes = lambda: held[-1]
    first.cached("large", "key", lambda: held.append(900))
    first.cached("small", "key", lambda: None)
    held.append(25)
    peaks = []
    for stage in ("small", "large"):
        later.cached(stage, "key", None)
        peaks.append(later.timer.cached_peak_bytes)
    assert peaks == [0, 920]


def test_the_memory_of_a_cached_loop_over_images_counts_once(monkeypatch):
    held, first, later = [5], Workspace(Cache()), Workspace(Cache())
    monkeypatch.setattr(timing, "held_bytes", lambda: held[-1])
    first.timer.peak_bytes = lambda: held[-1]
    with first.entries("embeddings").measuring_loop(digest("key")):
        held.append(900)
    for start in (25, 500):
        held.append(start)
        with later.entries("embeddings").measuring_loop(digest("key")):
            assert later.timer.cached_peak_bytes == 920


@pytest.mark.parametrize("threads", [1, 2])
def test_phases_inside_a_loops_steps_do_not_displace_its_count(threads):
    told = []
    workspace = Workspace(threads=threads, report=lambda *progress: told.append(progress))

    def step(_):
        with workspace.phase("inner"):
            pass

    workspace.map("outer", step, range(2))
    assert told == [("outer", 0, None), ("outer", 0, 2), ("outer", 1, 2), ("outer", 2, 2)]
