from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from pydantic import Field

from harness import Images, Method, TrainingImages, hookimpl, vision
from harness._utils.hashing import digest
from harness.arrays import Floats
from harness_methods._backbone import Backbone, folder_digest, weights_of
from harness_methods._vectors import ImageVectors


class Dinov2(ImageVectors):
    """A frozen, pretrained network with a linear probe."""

    name = "dinov2"
    citation = "Oquab et al. (2023), DINOv2: Learning Robust Visual Features without Supervision"
    routines = ("images", "svm", "tuning")
    requires: ClassVar[Mapping[str, str]] = {"torch": "torch", "transformers": "transformers"}
    pretrained = True

    backbone: Annotated[str, "A Hugging Face name, or a folder."] = "facebook/dinov2-small"
    side: Annotated[int, Field(ge=28, le=2048), "The long side that the network sees."] = 224

    def identity(self) -> dict[str, Any]:
        return self.params | {"backbone": folder_digest(self.backbone) or self.backbone}

    def learn(self, train: TrainingImages) -> None:
        self.weights_ = weights_of(self.backbone)[1]

    def features(self, images: Images) -> Floats:
        network = Backbone(self.backbone, self.weights_, images.workspace.device)

        def embed(i: int) -> Floats:
            return network.embed(images.pixels(i), images.mask(i), self.side)

        key = digest(images.workspace.code, self.weights_, self.side)
        return vision.unit_length(images.each("embeddings", key, embed, shared=True))


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [Dinov2]
