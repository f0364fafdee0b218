"""Our reading of small checkpoints, against their own library's preprocessing and forward pass."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import harness
from harness.networks import backbone_identity, build_backbone, design_of, read_layers, weights_of
from harness.networks.designs import stated_design

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
safetensors = pytest.importorskip("safetensors.torch")

VIT = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
VIT |= {"intermediate_size": 16, "image_size": 32, "patch_size": 8}
CONVNEXT = {"hidden_sizes": [4, 4, 8, 8], "depths": [1] * 4, "layer_scale_init_value": 1.0}
MOBILEVIT = {"hidden_sizes": [8] * 3, "neck_hidden_sizes": [8] * 7, "initializer_range": 0.3}
EFFICIENT = {"width_coefficient": 0.1, "depth_coefficient": 0.1, "hidden_dim": 128}
EFFICIENT |= {"initializer_range": 0.5}
HALVES = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}


def picture(height, width):
    return np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)


def saved(folder, family, settings, told, file="preprocessor_config.json"):
    torch.manual_seed(0)
    cls = getattr(transformers, f"{family}Model", None) or pytest.skip(f"needs {family}")
    model = cls(cls.config_class(**settings)).eval()
    model.save_pretrained(folder)
    (folder / file).write_text(json.dumps(told))
    return model


def processed(folder, pixels):
    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    unscaled = {"do_resize": False, "do_center_crop": False}
    return processor(Image.fromarray(pixels), return_tensors="pt", **unscaled)["pixel_values"]


def ours(folder, pixels):
    [layers] = read_layers(harness.load_backbone(str(folder)), [pixels], "cpu")
    return layers


def same(found, expected):
    expected = expected.detach().numpy()
    return found.shape == expected.shape and abs(found - expected).max() < 1e-3 * expected.std()


@pytest.mark.parametrize(
    ("family", "settings", "told"),
    [
        ("ConvNext", CONVNEXT, {"feature_extractor_type": "ConvNextFeatureExtractor", "size": 224}),
        ("ConvNextV2", CONVNEXT, HALVES),
        ("MobileViT", MOBILEVIT, {"feature_extractor_type": "MobileViTFeatureExtractor"}),
        ("EfficientNet", EFFICIENT, HALVES | {"include_top": True}),
        ("EfficientNet", EFFICIENT, {"rescale_factor": 1 / 127.5, "rescale_offset": True}),
    ],
)
def test_a_convolutional_network_sees_an_oblong_as_its_processor_shows_it(
    family, settings, told, tmp_path
):
    model, pixels = saved(tmp_path, family, settings, told), picture(64, 192)
    assert harness.load_backbone(str(tmp_path)).size_for(64, 192) == pytest.approx((64, 192), 0.05)
    expected = model(processed(tmp_path, pixels)).last_hidden_state[0]
    assert same(ours(tmp_path, pixels).maps[-1], expected.permute(1, 2, 0))


def test_dinov3s_convnext_gives_its_normed_tokens(tmp_path):
    told = {"image_processor_type": "DINOv3ViTImageProcessorFast"} | HALVES
    model, pixels = saved(tmp_path, "DINOv3ConvNext", CONVNEXT, told), picture(64, 96)
    output = model(processed(tmp_path, pixels))
    maps, whole = ours(tmp_path, pixels)
    assert [each.shape for each in maps] == [(16, 24, 4), (8, 12, 4), (4, 6, 8), (2, 3, 8)]
    assert same(whole, output.pooler_output[0])
    assert same(maps[-1].reshape(6, 8), output.last_hidden_state[0, 1:])


@pytest.mark.skipif(transformers.__version__ < "5", reason="an older one writes no such file")
def test_settings_that_a_whole_processor_saved_are_read(tmp_path):
    told = {"image_processor": {"image_processor_type": "CLIPImageProcessor"}}
    model = saved(tmp_path, "CLIPVision", VIT, told, "processor_config.json")
    expected = model(processed(tmp_path, picture(32, 32))).last_hidden_state[0, 0]
    assert same(ours(tmp_path, picture(32, 32)).whole, expected)


def test_a_fixed_size_is_stretched_to_only_if_the_processor_stretches(tmp_path):
    saved(tmp_path / "vit", "ViT", VIT, HALVES)
    assert harness.load_backbone(str(tmp_path / "vit")).size_for(100, 200) == (32, 32)
    told = HALVES | {"image_processor_type": "CLIPImageProcessor"}
    clip, pixels = saved(folder := tmp_path / "clip", "CLIPVision", VIT, told), picture(16, 32)
    assert harness.load_backbone(str(folder)).size_for(100, 200) == (16, 32)
    padded = np.pad(pixels, [(8, 8), (0, 0), (0, 0)], "edge")
    tokens = clip(processed(folder, padded)).last_hidden_state[0]
    maps, whole = ours(folder, pixels)
    assert same(whole, tokens[0])
    assert same(maps[-1], tokens[1:].reshape(4, 4, 16)[1:3])


def test_threads_that_share_a_backbone_each_get_their_own_layers(tmp_path):
    saved(tmp_path, "ViT", VIT, HALVES)
    backbone = harness.load_backbone(str(tmp_path))
    pictures = np.random.default_rng(0).integers(256, size=(64, 32, 32, 3), dtype=np.uint8)

    def maps(pixels):
        return np.array(read_layers(backbone, [pixels], "cpu")[0].maps).tolist()

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(maps, pictures)) == list(map(maps, pictures))


def test_only_a_corrected_reading_changes_an_identity(tiny_backbone, tmp_path):
    saved(tmp_path / "a", "Dinov2", VIT, HALVES)
    saved(tmp_path / "b", "ViT", VIT, HALVES)
    saved(tmp_path / "c", "ConvNext", CONVNEXT, HALVES)
    names = [tiny_backbone, *(str(tmp_path / name) for name in "abc")]
    assert [backbone_identity(n) == weights_of(n)[1] for n in names] == [True, True, True, False]


@pytest.mark.parametrize("name", ["probe", "dinov2"])
def test_stretched_embeddings_serve_only_the_models_that_learned_from_them(name, views, tmp_path):
    from harness.networks import loading

    saved(tmp_path, "ConvNext", CONVNEXT, HALVES)
    old, new = (harness.Registry().method(name).cls(backbone=str(tmp_path)) for _ in range(2))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loading, "_implied", lambda *_: {})
        old.fit(views[0])
        stretched, scores = old.fixed_features(views[1]), old.scores(views[1])
    new.fit(views[0])
    assert not np.allclose(new.fixed_features(views[1]), stretched, atol=0.01)
    loading._frozen_backbone.cache_clear()
    empty = views[1].within(harness.Workspace(harness.Cache(tmp_path / "empty")))
    assert old.scores(empty) == pytest.approx(scores, abs=1e-4)


def test_a_fine_tuned_model_keeps_the_reading_that_it_saved(tmp_path):
    saved(tmp_path, "MobileViT", MOBILEVIT, {"size": 256})
    designs = stated_design(tmp_path), design_of(str(tmp_path))
    means = [build_backbone("saved", each).mean.flatten().tolist() for each in designs]
    assert means == [pytest.approx([0.485, 0.456, 0.406]), [0, 0, 0]]


@pytest.mark.parametrize("method", ["probe", "dinov2", "finetune", "llc"])
def test_a_side_that_a_backbone_cannot_take_is_refused(method, cli, larvae, tmp_path):
    saved(tmp_path / "vit", "ViT", VIT, HALVES)
    more = "--set descriptor=network" * (method == "llc")
    words = f"run --method {method} --dataset demo --data {larvae} --set side=64 {more} --set"
    assert cli(words, f"backbone={tmp_path / 'vit'}").refused("side of 32 only")


def saved_open_clip(folder, tower, **more):
    open_clip = pytest.importorskip("open_clip")
    torch.manual_seed(0)
    text = {"context_length": 4, "vocab_size": 9, "width": 8, "heads": 1, "layers": 1}
    config = {"embed_dim": 8, "vision_cfg": tower, "text_cfg": text, **more}
    told = {"mean": [0.4, 0.5, 0.6], "std": [0.2, 0.3, 0.4]}
    folder.mkdir(exist_ok=True)
    (folder / "open_clip_config.json").write_text(
        json.dumps({"model_cfg": config, "preprocess_cfg": told})
    )
    weights = open_clip.CLIP(**config).state_dict()
    safetensors.save_file(weights, folder / "open_clip_model.safetensors")
    model, _, prepare = open_clip.create_model_and_transforms(f"local-dir:{folder}")
    return model.eval(), lambda pixels: prepare(Image.fromarray(pixels))[None]


TOWER = {"image_size": 32, "layers": 2, "width": 16, "head_width": 8, "patch_size": 8}


@pytest.mark.parametrize("more", [{}, {"quick_gelu": True}])
def test_open_clips_vit_gives_what_open_clip_projects(more, tmp_path):
    model, prepare = saved_open_clip(tmp_path, TOWER, **more)
    pixels = picture(32, 32)
    projected = ours(tmp_path, pixels).whole @ model.visual.proj.detach().numpy()
    assert projected == pytest.approx(model.encode_image(prepare(pixels))[0].tolist(), abs=1e-5)
    assert ours(tmp_path, picture(16, 48)).maps[-1].shape == (2, 6, 16)


@pytest.mark.parametrize(("trunk", "pool"), [("test_convnext", ""), ("test_vit", "token")])
def test_open_clips_timm_towers_give_their_last_map(trunk, pool, tmp_path):
    tower = {"timm_model_name": trunk, "timm_pool": pool, "image_size": 160}
    model, prepare = saved_open_clip(tmp_path, tower)
    pixels = picture(160, 160)
    last = model.visual.trunk.forward_features(prepare(pixels))[0]
    expected = last[1:].reshape(10, 10, -1) if pool else last.permute(1, 2, 0)
    assert same(ours(tmp_path, pixels).maps[-1], expected)


def test_an_open_clip_setting_that_is_not_followed_is_refused(tmp_path):
    saved_open_clip(tmp_path, TOWER | {"norm_kwargs": {"eps": 0.1}})
    with pytest.raises(harness.MethodError, match="norm_kwargs is not supported"):
        harness.load_backbone(str(tmp_path))


def test_an_open_clip_pickle_is_refused_until_the_manuals_step_converts_it(tmp_path, monkeypatch):
    saved_open_clip(tmp_path / "bioclip", TOWER)
    before, file = ours(tmp_path / "bioclip", picture(32, 32)), "open_clip_model.safetensors"
    monkeypatch.chdir(tmp_path)
    torch.save(safetensors.load_file(Path("bioclip", file)), "bioclip/open_clip_pytorch_model.bin")
    Path("bioclip", file).unlink()
    with pytest.raises(harness.MethodError, match="Other formats can run code"):
        harness.load_backbone("bioclip")
    page = (Path(__file__).parents[2] / "docs/networks.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    assert np.array_equal(ours("bioclip", picture(32, 32)).whole, before.whole)


def test_a_model_fine_tuned_from_open_clip_needs_no_backbone(views, tmp_path):
    saved_open_clip(folder := tmp_path / "clip", TOWER)
    settings = {"backbone": str(folder), "epochs": 1, "side": 32}
    cls = harness.Registry().method("finetune").cls
    (method := cls(**settings)).fit(views[0])
    scores = method.scores(views[1])
    harness.save_fitted(method, tmp_path / "model")
    (folder / "open_clip_model.safetensors").unlink()
    assert harness.load_fitted(tmp_path / "model").scores(views[1]) == pytest.approx(scores)
