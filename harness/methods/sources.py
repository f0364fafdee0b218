"""What lies behind `Images`: functions from an image's number to its pixels and descriptors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from harness.arrays import Array, Ints
from harness.digests import digest
from harness.errors import MethodError
from harness.methods.extraction import Detector, Extraction
from harness.vision.descriptors import Descriptors

if TYPE_CHECKING:
    from harness.vision.specimens import Prepared

Redescribe = Callable[[Extraction, Sequence[Detector]], "Source"]
Change = tuple[str, Callable[[Descriptors], Descriptors]]
"""What stands for a function in cache keys, and the function, which keeps every row."""
_HELD_BYTES = 128_000_000


@dataclass(frozen=True)
class Source:
    """Reads a task's images by number. Functions, so that no attribute leads to a file name."""

    length: int
    key: Callable[[int], str]
    prepared: Callable[[int], "Prepared"]
    frame: Callable[[int], "Prepared"]
    descriptors: Callable[[int], Descriptors]
    descriptor_counts: Callable[[], Ints]
    channels: Sequence["Source"] = ()
    """A source for each kind of descriptor on each detector, where there are several."""
    described_by: Redescribe | None = None
    """The same files under other descriptor settings."""
    detector: str = ""
    """Channels with one detector describe the same patches."""
    inputs: Mapping[str, Array] = field(default_factory=dict)


def fused(channels: Sequence[Source], described_by: Redescribe | None) -> Source:
    """A patch's descriptors go side by side, and the detectors' patches one after another."""
    if len(channels) == 1:
        return channels[0]
    groups = [list(own) for _, own in groupby(channels, lambda channel: channel.detector)]

    def together(number: int) -> Descriptors:
        parts = [Descriptors.side_by_side([c.descriptors(number) for c in own]) for own in groups]
        if len({part.values.shape[1] for part in parts}) > 1:
            raise MethodError(
                "This method takes all detectors' descriptors together, and their lengths differ. "
                "Set detectors to one of them, or use a method that fuses them."
            )
        return Descriptors.join(parts)

    return Source(
        channels[0].length,
        lambda number: digest([channel.key(number) for channel in channels]),
        channels[0].prepared,
        channels[0].frame,
        together,
        lambda: np.sum([own[0].descriptor_counts() for own in groups], axis=0),
        channels,
        described_by,
        inputs=channels[0].inputs,
    )


def mapped(source: Source, changes: Sequence[Change]) -> Source:
    """Each channel's descriptors through its own function."""

    def changed(channel: Source, change: Change) -> Source:
        return replace(
            channel,
            key=lambda number: digest(channel.key(number), change[0]),
            descriptors=lambda number: change[1](channel.descriptors(number)),
        )

    pairs = zip(source.channels or [source], changes, strict=True)
    return fused([changed(*pair) for pair in pairs], source.described_by)


def in_memory(source: Source) -> Source:
    held: dict[int, Descriptors] = {}
    room = _HELD_BYTES

    def descriptors(number: int) -> Descriptors:
        nonlocal room
        if (found := held.get(number)) is None:
            found = source.descriptors(number)
            if room > 0:
                held[number], room = found, room - found.values.nbytes - found.xy.nbytes
        return Descriptors(found.values.copy(), found.xy.copy())  # a method may change them

    return replace(source, descriptors=descriptors)


def thinned(source: Source, factor: int) -> Source:
    def descriptors(number: int) -> Descriptors:
        found = source.descriptors(number)
        # Not a fixed stride, which could pick the same few columns of the grid.
        scattered = np.arange(len(found), dtype=np.uint32) * np.uint32(2654435761)
        return found[np.sort(np.argsort(scattered)[: -(-len(found) // factor)])]

    described_by = source.described_by
    return replace(
        source,
        key=lambda number: digest(source.key(number), "thinned", factor),
        descriptors=descriptors,
        descriptor_counts=lambda: -(-source.descriptor_counts() // factor),
        channels=[thinned(channel, factor) for channel in source.channels],
        described_by=described_by and (lambda *settings: thinned(described_by(*settings), factor)),
    )
