"""Reading the descriptors that a dataset supplies in place of the harness's own."""

import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import numpy as np

from harness import limits
from harness.arrays import Array
from harness.errors import FileError
from harness.vision.descriptors import UNIT, Descriptors

Form = Literal["bytes", "unit vectors", "floats"]
"""How a dataset's values are written. The first two are held as bytes."""
_FORMS = (
    "Give a .npz with `values` (n, d) and `xy` (n, 2) in 0..1, or the Oxford text format: d, n, "
    "then `x y a b c` and d values for each region."
)
_WIDE_ENOUGH_TO_ROUND = 64
_MOST_CLIPPED = 0.001


def read_descriptors(
    path: Path, size: tuple[int, int] | None, form: Form | None = None
) -> Descriptors:
    """`size` is the image's (width, height), which the Oxford format's positions lie in.

    `form` is the whole dataset's, from `form_of`. The default is that of this file alone.
    """
    values, xy = _read(path, size)
    form = form or form_of([path])
    if form == "floats":
        return Descriptors(values.astype(np.float32), xy.astype(np.float32))
    if form == "unit vectors":
        values = np.minimum(values * float(UNIT), 255)
    return Descriptors(np.rint(values).astype(np.uint8), xy.astype(np.float32))


def form_of(paths: Iterable[Path]) -> Form:
    """How the values are stored, judged from all the files, since one alone can mislead."""
    highest, are_whole, are_integers = 0.0, True, True
    count = clipped = rows = squares = 0.0
    for path in paths:
        values = _read(path, None)[0]
        highest = max(highest, float(values.max(initial=0)))
        if values.min(initial=0) < 0 or highest > 255:
            return "floats"
        are_integers &= values.dtype.kind != "f"
        are_whole &= bool(np.array_equal(values, np.rint(values)))
        count, clipped = count + values.size, clipped + np.count_nonzero(values > 255 / UNIT)
        rows, squares = rows + len(values), squares + np.square(values, dtype=np.float64).sum()
    if are_integers or highest >= _WIDE_ENOUGH_TO_ROUND or (are_whole and highest > 1):
        return "bytes"
    fits_bytes = highest <= 1 and clipped <= _MOST_CLIPPED * count and squares >= rows / 4
    return "unit vectors" if fits_bytes else "floats"


def _read(path: Path, size: tuple[int, int] | None) -> tuple[Array, Array]:
    try:
        values, xy = _npz(path) if path.suffix.lower() == ".npz" else _oxford(path, size)
        if values.ndim != 2 or xy.shape != (len(values), 2):
            raise ValueError(f"values has the shape {values.shape} and xy {xy.shape}")
        if not np.all((xy >= 0) & (xy <= 1)):
            raise ValueError("some positions lie outside 0..1")
        if values.dtype.kind == "c" or not np.all(np.abs(values) <= np.finfo(np.float32).max):
            raise ValueError("some values are not finite numbers")
    except (OSError, ValueError, TypeError, LookupError, EOFError, zipfile.BadZipFile) as error:
        raise FileError(f"Cannot read the descriptors in {path}: {error}. {_FORMS}") from error
    return values, xy


def _npz(path: Path) -> tuple[Array, Array]:
    with np.load(path, allow_pickle=False) as arrays:
        limits.DESCRIPTOR_BYTES.check(sum(part.file_size for part in arrays.zip.infolist()), path)
        return arrays["values"], arrays["xy"]


def _oxford(path: Path, size: tuple[int, int] | None) -> tuple[Array, Array]:
    numbers = np.array(limits.DESCRIPTOR_BYTES.read(path).split(), np.float64)
    rows = numbers[2:].reshape(int(numbers[1]), 5 + int(numbers[0]))
    extent = size or np.maximum(rows[:, :2].max(axis=0, initial=0), 1)
    return rows[:, 5:], np.clip(rows[:, :2] / extent, 0, 1)
