"""What only an NVIDIA GPU can show. Without one, `test_devices` runs the same code on the CPU."""

import operator

import numpy as np
import pytest
from tied_points import points

import harness
from harness import vision
from harness.state.cache import Cache

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")


@pytest.mark.filterwarnings("error::harness.HarnessWarning")
@pytest.mark.parametrize(
    ("count", "width", "k", "queries"),
    [
        (1_200_000, 128, 11, 300),  # several launches
        (3000, 128, 11, 40_000),
        (5, 128, 11, 1),
        (20_000, 6, 1, 300),
        (3000, 2000, 700, 300),
        (3000, 128, 2000, 300),  # too many for Triton
    ],
)
def test_the_search_finds_the_integers_that_the_cpu_does(count, width, k, queries):
    index, asked = vision.build_index(points(count, width, 0)), points(queries, width, 1)
    own = np.arange(queries)[:, None] % 100 * (count // 100) + np.array([0, count // 5])
    for leave_out in (None, own):
        gpu, cpu = (index.search(asked, k, leave_out=leave_out, device=d) for d in ("cuda", "cpu"))
        assert all(map(np.array_equal, gpu, cpu))


def finetuned(backbone, views, cache, **services):
    method = harness.Registry().method("finetune").cls
    method = method(backbone=backbone, epochs=4, batch=4, batch_parts=1, mixed_precision=True)
    workspace = harness.Workspace(Cache(cache), device="cuda", **services)
    train, test = (images.within(workspace) for images in views)
    method.fit(train)
    return method.scores(test)


@pytest.mark.parametrize(
    ("architecture", "arguments", "is_replayed"),
    [
        ("test_resnet", {}, True),
        ("test_efficientnet", {"drop_path_rate": 0.3}, True),
        ("test_vit", {}, True),
        ("test_resnet", {"in_chans": 1, "told": {"input_size": (1, 160, 160)}}, False),
    ],
)
@pytest.mark.parametrize("kind", ["float16", "bfloat16"])
def test_replaying_a_step_changes_nothing(
    architecture, arguments, is_replayed, kind, write_timm, views, tmp_path, monkeypatch
):
    from harness.networks import training

    monkeypatch.setattr(training, "_low_precision", lambda _: getattr(torch, kind))
    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda g: replays.append(replay(g)))
    backbone = write_timm(architecture, **arguments)[1]
    replayed = finetuned(backbone, views, tmp_path / "a")
    assert bool(replays) == is_replayed
    monkeypatch.setattr(training, "Replayed", lambda _: operator.call)
    assert np.array_equal(replayed, finetuned(backbone, views, tmp_path / "b", threads=2))


def test_a_stopped_fit_goes_on_to_the_same_end(write_timm, views, tmp_path, monkeypatch):
    monkeypatch.setattr("harness.networks.training._CHECKPOINT_SECONDS", 0)

    def stop(title, done, total):
        if (title, done) == ("epoch 3 of 4", 1):
            raise KeyboardInterrupt

    backbone = write_timm("test_efficientnet", drop_path_rate=0.3)[1]
    with pytest.raises(KeyboardInterrupt):
        finetuned(backbone, views, tmp_path / "a", report=stop)
    resumed, whole = (finetuned(backbone, views, tmp_path / name) for name in "ab")
    assert np.array_equal(resumed, whole)


@pytest.mark.filterwarnings("ignore:The model was trained on")
@pytest.mark.parametrize("method", ["finetune", "probe"])
def test_a_gpus_model_gives_its_answers_on_a_cpu(method, tiny_backbone, larvae, tmp_path):
    settings = {"backbone": tiny_backbone}
    model = harness.train(
        method, "demo", tmp_path / "model", data=larvae, settings=settings, device="cuda"
    )
    photos = sorted(larvae.rglob("*.jpg"))
    gpu, cpu = (model.predict(photos, device=device) for device in ("cuda", "cpu"))
    assert np.allclose(*([row.shares for row in rows] for rows in (gpu, cpu)), atol=1e-3)


def test_a_run_is_the_cpus_exact_run(larvae, tmp_path, monkeypatch):
    def scores(device, *more):
        monkeypatch.setenv("HARNESS_HOME", str(tmp_path / device))
        options = {"data": larvae, "folds": [0], "settings": ["words=16", "step=8", *more]}
        runs = harness.evaluate("ldc,llc,nbnn", "demo", device=device, **options)
        return {run.id: harness.Store().scores(run.id, 0).values.tolist() for run in runs}

    assert scores("cuda") == scores("cpu", "effort=exact")
