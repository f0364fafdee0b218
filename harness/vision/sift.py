"""SIFT on many patches of one width. A patch is 4 x 4 cells of 8 orientations.

Dense SIFT has a flat window, like the variant of VLFeat's `vl_dsift` that the papers use.
Neighbouring patches share most of their cells, so each cell is pooled once for the whole image
and a descriptor is only gathered and normalised.

Oriented SIFT turns each patch to its dominant gradient. Turned patches share no cells, but a round
cell looks the same from every side. So gradients are pooled once, onto nodes half a cell apart,
and a descriptor only reads its 16 cells off the nodes. A node has 32 directions: SIFT's 8 bins at
each of 4 phases, a quarter of a bin apart.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import cv2
import numpy as np

from harness.arrays import Array, Bools, Bytes, Floats
from harness.vision._jit import inline, kernel, load, minimum, splat, store, tent, total
from harness.vision.descriptors import UNIT

CAP = 0.2
_SINGLE = np.float32

_MARGIN = 6
"""Nodes around the image: a corner cell lies 4.3 nodes from its patch's centre."""
_ANGLES = 256
# With these, a cell has the variance of SIFT's triangular one.
_CELL_BLUR = np.array([1, 4, 1], np.float32) / 6
# The window in which a direction dominates, about three quarters of a cell in deviation.
_WINDOW = np.exp(-0.5 * (np.arange(-3, 4) / 1.5) ** 2).astype(np.float32)


def dense_sift(
    grey: Array,
    *,
    patches: Sequence[int] = (16,),
    step: int = 4,
    min_contrast: float = 0.0,
    keep_weak: bool = False,
    mask: Bools | None = None,
    blur: bool = True,
) -> tuple[Bytes, Floats]:
    """Describe a grid of patches at each size.

    Args:
        grey: (height, width), with values in 0..255.
        patches: patch widths in pixels, 4 or more.
        step: pixels between patches.
        min_contrast: a patch whose raw bin sum / (3 cell + 1)^2 is below this is weak.
        keep_weak: do not drop weak patches, but leave them short in proportion to their contrast.
        mask: (height, width). Keep only patches whose centre lies on it.
        blur: smooth by a Gaussian of a sixth of a cell first, as McCann & Lowe (2012) do.

    Returns:
        Descriptors (n, 128), unit vectors times 512, and their centres (n, 2) as x, y in pixels.
    """
    if grey.ndim != 2 or (mask is not None and mask.shape != grey.shape):
        raise ValueError("dense_sift takes a 2-D image and a mask of the same shape")
    if step < 1 or not patches or min(patches) < 4:
        raise ValueError("dense_sift takes a step of at least 1 and patches of at least 4 pixels")
    image = np.ascontiguousarray(grey, dtype=np.float32)
    found = [
        _one_size(image, patch / 4, step, min_contrast, keep_weak, mask, blur) for patch in patches
    ]
    if len(found) == 1:
        return found[0]
    return np.concatenate([f[0] for f in found]), np.concatenate([f[1] for f in found])


def _one_size(
    image: Array,
    cell: float,
    step: int,
    min_contrast: float,
    keep_weak: bool,
    mask: Bools | None,
    blur: bool,
) -> tuple[Bytes, Floats]:
    offsets, taps, weights = _cell_geometry(cell)
    top, left = (np.arange(0, side - offsets[-1], step) for side in image.shape)
    if not len(top) or not len(left):
        return np.empty((0, 128), np.uint8), np.empty((0, 2), np.float32)
    middle = offsets[-1] / 2
    wanted = (
        np.ones((len(top), len(left)), np.bool_)
        if mask is None
        else np.ascontiguousarray(mask[np.ix_(top + int(middle), left + int(middle))], np.bool_)
    )
    if blur:
        image = cv2.GaussianBlur(image, (0, 0), cell / 6, borderType=cv2.BORDER_REPLICATE)
    rows, row_of = _distinct_cells(len(top), step, cell)
    columns, column_of = _distinct_cells(len(left), step, cell)
    cells = np.empty((len(rows), len(columns), 8), np.float32)
    _pool_cells(image, rows, columns, taps, cells)
    values = np.empty((np.count_nonzero(wanted), 128), np.uint8)
    centres = np.empty((len(values), 2), np.float32)
    min_mass = float(min_contrast * (3 * cell + 1) ** 2)
    count = _describe(
        cells, row_of, column_of, weights, wanted, min_mass, keep_weak, values, centres
    )
    return values[:count], centres[:count] * _SINGLE(step) + _SINGLE(middle)


