"""Reading a frozen backbone's layers for images of many sizes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from harness.arrays import Bytes, Floats
from harness.networks.loading import frozen_backbone
from harness.networks.memory import memory_errors


class Layers(NamedTuple):
    """One image's `Features`, with each map as (rows, columns, channels)."""

    maps: list[Floats]
    whole: Floats


def read_layers(name: str, images: Sequence[Bytes], device: str) -> list[Layers]:
    """Each image has a size that the backbone takes. Those of one size go through together.

    Nothing is padded, so an image's layers do not depend on the others beyond rounding.
    """
    backbone = frozen_backbone(name, device)  # first, for its message if PyTorch is missing
    import torch

    from harness.networks.tensors import as_batch, exact_kernels

    by_size = defaultdict(list)
    for number, image in enumerate(images):
        by_size[image.shape].append(number)
    found = {}
    with memory_errors("Lower side, or choose a smaller backbone"), exact_kernels():
        for numbers in by_size.values():
            with torch.inference_mode():
                features = backbone(as_batch(np.stack([images[n] for n in numbers]), device))
            maps = [each.permute(0, 2, 3, 1).cpu().numpy() for each in features.maps]
            wholes = features.whole.cpu().numpy()
            for place, number in enumerate(numbers):
                found[number] = Layers([each[place] for each in maps], wholes[place])
    return [found[number] for number in range(len(images))]
