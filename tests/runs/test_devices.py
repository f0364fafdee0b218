"""The GPU's code, on PyTorch's CPU device."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from tied_points import points

import harness
from harness import vision

torch = pytest.importorskip("torch")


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
    command = "run --method ldc --dataset demo --data"
    assert cli(command, larvae, "--device", "cuda:99").refused("CUDA devices")
    assert cli(command, larvae, "--device", "gpu").refused("cpu, cuda")
    assert harness.Store().runs() == []


def test_a_missing_apple_gpu_is_named_and_a_present_one_is_chosen(cli, larvae, monkeypatch):
    from harness.runs.resources import Resources

    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    assert cli("run --method ldc --dataset demo --device mps --data", larvae).refused("no Apple")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert Resources(device="mps").workspace().device == "mps"


def test_a_device_that_finds_other_neighbours_than_the_cpu_is_refused(monkeypatch):
    from harness.vision.torch_search import TorchSearch

    real, calls = torch.Tensor.topk, []

    def first_as_floats(keys, *arguments, **options):
        calls.append(None)
        rounded = keys.float().long() if len(calls) == 1 else keys
        return real(rounded, *arguments, **options)

    monkeypatch.setattr(torch.Tensor, "topk", first_as_floats)
    with pytest.raises(harness.HarnessError, match="finds wrong neighbours"):
        TorchSearch("cpu")


def test_cudnns_flags_hold_until_the_last_thread_is_done_and_are_then_restored(monkeypatch):
    from harness.networks.backbones import exact_kernels

    cudnn, first, second = torch.backends.cudnn, exact_kernels(), exact_kernels()
    monkeypatch.setattr(cudnn, "benchmark", True)
    with ThreadPoolExecutor(1) as other:
        first.__enter__()
        other.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        assert (cudnn.deterministic, cudnn.benchmark, cudnn.allow_tf32) == (True, False, False)
        other.submit(second.__exit__, None, None, None).result()
    assert (cudnn.deterministic, cudnn.benchmark, cudnn.allow_tf32) == (False, True, True)


def test_apples_gpu_is_used_by_one_thread_at_a_time_and_with_channels_first(monkeypatch):
    from harness import parallel
    from harness.networks import read_layers
    from harness.networks.backbones import Features, on_device

    def on_cpu(tensor, device, *_, **options):
        return real(tensor, "cpu", **options)

    def backbone(batch):
        with ThreadPoolExecutor(1) as other:
            assert not other.submit(parallel.turns_on("mps").acquire, blocking=False).result()
        assert batch.is_contiguous()
        return Features([batch], batch.mean(dim=(2, 3)))

    network, real = torch.nn.Conv2d(3, 4, 3).to(memory_format=torch.channels_last), torch.Tensor.to
    monkeypatch.setattr(torch.Tensor, "to", on_cpu)
    assert on_device(network, "mps").weight.is_contiguous()
    [layers] = read_layers(backbone, [np.full((4, 4, 3), 255, np.uint8)], "mps")
    assert layers.whole.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    "words",
    [
        "run --method majority,fisher,evidence-trees",
        "run --method ldc --set effort=4",
        "run --method scspm",
        "run --method ensemble --set members=[vlad,background]",
        "train --method vlad --output {folder}/model",
        "study learning-curve --method vlad",
    ],
)
def test_a_device_that_no_method_can_use_is_refused(words, cli, larvae, tmp_path):
    done = cli(words.format(folder=tmp_path), "--dataset=demo", f"--data={larvae}", "--device=cuda")
    assert done.refused("--device cuda has nothing to do")


def test_one_method_that_may_use_the_device_is_enough(cli, larvae, plugin_file):
    command = f"run --dataset demo --data {larvae} --device cuda --dry-run --method"
    assert cli(command, "majority,nbnn").status == 0
    assert cli(command, "mine", "--plugin", plugin_file(extra="routines = ()")).status == 0


def test_a_model_that_cannot_use_the_device_refuses_it(larvae, lab, tmp_path):
    model = harness.train("majority", "demo", tmp_path / "model", data=larvae)
    with pytest.raises(harness.HarnessError, match="nothing to do for majority"):
        harness.predict(model.path, lab, specimen="folder", device="torch:cpu")
    with pytest.raises(harness.HarnessError, match="nothing to do for majority"):
        model.predict([min(lab.rglob("*.jpg"))], device="torch:cpu")
