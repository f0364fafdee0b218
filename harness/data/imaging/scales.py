"""Which values of an image of more than 8 bits are black and white: one scale for a dataset."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from harness.arrays import Array, Bytes
from harness.errors import HarnessError
from harness.methods.samples import Fingerprint, Levels, Spread

Scales = Mapping[str, Levels]
"""The levels of each kind of file, under a name such as "uint16"."""

_TOP_BIT_SET = Levels(2**15, 2**15 + 2**12 - 1)
"""Some cameras store 12 bits above 32768."""
_USUAL_BITS = (8, 10, 12, 14, 16)
_STRAY_VALUES, _STRAY_SHARE = 25, 1e-4
"""So many of a channel's brightest and darkest values may be hot or dead pixels."""
_OVERLAY_SHARE = 0.02
"""A scale bar or a caption, drawn at the highest value that can be stored, covers less."""
_OVERSHOOT = 1.25
"""Sharpening and resizing push floating-point values a little beyond white."""
_NARROW = 16
"""Values that fill less than one part in so many of their range get a range of their own."""
_STRAY_FILES = 0.05
_FAR = 15
"""A few files that need a range so many times wider than the others are from another source."""
_FAINT = 16
"""An image with fewer than one in so many of the levels has lost most of its detail."""


def with_scales(
    contents: Mapping[Path, Fingerprint], known: Scales, bit_depth: int | None
) -> dict[Path, Fingerprint]:
    """Give levels to the files of more than 8 bits whose tags state none.

    Args:
        contents: the fingerprints of all images of a dataset or a batch.
        known: the scales that a model recorded, which hold for new files of the same kind.
        bit_depth: the bits in use, if the user has said.

    Returns:
        The fingerprints, with `scale`, `levels`, a digest that holds those, and their doubts.
    """
    by_storage: dict[str, dict[Path, Spread]] = defaultdict(dict)
    for path, each in contents.items():
        if each.spread and each.levels is None:
            by_storage[each.spread.storage][path] = each.spread
    settled = dict(contents)
    for storage, spreads in by_storage.items():
        for path, (name, levels) in _scales(storage, spreads, known, bit_depth).items():
            found = contents[path]
            settled[path] = found._replace(
                # The same bytes give other pixels on another scale.
                digest=f"{found.digest} {float(levels.black)} to {float(levels.white)}",
                doubts=found.doubts + _doubts(spreads[path], levels, bit_depth),
                levels=levels,
                scale=name,
            )
    return settled


def refuse_idle_depth(contents: Mapping[Path, Fingerprint], bit_depth: int | None) -> None:
    if bit_depth and contents and not scales_of(contents):
        raise HarnessError(
            "--bit-depth would change nothing: every image has 8 bits, or states its own depth. "
            "Leave it out."
        )


def scales_of(contents: Mapping[Path, Fingerprint]) -> dict[str, Levels]:
    """What `with_scales` decided, as a model records it."""
    scales = {each.scale: each.levels for each in contents.values() if each.scale and each.levels}
    return dict(sorted(scales.items()))


def scale_summary(contents: Mapping[Path, Fingerprint]) -> str:
    """A sentence, without its full stop, on the scales that were decided. Empty if none was."""
    counts = Counter(each.scale for each in contents.values())
    parts = []
    for name, (black, white) in scales_of(contents).items():
        values = white - black + 1
        bits = int(values).bit_length() - 1
        depth = f"as {bits}-bit, " if name != "float" and values == 2**bits else ""
        images = "1 image" if counts[name] == 1 else f"{counts[name]} images"
        parts.append(f"{images} of {name} {depth}from {black:g} (black) to {white:g} (white)")
    return f"Read {'; '.join(parts)}" if parts else ""


def with_scale_summary(layout: str, contents: Mapping[Path, Fingerprint]) -> str:
    """A listing's `layout`, followed by the `scale_summary` if there is one."""
    summary = scale_summary(contents)
    return f"{layout or 'the published layout'}. {summary}" if summary else layout


def spread_of(values: Array) -> Spread:
    """What `with_scales` needs to know of an image's (height, width, channels)."""
    some = values[::4, ::4]
    some = some[np.isfinite(some)]
    middle = float(np.median(some.astype(np.float64))) if some.size else 0.0
    low, high = outer_values(values)
    return Spread(_storage_of(values), low, middle, high)


