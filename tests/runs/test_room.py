import shutil

import pytest

import harness
from harness.runs.room import check_room


def test_a_run_that_cannot_fit_in_memory_says_what_to_lower(cli, larvae, home, monkeypatch):
    monkeypatch.setenv("HARNESS_MEMORY_GB", "0.000001")
    outcome = cli("run --method llc,ldc,evidence-trees --dataset demo --json --data", larvae)
    errors = [run["error"] for run in outcome.json]
    assert outcome.status == 1
    for error, remedy in zip(errors, ("Lower words", "fewer images", "Raise thin"), strict=True):
        assert "of memory" in error and remedy in error
    assert {path.name for path in home.glob("cache/stages/*")} <= {
        *("copies", "thumbnails"),
        "descriptors",
        "fingerprints",
        "masks",
        "prepared",
        "sizes",
    }


def test_a_run_that_cannot_fit_on_disk_says_so(larvae, views, monkeypatch):
    real = shutil.disk_usage(larvae)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: real._replace(free=10**6))
    benchmark = harness.load_benchmark("demo", data=larvae)
    data = benchmark.samples.at(benchmark.folds[0].train)
    method = harness.Registry().method("llc").cls()
    with pytest.raises(harness.MethodError, match=r"has 1 MB free\. Lower words"):
        check_room(method, views[0]._source, data, views[0].workspace)
