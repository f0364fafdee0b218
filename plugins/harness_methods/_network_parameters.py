"""What the methods and stages that use a pretrained backbone share."""

from typing import Annotated

from harness import MethodError
from harness.networks.weights import INSTALL

BackboneName = Annotated[str, "A timm or Transformers model: its Hugging Face name, or a folder."]


def needs(*modules: str) -> dict[str, str]:
    """For `Method.requires`."""
    return dict.fromkeys(modules, INSTALL)


def layer_number(layer: int, depth: int) -> int:
    """A layer's place among the maps. Users count from 1, or from -1 for the last."""
    if not 1 <= abs(layer) <= depth:
        raise MethodError(f"There is no layer {layer}: this backbone has layers 1 to {depth}.")
    return layer - 1 if layer > 0 else depth + layer
