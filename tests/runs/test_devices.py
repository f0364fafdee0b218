"""The GPU's code, on PyTorch's CPU device."""

import numpy as np
import pytest

import harness
from harness import vision

torch = pytest.importorskip("torch")


def points(n, d, seed):
    random = np.random.default_rng(seed)
    values = random.choice(np.array([0, 1, 200, 255], np.uint8), (n, d))
    values[n // 2 :] = values[: n - n // 2]  # ties
    return vision.as_points(
        vision.Descriptors(values, random.random((n, 2)).round(1)), location_weight=16
    )


@pytest.mark.parametrize(("d", "k", "resident"), [(128, 11, 0), (6, 1, 10**9), (2000, 700, 10**9)])
def test_it_finds_the_integers_that_the_cpu_does_in_any_tiling(monkeypatch, d, k, resident):
    from harness.vision import torch_search

    index, queries = vision.build_index(points(600, d, 0)), points(50, d, 1)
    own = np.arange(50)[:, None] * 10 + np.array([0, 120])

    def results(device):
        found = [*index.search(queries, k, device=device)]
        found += index.search(queries, k, leave_out=own, device=device)
        return [*found, vision.kmeans(points(200, d, 2), 5, seed=0, device=device)]

    tiled, asked = torch_search.TorchSearch("cpu", tile=900, resident_bytes=resident), []
    monkeypatch.setattr(torch_search, "search_on", lambda device: asked.append(device) or tiled)
    assert all(map(np.array_equal, results("cpu:0"), results("cpu")))
    assert set(asked) == {"cpu:0"}


@pytest.mark.parametrize("name", ["ldc", "nbnn", "llc"])
def test_methods_search_on_the_workspaces_device(name, larvae, monkeypatch):
    from harness.vision import torch_search

    real, asked = torch_search.search_on, []
    monkeypatch.setattr(torch_search, "search_on", lambda on: asked.append(on) or real(on))
    benchmark = harness.load_benchmark("demo", data=larvae)
    settings = ["step=24", "words=8" if name == "llc" else "effort=exact"]
    recipe = harness.make_method(name, benchmark, settings=settings)
    train, test = harness.fold_views(benchmark, 0)
    recipe.fit(train)
    assert asked == []
    test.workspace.device = "cpu:0"
    recipe.scores(test)
    assert set(asked) == {"cpu:0"}


def test_a_run_on_the_device_is_the_cpus_exact_run(larvae, tmp_path, monkeypatch):
    options = {"data": larvae, "folds": [0]}
    settings = ["words=16", "location_weight=1", "step=8"]
    on_device = harness.evaluate(
        "ldc,llc", "demo", settings=settings, device="torch:cpu", **options
    )
    first = harness.Store()
    monkeypatch.setenv("HARNESS_HOME", str(tmp_path / "other"))
    on_cpu = harness.evaluate("ldc,llc", "demo", settings=[*settings, "effort=exact"], **options)
    for one, other in zip(on_device, on_cpu, strict=True):
        assert (one.id, one.folds[0].provenance["device"]) == (other.id, "torch:cpu")
        assert np.array_equal(
            first.scores(one.id, 0).values, harness.Store().scores(one.id, 0).values
        )


def test_a_missing_gpu_is_named(cli, larvae):
    command = "run --method majority --dataset demo --data"
    assert cli(command, larvae, "--device", "cuda:99").refused("CUDA devices")
    assert cli(command, larvae, "--device", "gpu").refused("cpu, cuda")
    assert harness.Store().runs() == []
