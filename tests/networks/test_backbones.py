import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

import harness

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
safetensors = pytest.importorskip("safetensors.torch")

VIT = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
VIT |= {"intermediate_size": 16, "image_size": 32, "patch_size": 8}
TEXT = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "vocab_size": 9}
SWIN = {"image_size": 32, "embed_dim": 8, "depths": [1, 1], "num_heads": [1, 1], "window_size": 4}
PLAIN = {"image_mean": [0.5] * 3, "image_std": [0.25] * 3}


def saved(folder, cls, preprocessor=PLAIN, **settings):
    torch.manual_seed(0)
    cls = getattr(transformers, cls, None) or pytest.skip(f"needs {cls}")
    model = cls(cls.config_class(**settings)).eval()
    model.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps(preprocessor))
    return model


def edit_config(folder, **changes):
    file = Path(folder, "config.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def test_a_frozen_backbone_gives_the_features_and_the_gradients_of_a_loaded_one(tmp_path):
    saved(tmp_path, "Dinov2Model", **VIT)
    frozen = harness.networks.frozen_backbone(str(tmp_path), "cpu")
    plain, pixels = harness.load_backbone(str(tmp_path)), pictures().requires_grad_()
    assert torch.allclose(frozen(pictures()).whole, plain(pictures()).whole, atol=1e-5)
    found = [torch.autograd.grad(each(pixels).whole[0, 0], pixels)[0] for each in (frozen, plain)]
    assert found[0].any() and torch.allclose(*found, atol=1e-5)


def test_a_frozen_backbone_is_shown_few_sizes_of_product():
    from harness.networks.backbones import _rounded_up

    counts = range(1, 8 * 800)
    assert len({_rounded_up(n) for n in counts}) < 90
    assert all(n <= _rounded_up(n) <= 1.125 * n for n in counts)


def pictures(size=(32, 32)):
    return torch.rand(3, 3, *size, generator=torch.Generator().manual_seed(0))


def close(found, expected):
    return torch.allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("cls", "settings", "tokens_before"),
    [
        ("ViTModel", VIT, 1),
        ("DeiTModel", VIT, 2),
        ("Dinov2WithRegistersModel", VIT | {"num_register_tokens": 4}, 5),
        ("SiglipVisionModel", VIT, 0),
        ("SwinModel", SWIN, 0),
    ],
)
def test_patches_and_class_tokens_are_told_apart(cls, settings, tokens_before, tmp_path):
    tokens = saved(tmp_path, cls, **settings)((pictures() - 0.5) / 0.25).last_hidden_state
    backbone = harness.load_backbone(str(tmp_path))
    maps, whole = backbone(pictures())
    assert (backbone.stride, backbone.channels[-1], len(maps)) == (8, 16, 2)
    assert close(maps[-1].flatten(2).transpose(1, 2), tokens[:, tokens_before:])
    assert close(whole, tokens[:, 0] if tokens_before else tokens.mean(dim=1))


def test_vit_mae_sees_every_patch_in_its_place(tmp_path):
    masking = saved(tmp_path, "ViTMAEModel", **VIT)
    masking.config.mask_ratio = 0.0
    output = masking((pictures() - 0.5) / 0.25)
    in_place = output.last_hidden_state[0, 1:][output.ids_restore[0]]
    assert close(
        harness.load_backbone(str(tmp_path))(pictures()).maps[-1][0].flatten(1).T, in_place
    )


def test_a_classifier_and_a_model_with_text_give_their_image_part(tmp_path):
    classifier = saved(tmp_path / "a", "ViTForImageClassification", **VIT)
    expected = classifier.vit((pictures() - 0.5) / 0.25).last_hidden_state[:, 0]
    assert close(harness.load_backbone(str(tmp_path / "a"))(pictures()).whole, expected)
    clip = saved(tmp_path / "b", "CLIPModel", vision_config=VIT, text_config=TEXT)
    expected = clip.vision_model((pictures() - 0.5) / 0.25).last_hidden_state[:, 0]
    assert close(harness.load_backbone(str(tmp_path / "b"))(pictures()).whole, expected)


def test_a_convolutional_network_takes_any_size_and_its_own_channels(tmp_path):
    sizes = {"embedding_size": 4, "hidden_sizes": [4, 8], "depths": [1, 1], "num_channels": 1}
    model = saved(tmp_path, "ResNetModel", {"do_normalize": False}, **sizes)
    backbone = harness.load_backbone(str(tmp_path))
    assert (backbone.channels, backbone.size_for(30, 61)) == ([4, 8], (32, 64))
    grey = pictures((32, 64))[:, :1]
    assert close(backbone(grey.expand(-1, 3, -1, -1)).whole, model(grey).pooler_output.flatten(1))


