"""Small JPEG pictures of specimens, for people to look at."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from harness.arrays import Bytes, Floats, Ints
from harness.data.imaging.reading import read_image
from harness.methods.samples import Levels

EXAMPLE_SIDE = 360


def jpeg(path: Path, side: int, levels: Levels | None = None) -> Bytes:
    """The file's bytes, with a long side of at most `side`."""
    file = io.BytesIO()
    Image.fromarray(read_image(path, max_side=side, levels=levels)).save(file, "JPEG", quality=80)
    return np.frombuffer(file.getvalue(), np.uint8)


def clearest(shares: Floats, labels: Ints, label: int, count: int) -> Sequence[int]:
    """The specimens of a class that held-out answers were surest of."""
    own = np.flatnonzero(labels == label)
    return list(own[np.argsort(-shares[own, label], kind="stable")][:count].tolist())