def own_levels(values: Array) -> Levels:
    """Those of an image that is taken for a dataset of its own."""
    return _fitting_levels(_storage_of(values), *outer_values(values))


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


def _scales(
    storage: str, spreads: dict[Path, Spread], known: Scales, bit_depth: int | None
) -> dict[Path, tuple[str, Levels]]:
    offset = {path for path, each in spreads.items() if _levels_for([each]) == _TOP_BIT_SET}
    others = [each for path, each in spreads.items() if path not in offset]
    usual = _usual_levels(others) if others else Levels(0, 1)
    if bit_depth is None:
        usual = known.get(storage, usual)
    elif storage != "float" or usual.white >= 255:
        black = -(2 ** (bit_depth - 1)) if usual.black < 0 else 0
        usual = Levels(black, black + 2**bit_depth - 1)
    scales = dict.fromkeys(spreads, (storage, usual))
    if usual.white < _TOP_BIT_SET.black:  # otherwise they are merely grey and flat
        scales |= dict.fromkeys(offset, (f"{storage} with the top bit set", _TOP_BIT_SET))
    # Rather than turn all white or all black, a file from another source gets another scale.
    beyond = {path for path, (_, levels) in scales.items() if _is_beyond(spreads[path], levels)}
    if beyond and bit_depth is None:
        name = f"{storage} beyond that range"
        levels = known.get(name) or _levels_for([spreads[path] for path in beyond])
        scales |= dict.fromkeys(beyond, (name, levels))
    return scales


def _levels_for(spreads: list[Spread]) -> Levels:
    low, high = min(each.low for each in spreads), max(each.high for each in spreads)
    return _fitting_levels(spreads[0].storage, low, high)


def _usual_levels(spreads: list[Spread]) -> Levels:
    """The levels that hold every file, unless a few stray files would darken all the others."""
    by_reach = sorted(spreads, key=lambda each: (max(each.high, -each.low), each))
    most = _levels_for(by_reach[: len(spreads) - int(_STRAY_FILES * len(spreads))])
    return _levels_for([s for s in spreads if _width(_levels_for([s])) < _FAR * _width(most)])


def _width(levels: Levels) -> float:
    return levels.white - levels.black


def _is_beyond(spread: Spread, levels: Levels) -> bool:
    margin = (_OVERSHOOT - 1) * _width(levels)
    return not levels.black - margin <= spread.middle <= levels.white + margin


def _doubts(spread: Spread, levels: Levels, bit_depth: int | None) -> tuple[tuple[str, str], ...]:
    scale = f"{levels.black:g} to {levels.white:g}"
    above = (_OVERSHOOT - 1) * _width(levels) if spread.storage == "float" else 0
    if spread.high > levels.white + above or spread.low < levels.black - _width(levels) / _FAINT:
        return (("clipped", scale),)
    if not bit_depth and 0 < spread.high - spread.low < _width(levels) / _FAINT:
        return (("faint", scale),)
    return ()


def _storage_of(values: Array) -> str:
    return "float" if values.dtype.kind == "f" else str(values.dtype.name)


def _fitting_levels(storage: str, low: float, high: float) -> Levels:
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
    if storage == "uint16" and _TOP_BIT_SET.black <= low < high <= _TOP_BIT_SET.white:
        return _TOP_BIT_SET
    if storage != "uint16" and 0 < high - low < white / _NARROW:  # measurements, such as heights
        step = 2.0 ** math.floor(math.log2(high - low)) / 4
        return Levels(max(0, math.floor(low / step)) * step, math.ceil(high / step) * step)
    return Levels(0, white)


def _usual_white(storage: str, high: float) -> float:
    whites = [2.0**bits - 1 for bits in _USUAL_BITS]
    if storage == "float":
        if high <= 4 * _OVERSHOOT:
            return next(white for white in (1, 2, 4) if high <= white * _OVERSHOOT)
        high /= _OVERSHOOT
    elif high <= 1:
        return 1
    elif storage.startswith("int") and (most := np.iinfo(storage).max) <= whites[-1]:
        whites = [*(white for white in whites if white < most), most]
    fitting = [white for white in whites if high <= white]
    return fitting[0] if fitting else 2.0 ** math.ceil(math.log2(high + 1)) - 1
