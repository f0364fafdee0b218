"""Finding the animals in a photograph of a dish, and telling them from all else that is in it.

Lengths are in thousandths of the floor's long side, unless they are said to be pixels.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from harness.arrays import Bools, Bytes
from harness.errors import HarnessError
from harness.vision.bodies import depths, has_a_knee, parted
from harness.vision.floors import PALE, Floor, Thing
from harness.vision.pieces import Piece, box_around, pieces_of

TOUCHING, SEVERAL, CUT_OFF = "touches another", "may be several", "cut off by the rim"
FAINT, THIN, GLARE = "faint", "may be a loose leg", "may be glare"

_LEAST_PIXELS = 6.0
_DISTINCT = 0.4  # a thing of less contrast must be larger to count
_THINNEST, _THICKEST_LEG, _THICKEST_STROKE = 1.5, 5.0, 8.0  # half of each width
_SHORTEST_THREAD, _LONGEST_THREAD, _SHORTEST_BAR = 20, 330, 20
_MOST_THINGS, _MOST_COVERED = 2000, 0.4
_HEAP, _MOST_HEAPS = 3, 3


@dataclass(frozen=True)
class Animal:
    """One animal that a finder found.

    Attributes:
        mask: true on the animal. It may be of the whole photograph, or of any part that holds it.
        x, y: the top left corner of that part.
        doubt: a few words on why a person should look at it, if there is a reason.
        solid: the mask without clear wings, on which the length is measured. The default is all.
    """

    mask: Bools
    x: int = 0
    y: int = 0
    doubt: str = ""
    solid: Bools | None = None

    def cropped(self) -> "Animal":
        """With masks of its own box."""
        mask = np.ascontiguousarray(self.mask, np.bool_)
        rows, columns = box = box_around(mask)
        solid = None if self.solid is None else np.logical_and(self.solid[box], mask[box])
        corner = self.x + columns.start, self.y + rows.start
        return Animal(mask[box].copy(), *corner, self.doubt, solid)


def find_animals(pixels: Bytes, *, smallest: float = 0.006, heaped: float = 0.6) -> list[Animal]:
    """Find the animals that are spread in a dish or a tray of one colour.

    The rim, glare, scale bars, labels, loose legs and specks are passed over.

    Args:
        pixels: an RGB photograph.
        smallest: the smallest animal's area is that of a square whose side is this share of the
            dish's width.
        heaped: a dish is refused if more than this share of its contents lies in many heaps.

    Returns:
        Each animal, with a doubt if it touches another, may be several or none, or is cut off.

    Raises:
        HarnessError: if the dish is too crowded to count.

    Examples:
        >>> pixels = np.full((600, 800, 3), 230, np.uint8)
        >>> y, x = np.ogrid[:600, :800]
        >>> for left in (200, 500):
        ...     pixels[((x - left) / 30) ** 2 + ((y - 300) / 10) ** 2 < 1] = 120, 80, 30
        >>> len(vision.find_animals(pixels))
        2
    """
    floor = Floor(pixels)
    least = max(1000 * smallest * floor.unit, _LEAST_PIXELS)
    pieces = floor.pieces(round(least))
    if floor.covered > _MOST_COVERED:
        raise _crowded(f"{floor.covered:.0%} of its floor is covered")
    if len(pieces) > _MOST_THINGS:
        raise _crowded(f"it holds more than {_MOST_THINGS} things")
    things = [Thing(piece, floor) for piece in pieces]
    furniture = _furniture(things)
    animals, heaps = list[Animal](), list[int]()
    for thing in (each for each in things if each not in furniture and _is_alive(each, least)):
        masks, bodies = parted(thing.piece.mask, thing.solid, least)
        heaps += [int(np.count_nonzero(thing.mask))] * (bodies >= _HEAP)
        doubt = TOUCHING if masks[1:] else SEVERAL if bodies > 1 else _doubt(thing)
        corner = thing.piece.left, thing.piece.top
        animals += [
            Animal(own & thing.mask, *corner, doubt, thing.solid).cropped() for own in masks
        ]
    share = sum(heaps) / max(sum(np.count_nonzero(each.mask) for each in animals), sum(heaps), 1)
    if len(heaps) > _MOST_HEAPS and share > heaped:
        raise _crowded(f"{share:.0%} of what is in it lies in {len(heaps)} heaps")
    return animals


def _crowded(cause: str) -> HarnessError:
    return HarnessError(
        f"It is too crowded to count: {cause}. Spread the sample over more dishes, so that few "
        "animals touch."
    )


def _is_alive(thing: Thing, least: float) -> bool:
    """Whether it is more than a speck, dirt on the rim, a leg or a play of light."""
    if thing.area < least**2 * max(1, _DISTINCT / thing.contrast) ** 2.5:
        return False
    if thing.contrast < (2 if thing.is_slender else 1.5) * PALE and thing.is_at_the_rim:
        return False
    return not (_is_a_thread(thing, least) or _is_glare_or_shade(thing))


def _doubt(thing: Thing) -> str:
    if thing.is_at_the_rim:
        return CUT_OFF
    if thing.is_slender and (
        thing.radius < _THINNEST * thing.floor.unit or has_a_knee(thing.solid)
    ):
        return THIN
    if _is_plain_white(thing):
        return GLARE
    return FAINT if thing.contrast < PALE else ""


def _is_a_thread(thing: Thing, least: float) -> bool:
    """A stretch of the rim is very long. A leg has straight parts and a knee, as no worm has."""
    if not thing.is_slender:
        return False
    unit, extent = thing.floor.unit, max(thing.piece.height, thing.piece.width)
    if thing.radius < min(_THINNEST * unit, least / 4) and extent < _SHORTEST_THREAD * unit:
        return True
    if not _is_even(thing.solid, 2.0):
        return False
    if extent > _LONGEST_THREAD * unit:
        return bool(thing.area > 80 * thing.radius**2)
    return thing.radius < _THICKEST_LEG * unit and has_a_knee(thing.solid)


def _is_glare_or_shade(thing: Thing) -> bool:
    """Both fade out slowly, unless the glare is a round white spot. A long one may be a maggot."""
    is_lighter = (thing.colour > thing.floor.colour - 5).all()
    if not is_lighter and thing.contrast > 2 * PALE:
        return False
    is_soft = thing.blur > (0.35 if is_lighter else 0.75) * thing.radius
    is_plain = thing.convexity > 0.85 and thing.area < 12 * thing.radius**2
    return (is_soft and is_plain) or (_is_plain_white(thing) and thing.area < 8 * thing.radius**2)


def _is_plain_white(thing: Thing) -> bool:
    is_white = thing.colour.min() > 230 and np.ptp(thing.colour) < 12
    return bool(is_white and thing.mottling < 0.03 and thing.convexity > 0.9)


def _furniture(things: Sequence[Thing]) -> set[Thing]:
    """Cards with all that is on them, bars, rulers and writing."""
    ruled = list(filter(_is_ruled, things))
    found = {*ruled, *(each for card in ruled for each in things if _lies_on(each, card))}
    inked = list(filter(_is_ink, things))
    found |= {each for each in inked for bar in ruled if _is_a_caption(each, bar)}
    found |= {
        each
        for each in inked
        if each.radius < _THICKEST_STROKE * each.floor.unit and each.is_on_paper
    }
    words = set(_writing(inked))
    return found | words | {each for each in things for word in words if _goes_on(each, word)}


def _goes_on(thing: Thing, word: Thing) -> bool:
    """Whether it is a sign after a word, which by itself may be too plain to tell, as a 1 is."""
    size, largest = (max(each.piece.height, each.piece.width) for each in (thing, word))
    is_near = thing.piece.gap_to(word.piece) < size < 1.5 * largest
    is_alike = np.abs(thing.colour - word.colour).max() < 30
    return bool(is_near and is_alike and thing.radius < 1.5 * word.radius)


def _is_a_caption(thing: Thing, bar: Thing) -> bool:
    """Whether it is beside the bar, in its ink and in no thicker strokes."""
    is_near = thing.piece.gap_to(bar.piece) < 1.5 * min(thing.piece.height, thing.piece.width)
    is_alike = np.abs(thing.colour - bar.colour).max() < 60 and _is_even(thing.solid, 2.2)
    return bool(is_near and is_alike and thing.radius < 1.2 * bar.radius)


def _is_ink(thing: Thing) -> bool:
    """Whether it is grey, black, white or blue. Animals are mostly brown."""
    red, green, blue = thing.colour
    return bool(max(red, green) < blue + 0.06 * max(red, green) + 14)


def _is_ruled(thing: Thing) -> bool:
    """Whether its outline is a rectangle's. A caddis case's nearly is, but it has no even ink."""
    hull = cv2.convexHull(cv2.findNonZero(thing.solid.view(np.uint8)))
    short, long = sorted(cv2.minAreaRect(hull)[1])
    if not short or long < _SHORTEST_BAR * thing.floor.unit:
        return False
    filled = cv2.contourArea(hull) / (short * long)
    return bool(filled > 0.98 or (filled > 0.93 and _is_ink(thing) and thing.mottling < 0.03))


def _lies_on(thing: Thing, card: Thing) -> bool:
    x, y = thing.piece.outline[:, 0].mean(axis=0).tolist()
    return cv2.pointPolygonTest(card.piece.outline, (x, y), False) >= 0


class _Stroke:
    """One connected mark, which may be a letter."""

    def __init__(self, mark: Piece, thing: Thing) -> None:
        self.thing, self.size = thing, max(mark.height, mark.width)
        self.box = replace(mark, top=mark.top + thing.piece.top, left=mark.left + thing.piece.left)
        self.radius = float(depths(mark.mask).max())
        self.is_printed = thing.mottling < 0.025 or self.radius < 2.5  # too thin to tell
        is_bent = cv2.contourArea(cv2.convexHull(mark.outline)) > 1.25 * mark.area
        loops = cv2.connectedComponents(np.pad(mark.mask, 1) ^ np.uint8(1), connectivity=4)[0] - 2
        self.turns = is_bent + loops


def _writing(inked: Sequence[Thing]) -> Iterator[Thing]:
    """Words are strokes of one width that stand close together, and that mostly bend or branch."""
    even = (each for each in inked if each.mottling < 0.25 and _is_even(each.solid, 2.2))
    marks = (_Stroke(mark, thing) for thing in even for mark in pieces_of(thing.solid, 5))
    strokes = [own for own in marks if own.radius < (0.25 if own.is_printed else 0.18) * own.size]
    words = DisjointSet(strokes)
    for one, other in combinations(strokes, 2):
        is_alike = 0.6 < one.radius / other.radius < 1.67
        if is_alike and one.box.gap_to(other.box) < 0.9 * max(one.size, other.size):
            words.merge(one, other)
    for word in words.subsets():
        is_word = len(word) > 1 or all(own.is_printed for own in word)
        if is_word and sum(own.turns for own in word) >= 3:
            yield from (own.thing for own in word)


def _is_even(mask: Bools, within: float) -> bool:
    """Whether its thickest part is within this factor of its usual width. A body is thicker."""
    depth = depths(mask)
    is_ridge = mask & (depth >= cv2.dilate(depth, np.ones((3, 3), np.uint8)) - 0.3)
    return bool(depth.max() < within * np.maximum(np.median(depth[is_ridge]), 1.2))
