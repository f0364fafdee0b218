"""Which of the things on a plain background is the specimen, and whether that choice is in doubt.

Lengths and areas are in pixels of a frame 320 long.
"""

from functools import cached_property

import cv2
import numpy as np

from harness.arrays import Array, Bools, Bytes, Floats
from harness.vision._jit import kernel
from harness.vision.pieces import (
    Piece,
    closed,
    could_be_a_case,
    depth,
    furniture_among,
    grown,
    is_ruled,
    mask_of,
    pieces_of,
    strongest_piece,
)
from harness.vision.specimens import Flaw

_MIN_DIFFERENCE = 0.08
_SPECK = 40
_SMALLEST_RIVAL = 120
_HALO = 3  # blur and JPEG ringing around ink
_ROUNDS = 4

_EDGE = 0.08
_DARK_OFFSET = 8  # added to each channel, or noise would give near-black any hue
_WALL_TOLERANCE = 24  # grey levels


class Scene:
    """A frame divided at one level of difference from the background.

    Attributes:
        difference: from the background, at each pixel. It is 0 where something was set aside.
        level: the difference above which a pixel stands out.
        excluded: the walls, and what was set aside.
        found: the other pixels that stand out.
        rough: the strongest piece of those, which is taken for the specimen.
    """

    def __init__(self, pixels: Bytes, difference: Floats, aside: Bools) -> None:
        self.difference = difference * ~aside if aside.any() else difference
        middle = _middle_of(difference.shape)
        otsu = _otsu(self.difference[middle])
        # Otsu's level is too low when the specimen lies in the rim and the middle is background.
        self.level = max(0.7 * otsu, 0.3 * _peak(self.difference), _MIN_DIFFERENCE)
        self._above = self.difference > self.level
        self.excluded = _walls(pixels, self._above) | aside
        self.found = self._above & ~self.excluded
        weights = np.square(self.difference)
        weights[middle] *= 10
        self.rough = strongest_piece(closed(self.found), weights)
        self.area = int(np.count_nonzero(self.rough))

    @cached_property
    def _strong(self) -> list[Piece]:
        return pieces_of(self._above)

    @cached_property
    def _faint(self) -> list[Piece]:
        """The larger pieces at the lowest level, where pale animals and pale cards show."""
        return pieces_of(closed(self.difference > _MIN_DIFFERENCE), shortest=12)

    @cached_property
    def rivals(self) -> list[Piece]:
        """The other things that could be an animal, largest first."""
        rivals = [
            piece
            for pieces, share in ((self._strong, 0.2), (self._faint, 0.3))
            for piece in pieces
            if self._is_apart(piece, max(share * self.area, _SMALLEST_RIVAL))
            and self._could_be_an_animal(piece)
        ]
        return sorted(rivals, key=lambda piece: -piece.area)

    def furniture(self) -> list[Piece]:
        """The bars, cards and words that stand out."""
        found = furniture_among(self._strong, self.difference)
        cards = [
            piece
            for piece in self._faint
            if (found or piece.meets(self.rough))
            and is_ruled(piece, self.difference)
            and not self._carries_the_specimen(piece)
        ]
        if found or cards or not self.rivals:
            return found + cards
        # Ink that blur or compression has frayed is clean at a high level.
        return furniture_among(pieces_of(self.difference > 1.8 * self.level), self.difference)

    def marks_beside(self, piece: Piece) -> Bools:
        """All that stands out but `piece`."""
        others = ~mask_of([piece], self.rough.shape)
        return grown(self._above & others, _HALO) & others

    def _is_apart(self, piece: Piece, least_area: float) -> bool:
        if piece.height * piece.width < least_area:
            return False
        return piece.area >= least_area and not piece.meets(self.rough)

    def _carries_the_specimen(self, card: Piece) -> bool:
        """Whether the specimen is a part of it that is too thick to be writing."""
        lying = self.rough[card.box] & card.mask
        return bool(np.count_nonzero(lying) < 0.6 * card.area and depth(lying) > 7)

    def _is_a_streak(self, piece: Piece) -> bool:
        """Whether it runs straight from side to side, as a reflection in a cuvette does."""
        shares = piece.height / self.rough.shape[0], piece.width / self.rough.shape[1]
        return bool(max(shares) > 0.9 and min(shares) < 0.15)

    def _could_be_an_animal(self, piece: Piece) -> bool:
        """A wall is excluded, a bubble is hollow, and a shadow or a glare fades out."""
        if np.count_nonzero(self.excluded[piece.box] & piece.mask) > 0.3 * piece.area:
            return False
        if piece.area < 0.5 * cv2.contourArea(piece.outline) or self._is_a_streak(piece):
            return False
        if not piece.stands_alone(self.difference, 2.2):
            return False
        # Furniture that is too pale to matter was not set aside.
        if is_ruled(piece, self.difference):
            return False
        mask, difference = piece.with_margin(self.difference, _HALO)
        ink = mask & (difference > 0.5 * difference[mask].max())
        furniture = mask_of(furniture_among(pieces_of(ink), difference), ink.shape)
        return bool(2 * np.count_nonzero(furniture) < np.count_nonzero(ink))


