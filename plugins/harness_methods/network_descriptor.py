"""The descriptor stage that reads a pretrained backbone."""

import math
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from harness import Auto, HarnessError, Stage, hookimpl, stage, vision
from harness.arrays import Bools, Bytes, Floats
from harness.networks.frozen import read_layers
from harness.networks.weights import backbone_identity, lacking_modules
from harness_methods._layers import cells, resized_for
from harness_methods._network_parameters import BackboneName, layer_number

_USUAL_DEPTH = 0.75


def _needs_torch(values: Mapping[str, Any]) -> None:
    if lacking := lacking_modules(["torch", "huggingface_hub"]):
        raise HarnessError(f"Cannot use descriptor=network. {lacking}")


def _weights(values: Mapping[str, Any]) -> dict[str, str]:
    return {"backbone": backbone_identity(values["backbone"])}


@stage("descriptor", check=_needs_torch, identity=_weights, uses=["backbones"], pretrained=True)
def network(
    pixels: Bytes,
    patches: "vision.Patches",
    mask: Bools | None,
    device: str,
    *,
    backbone: BackboneName = "facebook/dinov2-small",
    layer: Annotated[int | Auto, "From 1. auto is three quarters of the way up."] = "auto",
    side: Annotated[int, Field(ge=28, le=2048), "Longer images are shrunk to this."] = 448,
) -> Floats:
    """A pretrained backbone's tokens in one layer, averaged over each patch."""
    shown = resized_for(backbone, pixels, min(side, max(pixels.shape[:2])), device)
    [(maps, _)] = read_layers(backbone, [shown], device)
    depth = len(maps)
    tokens = maps[
        layer_number(math.ceil(_USUAL_DEPTH * depth) if layer == "auto" else layer, depth)
    ]
    reach = np.linalg.norm(patches.shapes, axis=2)  # half the width and height of each one's box
    across, down = (
        _overlaps(patches.centres[:, axis], reach[:, axis], pixels.shape[1 - axis], count)
        for axis, count in enumerate(tokens.shape[1::-1])
    )
    weights = (down[:, :, None] * across[:, None, :]).reshape(len(patches), -1)
    return vision.unit_length(weights @ cells(tokens))


def _overlaps(centres: Floats, reach: Floats, length: int, count: int) -> Floats:
    """(patches, count): how many pixels of each patch lie in each cell, along one axis."""
    edges = np.linspace(0, length, count + 1, dtype=np.float32)
    low, high = (centres + 0.5 - reach)[:, None], (centres + 0.5 + reach)[:, None]
    return np.asarray(np.diff(np.clip(edges, low, high), axis=1), np.float32)


@hookimpl
def provide_stages() -> list[Stage]:
    return [network]
