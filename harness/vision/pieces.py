"""The connected pieces of a mask."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from harness.arrays import Array, Bools, Floats

_HOLE = 0.02  # of the piece's area

_MOST_PIECES = 200
_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (3, 3))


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


def pieces_of(mask: Bools, shortest: int = 2) -> list[Piece]:
    """The pieces that are at least `shortest` long. Of very many, the largest."""
    outlines, nesting = cv2.findContours(
        mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE
    )
    pieces = []
    for number, outline in enumerate(outlines):
        left, top, width, height = cv2.boundingRect(outline)
        is_hole = nesting[0, number, 3] >= 0
        if max(width, height) >= shortest and not is_hole:
            pieces.append(Piece(outline, top, left, height, width, mask))
    return sorted(pieces, key=lambda piece: -piece.height * piece.width)[:_MOST_PIECES]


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