def survey(pixels: Bytes) -> tuple[Scene, Flaw | None]:
    """Find the specimen in an RGB frame, and any reason to doubt the choice.

    Black ink stands out far more than a pale animal. It wins, or it lifts the level above the
    animal. So furniture is set aside and the level is found again, until none is left.
    """
    difference = _unlike_background(pixels)
    aside = np.zeros(difference.shape, np.bool_)
    first = scene = Scene(pixels, difference, aside)
    for _ in range(_ROUNDS):
        if not (furniture := scene.furniture()):
            break
        aside = aside | grown(mask_of(furniture, aside.shape), _HALO)
        scene = Scene(pixels, difference, aside)

    if scene.rivals and (scene.rivals[0].area > 5 * scene.area or _is_a_ring(scene.rough)):
        # What stands out most is a mark beside something much larger, or the rim of a dish.
        paler = Scene(pixels, difference, aside | scene.marks_beside(scene.rivals[0]))
        return paler, "several" if scene.area >= _SPECK or paler.rivals else None
    flaw: Flaw | None = "several" if scene.rivals else None
    if scene is first:
        return scene, flaw
    passed_over = np.count_nonzero(first.rough & aside)
    if passed_over and scene.area < _SPECK:
        return first, "furniture"
    if np.count_nonzero(first.rough & scene.rough) > 0.8 * (first.rough | scene.rough).sum():
        return first, flaw  # furniture that did no harm is no reason to move the outline
    if passed_over > scene.area and any(could_be_a_case(p, pixels) for p in pieces_of(first.rough)):
        return first if passed_over > 5 * scene.area else scene, "several"
    # A crumb beside a large card may not be the animal, which may lie on the card.
    return scene, "several" if passed_over > 20 * scene.area else flaw


def _is_a_ring(mask: Bools) -> bool:
    return any(piece.area < 0.25 * cv2.contourArea(piece.outline) for piece in pieces_of(mask))


def _otsu(difference: Floats) -> float:
    levels = difference * 255
    levels = np.minimum(levels, 255, out=levels).astype(np.uint8)
    return cv2.threshold(levels, 0, 255, cv2.THRESH_OTSU)[0] / 255


def _peak(difference: Floats) -> float:
    """The 0.998 quantile, from the highest values alone."""
    place = 0.998 * (difference.size - 1)
    count, values = difference.size - int(place), difference.ravel()
    # Enough values reach the same rank of a sample, and the rest need not be sorted.
    sample = values[::16] if len(values) > 100 else values
    floor = np.partition(sample, -count)[-count]
    highest = np.partition(values[values >= floor], -count)[-count:]
    highest.sort()
    return float(np.interp(place % 1, range(len(highest)), highest))


def _middle_of(shape: tuple[int, ...]) -> tuple[slice, slice]:
    """The rows and columns of a frame without its rim."""
    top, left = (int(side * _EDGE) for side in shape)
    return slice(top, shape[0] - top), slice(left, shape[1] - left)


def _unlike_background(pixels: Bytes) -> Floats:
    """Distance from the background's colour, with brightness counting for less than hue.

    Shadows change brightness alone. The background is read at the rim of the frame, which even
    a large specimen leaves mostly free.
    """
    shape = pixels.shape[:2]
    planes = cv2.split(pixels)
    colour = np.array([_rim(plane) for plane in planes]) + np.float32(_DARK_OFFSET)
    brightness = colour.sum(axis=0)
    hue = np.array([_median(channel / brightness) for channel in colour])
    # On white or grey there is no hue to lose, so brightness has to count for more.
    weight = np.interp(np.ptp(hue), (0.03, 0.15), (0.6, 0.12))
    every_brightness = np.arange(3 * 255 + 1, dtype=np.float32) + 3 * _DARK_OFFSET
    brightness_change = weight * np.log(every_brightness / _median(brightness))
    difference = np.empty(shape, np.float32)
    red, green, blue = planes
    _colour_distance(red, green, blue, hue, brightness_change, difference)
    return difference


