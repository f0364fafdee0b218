"""One scale for all of a dataset's images that store their values alike."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from harness.data.imaging.depth import OVERSHOOT, TOP_BIT_SET, fitting_levels
from harness.methods.samples import Fingerprint, Levels, Spread

Scales = Mapping[str, Levels]
"""The levels of each kind of file, under a name such as "uint16"."""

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
                doubts=found.doubts + _doubts(spreads[path], levels),
                levels=levels,
                scale=name,
            )
    return settled


def scales_of(contents: Mapping[Path, Fingerprint]) -> dict[str, Levels]:
    """What `with_scales` decided, as a model records it."""
    scales = {each.scale: each.levels for each in contents.values() if each.scale and each.levels}
    return dict(sorted(scales.items()))


def _scales(
    storage: str, spreads: dict[Path, Spread], known: Scales, bit_depth: int | None
) -> dict[Path, tuple[str, Levels]]:
    offset = {path for path, each in spreads.items() if _levels_for([each]) == TOP_BIT_SET}
    others = [each for path, each in spreads.items() if path not in offset]
    usual = _usual_levels(others) if others else Levels(0, 1)
    if bit_depth is None:
        usual = known.get(storage, usual)
    elif storage != "float" or usual.white >= 255:
        black = -(2 ** (bit_depth - 1)) if usual.black < 0 else 0
        usual = Levels(black, black + 2**bit_depth - 1)
    scales = dict.fromkeys(spreads, (storage, usual))
    if usual.white < TOP_BIT_SET.black:  # otherwise they are merely grey and flat
        scales |= dict.fromkeys(offset, (f"{storage} with the top bit set", TOP_BIT_SET))
    # Rather than turn all white or all black, a file from another source gets another scale.
    beyond = {path for path, (_, levels) in scales.items() if _is_beyond(spreads[path], levels)}
    if beyond and bit_depth is None:
        name = f"{storage} beyond that range"
        levels = known.get(name) or _levels_for([spreads[path] for path in beyond])
        scales |= dict.fromkeys(beyond, (name, levels))
    return scales


def _levels_for(spreads: list[Spread]) -> Levels:
    low, high = min(each.low for each in spreads), max(each.high for each in spreads)
    return fitting_levels(spreads[0].storage, low, high)


def _usual_levels(spreads: list[Spread]) -> Levels:
    """The levels that hold every file, unless a few stray files would darken all the others."""
    by_reach = sorted(spreads, key=lambda each: (max(each.high, -each.low), each))
    most = _levels_for(by_reach[: len(spreads) - int(_STRAY_FILES * len(spreads))])
    return _levels_for([s for s in spreads if _width(_levels_for([s])) < _FAR * _width(most)])


def _width(levels: Levels) -> float:
    return levels.white - levels.black


def _is_beyond(spread: Spread, levels: Levels) -> bool:
    margin = (OVERSHOOT - 1) * _width(levels)
    return not levels.black - margin <= spread.middle <= levels.white + margin


def _doubts(spread: Spread, levels: Levels) -> tuple[tuple[str, str], ...]:
    scale = f"{levels.black:g} to {levels.white:g}"
    above = (OVERSHOOT - 1) * _width(levels) if spread.storage == "float" else 0
    if spread.high > levels.white + above or spread.low < levels.black - _width(levels) / _FAINT:
        return (("clipped", scale),)
    if 0 < spread.high - spread.low < _width(levels) / _FAINT:
        return (("faint", scale),)
    return ()