@cache
def _cell_geometry(cell: float) -> tuple[Array, Array, Array]:
    """Offsets of the four cells, the triangular pooling taps, and the 4 x 4 window weights."""
    reach = np.arange(1 - math.ceil(cell), math.ceil(cell))
    taps = 1 - np.abs(reach) / cell
    # The flat window: the Gaussian over the patch is replaced by its mean over each cell.
    from_centre = reach + cell * (np.arange(4)[:, None] - 1.5)
    window = np.exp(-0.5 * (from_centre / (2 * cell)) ** 2).mean(axis=1)
    offsets = np.floor(np.arange(4) * cell + 0.5).astype(np.int64)
    return offsets, taps.astype(np.float32), np.outer(window, window).astype(np.float32)


@cache
def _distinct_cells(count: int, step: int, cell: float) -> tuple[Array, Array]:
    """Along one axis: the pixels that centre some cell, and each patch's four among them."""
    positions = step * np.arange(count)[:, None] + _cell_geometry(cell)[0]
    distinct, inverse = np.unique(positions, return_inverse=True)
    return distinct, inverse.reshape(count, 4)


@inline
def octant_angle(dx: np.float32, dy: np.float32) -> np.float32:
    """atan2 in eighths of a turn, 0..8, to 1e-4 and without a branch."""
    across, down = abs(dx), abs(dy)
    ratio = min(across, down) / (max(across, down) + _SINGLE(1e-20))
    square = ratio * ratio
    odd = _SINGLE(0.18623) - _SINGLE(0.04964) * square
    angle = ratio * (_SINGLE(1.27224) + square * (square * odd - _SINGLE(0.40883)))
    angle = _SINGLE(2) - angle if down > across else angle
    angle = _SINGLE(4) - angle if dx < 0 else angle
    return _SINGLE(8) - angle if dy < 0 else angle


@inline
def _gradient_row(image: Array, y: int, along: Array, magnitude: Array, angle: Array) -> None:
    height, width = image.shape
    row, above, below = image[y], image[max(y - 1, 0)], image[min(y + 1, height - 1)]
    vertical_scale = _SINGLE(0.5 if 0 < y < height - 1 else 1.0)
    along[0], along[width - 1] = row[1] - row[0], row[width - 1] - row[width - 2]
    for x in range(width - 2):
        along[x + 1] = _SINGLE(0.5) * (row[x + 2] - row[x])
    for x in range(width):
        dx, dy = along[x], vertical_scale * (below[x] - above[x])
        magnitude[x] = np.sqrt(dx * dx + dy * dy)
        angle[x] = octant_angle(dx, dy)


@kernel
def _pool_cells(image: Array, rows: Array, columns: Array, taps: Array, cells: Array) -> None:
    """Pool oriented gradients around each (row, column), repeating the image's edge."""
    height, width = image.shape
    n_taps, n_columns = len(taps), len(columns)
    reach = n_taps // 2
    along, magnitude = np.empty(width, np.float32), np.empty(width, np.float32)
    angle = np.empty(width, np.float32)
    binned = np.empty((width + 2 * reach) * 8, np.float32)
    recent = np.empty((n_taps, n_columns * 8), np.float32)  # a ring of rows, pooled across
    bins = np.arange(0, -16, -1).astype(np.float32)
    near, wrapped = load(bins, 0), load(bins, 8)  # bin 0 also takes angles just short of a turn
    next_row = 0
    for r in range(len(rows)):
        for y in range(max(next_row, rows[r] - reach), min(rows[r] + reach + 1, height)):
            _gradient_row(image, y, along, magnitude, angle)
            for x in range(width):
                turn = splat(angle[x])
                shares = tent(turn + near) + tent(turn + wrapped)
                store(binned, (x + reach) * 8, shares * splat(magnitude[x]))
            for x in range(reach):
                store(binned, x * 8, load(binned, reach * 8))
                store(binned, (width + reach + x) * 8, load(binned, (width + reach - 1) * 8))
            slot = y % n_taps * n_columns
            for c in range(n_columns):
                pooled = splat(0.0)
                for t in range(n_taps):
                    pooled = pooled + splat(taps[t]) * load(binned, (columns[c] + t) * 8)
                store(recent, (slot + c) * 8, pooled)
            next_row = y + 1
        out = cells[r].reshape(-1)
        out[:] = 0
        for t in range(n_taps):
            source, tap = recent[min(max(rows[r] - reach + t, 0), height - 1) % n_taps], taps[t]
            for i in range(n_columns * 8):
                out[i] += tap * source[i]


