"""Building a backbone. No code and no pickle in its files is run."""

import threading
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from harness.errors import MethodError
from harness.networks.memory import memory_errors
from harness.networks.weights import Design, design_of, lacking_modules, weights_of

if TYPE_CHECKING:
    from harness.networks.backbone import Backbone

_loading = threading.Lock()


def load_backbone(name: str) -> "Backbone":
    """A pretrained timm or Transformers image model, without its classifier.

    Args:
        name: its name on the Hugging Face hub, or a folder with `config.json` and weights in
            safetensors.

    Returns:
        A new `torch.nn.Module` on the CPU, in evaluation mode. It takes RGB from 0 to 1 at a size
        that its `size_for(height, width)` gives, and returns `maps` and `whole`.

    Raises:
        MethodError: if it cannot be fetched, is no image model, or its weights do not fit it.
    """
    return build_backbone(name, design_of(name), weights_of(name)[0])


def build_backbone(name: str, design: Design, folder: Path | None = None) -> "Backbone":
    """Without a `folder`, its weights are random, for a caller that brings its own."""
    is_timm = "architecture" in design["config"]
    if lacking := lacking_modules(["torch", "timm" if is_timm else "transformers"]):
        raise MethodError(f"Cannot use the backbone {name}. {lacking}")
    try:
        with memory_errors("Choose a smaller backbone"):
            backbone = _library_class(is_timm)(design, folder)
            backbone.measure()
    except MethodError:
        raise
    except Exception as error:  # both libraries raise many kinds
        cause = " ".join(line.strip() for line in str(error).strip().split("\n")[:2]).rstrip(".")
        raise MethodError(
            f"Cannot use the backbone {name}: {cause}. Choose another backbone."
        ) from error
    return backbone


def frozen_backbone(name: str, device: str) -> "Backbone":
    """One copy for all threads, loaded when the first needs it."""
    with _loading:
        return _frozen_backbone(name, weights_of(name)[1], device)


@lru_cache(maxsize=2)
def _frozen_backbone(name: str, weights_digest: str, device: str) -> "Backbone":
    backbone = load_backbone(name)
    backbone.requires_grad_(False).to(device)
    return backbone


def _library_class(is_timm: bool) -> Callable[[Design, Path | None], "Backbone"]:
    if is_timm:
        from harness.networks.timm_backbone import TimmBackbone

        return TimmBackbone
    from harness.networks.transformers_backbone import TransformersBackbone

    return TransformersBackbone
