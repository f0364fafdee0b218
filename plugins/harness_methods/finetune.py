from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from pydantic import Field

from harness import Method, NetworkMethod, TrainingImages, hookimpl, load_backbone
from harness.networks.loading import build_backbone
from harness.networks.weights import Design, backbone_identity, design_of
from harness_methods._network_parameters import BackboneName, needs


class Finetune(NetworkMethod):
    """A pretrained network, trained further on the training fold."""

    name = "finetune"
    routines = (*NetworkMethod.routines, "backbones")
    requires: ClassVar[Mapping[str, str]] = needs("torch", "timm")
    pretrained = True

    backbone: BackboneName = "timm/mobilenetv3_large_100.ra_in1k"
    frozen: Annotated[
        float, Field(ge=0, le=1), "The share of its layers, from the first, that is not trained."
    ] = 0.15

    design_: Design

    def identity(self) -> dict[str, Any]:
        return self.params | {"backbone": backbone_identity(self.backbone)}

    def fit(self, train: TrainingImages) -> None:
        self.design_ = design_of(self.backbone)  # so that a model file needs no download
        super().fit(train)

    def starting_network(self, n_classes: int) -> Any:
        from harness_methods._classifying_network import ClassifyingNetwork

        return ClassifyingNetwork(load_backbone(self.backbone), n_classes, self.frozen)

    def network(self, n_classes: int) -> Any:
        from harness_methods._classifying_network import ClassifyingNetwork

        return ClassifyingNetwork(build_backbone(self.backbone, self.design_), n_classes, 1.0)


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [Finetune]
