"""What a descriptor is asked to describe, a detector's regions or a grid, and their SIFT.

An elliptical region is warped to a round patch, and described as by Lowe (2004).
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from harness.arrays import Array, Bools, Bytes, Floats
from harness.vision._jit import inline, kernel
from harness.vision.descriptors import UNIT
from harness.vision.regions import Regions, bilinear, check_image
from harness.vision.sift import CAP, dense_sift, octant_angle, oriented_sift

_SIDE = 41
_RADIUS = _SIDE / 2
_BLUR = 1.2  # in pixels of the patch
_BLUR_REACH = 3
_SAMPLED = _SIDE + 2 + 2 * _BLUR_REACH  # gradients and the blur each use up a margin
_MAX_TAPS = 16
_DIRECTIONS = 36
_SINGLE = np.float32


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
        return _turned_region_sift(plane, self, turns)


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


def region_sift(grey: Bytes, regions: Regions, *, upright: bool = False) -> Bytes:
    """Describe each region by SIFT.

    Args:
        grey: (height, width). Its edge is repeated where a region reaches past it.
        regions: what to describe. Only the ellipses count, not how their matrices are turned.
        upright: keep the image's vertical, and do not turn to the dominant gradient.

    Returns:
        (n, 128): unit vectors times 512, laid out as those of `dense_sift`.
    """
    check_image(grey)
    return _turned_region_sift(grey, regions, np.zeros(len(regions)) if upright else None)[0]


def _turned_region_sift(
    grey: Array, regions: Regions, turns: Floats | None
) -> tuple[Bytes, Floats]:
    """The descriptors and their turns in radians: the given ones, or to the dominant gradients."""
    if not len(regions):
        return np.empty((0, 128), np.uint8), np.empty(0)
    eighths = (
        np.full(len(regions), np.nan) if turns is None else turns.astype(float) * 4 / np.pi % 8
    )
    shapes = regions.shapes.astype(np.float64) / _RADIUS
    if not (np.isfinite(shapes).all() and np.isfinite(regions.centres).all()):
        raise ValueError("region_sift takes finite regions")
    if not regions.radii.all():
        raise ValueError("region_sift takes regions that have an area")
    # The triangular matrix of the same ellipse leaves vertical lines vertical.
    frames = np.linalg.cholesky(shapes @ shapes.transpose(0, 2, 1))
    finest = np.linalg.svd(frames, compute_uv=False)[:, 1]
    halvings = np.maximum(np.rint(np.log2(finest)), 0).astype(np.int64)
    values = np.zeros((len(regions), 128), np.float32)
    image: Array = grey.astype(np.float32)
    for halving in range(halvings.max() + 1):
        image = cv2.pyrDown(image) if halving else image
        chosen, step = halvings == halving, 2.0**halving
        if min(image.shape) > 1:
            centres = regions.centres[chosen].astype(np.float64) / step
            found = _describe_regions(image, centres, frames[chosen] / step, eighths[chosen])
            values[chosen], eighths[chosen] = found
    values = np.minimum(values, CAP * np.linalg.norm(values, axis=1, keepdims=True))
    # The floor keeps rounding noise in a flat patch from becoming a unit vector.
    values *= UNIT / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1.0)
    in_bytes = np.asarray(np.minimum(np.rint(values), 255), np.uint8)
    return in_bytes, np.nan_to_num(eighths) * (np.pi / 4)


@kernel
def _describe_regions(
    image: Array, centres: Array, frames: Array, turns: Array
) -> tuple[Array, Array]:
    """A turn that is NaN is found."""
    values = np.empty((len(centres), 128), np.float32)
    patch, magnitude = np.empty((_SAMPLED, _SAMPLED), _SINGLE), np.empty((_SIDE, _SIDE), _SINGLE)
    spare, angle = np.empty_like(patch), np.empty_like(magnitude)
    taps = np.exp(-0.5 * (np.arange(-_BLUR_REACH, _BLUR_REACH + 1) / _BLUR) ** 2)
    taps = (taps / taps.sum()).astype(np.float32)
    across = ((np.arange(_SIDE) - _SIDE // 2) / _RADIUS) ** 2
    squares = across.reshape(-1, 1) + across
    wide, narrow = np.exp(-squares) * (squares < 1), np.exp(-3 * squares) * (squares < 1)
    for i in range(len(centres)):
        _warp(image, centres[i], frames[i], patch)
        _smooth(patch, taps, spare)
        for y in range(_SIDE):
            for x in range(_SIDE):
                dx, dy = (
                    patch[y + 1, x + 2] - patch[y + 1, x],
                    patch[y + 2, x + 1] - patch[y, x + 1],
                )
                magnitude[y, x], angle[y, x] = np.sqrt(dx * dx + dy * dy), octant_angle(dx, dy)
        if np.isnan(turns[i]):
            turns[i] = _dominant_angle(magnitude, angle, narrow)
        values[i] = _histograms(magnitude, angle, wide, turns[i])
    return values, turns


@kernel
def _warp(image: Array, centre: Array, frame: Array, patch: Array) -> None:
    """Each patch pixel is the mean of enough samples to leave out no pixel of the image."""
    a, c, d = frame[0, 0], frame[1, 0], frame[1, 1]
    wide = min(max(round(np.hypot(a, c)), 1), _MAX_TAPS)
    tall = min(max(round(d), 1), _MAX_TAPS)
    patch[:] = 0
    for i in range(tall):
        for j in range(wide):
            top, left = (i + 0.5) / tall - _SAMPLED / 2, (j + 0.5) / wide - _SAMPLED / 2
            for row in range(_SAMPLED):
                x, y = centre[0] + a * left, centre[1] + c * left + d * (top + row)
                for column in range(_SAMPLED):
                    patch[row, column] += bilinear(image, x + a * column, y + c * column)
    patch *= _SINGLE(1 / (wide * tall))


@inline
def _smooth(patch: Array, taps: Array, spare: Array) -> None:
    """Blur. The result has lost its margin, and starts at the patch's corner."""
    for source, target, stride in ((patch, spare, _SAMPLED), (spare, patch, 1)):
        flat, out = source.reshape(-1), target.reshape(-1)
        out[:] = 0
        for t in range(len(taps)):
            shifted, tap = flat[t * stride :], taps[t]
            for i in range(len(shifted)):
                out[i] += tap * shifted[i]


