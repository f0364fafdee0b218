"""Between an image and a frozen backbone's maps."""

import numpy as np
from PIL import Image

from harness.arrays import Bools, Bytes, Floats
from harness.networks.loading import frozen_backbone


def resized_for(backbone: str, pixels: Bytes, side: int, device: str) -> Bytes:
    """With a long side of about `side`, unless the backbone takes one size only."""
    height, width = np.array(pixels.shape[:2]) * (side / max(pixels.shape[:2]))
    height, width = frozen_backbone(backbone, device).size_for(height, width)
    return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC))


def cover(mask: Bools | None, layer: Floats) -> Floats:
    """(cells,): the weight of each cell of a map in a mean over the mask."""
    rows, columns = layer.shape[:2]
    if mask is None:
        return np.full(rows * columns, 1 / (rows * columns), np.float32)
    boxes = Image.fromarray(mask.astype(np.float32)).resize((columns, rows), Image.Resampling.BOX)
    shares = np.asarray(boxes).ravel() + np.float32(1e-6)
    return np.asarray(shares / shares.sum())


def cells(layer: Floats) -> Floats:
    """(cells, channels)."""
    return layer.reshape(-1, layer.shape[2])
