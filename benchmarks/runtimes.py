"""`probe`'s backbone as harness runs it, beside other runtimes and precisions.

Each has one thread, and is given the same photographs one at a time, as a worker's thread is.
"""

import os
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import harness
from benchmarks.common import Comparison, Inputs, timed
from harness import vision
from harness.arrays import Floats
from harness.networks import frozen_backbone

_BACKBONE, _PHOTOGRAPHS, _SIZE = "facebook/dinov2-small", 16, (196, 98)

Runtime = Callable[[Floats], Floats]


def run(inputs: Inputs) -> Iterator[Comparison]:
    import torch

    # Both libraries would report their use to their makers, OpenVINO when its converter is loaded.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    torch.set_num_threads(1)
    samples = harness.load_benchmark("finbenthic29").samples.items
    chosen = samples[:: len(samples) // _PHOTOGRAPHS][:_PHOTOGRAPHS]
    resized = (Image.open(each.path).convert("RGB").resize(_SIZE) for each in chosen)
    pictures = np.stack([np.asarray(each) for each in resized])
    batches = np.ascontiguousarray(pictures.transpose(0, 3, 1, 2)[:, None] / 255, np.float32)

    def features(runtime: Runtime) -> tuple[float, Floats]:
        seconds, rows = timed(lambda: [runtime(batch) for batch in batches], repeats=4)
        return seconds, vision.unit_length(np.concatenate(rows))

    our_seconds, ours = features(partial(_call, _pooling(frozen_backbone(_BACKBONE, "cpu"))))
    for name, runtime in _peers(inputs.home, batches[0]):
        seconds, theirs = features(runtime)
        quality = f"least cosine {(ours * theirs).sum(axis=1).min():.4f}"
        yield Comparison(
            f"{_PHOTOGRAPHS} passes of `{_BACKBONE}`", name, our_seconds, seconds, quality
        )


def _peers(folder: Path, example: Floats) -> Iterator[tuple[str, Runtime]]:
    import torch
    from onnxruntime.quantization import quantize_dynamic

    plain = _pooling(harness.load_backbone(_BACKBONE))
    yield "PyTorch, float32", partial(_call, plain)
    with torch.autocast("cpu", torch.bfloat16):
        yield "PyTorch, bfloat16", partial(_call, plain)
    exact, rounded = folder / "float32.onnx", folder / "int8.onnx"
    with warnings.catch_warnings(action="ignore"):
        quantised = torch.ao.quantization.quantize_dynamic(plain, {torch.nn.Linear})
        torch.onnx.export(plain, (torch.from_numpy(example),), exact, dynamo=False)
    yield "PyTorch, int8", partial(_call, quantised)
    quantize_dynamic(exact, rounded, op_types_to_quantize=["MatMul"], per_channel=True)
    yield "ONNX Runtime, float32", _onnx_runtime(exact)  # it has no bfloat16 products on x86
    yield "ONNX Runtime, int8", _onnx_runtime(rounded)
    yield "OpenVINO, float32", _openvino(exact, "f32")
    yield "OpenVINO, bfloat16", _openvino(exact, "bf16")
    yield "OpenVINO, int8", _openvino(rounded, "f32")


def _pooling(backbone: Any) -> Any:
    """A module that gives the mean of each layer."""
    import torch

    class Pooling(torch.nn.Sequential):  # type: ignore[misc]
        def forward(self, pixels: Any) -> Any:
            return torch.cat([each.mean(dim=(2, 3)) for each in self[0](pixels).maps], dim=1)

    return Pooling(backbone.requires_grad_(False)).eval()


def _call(module: Any, batch: Floats) -> Floats:
    import torch

    with torch.no_grad():
        return np.asarray(module(torch.from_numpy(batch)).float())


def _onnx_runtime(file: Path) -> Runtime:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return lambda batch: np.asarray(session.run(None, {name: batch})[0])


def _openvino(file: Path, precision: str) -> Runtime:
    import openvino

    settings = {"INFERENCE_PRECISION_HINT": precision, "INFERENCE_NUM_THREADS": 1}
    compiled = openvino.Core().compile_model(file, "CPU", settings)
    return lambda batch: np.array(compiled(batch)[0])
