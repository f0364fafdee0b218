"""The connected pieces of a mask, and which of them are furniture and not animals.

Furniture is what people put in a frame, such as scale bars, labels and captions. It has straight
edges, and letters that stand on a line. Lengths are in pixels of a frame 320 long.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from harness.arrays import Array, Bools, Bytes, Floats

_HOLE = 0.02  # of the piece's area
_MOST_PIECES = 200
_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (3, 3))

_SHORTEST = 14
_STRAIGHT = 0.8  # the share of its length for which an edge must keep to one row
_LINE = 5  # half the width of the thickest line in a bracket or a ruler
_TALLEST_LETTER = 36
_CONTRAST = 2.5  # to its surroundings; the bands of an animal have less
_BLACK, _WHITE, _HUE_SPREAD = 30, 225, 25
_WORD_GAP = np.ones((1, 9), np.uint8)


@dataclass(frozen=True, eq=False)
class Piece:
    """A connected part of a mask: its outline in the frame, and its pixels within its box."""

    outline: Array
    top: int
    left: int
    height: int
    width: int
    source: Bools

    @property
    def box(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    @cached_property
    def mask(self) -> Bools:
        marks = self.source[self.box].astype(np.uint8)
        x, y = self.outline[0, 0].tolist()
        cv2.floodFill(marks, None, (x - self.left, y - self.top), (2,), flags=8)
        return np.asarray(marks == 2)

    @cached_property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))

    def with_margin(self, image: Array, margin: int) -> tuple[Bools, Array]:
        """The piece and `image`, both cut to its box with up to `margin` more on each side."""
        above, before = min(margin, self.top), min(margin, self.left)
        rows, columns = self.box
        around = image[
            self.top - above : rows.stop + margin, self.left - before : columns.stop + margin
        ]
        mask = np.zeros(around.shape, np.bool_)
        mask[above : above + self.height, before : before + self.width] = self.mask
        return mask, around

    def meets(self, mask: Bools) -> bool:
        within = mask[self.box]
        return bool(within.any() and (within & self.mask).any())  # `self.mask` costs a flood fill

    def stands_alone(self, image: Floats, factor: float) -> bool:
        """Whether `image` is `factor` times as high in it as just around it."""
        mask, values = self.with_margin(image, 5)
        around = values[grown(mask, 5) & ~grown(mask, 2)]
        if not len(around):
            return False
        return bool(np.quantile(values[mask], 0.75) > factor * np.quantile(around, 0.6))

    def gap_to(self, other: "Piece") -> int:
        """The distance between their boxes, which is 0 or less where they overlap."""
        spans = zip(self.box, other.box, strict=True)
        return int(max(max(one.start - two.stop, two.start - one.stop) for one, two in spans))


def pieces_of(mask: Bools, shortest: int = 2, most: int | None = _MOST_PIECES) -> list[Piece]:
    """The pieces that are at least `shortest` long. Of more than `most`, the largest."""
    outlines, nesting = cv2.findContours(
        mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE
    )
    pieces = []
    for number, outline in enumerate(outlines):
        left, top, width, height = cv2.boundingRect(outline)
        is_hole = nesting[0, number, 3] >= 0
        if max(width, height) >= shortest and not is_hole:
            pieces.append(Piece(outline, top, left, height, width, mask))
    return sorted(pieces, key=lambda piece: -piece.height * piece.width)[:most]


def mask_of(pieces: list[Piece], shape: tuple[int, ...]) -> Bools:
    mask = np.zeros(shape, np.bool_)
    for piece in pieces:
        mask[piece.box] |= piece.mask
    return mask


def depth(mask: Bools) -> float:
    """Half the width of its thickest part."""
    return float(cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 3).max())


def closed(mask: Bools) -> Bools:
    """With its gaps of one pixel filled."""
    return np.asarray(cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, _DISC)).view(np.bool_)


def eroded(mask: Bools) -> Bools:
    return np.asarray(cv2.erode(mask.view(np.uint8), _DISC)).view(np.bool_)


def grown(mask: Bools, by: int) -> Bools:
    square = np.ones((2 * by + 1, 2 * by + 1), np.uint8)
    return np.asarray(cv2.dilate(mask.view(np.uint8), square)).view(np.bool_)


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
    """A corner of the frame that the piece shuts off is a hole too."""
    # With this margin, the background around the piece is too large to pass for a hole.
    near = piece[box_around(piece, int(_HOLE * max(piece.shape)) + 1)]
    limit, gaps = _HOLE * np.count_nonzero(near), (~near).view(np.uint8)
    # The first gap is nearly always the background. Without it there is little left to label.
    y, x = np.unravel_index(gaps.argmax(), gaps.shape)
    if cv2.floodFill(gaps, None, (int(x), int(y)), (0,))[0] < limit:
        gaps = (~near).view(np.uint8)
    if gaps.any():
        box = box_around(gaps)
        numbers = cv2.connectedComponents(gaps[box], connectivity=4)[1].astype(np.intp)
        is_hole = np.bincount(numbers.ravel()) < limit
        is_hole[0] = False
        near[box] |= is_hole[numbers]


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