def _rim(plane: Array) -> Array:
    rows, columns = _middle_of(plane.shape)
    above, beside, below = plane[: rows.start], plane[rows], plane[rows.stop :]
    parts = above, beside[:, : columns.start], beside[:, columns.stop :], below
    return np.concatenate(parts, axis=None)


def _median(values: Floats) -> np.float32:
    """As `np.median`, which is ten times slower: NumPy vectorises a partition at one place only."""
    half = len(values) // 2
    parted = np.partition(values, half)
    if len(values) % 2:
        return np.float32(parted[half])
    return np.float32((parted[:half].max() + parted[half]) / 2)


@kernel
def _colour_distance(
    red: Array, green: Array, blue: Array, hue: Array, brightness_change: Array, out: Array
) -> None:
    offset, usual_red, usual_green, usual_blue = np.float32(_DARK_OFFSET), hue[0], hue[1], hue[2]
    height, width = out.shape
    of_brightness = np.empty(width)
    for y in range(height):
        for x in range(width):  # a look-up would keep the next loop from being vectorised
            of_brightness[x] = brightness_change[red[y, x] + green[y, x] + blue[y, x]]
        for x in range(width):
            r, g, b = red[y, x] + offset, green[y, x] + offset, blue[y, x] + offset
            total = r + g + b
            r, g, b = r / total - usual_red, g / total - usual_green, b / total - usual_blue
            of_hue = np.float64(np.float32(2.5) * np.sqrt(r * r + g * g + b * b))
            out[y, x] = np.sqrt(of_hue * of_hue + of_brightness[x] * of_brightness[x])


def _walls(pixels: Bytes, found: Bools) -> Bools:
    """The dish's walls and their shadows, which run along the frame.

    They are the outer rows and columns that stand out for most of their length, and the outer
    pixels that have the usual colour of their row or column.
    """
    marked = found.view(np.uint8)
    across = _level_walls(pixels, marked)
    upright = _level_walls(cv2.transpose(pixels), cv2.transpose(marked))
    return np.asarray(cv2.bitwise_or(across, cv2.transpose(upright))).view(np.bool_)


def _level_walls(pixels: Array, found: Array) -> Bytes:
    height, width = found.shape
    share = cv2.reduce(found, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel() / width
    from_edge = np.minimum(np.arange(height), np.arange(height)[::-1])
    reach = int(height * _EDGE)
    wall = np.zeros(found.shape, np.uint8)
    wall[(from_edge < reach) & (share > 0.6)] = 1
    # Where more stands out, the usual colour may be the specimen's.
    rows = np.flatnonzero((from_edge < 2 * reach) & (share < 0.45))
    _mark_usual_colour(np.ascontiguousarray(pixels).reshape(height, -1), rows, wall)
    return wall


@kernel
def _mark_usual_colour(lines: Array, rows: Array, out: Array) -> None:
    """Mark the pixels of `rows` that are near their row's median. A line is R, G, B, R, ..."""
    width = out.shape[1]
    counts, twice_median = np.empty((3, 256), np.int32), np.empty(3, np.int32)
    for row in rows:
        line, marks = lines[row], out[row]
        counts.fill(0)
        for x in range(width):
            for channel in range(3):
                counts[channel, line[3 * x + channel]] += 1
        for channel in range(3):
            level, reached = 0, counts[channel, 0]
            twice_median[channel] = 0
            for rank in ((width - 1) // 2, width // 2):
                while reached <= rank:
                    level += 1
                    reached += counts[channel, level]
                twice_median[channel] += level
        red, green, blue = twice_median[0], twice_median[1], twice_median[2]
        for x in range(width):
            marks[x] = (
                (abs(2 * line[3 * x] - red) < 2 * _WALL_TOLERANCE)
                & (abs(2 * line[3 * x + 1] - green) < 2 * _WALL_TOLERANCE)
                & (abs(2 * line[3 * x + 2] - blue) < 2 * _WALL_TOLERANCE)
            )