@kernel
def _describe(
    cells: Array,
    row_of: Array,
    column_of: Array,
    weights: Array,
    wanted: Array,
    min_mass: float,
    keep_weak: bool,
    values: Array,
    grid_positions: Array,
) -> int:
    """Gather and normalise each patch. Returns how many were kept."""
    patch = np.empty(128, np.float32)
    n_columns = cells.shape[1]
    count = 0
    for y in range(len(row_of)):
        for x in range(len(column_of)):
            if not wanted[y, x]:
                continue
            mass, energy = splat(0.0), splat(0.0)
            for i in range(4):
                for j in range(4):
                    cell = load(cells, (row_of[y, i] * n_columns + column_of[x, j]) * 8)
                    cell = cell * splat(weights[i, j])
                    store(patch, (i * 4 + j) * 8, cell)
                    mass, energy = mass + cell, energy + cell * cell
            length = _SINGLE(1)
            if total(mass) < min_mass:
                if not keep_weak:
                    continue
                length *= _SINGLE(total(mass) / min_mass)
            _store_normalised(patch, energy, length, values, count)
            grid_positions[count, 0], grid_positions[count, 1] = x, y
            count += 1
    return count


@inline
def _store_normalised(
    patch: Array, energy: Any, length: np.float32, values: Array, row: int
) -> None:
    """Unit length, cap, and then `length` in bytes. `energy` has the patch's squares by bin."""
    cap, capped = splat(_SINGLE(CAP) * np.sqrt(total(energy))), splat(0.0)
    for i in range(16):
        cell = minimum(load(patch, i * 8), cap)
        capped = capped + cell * cell
    # The floor keeps rounding noise in a flat patch from becoming a unit vector.
    scale = splat(_SINGLE(UNIT) * length / max(np.sqrt(total(capped)), _SINGLE(0.1)))
    for i in range(16):
        level = minimum(load(patch, i * 8), cap) * scale + splat(0.5)
        store(values, row * 128 + i * 8, minimum(level, splat(255.0)))


def _bin_shares() -> Floats:
    """(angles + 1, 32): what a gradient of each direction adds to a node."""
    angles = np.arange(_ANGLES + 1) * 8 / _ANGLES
    bins = (np.arange(8) + np.arange(4)[:, None] / 4).ravel()
    apart = np.abs((angles[:, None] - bins + 4) % 8 - 4)
    return np.asarray(np.maximum(1 - apart, 0), np.float32)


_SHARES = _bin_shares()


def oriented_sift(
    grey: Array, centres: Floats, patch: float, *, turns: Floats | None = None
) -> tuple[Bytes, Floats]:
    """Describe patches so that turning the image leaves their descriptors nearly unchanged.

    Args:
        grey: (height, width), with values in 0..255. It is taken to be flat beyond its edge.
        centres: (n, 2), x and y in pixels, inside the image.
        patch: the patches' width in pixels, 4 or more.
        turns: (n,), directions to use in place of the dominant gradients.

    Returns:
        Descriptors (n, 128), laid out as those of `dense_sift`, and the direction of each
        patch's x axis, in radians from the image's x axis towards its y axis.
    """
    if grey.ndim != 2 or patch < 4 or centres.shape[1:] != (2,):
        raise ValueError("oriented_sift takes a 2-D image, (n, 2) centres and a patch of 4 or more")
    if not np.all((centres >= -0.5) & (centres <= np.array(grey.shape[::-1]) - 0.5)):
        raise ValueError("oriented_sift takes centres that lie inside the image")
    if turns is not None and (turns.shape != (len(centres),) or not np.isfinite(turns).all()):
        raise ValueError("oriented_sift takes one finite turn for each centre")
    values, cell = np.zeros((len(centres), 128), np.uint8), patch / 4
    if not len(centres) or min(grey.shape) < 2:
        return values, np.zeros(len(centres), np.float32)
    image = cv2.GaussianBlur(
        grey.astype(_SINGLE), (0, 0), cell / 6, borderType=cv2.BORDER_REPLICATE
    )
    spacing = cell / 2
    rows, columns = (int(side / spacing) + 2 + 2 * _MARGIN for side in grey.shape)
    sums = np.zeros((rows, columns, 32), np.float32)
    _pool_nodes(image, 1 / spacing, _SHARES, sums)
    nodes = cv2.sepFilter2D(sums, -1, _CELL_BLUR, _CELL_BLUR)
    places = np.asarray(centres / spacing + _MARGIN, np.float32)
    if turns is None:
        turns = _dominant_turns(cv2.sepFilter2D(sums, -1, _WINDOW, _WINDOW, dst=sums), places)
    turns = np.asarray(turns % (2 * np.pi), np.float32)
    _describe_turned(nodes, places, turns, _cell_geometry(cell)[2], values)
    return values, turns


