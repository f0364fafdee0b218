"""A backbone with a new last layer."""

import torch
from torch import Tensor, nn

from harness.networks import Backbone

_LEAST_VARIANCE = 1e-5  # the root has no gradient at 0


class ClassifyingNetwork(nn.Module):  # type: ignore[misc]
    """The first `frozen` share of the backbone's weight tensors is not trained.

    With `reads_middle`, the head also reads the mean and the deviation of each layer between the
    first and the last. Those keep the textures that tell look-alikes apart.
    """

    repeats_its_kernels = True  # so a GPU may replay them

    def __init__(
        self, backbone: Backbone, n_classes: int, *, frozen: float, reads_middle: bool
    ) -> None:
        super().__init__()
        self.backbone, self._middle = backbone, slice(1, -1) if reads_middle else slice(0)
        width = backbone.channels[-1] + 2 * sum(backbone.channels[self._middle])
        self.norm = nn.BatchNorm1d(width, affine=False)  # so one learning rate suits any backbone
        self.head = nn.Linear(width, n_classes)
        nn.init.zeros_(self.head.weight)  # or its first, random gradients would spoil the backbone
        weights = list(backbone.parameters())
        for each in weights[: round(frozen * len(weights))]:
            each.requires_grad_(False)
        self.to(memory_format=torch.channels_last)

    def forward(self, pixels: Tensor) -> Tensor:
        maps, whole = self.backbone(pixels)
        pooled = [whole]
        for layer in maps[self._middle]:
            mean = layer.mean(dim=(2, 3), keepdim=True)
            variance = (layer - mean).square().mean(dim=(2, 3))
            pooled += [mean.flatten(1), (variance + _LEAST_VARIANCE).sqrt()]
        return self.head(self.norm(torch.cat(pooled, dim=1)))

    def size_for(self, height: float, width: float) -> tuple[int, int]:
        backbone = self.backbone
        return backbone.input_size if backbone.is_fixed else backbone.size_for(height, width)
