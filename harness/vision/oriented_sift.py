"""SIFT on many patches of one width, each turned to its dominant gradient.

Turned patches share no cells, but a round cell looks the same from every side. So gradients are
pooled once, onto nodes half a cell apart, and a descriptor only reads its 16 cells off the nodes.
A node has 32 directions: SIFT's 8 bins at each of 4 phases, a quarter of a bin apart.
"""

from typing import Any

import cv2
import numpy as np

from harness.arrays import Array, Bytes, Floats
from harness.vision._float8 import load, splat, store
from harness.vision._jit import inline, kernel
from harness.vision.sift import cell_weights, gradient_row, store_normalised

_SINGLE = np.float32
_MARGIN = 6
"""Nodes around the image: a corner cell lies 4.3 nodes from its patch's centre."""
_ANGLES = 256
# With these, a cell has the variance of SIFT's triangular one.
_CELL_BLUR = np.array([1, 4, 1], np.float32) / 6
# The window in which a direction dominates, about three quarters of a cell in deviation.
_WINDOW = np.exp(-0.5 * (np.arange(-3, 4) / 1.5) ** 2).astype(np.float32)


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
    _describe(nodes, places, turns, cell_weights(cell), values)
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
        gradient_row(image, y, along, magnitude, angle)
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
def _describe(nodes: Array, places: Array, turns: Array, weights: Array, values: Array) -> None:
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
        store_normalised(patch, energy, _SINGLE(1), values, n)