@kernel
def _pool_nodes(image: Array, nodes_per_pixel: float, shares: Array, nodes: Array) -> None:
    """Each pixel's gradient is shared among the four nodes around it."""
    height, width = image.shape
    along, magnitude = np.empty(width, np.float32), np.empty(width, np.float32)
    angle, row = np.empty(width, np.float32), np.empty(nodes.shape[1] * 32, np.float32)
    across = np.arange(width) * nodes_per_pixel + _MARGIN
    left = across.astype(np.int64)
    to_right = (across - left).astype(np.float32)
    for y in range(height):
        _gradient_row(image, y, along, magnitude, angle)
        row[:] = 0
        for x in range(width):
            source, node = int(angle[x] * _SINGLE(_ANGLES / 8) + _SINGLE(0.5)) * 32, left[x] * 32
            right = magnitude[x] * to_right[x]
            near, far = splat(magnitude[x] - right), splat(right)
            for at in range(0, 32, 8):
                share = load(shares, source + at)
                store(row, node + at, load(row, node + at) + near * share)
                store(row, node + 32 + at, load(row, node + 32 + at) + far * share)
        down = y * nodes_per_pixel + _MARGIN
        top = int(down)
        upper, lower = splat(_SINGLE(top + 1 - down)), splat(_SINGLE(down - top))
        for at in range(0, len(row), 8):
            above = top * len(row) + at
            below = above + len(row)
            store(nodes, above, load(nodes, above) + upper * load(row, at))
            store(nodes, below, load(nodes, below) + lower * load(row, at))


@inline
def _between_nodes(nodes: Array, x: np.float32, y: np.float32, phase: int) -> Any:
    """The 8 bins of one phase at a place, interpolated."""
    column, row, stride = int(x), int(y), nodes.shape[1] * 32
    right, down = x - _SINGLE(column), y - _SINGLE(row)
    at, left = row * stride + column * 32 + phase * 8, _SINGLE(1) - right
    upper = load(nodes, at) * splat(left) + load(nodes, at + 32) * splat(right)
    lower = load(nodes, at + stride) * splat(left) + load(nodes, at + stride + 32) * splat(right)
    return upper * splat(_SINGLE(1) - down) + lower * splat(down)


@kernel
def _dominant_turns(nodes: Array, places: Array) -> Array:
    """The peak among the 32 directions, refined by a parabola."""
    turns = np.empty(len(places), np.float32)
    phases, votes = np.empty(32, np.float32), np.empty(32, np.float32)
    for n in range(len(places)):
        for phase in range(4):
            store(phases, phase * 8, _between_nodes(nodes, places[n, 0], places[n, 1], phase))
        best, most = 0, _SINGLE(-1)
        for direction in range(32):
            votes[direction] = phases[(direction & 3) * 8 + (direction >> 2)]
            if votes[direction] > most:
                best, most = direction, votes[direction]
        before, after = votes[(best + 31) & 31], votes[(best + 1) & 31]
        bend = 2 * most - before - after
        turns[n] = (best + (0.5 * (after - before) / bend if bend > 0 else 0.0)) * (np.pi / 16)
    return turns


@kernel
def _describe_turned(
    nodes: Array, places: Array, turns: Array, weights: Array, values: Array
) -> None:
    # Each cell is stored twice in a row, so that one load turns its bins.
    doubled, patch = np.empty(256, np.float32), np.empty(128, np.float32)
    for n in range(len(places)):
        cos, sin = _SINGLE(2) * np.cos(turns[n]), _SINGLE(2) * np.sin(turns[n])
        direction = int(turns[n] * (16 / np.pi) + 0.5) & 31
        for i in range(4):
            for j in range(4):
                across, down = _SINGLE(j - 1.5), _SINGLE(i - 1.5)
                x = places[n, 0] + cos * across - sin * down
                y = places[n, 1] + sin * across + cos * down
                cell = _between_nodes(nodes, x, y, direction & 3) * splat(weights[i, j])
                store(doubled, (i * 4 + j) * 16, cell)
                store(doubled, (i * 4 + j) * 16 + 8, cell)
        energy = splat(0.0)
        for i in range(16):
            cell = load(doubled, i * 16 + (direction >> 2))
            store(patch, i * 8, cell)
            energy = energy + cell * cell
        _store_normalised(patch, energy, _SINGLE(1), values, n)
