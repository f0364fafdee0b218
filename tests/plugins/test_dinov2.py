import shutil

import numpy as np
import pytest

import harness

transformers = pytest.importorskip("transformers")
torch = pytest.importorskip("torch")
DINOV2 = harness.Registry().method("dinov2").cls


def write_backbone(folder, seed):
    torch.manual_seed(seed)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "patch_size": 14}
    transformers.Dinov2Model(transformers.Dinov2Config(**sizes)).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    """The real architecture, tiny and untrained."""
    return write_backbone(tmp_path_factory.mktemp("backbone"), 0)


def test_it_passes_harness_check(backbone):
    checks = harness.check_method("dinov2", settings={"backbone": backbone, "side": 56})
    assert [check.status for check in checks] == ["passed"] * 7, checks


def test_a_run_is_marked_and_its_folds_share_embeddings(larvae, backbone):
    options = {"folds": [0, 1], "settings": {"backbone": backbone}, "device": "torch:cpu"}
    [run] = harness.evaluate("dinov2", "demo", data=larvae, **options)
    assert (run.spec.marks, run.errors) == (["pretrained"], {})
    cached = [{stage.name: stage.cached for stage in fold.stages} for fold in run.folds]
    assert [stages["embeddings"] for stages in cached] == [False, True]


def test_a_folder_counts_by_its_weights_and_not_by_its_path(backbone, tmp_path):
    cls = harness.Registry().method("dinov2").cls
    places = (
        backbone,
        str(shutil.copytree(backbone, tmp_path / "a")),
        write_backbone(tmp_path / "b", 1),
    )
    first, moved, other = (cls(backbone=place).identity() for place in places)
    assert first == moved != other


def test_the_embedding_is_the_class_token_and_the_mean_patch_on_the_mask(backbone):
    pixels = np.random.default_rng(0).integers(256, size=(28, 56, 3), dtype=np.uint8)
    mask = np.zeros((28, 56), bool)
    mask[:14, 14:42] = True
    batch = (pixels / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    network = transformers.AutoModel.from_pretrained(backbone)
    tokens = network(torch.tensor(batch).float().permute(2, 0, 1)[None])[0][0].detach().numpy()
    expected = harness.vision.unit_length(np.stack([tokens[0], tokens[2:4].mean(axis=0)])).ravel()
    embedded = DINOV2(backbone=backbone, side=56).embedding(pixels, mask, "cpu")
    assert embedded == pytest.approx(expected, abs=1e-4)


def test_a_folder_without_weights_is_named(views, tmp_path):
    with pytest.raises(harness.MethodError, match="has no config"):
        harness.Registry().method("dinov2").cls(backbone=str(tmp_path)).fit(views[0])


def test_a_model_from_when_swin_was_misread_is_refused(views, tmp_path):
    sizes = {"image_size": 32, "embed_dim": 8, "depths": [1, 1], "num_heads": [1, 1]}
    config = transformers.SwinConfig(window_size=4, **sizes)
    transformers.SwinModel(config).save_pretrained(tmp_path / "swin")
    method = DINOV2(backbone=str(tmp_path / "swin"))
    method.fit(views[0])
    del method.reads_any_backbone_
    with pytest.raises(harness.MethodError, match=r"misread.*Train it again"):
        method.scores(views[1])
