"""Telling what people put in a frame, such as scale bars, labels and captions, from animals.

Furniture has straight edges, and letters that stand on a line. Lengths are in pixels of a frame
320 long.
"""

import cv2
import numpy as np

from harness.arrays import Bools, Bytes, Floats
from harness.vision.pieces import Piece, depth, mask_of, pieces_of

_SHORTEST = 14
_STRAIGHT = 0.8  # the share of its length for which an edge must keep to one row
_LINE = 5  # half the width of the thickest line in a bracket or a ruler
_TALLEST_LETTER = 36
_CONTRAST = 2.5  # to its surroundings; the bands of an animal have less
_BLACK, _WHITE, _HUE_SPREAD = 30, 225, 25
_WORD_GAP = np.ones((1, 9), np.uint8)


def furniture_among(pieces: list[Piece], difference: Floats) -> list[Piece]:
    """The bars, cards and words among the pieces that stand out from the background.

    Args:
        pieces: what stands out at one level.
        difference: by how much each pixel of the frame does.
    """
    ruled = [piece for piece in pieces if is_ruled(piece, difference)]
    letters = [piece for piece in pieces if piece.height <= _TALLEST_LETTER and piece not in ruled]
    if not ruled and sum(piece.width for piece in letters) < 2 * _SHORTEST:
        return []
    ink = mask_of(letters, difference.shape)
    joined = cv2.morphologyEx(ink.view(np.uint8), cv2.MORPH_CLOSE, _WORD_GAP)
    words = []
    for word in pieces_of(joined.view(np.bool_)):
        strokes = ink[word.box] & word.mask
        is_caption = any(_is_caption(word, strokes, bar, difference) for bar in ruled)
        if is_caption or _is_writing(strokes, difference[word.box]):
            words.append(word)
    return ruled + [word for word in words if word.stands_alone(difference, _CONTRAST)]


def is_ruled(piece: Piece, difference: Floats) -> bool:
    """Whether it has the outline of a card, a bar, a bracket or a ruler."""
    has_outline = _is_card(piece) or _is_bar(piece, difference)
    return has_outline and piece.stands_alone(difference, _CONTRAST)


def could_be_a_case(piece: Piece, pixels: Bytes) -> bool:
    """Whether it is a thick rod of one hue and not of black or white ink, as a caddis case is."""
    short, long = sorted(cv2.minAreaRect(piece.outline)[1])
    if short < 2 * _LINE or not 2.5 * short < long < 0.95 * max(pixels.shape):
        return False
    colours = pixels[piece.box][piece.mask].astype(np.float32)
    shade = np.median(colours, axis=0)
    is_ink = shade.max() < _BLACK or shade.min() > _WHITE
    has_one_hue = np.diff(colours, axis=1).std(axis=0).max() < _HUE_SPREAD
    return bool(piece.area > 0.8 * short * long and has_one_hue and not is_ink)


def _is_card(piece: Piece) -> bool:
    """Whether it is a rectangle at any angle, with the square corners that a worm lacks."""
    if min(piece.height, piece.width) < _SHORTEST:
        return False
    short, long = sorted(cv2.minAreaRect(piece.outline)[1])
    least_filled = 0.9 if long < 3 * short else 0.95  # a caddis case is nearly a long rectangle
    if short < _SHORTEST or cv2.contourArea(piece.outline) < least_filled * short * long:
        return False
    return _has_square_corners(piece)


def _has_square_corners(piece: Piece) -> bool:
    rectangle = cv2.minAreaRect(piece.outline)
    gaps = [-cv2.pointPolygonTest(piece.outline, at, True) for at in cv2.boxPoints(rectangle)]
    return max(gaps) < max(0.15 * min(rectangle[1]), 1.8)


def _is_bar(piece: Piece, difference: Floats) -> bool:
    """Whether it is a level or upright bar, bracket or ruler."""
    length, is_upright = max(piece.height, piece.width), piece.height > piece.width
    if length < _SHORTEST:
        return False
    along, across = piece.outline[:, 0, ::-1].T if is_upright else piece.outline[:, 0].T
    # An outline has a point at each turn, so a straight edge is a long step within one row.
    steps = np.abs(along[1:] - along[:-1]) * (across[1:] == across[:-1])
    closing = abs(along[0] - along[-1]) * (across[0] == across[-1])
    straight = np.bincount(across, np.append(steps, closing))
    if straight.max() < _STRAIGHT * (length - 1):
        return False
    filled = cv2.contourArea(piece.outline) / max((piece.height - 1) * (piece.width - 1), 1)
    if filled > 0.9 and not _has_square_corners(piece):
        return False
    if filled > 0.96:
        return True
    # A thick piece of any other shape may be an animal that touches a bar.
    if filled < 0.9 and depth(piece.mask) > _LINE:
        return False
    row, lines = int(straight.argmax()), difference.T if is_upright else difference
    return _is_even(lines[max(row - 1, 0) : row + 2, along.min() : along.max() + 1])


def _is_even(edge: Floats) -> bool:
    """Whether two of an edge's three rows are of one shade. An animal's edge drifts in its row."""
    low, high = np.quantile(edge, (0.15, 0.85), axis=1)
    return bool(np.median(high - low) < 0.08 * high.max())


def _is_writing(strokes: Bools, difference: Floats) -> bool:
    """Whether it is a row of many strokes that stand on one line."""
    height, width = strokes.shape
    if height < 4 or width < max(2.5 * height, 2 * _SHORTEST) or strokes.mean() > 0.7:
        return False
    crossed = np.count_nonzero(strokes[:, 1:] & ~strokes[:, :-1], axis=1)
    if crossed.max() < max(5, width / height):
        return False
    # The background shows between letters, and not between the bands of an animal.
    if np.quantile(difference[height // 3 : -height // 3], 0.15) > 0.3 * difference.max():
        return False
    # Only the tails of a few letters hang below the line.
    drop = -np.diff(np.count_nonzero(strokes, axis=1), append=0)
    return bool(drop.max() > 0.3 * width and drop.argmax() > height / 2)


def _is_caption(word: Piece, strokes: Bools, bar: Piece, difference: Floats) -> bool:
    """Whether it is close to `bar`, in like ink, and is made of strokes or too small to tell."""
    if word.gap_to(bar) > max(1.5 * word.height, 10):
        return False
    if difference[word.box].max() < 0.25 * difference[bar.box].max():
        return False
    return depth(strokes) <= max(4, 0.2 * word.height)