@pytest.mark.parametrize(
    ("architecture", "arguments", "size"),
    [
        ("test_resnet", {}, (64, 96)),
        ("test_vit", {}, (64, 96)),
        pytest.param(
            *("swin_tiny_patch4_window7_224", {"embed_dim": 6, "depths": [1] * 4}, (64, 96)),
            marks=pytest.mark.recent_libraries,  # an older Swin takes one size only
        ),
        ("levit_128s", {"depth": [1, 1, 1]}, (168, 224)),
    ],
)
def test_a_timm_model_gives_its_own_features(architecture, arguments, size, write_timm):
    told = {"mean": (0.1, 0.2, 0.3), "std": (0.5, 0.6, 0.7)}
    model, folder = write_timm(architecture, told=told, **arguments)
    backbone = harness.load_backbone(folder)
    assert backbone.size_for(65, 97) == size
    batch = pictures(backbone.input_size)
    mean, deviation = (torch.tensor(told[name]).reshape(3, 1, 1) for name in told)
    expected = model.forward_head(model.forward_features((batch - mean) / deviation), True)
    assert close(backbone(batch).whole, expected)
    assert close(backbone(batch[1:2]).whole, expected[1:2])
    assert backbone(pictures(size)).maps[-1].shape[2:] == tuple(n // backbone.stride for n in size)


@pytest.mark.parametrize("library", ["timm", "transformers"])
@pytest.mark.parametrize("fault", ["missing", "shape", "cut"])
def test_weights_that_do_not_fit_are_refused(library, fault, write_timm, tmp_path):
    if library == "timm":
        folder = Path(write_timm()[1])
    else:
        saved(folder := tmp_path, "ViTModel", **VIT)
    file = folder / "model.safetensors"
    weights = safetensors.load(file.read_bytes())
    name = min(name for name in weights if weights[name].ndim == 4)
    if fault == "missing":
        del weights[name]
    elif fault == "shape":
        weights[name] = weights[name][:1].contiguous()
    file.write_bytes(safetensors.save(weights, {"format": "pt"})[: -9 if fault == "cut" else None])
    named = "model.safetensors is cut short" if fault == "cut" else name.split(".", 1)[1]
    with pytest.raises(harness.MethodError, match=named):
        harness.load_backbone(str(folder))


def test_other_models_and_pickles_are_refused_by_name(write_timm, tmp_path):
    saved(tmp_path / "text", "BertModel", **TEXT)
    edit_config(unknown := write_timm()[1], architecture="local-dir:elsewhere")
    pickled = Path(write_timm()[1])
    (pickled / "model.safetensors").rename(pickled / "pytorch_model.bin")
    for folder, cause in (
        (tmp_path / "text", "a bert is not an image model"),
        (unknown, "no architecture local-dir:elsewhere"),
        (pickled, "no config.json and .safetensors weights"),
    ):
        with pytest.raises(harness.MethodError, match=cause):
            harness.load_backbone(str(folder))


@pytest.mark.parametrize("kind", ["vit", "own"])
def test_code_in_a_folder_is_never_run(kind, tmp_path):
    saved(tmp_path, "ViTModel", **VIT)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    own_processor = PLAIN | {"image_processor_type": "ViTImageProcessor"}
    own_processor |= {"auto_map": {"AutoImageProcessor": "own.P"}}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(own_processor))
    edit_config(tmp_path, model_type=kind, auto_map={"AutoModel": "own.M", "AutoConfig": "own.C"})
    if kind == "vit":
        assert harness.load_backbone(str(tmp_path)).channels == [16, 16]
    else:
        with pytest.raises(harness.MethodError, match="never run"):
            harness.load_backbone(str(tmp_path))
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_a_failed_download_is_one_message_and_other_runs_are_kept(larvae, tmp_path):
    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(403)

    with HTTPServer(("127.0.0.1", 0), Refusing) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        places = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path)}
        words = f"-m harness run --method majority,probe --dataset demo --json --data {larvae}"
        done = subprocess.run(
            [sys.executable, *words.split()],
            env=os.environ | places,
            capture_output=True,
            text=True,
        )
        hub.shutdown()
    assert [run["status"] for run in json.loads(done.stdout)] == ["complete", "failed"]
    assert done.stderr.count("Cannot get the backbone facebook/dinov2-small") == 1
    assert "Traceback" not in done.stderr
