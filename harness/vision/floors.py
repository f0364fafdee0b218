"""The floor of a dish or a tray in a photograph, and the things that stand out from it.

The floor is the large, even area. Its colour is estimated at every place, since light is never
even. A contrast is a difference from that colour, as a share of the floor's brightness.
"""

from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from harness.arrays import Array, Bools, Bytes, Floats
from harness.vision.bodies import depths
from harness.vision.pieces import Piece, grown, pieces_of

PALE = 0.16
"""A thing has at least this contrast somewhere."""
_VISIBLE = 0.06
_STEP = 0.035  # the contrast, over two pixels of the floor's map, at which the floor ends
_MAP_SIDE, _COLOURS_SIDE = 512, 128
_LIGHT, _TINTED = 150, 60  # a floor's brightest channel, and that less its darkest
_PAPER = 8  # levels
_DEEPEST_SHADE, _LEAST_SHADE = 0.35, 0.02  # of the light, and of the floor's area
_PENUMBRA = 25  # pixels of the map
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class Floor:
    """Of one RGB photograph.

    Attributes:
        unit: a thousandth of its long side, in pixels.
        colour: its usual one.
        inside: where it is, whether clear or covered.
        lighter: on a small map, by how many levels the photograph is lighter than it.
        contrast: at each pixel, from 0 to 255. It is 0 outside.
        visible: the least of those that is more than noise.
        covered: the share of it on which things lie.
    """

    def __init__(self, pixels: Bytes) -> None:
        small, size = _shrunk(pixels, _MAP_SIDE), pixels.shape[1::-1]
        clear, shade, inside, side = _areas(small)
        self.pixels, self.unit = pixels, side * max(size) / max(small.shape[:2]) / 1000
        self.colour = np.median(small[clear][::7], axis=0)
        # The last pixels before a wall are in its shade.
        inner = cv2.erode(inside * np.uint8(255), _NEIGHBOURS)
        self.inside = np.asarray(cv2.resize(inner, size)) > 127
        # Only glare is lighter than a white floor.
        is_white = self.colour.max() > _LIGHT and np.ptp(self.colour) < _TINTED
        differ = cv2.subtract if is_white else cv2.absdiff
        colours = _in_two_lights(small, clear, shade) if shade.any() else _colours(small, clear)
        self.lighter = cv2.subtract(small, cv2.resize(colours, small.shape[1::-1])).max(axis=2)
        red, green, blue = cv2.split(differ(cv2.resize(colours, size), pixels))
        strongest, brightness = cv2.max(cv2.max(red, green), blue), max(self.colour.max(), _LIGHT)
        contrast = cv2.convertScaleAbs(strongest, alpha=255 / brightness)
        self.contrast = np.asarray(cv2.GaussianBlur(contrast, (3, 3), 0), np.uint8) * self.inside
        sampled = cv2.resize(self.contrast, small.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        noise = float(np.quantile(sampled[clear], 0.6))
        self.visible = float(np.clip(4 * noise, 255 * _VISIBLE, 255 * PALE))
        self.covered = float(np.mean(sampled[inside] > 255 * PALE + self.visible))

    def pieces(self, shortest: int) -> list[Piece]:
        """What stands out, with all that is faintly joined to it, such as wings and thin legs."""
        gap = 2 * round(0.8 * self.unit) + 1
        shown = cv2.threshold(self.contrast, self.visible, 1, cv2.THRESH_BINARY)[1]
        shown = cv2.morphologyEx(shown, cv2.MORPH_CLOSE, np.ones((gap, gap), np.uint8))
        least = max(255 * PALE, 1.5 * self.visible)
        found = pieces_of(np.asarray(shown).view(np.bool_), shortest, most=None)
        return [piece for piece in found if self.contrast[piece.box][piece.mask].max() > least]


class Thing:
    """One piece on the floor. Its masks are of the piece's box.

    Attributes:
        contrast: that of its most distinct fifth, from 0 to 1.
        solid: the part that stands out about as much, which leaves out clear wings and blur.
        area, radius: those of `solid`, in pixels. The radius is half its greatest width.
    """

    def __init__(self, piece: Piece, floor: Floor) -> None:
        self.piece, self.floor = piece, floor
        self._contrasts = floor.contrast[piece.box] * piece.mask
        self._level = max(float(np.quantile(self._contrasts[piece.mask], 0.8)), 1.0)
        self.contrast = self._level / 255
        # An edge lies half-way up from the floor, however blurred it is.
        near = np.ones([2 * round(1.5 * floor.unit) + 1] * 2, np.uint8)
        is_edge = cv2.erode(self._contrasts, near, borderValue=(0,)) < 0.25 * self._level
        self._peaks = np.asarray(cv2.dilate(self._contrasts, near)) * is_edge
        solid = self._contrasts > np.maximum(self._peaks // 2, np.uint8(0.35 * self._level))
        self.solid = _filled(solid, 0.2 * float(depths(solid).max()) ** 2)
        self._depth = depths(self.solid)
        self.area, self.radius = int(np.count_nonzero(self.solid)), float(self._depth.max())

    @cached_property
    def mask(self) -> Bools:
        """All of it but the blur around its outline."""
        is_blur = self._contrasts < self._peaks // 3
        inner = cv2.erode(self.piece.mask.view(np.uint8), _NEIGHBOURS, iterations=2) > 0
        return np.asarray(self.solid | (self.piece.mask & (inner | ~is_blur)))

    @cached_property
    def colour(self) -> Floats:
        distinct = self.floor.pixels[self.piece.box][self._contrasts >= self._level]
        return np.asarray(np.median(distinct[:: len(distinct) // 500 + 1], axis=0))

    @property
    def is_slender(self) -> bool:
        return self.area > 18 * self.radius**2

    @cached_property
    def convexity(self) -> float:
        hull = cv2.convexHull(cv2.findNonZero(self.solid.view(np.uint8)))
        return self.area / max(cv2.contourArea(hull), 1)

    @property
    def mottling(self) -> float:
        """How much its contrast varies away from its edges, as a share of that contrast."""
        core = self._depth >= min(max(3, self.radius / 2), self.radius)
        return float(self._contrasts[core].std() / self._level)

    @property
    def blur(self) -> float:
        """The pixels over which its sharper edges rise."""
        slopes = cv2.morphologyEx(self._contrasts, cv2.MORPH_GRADIENT, _NEIGHBOURS)
        outline = slopes[self.solid & (self._depth < 2)]  # under a tenth of a large, smooth body
        steepest = max(np.quantile(slopes[self.solid], 0.9), np.median(outline), 1)
        return float(2 * self._level / steepest)

    @property
    def is_on_paper(self) -> bool:
        """Whether what lies around it is lighter than the floor, as a white label is."""
        scale, piece = len(self.floor.lighter) / len(self.floor.pixels), self.piece
        rows, columns = (
            slice(max(int(own.start * scale) - 2, 0), int(own.stop * scale) + 3)
            for own in piece.box
        )
        near = self.floor.lighter[rows, columns]
        return bool(
            np.median(np.concatenate([near[0], near[-1], near[:, 0], near[:, -1]])) > _PAPER
        )

    @cached_property
    def is_at_the_rim(self) -> bool:
        """Whether its body reaches the end of the floor, or of the photograph."""
        margin, piece = round(0.5 * self.radius) + 2, self.piece
        body = grown(np.pad(self._depth > 0.5 * self.radius, margin), margin)
        rows, columns = np.nonzero(body)
        rows, columns = rows + piece.top - margin, columns + piece.left - margin
        height, width = self.floor.inside.shape
        if min(rows.min(), columns.min()) < 0 or rows.max() >= height or columns.max() >= width:
            return True
        return not self.floor.inside[rows, columns].all()


def _filled(mask: Bools, area: float) -> Bools:
    """Without its holes of less than this area, such as a highlight on a shell."""
    filled = mask.astype(np.uint8)
    outlines, nesting = cv2.findContours(filled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    holes = (own for number, own in enumerate(outlines) if nesting[0, number, 3] >= 0)
    small = [own for own in holes if cv2.contourArea(own) < area]
    return np.asarray(cv2.fillPoly(filled, small, (1,))).view(np.bool_) if small else mask


class _Areas(NamedTuple):
    """The clear floor, the clear floor in another light, all of it, and its long side."""

    clear: Bools
    shade: Bools
    whole: Bools
    side: int


def _areas(small: Bytes) -> _Areas:
    """A floor is convex, so its hull takes in the animals that lie against the rim, and no rim.

    Several dishes or compartments may each have one.
    """
    smooth = cv2.GaussianBlur(small, (3, 3), 0)
    steps = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, _NEIGHBOURS).max(axis=2)
    brightness = max(float(np.median(smooth[::4, ::4].max(axis=2))), 100)
    is_even = steps <= max(_STEP * brightness, 2.5 * np.quantile(steps[::2, ::2], 0.4))
    count, areas = cv2.connectedComponents(is_even.view(np.uint8), connectivity=4)
    height, width = areas.shape
    middle = areas[height // 5 : height - height // 5, width // 5 : width - width // 5]
    number = 1 + int(np.bincount(middle.ravel(), minlength=count)[1:].argmax())
    sizes, main = np.bincount(areas.ravel()), areas == number
    usual, clear, shade, whole = _usual(small, main), main, np.zeros_like(main), _hull(main)
    for other in set(np.flatnonzero(sizes > _LEAST_SHADE * sizes[number]).tolist()) - {0, number}:
        hull, colour = _hull(own := areas == other), _usual(small, own)
        light, difference = colour.sum() / usual.sum(), np.abs(colour - usual).max()
        is_shaded = _DEEPEST_SHADE < light < 1 / _DEEPEST_SHADE
        is_shaded &= np.abs(colour / light - usual).max() < 0.08 * usual.max()
        is_apart = sizes[other] > max(0.15 * sizes[number], 0.7 * hull.sum())
        is_apart &= not (hull & clear).any()
        is_around = hull[main].mean() > 0.5
        if is_shaded and not is_around and _fades(own, main, steps, difference):
            shade, whole, main = shade | own, whole | _hull(main | own), main | own
        elif is_apart and difference < 0.2 * usual.max():
            clear, whole = clear | own, whole | hull
        elif is_apart and is_shaded:
            shade, whole = shade | own, whole | hull
    return _Areas(clear, shade, whole, max(cv2.boundingRect(main.view(np.uint8))[2:]))


def _usual(small: Bytes, area: Bools) -> Floats:
    return np.asarray(np.median(small[area][::7], axis=0) + 1)


def _hull(area: Bools) -> Bools:
    corners = cv2.convexHull(cv2.findNonZero(area.view(np.uint8)))
    return np.asarray(cv2.fillConvexPoly(np.zeros(area.shape, np.uint8), corners, (1,))) > 0


def _distances(area: Bools) -> Floats:
    return np.asarray(cv2.distanceTransform((~area).view(np.uint8), cv2.DIST_L2, 3))


def _fades(one: Bools, other: Bools, steps: Bytes, difference: float) -> bool:
    """Whether two areas meet at the soft edge of a shadow, and not at a rim or a card's edge."""
    gaps = _distances(one) + _distances(other)
    seam = ~one & ~other & (gaps < min(1.5 * gaps.min() + 2, _PENUMBRA))
    return bool(seam.any() and np.median(steps[seam]) < 0.35 * difference)


def _in_two_lights(small: Bytes, clear: Bools, shade: Bools) -> Bytes:
    """As `_colours`. At the edge of a shadow, all that is between the two colours is floor."""
    one, other = (cv2.resize(_colours(small, own), small.shape[1::-1]) for own in (clear, shade))
    to_one, to_other = _distances(clear)[..., None], _distances(shade)[..., None]
    between = small.clip(np.minimum(one, other), np.maximum(one, other))
    nearest = np.where(to_one < to_other, one, other)
    return np.where(np.maximum(to_one, to_other) < _PENUMBRA, between, nearest)


def _colours(small: Bytes, clear: Bools) -> Bytes:
    """The floor's colour at each place, carried on under the things that lie on it."""
    colours = _shrunk(small, _COLOURS_SIDE).astype(np.float32)
    is_floor = _shrunk(cv2.erode(clear * np.uint8(255), _NEIGHBOURS), _COLOURS_SIDE) == 255
    for _ in range(2):  # the second time without the blurred things that passed for floor
        weights = is_floor.astype(np.float32)[..., None] + 1e-6
        weighted = np.dstack([colours * weights, weights])
        reaches = (2.0, 1.0), (6.0, 0.02), (18.0, 0.0004)  # a wider one counts where none is near
        sums = np.sum([share * cv2.GaussianBlur(weighted, (0, 0), s) for s, share in reaches], 0)
        found = sums[..., :3] / sums[..., 3:]
        is_floor &= np.abs(colours - found).max(axis=2) < 0.03 * found.max(axis=2) + 2
    return np.asarray(found.round().clip(0, 255), np.uint8)


def _shrunk(image: Array, side: int) -> Array:
    """To about this long side, by a whole factor, for which averaging is quickest."""
    factor = max(1, min(round(max(image.shape[:2]) / side), min(image.shape[:2]) // 2))
    return np.asarray(cv2.resize(image, None, None, 1 / factor, 1 / factor, cv2.INTER_AREA))
