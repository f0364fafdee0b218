import math
import sys

import numpy as np
import pytest

import harness
from harness.features import sources
from harness.methods.memory import settled_budget
from harness.methods.timing import Seconds
from harness.runs import helpers

SETTINGS = {"words": 16, "step": 12}
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="runs have no helpers there")


@pytest.fixture
def eager(monkeypatch, tasks_run_here):
    """Helpers are asked for after four images. Returns the counts that were asked for."""
    asked = []
    monkeypatch.setattr(helpers, "_TIMED_FOR_EACH_THREAD", 1)
    monkeypatch.setattr(helpers, "helpers_needed", lambda *_: asked.append(2) or 2)
    return asked


def first_fold(method, larvae, jobs=2, settings=SETTINGS, **options):
    [run] = harness.evaluate(
        method, "demo", data=larvae, folds=[0], settings=settings, jobs=jobs, **options
    )
    assert not run.errors
    return run.folds[0], harness.Store().scores(run.id, 0).values


def test_helpers_start_only_for_long_work_that_leaves_cores_idle(monkeypatch):
    one_core, four_cores = Seconds(wall=1, cpu=1), Seconds(wall=1, cpu=3.9)
    monkeypatch.setattr(helpers, "held_bytes", lambda: 1e9)
    monkeypatch.setenv("HARNESS_MEMORY_GB", "16")
    assert helpers.helpers_needed(one_core, 100, cores=4) == 4
    assert helpers.helpers_needed(four_cores, 100, cores=4) == 0
    assert helpers.helpers_needed(one_core, 5, cores=4) == 0
    assert helpers.helpers_needed(Seconds(wall=1, cpu=0.5), 100, cores=1) == 0
    monkeypatch.setenv("HARNESS_MEMORY_GB", "4")
    with settled_budget(math.inf):
        assert helpers.helpers_needed(one_core, 100, cores=4) == 2


@pytest.mark.slow
def test_helpers_describe_as_one_process_does_and_count_as_the_folds_own_work(
    larvae, eager, monkeypatch, tmp_path
):
    _, alone = first_fold("bow", larvae, jobs=1)
    assert not eager
    described_here, real = [], sources.on_grid
    monkeypatch.setattr(sources, "on_grid", lambda *a: described_here.append(1) or real(*a))
    monkeypatch.setenv("HARNESS_HOME", str(tmp_path / "another home"))
    fold, helped = first_fold("bow", larvae)
    assert np.array_equal(helped, alone)
    assert eager == [2] and len(described_here) < 36
    phases = {phase.name: phase for phase in fold.stages}
    for name in ("descriptors", "prepared", "masks"):
        assert not phases[name].cached and phases[name].saved_cpu_seconds == 0
    assert sum(phase.cpu_seconds for phase in fold.stages) <= fold.cpu_seconds


def test_a_fold_does_what_its_helpers_left_undone(larvae, eager, monkeypatch, tmp_path):
    _, alone = first_fold("bow", larvae, jobs=1)
    monkeypatch.setenv("HARNESS_HOME", str(tmp_path / "another home"))
    monkeypatch.setattr(helpers, "run_helpers", lambda *_: None)
    assert np.array_equal(first_fold("bow", larvae)[1], alone)
    assert eager == [2]


class OnlyPixels(harness.Method):
    name = "only-pixels"

    def fit(self, train):
        self.classes_ = len(train.classes)

    def scores(self, images):
        return np.array([images.pixels(i)[0, 0, : self.classes_] for i in range(len(images))])


@pytest.mark.parametrize("method", ["majority", OnlyPixels])
def test_nothing_is_described_for_a_method_that_may_not_read_it(method, larvae, eager, home):
    first_fold(method, larvae, settings={})
    assert not eager and not (home / "cache/stages/descriptors").exists()
