"""A backbone with a new last layer."""

import torch
from torch import Tensor, nn

from harness.networks import Backbone


class ClassifyingNetwork(nn.Module):  # type: ignore[misc]
    """The first `frozen` share of the backbone's weight tensors is not trained."""

    def __init__(self, backbone: Backbone, n_classes: int, frozen: float) -> None:
        super().__init__()
        width, self.backbone = backbone.channels[-1], backbone
        self.norm = nn.BatchNorm1d(width, affine=False)  # so one learning rate suits any backbone
        self.head = nn.Linear(width, n_classes)
        nn.init.zeros_(self.head.weight)  # or its first, random gradients would spoil the backbone
        weights = list(backbone.parameters())
        for each in weights[: round(frozen * len(weights))]:
            each.requires_grad_(False)
        self.to(memory_format=torch.channels_last)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.head(self.norm(self.backbone(pixels).whole))

    def size_for(self, height: float, width: float) -> tuple[int, int]:
        backbone = self.backbone
        return backbone.input_size if backbone.is_fixed else backbone.size_for(height, width)
