import warnings
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from harness import HarnessWarning, Images, Method, TrainingImages, hookimpl, vision
from harness.arrays import Bools, Bytes, Floats
from harness.digests import digest, routine_versions
from harness.networks.frozen import read_layers
from harness.networks.weights import backbone_identity, refuse_other_weights, weights_of
from harness_methods._layers import cells, cover, resized_for
from harness_methods._network_parameters import BackboneName
from harness_methods._vectors import ImageVectors

_OWN = "facebook/dinov2-small"


class Dinov2(ImageVectors):
    """A frozen, pretrained network with a linear probe."""

    name = "dinov2"
    citation = "Oquab et al. (2023), DINOv2: Learning Robust Visual Features without Supervision"
    routines = ("images", "svm", "tuning")
    requires: ClassVar[Mapping[str, str]] = {"torch": "torch", "transformers": "transformers"}
    pretrained = True

    backbone: BackboneName = _OWN
    side: Annotated[int, Field(ge=28, le=2048), "The long side that the network sees."] = 224

    reads_any_backbone_: bool = False

    def identity(self) -> dict[str, Any]:
        """Stored runs on other backbones may have misread them, so only its own keeps its ids."""
        reading = {} if self.backbone == _OWN else routine_versions("backbones")
        return self.params | {"backbone": backbone_identity(self.backbone)} | reading

    def learn(self, train: TrainingImages) -> None:
        self.weights_, self.reads_any_backbone_ = weights_of(self.backbone)[1], True

    def features(self, images: Images) -> Floats:
        refuse_other_weights(self.backbone, self.weights_)
        if not self.reads_any_backbone_:
            _warn_if_misread(self.backbone, images.workspace.device)
        return self.fixed_features(images)

    def fixed_features(self, images: Images) -> Floats:
        def embed(i: int) -> Floats:
            return self.embedding(images.pixels(i), images.mask(i), images.workspace.device)

        weights = weights_of(self.backbone)[1]
        key = digest(images.workspace.code, routine_versions("backbones"), weights, self.side)
        return vision.unit_length(images.each("embeddings", key, embed, shared=True))

    def embedding(self, pixels: Bytes, mask: Bools | None, device: str) -> Floats:
        """The class token and the mean of the patches on the mask, each of length 1."""
        shown = resized_for(self.backbone, pixels, self.side, device)
        [(maps, whole)] = read_layers(self.backbone, [shown], device)
        both = np.stack([whole, cover(mask, maps[-1]) @ cells(maps[-1])])
        return vision.unit_length(both).ravel()


def _warn_if_misread(name: str, device: str) -> None:
    """For a model that took the first token for a class token, and let ViT-MAE mask its input."""
    from harness.networks.loading import frozen_backbone

    backbone = frozen_backbone(name, device)
    config = backbone.model.config
    has_tokens = hasattr(config, "patch_size") and not config.model_type.startswith("convnext")
    if config.model_type == "vit_mae" or (has_tokens and not backbone.has_class_token):
        message = (
            f"This model was trained when the backbone {name} was misread. It is read rightly "
            "now, so the answers differ and may be poor. Train it again."
        )
        warnings.warn(message, HarnessWarning, stacklevel=2)


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [Dinov2]
