"""`probe`, `finetune` and `descriptor=network`, on tiny untrained backbones."""

import shutil

import numpy as np
import pytest

import harness
from harness import vision

torch = pytest.importorskip("torch")


def small(method, backbone):
    own = {"epochs": 2, "batch": 8} if method == "finetune" else {}
    if method == "llc":
        own = {"descriptor": "network", "words": 16, "step": 16}
    return {"backbone": backbone, "side": 64, **own}


@pytest.mark.parametrize("method", ["probe", "multi-view", "finetune", "llc"])
def test_it_passes_harness_check(method, tiny_backbone):
    checks = harness.check_method(method, settings=small(method, tiny_backbone))
    assert [check.status for check in checks] == ["passed"] * 7, checks


@pytest.mark.parametrize("method", ["probe", "finetune", "llc"])
def test_a_run_is_marked_and_counts_a_folder_by_its_weights(method, write_timm, larvae, tmp_path):
    from harness.runs.plan import make_plan

    first, other = write_timm()[1], write_timm(seed=1)[1]
    moved = str(shutil.copytree(first, tmp_path / "moved"))
    specs = [
        make_plan(method, "demo", data=larvae, settings=small(method, folder)).runs[0]
        for folder in (first, moved, other)
    ]
    assert specs[0].id == specs[1].id != specs[2].id
    assert specs[0].marks == ["pretrained"]


def test_probe_embeds_each_image_once_for_all_folds_and_layers(tiny_backbone, larvae):
    settings = [f"backbone={tiny_backbone}", "side=64", "layers=auto,[2]"]
    runs = harness.evaluate("probe", "demo", data=larvae, folds=[0, 1], settings=settings)
    phases = [phase for run in runs for fold in run.folds for phase in fold.stages]
    assert [p.cached for p in phases if p.name == "embeddings"] == [False, True, True, True]
    assert "penalty" in runs[0].folds[0].choices


def test_multi_view_reuses_the_probes_embeddings_and_ignores_the_order_of_views(
    tiny_backbone, larvae
):
    settings = small("probe", tiny_backbone)
    _, joined = harness.evaluate(
        "probe,multi-view", "demo", data=larvae, folds=[0], settings=settings
    )
    assert [p.cached for p in joined.folds[0].stages if p.name == "embeddings"] == [True]
    assert (joined.joins_views, joined.score("accuracy")) == (True, None)

    train, test = harness.fold_views(harness.load_benchmark("demo", data=larvae), 0)
    method = harness.Registry().method("multi-view").cls(**settings)
    method.fit(train)
    scores = method.scores(test.subset([0, 1, 2]).grouped([0, 0, 1]))
    assert method.scores(test.subset([1, 0]).grouped([0, 0])) == pytest.approx(scores[:2], abs=1e-4)
    assert scores[2] == pytest.approx(method.scores(test)[2], abs=1e-4)
    assert scores[0] != pytest.approx(method.scores(test)[:2].mean(axis=0), abs=1e-4)


def test_probe_pools_a_layer_over_the_mask(tiny_backbone):
    probe = harness.Registry().method("probe").cls(backbone=tiny_backbone, side=64, layers=[2])
    pixels = np.random.default_rng(0).integers(256, size=(32, 64, 3), dtype=np.uint8)
    mask = np.zeros((32, 64), bool)
    mask[:16, :32] = mask[16:, 32:] = True
    backbone = harness.load_backbone(tiny_backbone)
    maps, whole = backbone(torch.tensor(pixels).permute(2, 0, 1)[None] / 255)
    inside = maps[1][0].detach().numpy()[:, mask[::4, ::4]]
    expected = [*inside.mean(1), *inside.std(1), *whole[0].tolist(), *np.log1p([64, 32, 1024])]
    [row] = probe._pool(harness.Batch([0], [pixels], [mask]), "cpu")
    assert row[probe._columns(backbone.channels)] == pytest.approx(expected, abs=1e-4)


def test_a_patchs_descriptor_is_the_mean_of_the_tokens_under_it(tiny_backbone):
    pixels = np.random.default_rng(0).integers(256, size=(32, 64, 3), dtype=np.uint8)
    backbone = harness.load_backbone(tiny_backbone)
    tokens = backbone(torch.tensor(pixels).permute(2, 0, 1)[None] / 255).maps[1][0].detach()
    patch = vision.Regions(np.float32([[39.5, 11.5]]), np.float32([[[8, 0], [0, 4]]]))
    stage = harness.Registry().stage("descriptor", "network")
    found = stage(pixels, patch, None, "cpu", backbone=tiny_backbone, layer=2)
    expected = vision.unit_length(tokens[:, 2:4, 8:12].mean(dim=(1, 2)).numpy()[None])
    assert found == pytest.approx(expected, abs=1e-5)
    with pytest.raises(harness.MethodError, match="no layer 9: this backbone has layers 1 to 5"):
        stage(pixels, patch, None, "cpu", backbone=tiny_backbone, layer=9)


@pytest.mark.parametrize("method", ["probe", "finetune", "llc"])
def test_a_model_predicts_and_only_finetunes_outlives_its_backbone(
    method, write_timm, larvae, lab, tmp_path
):
    from harness.networks.loading import _frozen_backbone

    folder = write_timm()[1]
    settings = small(method, folder)
    model = harness.train(method, "demo", tmp_path / "model", data=larvae, settings=settings)
    before = harness.predict(model.path, lab, specimen="folder")
    assert len(before) == 18
    shutil.copytree(write_timm(seed=1)[1], folder, dirs_exist_ok=True)
    shutil.rmtree(harness.Cache().folder)
    _frozen_backbone.cache_clear()  # as in a new process
    if method == "finetune":
        assert harness.predict(model.path, lab, specimen="folder") == before
    else:
        with pytest.raises(harness.MethodError, match="train it again"):
            harness.predict(model.path, lab, specimen="folder")


def test_an_ensemble_trains_no_network_that_a_run_has_trained(tiny_backbone, larvae):
    options = {"data": larvae, "folds": [0], "settings": small("finetune", tiny_backbone)}
    harness.evaluate("finetune", "demo", **options)
    [run] = harness.evaluate("ensemble", "demo", **options)
    cached = {phase.name: phase.cached for phase in run.folds[0].stages}
    assert cached["training"] and cached["scoring"]
    assert run.spec.marks == ["pretrained"]
    assert sum(run.folds[0].choices["weights"]) == pytest.approx(1, abs=0.011)
