"""Passing arrays to a network."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from harness.arrays import Array, Bytes


def as_batch(pixels: Bytes, device: str) -> Tensor:
    """(images, height, width, 3) as a network takes them. The channels stay last in memory."""
    return torch.from_numpy(pixels).to(device).permute(0, 3, 1, 2).float() / 255


def as_arrays(tensors: Mapping[str, Tensor]) -> dict[str, Array]:
    """Copies, which training does not change."""
    return {
        name: np.array(each.detach().cpu().numpy(), order="C") for name, each in tensors.items()
    }


def as_tensors(arrays: Mapping[str, Array]) -> dict[str, Tensor]:
    return {name: torch.tensor(each) for name, each in arrays.items()}


@contextmanager
def exact_kernels() -> Iterator[None]:
    """On a GPU: the same kernels every time, in full precision unless autocast lowers it."""
    with torch.backends.cudnn.flags(
        enabled=True, benchmark=False, deterministic=True, allow_tf32=False
    ):
        yield