@kernel
def _dominant_angle(magnitude: Array, angle: Array, window: Array) -> float:
    """The peak of the gradients' directions, in eighths of a turn."""
    votes = np.zeros(_DIRECTIONS)
    for y in range(_SIDE):
        for x in range(_SIDE):
            place, vote = angle[y, x] * (_DIRECTIONS / 8), magnitude[y, x] * window[y, x]
            low = int(place)
            votes[low % _DIRECTIONS] += vote * (1 - (place - low))
            votes[(low + 1) % _DIRECTIONS] += vote * (place - low)
    for _ in range(4):
        first, previous = votes[0], votes[-1]
        for k in range(_DIRECTIONS):
            following = votes[k + 1] if k + 1 < _DIRECTIONS else first
            previous, votes[k] = votes[k], (previous + votes[k] + following) / 3
    best = int(np.argmax(votes))
    before, after = votes[best - 1], votes[(best + 1) % _DIRECTIONS]
    bend = 2 * votes[best] - before - after
    return float((best + (0.5 * (after - before) / bend if bend > 0 else 0.0)) * 8 / _DIRECTIONS)


@kernel
def _histograms(magnitude: Array, angle: Array, window: Array, turn: float) -> Array:
    """4 x 4 cells of 8 directions. The window is round, so turning the cells turns the patch."""
    cells = np.zeros((6, 6, 8))
    cos, sin = np.cos(turn * np.pi / 4) * 4 / _SIDE, np.sin(turn * np.pi / 4) * 4 / _SIDE
    for y in range(_SIDE):
        for x in range(_SIDE):
            if window[y, x] == 0:
                continue
            u, v = x - _SIDE // 2, y - _SIDE // 2
            across, down = cos * u + sin * v + 2.5, cos * v - sin * u + 2.5
            direction = angle[y, x] - turn + 16
            column, row, low = int(across), int(down), int(direction)
            vote = magnitude[y, x] * window[y, x]
            for i in range(2):
                for j in range(2):
                    share = vote * abs(1 - i - (down - row)) * abs(1 - j - (across - column))
                    cells[row + i, column + j, low & 7] += share * (1 - (direction - low))
                    cells[row + i, column + j, (low + 1) & 7] += share * (direction - low)
    return cells[1:5, 1:5].flatten()


def root_sift(values: Bytes) -> Bytes:
    """Turn SIFT into RootSIFT, whose distances are Hellinger's (Arandjelović & Zisserman 2012).

    Args:
        values: SIFT descriptors, (n, 128).

    Returns:
        The square roots of each descriptor's shares, at the length that it had.
    """
    floats = values.astype(np.float32)
    squares = np.einsum("ij,ij->i", floats, floats)
    floats *= (squares / np.maximum(floats.sum(axis=1), 1))[:, None]
    return np.asarray(np.minimum(np.rint(np.sqrt(floats)), 255), np.uint8)


def opponent_planes(pixels: Bytes) -> tuple[Floats, Floats]:
    """Split an image's colour into two opponent planes (van de Sande, Gevers & Snoek 2010).

    Args:
        pixels: an RGB image.

    Returns:
        Red against green, and yellow against blue.
    """
    red, green, blue = pixels.transpose(2, 0, 1).astype(np.float32)
    return (red - green) / 2, (red + green) / 4 - blue / 2
