"""What a descriptor is asked to describe: a detector's regions, or a grid."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from harness.arrays import Array, Bools, Bytes, Floats
from harness.vision.descriptors import UNIT
from harness.vision.oriented_sift import oriented_sift
from harness.vision.region_sift import turned_region_sift
from harness.vision.regions import Regions
from harness.vision.sift import dense_sift


@dataclass(frozen=True)
class Patches(Regions):
    """Regions of one grey image, with the means to describe them.

    Attributes:
        upright: whether SIFT keeps the image's vertical, as on a grid or a turned specimen.
    """

    grey: Bytes
    upright: bool

    def sift(self, *, oriented: bool = False) -> Bytes:
        """(n, 128). With `oriented`, even upright patches are turned to their dominant gradient."""
        return self.sift_with([], oriented=oriented)[0]

    def sift_with(self, planes: Iterable[Array], *, oriented: bool = False) -> list[Bytes]:
        """`sift`, and then that of other planes of the image with the patches turned alike."""
        values, turns = self._first(np.zeros(len(self)) if self.upright and not oriented else None)
        return [values, *(self._describe(plane, turns)[0] for plane in planes)]

    def _first(self, turns: Floats | None) -> tuple[Bytes, Floats]:
        return self._describe(self.grey, turns)

    def _describe(self, plane: Array, turns: Floats | None) -> tuple[Bytes, Floats]:
        return turned_region_sift(plane, self, turns)


@dataclass(frozen=True)
class Grid(Patches):
    """Patches of a few widths. SIFT has decided which are weak, and so comes with them."""

    upright_sift: Bytes
    runs: Sequence[tuple[int, int]]
    """Each width, and how many patches in a row have it."""
    keeps_weak: bool

    def by_width(self) -> Iterator[tuple[int, slice]]:
        """Each width, and the rows of the patches that have it."""
        start = 0
        for width, count in self.runs:
            yield width, slice(start, start + count)
            start += count

    def _first(self, turns: Floats | None) -> tuple[Bytes, Floats]:
        return super()._first(turns) if turns is None else (self.upright_sift, turns)

    def _describe(self, plane: Array, turns: Floats | None) -> tuple[Bytes, Floats]:
        parts = [
            oriented_sift(
                plane, self.centres[rows], width, turns=None if turns is None else turns[rows]
            )
            for width, rows in self.by_width()
        ]
        values, found = (_end_to_end(each) for each in zip(*parts, strict=True))
        if self.keeps_weak:
            lengths = np.linalg.norm(self.upright_sift, axis=1, keepdims=True) / UNIT
            values = np.rint(values * np.minimum(lengths, 1)).astype(np.uint8)
        return values, found


def grid(
    grey: Bytes,
    *,
    patches: Sequence[int] = (16,),
    step: int = 4,
    min_contrast: float = 0.0,
    keep_weak: bool = False,
    masks: Sequence[Bools | None] | None = None,
) -> Grid:
    """Lay square patches over an image.

    Args:
        grey: (height, width).
        patches: the patches' widths, in pixels.
        step: the distance between their centres.
        min_contrast: a patch with less contrast is dropped.
        keep_weak: keep such a patch, unnormalised.
        masks: for each width, where a patch may be centred. The default is anywhere.

    Returns:
        The patches that `dense_sift` keeps.
    """
    found = [
        dense_sift(
            grey,
            patches=(patch,),
            step=step,
            min_contrast=min_contrast,
            keep_weak=keep_weak,
            mask=mask,
        )
        for patch, mask in zip(patches, masks or [None] * len(patches), strict=True)
    ]
    values, centres = (_end_to_end(each) for each in zip(*found, strict=True))
    counts = [len(own) for own, _ in found]
    circles = np.eye(2, dtype=np.float32) * np.array(patches, np.float32)[:, None, None] / 2
    runs = list(zip(patches, counts, strict=True))
    return Grid(centres, np.repeat(circles, counts, axis=0), grey, True, values, runs, keep_weak)


def _end_to_end(parts: Sequence[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
