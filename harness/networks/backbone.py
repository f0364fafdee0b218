"""What every backbone offers, whichever library it comes from."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from harness.text import some


class Features(NamedTuple):
    """What a backbone makes of a batch.

    Attributes:
        maps: (images, channels, rows, columns) for each layer, from the first to the last.
        whole: (images, channels): the class token, or without one the mean of the last map.
    """

    maps: list[Tensor]
    whole: Tensor


class Backbone(nn.Module):  # type: ignore[misc]
    """An image network without its classifier. Call it on (images, 3, height, width), RGB, 0 to 1.

    Attributes:
        input_size: the height and width that it was trained at.
        is_fixed: whether it takes no other size.
        channels: those of each layer's map.
        stride: the pixels from one cell of the last map to the next.
        has_class_token: whether `Features.whole` is one.
    """

    channels: list[int]
    stride: int
    has_class_token = False

    def __init__(
        self,
        model: nn.Module,
        *,
        mean: Sequence[float],
        deviation: Sequence[float],
        input_channels: int,
        input_size: tuple[int, int],
        is_fixed: bool,
    ) -> None:
        super().__init__()
        if input_channels not in (1, 3):
            raise ValueError(f"it takes images of {input_channels} channels, not grey or RGB ones")
        self.model, self.input_size, self.is_fixed = model, input_size, is_fixed
        self._takes_grey = input_channels == 1
        for name, values in (("mean", mean), ("deviation", deviation)):
            tensor = torch.tensor(values, dtype=torch.float32).reshape(-1, 1, 1)[:input_channels]
            self.register_buffer(name, tensor, persistent=False)

    def forward(self, pixels: Tensor) -> Features:
        if self._takes_grey:
            luma = pixels.new_tensor([0.299, 0.587, 0.114]).reshape(3, 1, 1)
            pixels = (pixels * luma).sum(dim=1, keepdim=True)
        return self.features((pixels - self.mean) / self.deviation)

    def features(self, normalised: Tensor) -> Features:
        raise NotImplementedError

    def size_for(self, height: float, width: float) -> tuple[int, int]:
        """The nearest height and width that it takes."""
        if self.is_fixed:
            return self.input_size
        rows, columns = (max(1, round(length / self.stride)) for length in (height, width))
        return rows * self.stride, columns * self.stride

    def measure(self) -> None:
        """Learn the channels and the stride from a trial, which also shows that it reads images."""
        self.eval()
        with torch.no_grad():
            maps = self(torch.zeros(1, 3, *self.input_size)).maps
        self.channels = [each.shape[1] for each in maps]
        self.stride = round(self.input_size[1] / maps[-1].shape[3])


def refuse_missing(missing: Sequence[str]) -> None:
    if missing:
        raise ValueError(f"its weights do not fit it, and lack {some(sorted(missing), 3)}")
