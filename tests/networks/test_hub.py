"""Backbones by name, from an imitation of the hub on this machine."""

import json
import threading
import time
from hashlib import sha1, sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

import harness
from harness.networks import backbone_identity, files, weights_of
from harness.runs.plan import make_plan

client = pytest.importorskip("huggingface_hub")
for lazy in ("constants", "file_download", "hf_api"):
    pytest.importorskip(f"huggingface_hub.{lazy}")
safetensors = pytest.importorskip("safetensors.numpy")


def weights(value):
    return safetensors.save({"w": np.full(99, value, np.float32)})


def model(value=1, **more):
    settings = {"config.json": b'{"model_type": "dinov2"}', "preprocessor_config.json": b"{}"}
    return settings | {"model.safetensors": weights(value)} | more


SHARDED = {f"model-0000{n}-of-00002.safetensors": weights(n) for n in (1, 2)}
SHARDED |= {"model.safetensors.index.json": b"{}", "config.json": b"{}"}
SHARDED |= {"preprocessor_config.json": b"{}"}


class Hub(BaseHTTPRequestHandler):
    """Serves `revisions` of lab/net. `refusals` has a status and a code for a path's ending."""

    def do_GET(self):
        hub, path = self.server, self.path.split("?")[0]
        hub.asked.append(path)
        for ending, (status, code) in hub.refusals.items():
            if path.endswith(ending):
                return self.answer(status, b"", {"X-Error-Code": code})
        if path.startswith("/api/"):
            revision, name = path.partition("/revision/")[2] or "main", None
        else:
            revision, name = path.split("/")[-2:]
        if revision not in hub.revisions:
            return self.answer(404, b"", {"X-Error-Code": "RevisionNotFound"})
        held = hub.revisions[revision]
        commit = {"X-Repo-Commit": sha1(repr(held).encode()).hexdigest()}
        if name is None:
            listing = {"id": "lab/net", "siblings": [{"rfilename": each} for each in held]}
            return self.answer(200, json.dumps(listing).encode(), {})
        if name not in held:
            return self.answer(404, b"", commit | {"X-Error-Code": "EntryNotFound"})
        headers = commit | {"ETag": sha256(held[name]).hexdigest()}
        return self.answer(200, held[name], headers, is_cut=name in hub.cut)

    def answer(self, status, content, headers, is_cut=False):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content if self.command == "GET" and not is_cut else b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.revisions, server.refusals, server.cut, server.asked = {"main": model()}, {}, [], []
        address = f"http://127.0.0.1:{server.server_port}"
        pattern = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(client.constants, "ENDPOINT", address)
        for module in (client.constants, client.file_download):  # an older client keeps a copy
            monkeypatch.setattr(module, "HUGGINGFACE_CO_URL_TEMPLATE", pattern, raising=False)
        monkeypatch.setattr(client.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(client.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(client.constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        told = {"HF_ENDPOINT": address, "HF_HUB_CACHE": str(tmp_path / "hub")}
        told |= {"HF_HUB_OFFLINE": "0", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}
        for name, value in told.items():  # a real worker has none of the patches
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(client.hf_api.api, "endpoint", address)
        monkeypatch.setattr(files, "_snapshot", files._snapshot.__wrapped__)  # as in new processes
        monkeypatch.setattr(time, "sleep", lambda seconds: None)
        assert client.hf_hub_url("lab/net", "config.json").startswith(address)
        assert client.model_info.__self__.endpoint == address
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def held(name="lab/net"):
    return {file.name: file.read_bytes() for file in weights_of(name)[0].iterdir()}


@pytest.mark.parametrize(
    ("whole", "left"),
    [
        (model(), ["config.json", "model.safetensors"]),
        (SHARDED, [name for name in SHARDED if "00002-of" not in name]),
        (SHARDED, [name for name in SHARDED if "index" not in name]),
    ],
)
def test_what_another_program_left_in_the_cache_is_completed(hub, whole, left):
    hub.revisions["main"] = whole
    for name in left:
        client.hf_hub_download("lab/net", name)
    assert held() == whole


@pytest.mark.parametrize("name", model())
def test_a_download_that_broke_off_is_refused_and_then_finished(hub, name):
    hub.cut.append(name)
    with pytest.raises(harness.MethodError, match="Check the connection and run it again"):
        held()
    hub.cut.clear()
    assert held() == model()


def test_a_cached_file_that_is_cut_short_is_fetched_again(hub):
    (weights_of("lab/net")[0] / "model.safetensors").write_bytes(weights(1)[:-9])
    assert held() == model()


@pytest.mark.parametrize(
    "whole",
    [
        model(),
        {"config.json": b"{}", "model.safetensors": weights(1)},
        {"config.json": b'{"architecture": "resnet18"}', "model.safetensors": weights(1)},
        {"open_clip_config.json": b"{}", "open_clip_model.safetensors": weights(1)},
    ],
)
def test_a_whole_download_takes_no_pickle_and_needs_no_hub_again(hub, whole):
    hub.revisions["main"] = whole | {"pytorch_model.bin": b"", "onnx/model.safetensors": b""}
    assert held() == whole
    hub.asked.clear()
    assert (held("hf-hub:lab/net"), hub.asked) == (whole, [])


@pytest.mark.parametrize(
    ("name", "refusals", "advice"),
    [
        ("lab/net", {".json": (401, "GatedRepo")}, "gated. Accept its terms at .*/lab/net"),
        ("lab/net", {".safetensors": (403, "GatedRepo")}, "gated. Accept its terms"),
        ("lab/net", {"": (503, "")}, r"busy or down \(HTTP 503\). Try again later"),
        ("lab/net", {".safetensors": (503, "")}, r"busy or down \(HTTP 503\)"),
        ("lab/net", {"": (401, "RepoNotFound")}, "no such model on the hub. Check the name"),
        ("lab/net", {"": (403, "")}, "Check HF_TOKEN and any proxy"),
        ("lab/net@v9", {}, "no such revision"),
        ("/no/such/folder", {}, "no such folder"),
    ],
)
def test_each_failure_has_its_own_advice(hub, name, refusals, advice):
    hub.refusals = refusals
    with pytest.raises(harness.MethodError, match=advice):
        weights_of(name)


@pytest.mark.parametrize("method", ["probe", "dinov2", "finetune", "ensemble", "llc"])
def test_a_run_is_known_by_the_weights_and_not_by_the_name(hub, method, larvae):
    pytest.importorskip("timm")
    hub.revisions |= {"same": model(), "v2": model(2)}

    def run_id(name):
        settings = [f"backbone={name}", *["descriptor=network"] * (method == "llc")]
        return make_plan(method, "demo", data=larvae, settings=settings).runs[0].id

    first, second = run_id("lab/net"), run_id("lab/net@v2")
    assert first == run_id("lab/net@same") == run_id(weights_of("lab/net")[0]) != second
    hub.revisions["main"] = model(2)
    assert run_id("lab/net") == first
    for name in model():  # another program updates the cache
        client.hf_hub_download("lab/net", name)
    assert run_id("lab/net") == second


@pytest.mark.parametrize("method", ["probe", "dinov2", "finetune", "llc"])
def test_new_weights_under_an_old_name_reuse_nothing(hub, method, larvae, write_timm):
    own = {"finetune": {"epochs": 1}, "llc": {"descriptor": "network", "words": 8, "step": 32}}
    settings = {"backbone": "lab/net", "side": 32, **own.get(method, {})}
    scores = []
    for seed in (0, 1):
        with_new_weights(hub, write_timm, seed)
        [run] = harness.evaluate(method, "demo", data=larvae, folds=[0], settings=settings)
        scores.append(harness.Store().scores(run.id, 0).values)
    assert not np.allclose(*scores)


def with_new_weights(hub, write_timm, seed):
    folder = Path(write_timm(seed=seed)[1])
    hub.revisions["main"] = {file.name: file.read_bytes() for file in folder.iterdir()}
    client.hf_hub_download("lab/net", "config.json")  # another program updates the cache


def test_inner_folds_are_not_reused_under_new_weights(hub, larvae, write_timm):
    benchmark = harness.load_benchmark("demo", data=larvae)
    train, scores = harness.fold_views(benchmark, 0)[0], []
    for seed in (0, 1):
        with_new_weights(hub, write_timm, seed)
        probe = harness.make_method("probe", benchmark, settings=["backbone=lab/net", "side=32"])
        scores.append(harness.out_of_fold_scores(probe, train, folds=2).scores)
    assert not np.allclose(*scores)


@pytest.mark.parametrize("name", ["self.net", "'lab/net'"])
def test_a_plugins_backbone_counts_by_its_weights(hub, name, larvae, write_timm, plugin_file):
    first = f"next(__import__('harness').load_backbone({name}).parameters()).flatten()[:3].tolist()"
    plugin = plugin_file(
        extra="net: str = 'lab/net'" * (name == "self.net"),
        fit=f"row = {first}\nself.row_ = train.workspace.cached('row', [], lambda: row)",
        scores="return np.tile(self.row_, (len(images), 1))",
    )
    scores = []
    for seed in (0, 1):
        with_new_weights(hub, write_timm, seed)
        [run] = harness.evaluate("mine", "demo", data=larvae, folds=[0], plugins=[plugin])
        scores.append(harness.Store().scores(run.id, 0).values)
    assert not np.allclose(*scores)
    assert run.spec.marks == ["pretrained"]


def test_open_clips_settings_and_weights_both_count(hub):
    def checkpoint(value, **more):
        settings = json.dumps({"model_cfg": {"vision_cfg": {}, **more}}).encode()
        return {"open_clip_config.json": settings, "open_clip_model.safetensors": weights(value)}

    hub.revisions = {"a": checkpoint(1), "b": checkpoint(1), "c": checkpoint(2)}
    hub.revisions["d"] = checkpoint(1, quick_gelu=True)
    a, b, c, d = (backbone_identity(f"lab/net@{revision}") for revision in "abcd")
    assert a == b and len({a, c, d}) == 3
