"""Which of the values of a 16-bit, signed or floating-point image are black and white."""

import math
from typing import Any

import numpy as np

from harness.arrays import Array, Bytes
from harness.methods.samples import Levels, Spread

TOP_BIT_SET = Levels(2**15, 2**15 + 2**12 - 1)
"""Some cameras store 12 bits above 32768."""
_USUAL_BITS = (8, 10, 12, 14, 16)
_STRAY_VALUES, _STRAY_SHARE = 25, 1e-4
"""So many of a channel's brightest and darkest values may be hot or dead pixels."""
_OVERLAY_SHARE = 0.02
"""A scale bar or a caption, drawn at the highest value that can be stored, covers less."""
OVERSHOOT = 1.25
"""Sharpening and resizing push floating-point values a little beyond white."""
_NARROW = 16
"""Values that fill less than one part in so many of their range get a range of their own."""


def outer_values(values: Array) -> tuple[float, float]:
    """The lowest and the highest of (height, width, channels), but for a few stray pixels."""
    usable = values.ravel()
    if values.dtype.kind == "f":
        usable = usable[np.isfinite(usable)]
    elif np.mean(is_full := usable == np.iinfo(values.dtype).max) < _OVERLAY_SHARE:
        usable = usable[~is_full]
    if not usable.size:
        return 0.0, 0.0
    stray = max(_STRAY_VALUES * values.shape[2], int(_STRAY_SHARE * usable.size))
    stray = min(stray, usable.size // 200)
    low, high = np.partition(usable, (stray, -1 - stray))[[stray, -1 - stray]]
    return float(low), float(high)


def spread_of(values: Array) -> Spread:
    some = values[::4, ::4]
    some = some[np.isfinite(some)]
    middle = float(np.median(some.astype(np.float64))) if some.size else 0.0
    low, high = outer_values(values)
    return Spread(storage_of(values), low, middle, high)


def storage_of(values: Array) -> str:
    return "float" if values.dtype.kind == "f" else str(values.dtype.name)


def lacks_numbers(values: Array) -> bool:
    return values.dtype.kind == "f" and not np.isfinite(values).all()


def fitting_levels(storage: str, low: float, high: float) -> Levels:
    """The narrowest of the usual ranges that holds the values from `low` to `high`.

    Few ranges are possible, so more images of the same camera seldom change the answer.
    """
    if low < -abs(high) / _NARROW:  # more than the noise around a subtracted background
        if storage == "float":
            white = _usual_white(storage, max(high, -low))
            return Levels(-white, white)
        half = (_usual_white(storage, 2 * max(high, -low - 1) + 1) + 1) / 2
        return Levels(-half, half - 1)
    white = _usual_white(storage, high)
    if storage == "uint16" and TOP_BIT_SET.black <= low < high <= TOP_BIT_SET.white:
        return TOP_BIT_SET
    if storage != "uint16" and 0 < high - low < white / _NARROW:  # measurements, such as heights
        step = 2.0 ** math.floor(math.log2(high - low)) / 4
        return Levels(max(0, math.floor(low / step)) * step, math.ceil(high / step) * step)
    return Levels(0, white)


def _usual_white(storage: str, high: float) -> float:
    whites = [2.0**bits - 1 for bits in _USUAL_BITS]
    if storage == "float":
        if high <= 4 * OVERSHOOT:
            return next(white for white in (1, 2, 4) if high <= white * OVERSHOOT)
        high /= OVERSHOOT
    elif high <= 1:
        return 1
    elif storage.startswith("int") and (most := np.iinfo(storage).max) <= whites[-1]:
        whites = [*(white for white in whites if white < most), most]
    fitting = [white for white in whites if high <= white]
    return fitting[0] if fitting else 2.0 ** math.ceil(math.log2(high + 1)) - 1


def scaled(values: Array, levels: Levels, to: type[np.unsignedinteger[Any]] = np.uint8) -> Array:
    """The values spread over the range of `to`. What is not a number becomes black."""
    full = np.iinfo(to).max
    if values.dtype == to and levels == (0, full):
        return values
    if values.dtype in (np.uint8, np.uint16):  # a table is quicker, and needs no copy in floats
        table = scaled(np.arange(np.iinfo(values.dtype).max + 1.0), levels, to)
        return np.asarray(table[values])
    shares = np.clip(values.astype(np.float64), *levels)
    shares -= levels.black
    shares *= full / (levels.white - levels.black)
    return np.asarray(np.rint(np.nan_to_num(shares, copy=False), out=shares), to)


def opacity(alpha: Array) -> Bytes:
    """An alpha channel in bytes. It may use another number of bits than the colours do."""
    if alpha.dtype == np.uint8:
        return alpha
    storage = "float" if alpha.dtype.kind == "f" else "uint16"
    return scaled(alpha, Levels(0, _usual_white(storage, float(np.nan_to_num(alpha).max()))))
