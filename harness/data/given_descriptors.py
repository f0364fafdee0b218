"""Reading the descriptors that a dataset supplies in place of the harness's own."""

import zipfile
from pathlib import Path

import numpy as np

from harness._utils.errors import FileError
from harness.arrays import Array
from harness.vision.descriptors import UNIT, Descriptors

_FORMS = (
    "Give a .npz with `values` (n, d) and `xy` (n, 2) in 0..1, or the Oxford text format: d, n, "
    "then `x y a b c` and d values for each region. Values are bytes, or unit vectors >= 0."
)


def read_descriptors(path: Path, size: tuple[int, int] | None) -> Descriptors:
    """`size` is the image's (width, height), which the Oxford format's positions lie in."""
    try:
        values, xy = _npz(path) if path.suffix.lower() == ".npz" else _oxford(path, size)
        if values.ndim != 2 or xy.shape != (len(values), 2):
            raise ValueError(f"values has the shape {values.shape} and xy {xy.shape}")
        if not np.all((xy >= 0) & (xy <= 1)):
            raise ValueError("some positions lie outside 0..1")
        if not np.all((values >= 0) & (values <= 255)):
            raise ValueError("some values lie outside 0..255")
    except (OSError, ValueError, TypeError, LookupError, EOFError, zipfile.BadZipFile) as error:
        raise FileError(f"Cannot read the descriptors in {path}: {error}. {_FORMS}") from error
    if values.dtype.kind == "f" and values.max(initial=0) <= 1:
        values = np.minimum(values * UNIT, 255)
    return Descriptors(np.rint(values).astype(np.uint8), xy.astype(np.float32))


def _npz(path: Path) -> tuple[Array, Array]:
    with np.load(path, allow_pickle=False) as arrays:
        return arrays["values"], arrays["xy"]


def _oxford(path: Path, size: tuple[int, int] | None) -> tuple[Array, Array]:
    numbers = np.array(path.read_bytes().split(), np.float64)
    rows = numbers[2:].reshape(int(numbers[1]), 5 + int(numbers[0]))
    extent = size or np.maximum(rows[:, :2].max(axis=0, initial=0), 1)
    return rows[:, 5:], np.clip(rows[:, :2] / extent, 0, 1)
