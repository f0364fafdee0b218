"""The connected pieces of a mask."""

import cv2
import numpy as np

from harness.arrays import Array, Bools, Floats

_HOLE = 0.02  # of the piece's area


def box_around(mask: Array, margin: int = 0) -> tuple[slice, slice]:
    """The rows and columns that hold a mask, with up to `margin` more on each side."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return (
        slice(max(y - margin, 0), y + height + margin),
        slice(max(x - margin, 0), x + width + margin),
    )


def strongest_piece(found: Bools, weights: Floats | Bools) -> Bools:
    """The connected piece with the most weight, with its small holes filled."""
    piece = np.zeros(found.shape, np.bool_)
    if not found.any():
        return piece
    box = box_around(found)
    count, pieces = cv2.connectedComponents(found[box].view(np.uint8), connectivity=8)
    strongest = 1
    if count > 2:
        strength = np.bincount(pieces[found[box]], weights[box][found[box]], count)
        strongest += int(np.argmax(strength[1:]))
    piece[box] = pieces == strongest
    _fill_small_holes(piece)
    return piece


def _fill_small_holes(piece: Bools) -> None:
    # With this margin, the background around the piece is too large to pass for a hole.
    near = piece[box_around(piece, int(_HOLE * max(piece.shape)) + 1)]
    count, gaps = cv2.connectedComponents((~near).view(np.uint8), connectivity=4)
    limit = _HOLE * np.count_nonzero(near)
    if count > 2:  # the first gap is nearly always the background, which is slow to go through
        later = gaps > 1
        numbers = gaps[later].astype(np.intp)
        near[later] = (np.bincount(numbers) < limit)[numbers]
    if np.count_nonzero(first := gaps == 1) < limit:
        near |= first
