"""An animal's body within its mask: without its limbs, along its curl, and apart from others.

All rests on a pixel's depth, which is its distance from the outline. The greatest depth is half
the body's width, and is called its radius.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from harness.arrays import Array, Bools, Floats, Ints
from harness.vision.pieces import box_around

_WORKING_RADIUS = 8.0  # in pixels; a thicker animal is shrunk to it
_BRANCH = 0.08  # its area, as a share of the area along the spine
_MOST_LOBES = 3  # in one body, as in an ant
_IN_LINE = math.cos(math.radians(30))
_CORE = 0.5  # a lobe is what the discs of this share of its radius cover
_LEAST_RADIUS = 0.3  # of a body, as a share of the smallest animal's size
_KNEE, _NOTCH, _FACING = 30, 115, 60  # degrees
# As shares of the radius:
_LIMB, _TIP, _WAIST = 0.3, 0.16, 0.35
_STOUT = 4.5  # a body that is no longer than this cannot curl
_STRIDE = 1.0
_SMALLEST_BODY, _SMALLEST_LOBE = 0.45, 0.22
# As shares of the radius of the smaller of two lobes:
_NECK, _DOUBTFUL_NECK = 0.5, 0.62
_LONGEST_WAIST = 2.5
_LARGEST_PART = 10  # squared; a lobe of more area is long enough to be a body by itself


def body_length(mask: Bools) -> float:
    """Measure an animal along the middle of its body, without legs, antennae or tails.

    A limb is whatever is under 0.3 times as wide as the body. A body whose two ends touch each
    other is measured too short.

    Args:
        mask: true on the animal.

    Returns:
        The length in pixels, or 0 for an empty mask.

    Examples:
        >>> y, x = np.ogrid[-70:70, -70:70]
        >>> half_ring = (abs(np.hypot(x, y) - 50) < 6) & (y > 0)
        >>> round(vision.body_length(half_ring) / (np.pi * 50), 1)
        1.0
    """
    if not mask.any():
        return 0.0
    shape = _Shape.of(mask)
    return _spine(shape).length / shape.scale


def has_a_knee(mask: Bools) -> bool:
    """Whether a slender shape is made of two or three straight parts, which meet at angles."""
    shape = _Shape.of(mask)
    line = _spine(shape).line[1:-1].astype(np.float32)
    if len(line) < 14:
        return False
    corners = cv2.approxPolyDP(line[:, None], 0.6 * shape.radius + 0.3, False)[:, 0]
    steps = np.diff(corners, axis=0) @ (1, 1j)
    if len(steps) not in (2, 3) or np.abs(np.angle(steps[1:] / steps[:-1], deg=True)).max() < _KNEE:
        return False
    # Some straight parts fit any curve fairly well, so they must beat a smooth one.
    along = np.linspace(0, 1, len(line))[:, None]
    knots = along[np.linalg.norm(line - corners[:-1, None], axis=2).argmin(axis=1), 0]
    straight, smooth = np.maximum(along - knots, 0), along ** np.arange(1, len(steps) + 2)
    misfits = [
        np.linalg.lstsq(own - own.mean(axis=0), line - line.mean(axis=0), rcond=None)[1].sum()
        for own in (straight, smooth)
    ]
    return bool(misfits[0] < 0.6 * misfits[1])


class Parting(NamedTuple):
    """A mask for each part. `bodies` counts them all, or is 1 if no part holds several."""

    masks: list[Bools]
    bodies: int


def parted(mask: Bools, solid: Bools, smallest: float) -> Parting:
    """Divide one connected mask among the animals in it.

    It is parted where it is narrow between thick lobes. A stout lobe stays with one that is close
    by, since a spider or an ant looks the same as two animals that touch.

    Args:
        mask: all of the animals.
        solid: the part of that without wings and blur.
        smallest: the side of a square with the area of the smallest animal, in pixels.
    """
    shape = _Shape.of(solid, crop=False)
    least = _LEAST_RADIUS * smallest * shape.scale
    lobes = _lobes(shape.depth, _NECK, max(least, _SMALLEST_BODY * shape.radius))
    lobes = [own for own in lobes if own.sum() >= (smallest * shape.scale) ** 2] or lobes[:1]
    count, groups = connected_components(_belong_together(lobes, shape.depth))
    if count == 1:
        return Parting([mask], _bodies_in(shape, least))
    seeds = np.zeros(shape.depth.shape, np.uint16)
    for lobe, group in zip(lobes, groups, strict=True):
        seeds[lobe] = group + 1
    enlarged = cv2.resize(seeds, mask.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    owners = _nearest_seeds(mask, enlarged * mask)
    masks = [own for group in range(count) if (own := owners == group + 1).any()]
    parts = (_Shape.of(own & solid) for own in masks if (own & solid).any())
    counts = [_bodies_in(own, least * own.scale / shape.scale) for own in parts]
    return Parting(masks, sum(counts) if max(counts) > 1 else 1)


def _belong_together(lobes: list[Bools], depth: Floats) -> Bools:
    """For each pair of lobes, whether they may be parts of one body."""
    radii = np.array([depth[lobe].max() for lobe in lobes])
    is_part = np.array([lobe.sum() for lobe in lobes]) < _LARGEST_PART * radii**2
    gaps = np.array([[away[other].min() for other in lobes] for away in map(_away_from, lobes)])
    is_near = gaps < _LONGEST_WAIST * np.minimum.outer(radii, radii)
    # A long lobe is a body, which a stout one can join only at its end, as a head does.
    points = [np.argwhere(lobe) for lobe in lobes]
    middles, axes = (
        np.array([own.mean(axis=0) for own in points]),
        np.array(list(map(_axis, points))),
    )
    ways = middles - middles[:, None]
    is_in_line = np.abs(np.einsum("ijk,ik->ij", ways, axes)) >= _IN_LINE * np.linalg.norm(
        ways, axis=2
    )
    return np.asarray(is_near & is_part & (is_part[:, None] | is_in_line))


def _axis(points: Ints) -> Floats:
    """The direction in which they spread most."""
    return np.asarray(np.linalg.eigh(np.cov(points.T, bias=True))[1][:, -1])


@dataclass(frozen=True)
class _Shape:
    """A mask at `scale` times its size, as the depth of each pixel."""

    depth: Floats
    scale: float

    @staticmethod
    def of(mask: Bools, *, crop: bool = True) -> "_Shape":
        mask = mask[box_around(mask)] if crop else mask
        scale = min(_WORKING_RADIUS / float(depths(mask).max()), 1.0)
        if scale < 1:
            size = [max(1, round(side * scale)) for side in mask.shape[::-1]]
            shrunk = cv2.resize(mask * np.uint8(255), size, interpolation=cv2.INTER_AREA)
            mask, scale = np.asarray(shrunk) > 127, max(size) / max(mask.shape)
        return _Shape(depths(mask), scale)

    @property
    def radius(self) -> float:
        return float(self.depth.max())

    def body(self, limb: float) -> Bools:
        """Without what is thinner than this share of the body, or lies beyond such a part."""
        thick = _opened(self.depth, limb * self.radius)
        pieces = cv2.connectedComponents(_grown(thick, _WAIST * self.radius).view(np.uint8))[1]
        return np.asarray(thick & (pieces == pieces.flat[self.depth.argmax()]))


class _Spine(NamedTuple):
    """`line` (n, 2) runs through the middle of `body`, from tip to tip."""

    line: Floats
    body: Bools

    @property
    def length(self) -> float:
        return float(np.linalg.norm(np.diff(self.line, axis=0), axis=1).sum())


def _spine(shape: _Shape) -> _Spine:
    """The body is cut into slices by their distance from one end, and their middles are joined."""
    body, radius = shape.body(_LIMB), shape.radius
    passable = shape.body(_TIP) | (_grown(body, _WAIST * radius) & (shape.depth > 0))
    points, graph = np.argwhere(passable), _graph(passable)
    is_body, depth = body[passable], shape.depth[passable]

    def walk_from(start: int) -> Floats:
        distances = dijkstra(graph, directed=False, indices=start)
        return np.where(np.isfinite(distances) & is_body, distances, -1)

    along = walk_from(int(walk_from(int(depth.argmax())).argmax()))
    reached, extent = along >= 0, float(along.max())
    if extent < _STOUT * radius:
        trunk = np.argwhere(shape.body(2 * _LIMB))
        middle, axis = trunk.mean(axis=0), _axis(trunk)
        tips = [_tip(middle - way, middle, points, radius) for way in (axis, -axis)]
        return _Spine(np.array(tips), body)
    count = round(extent / (_STRIDE * radius))
    slices = np.minimum(along[reached] / extent * count, count - 1).astype(np.intp)
    weights = depth[reached] ** 3  # so that a leg's stump hardly pulls
    totals = np.bincount(slices, weights)
    sums = np.stack([np.bincount(slices, weights * axis) for axis in points[reached].T], axis=1)
    middles = sums[totals > 0] / totals[totals > 0, None]
    head, tail = (_tip(middles[a], middles[b], points, radius) for a, b in ((1, 0), (-2, -1)))
    return _Spine(np.vstack([head, middles, tail]), body)


def _tip(before: Floats, last: Floats, points: Ints, radius: float) -> Floats:
    """Where a line through the last two middles leaves the body, which may taper beyond them."""
    way = (last - before) / (np.linalg.norm(last - before) or 1.0)
    ahead, aside = (points - last) @ way, (points - last) @ (way[1], -way[0])
    passed = np.sort(ahead[(np.abs(aside) < 0.5 * radius + 0.3) & (ahead > -1)])
    gaps = np.flatnonzero(np.diff(passed, append=np.inf) > 1.5)
    return np.asarray(last + way * (passed[gaps[0]] + 0.5 if len(passed) else 0))


def _bodies_in(shape: _Shape, least_radius: float) -> int:
    """How many a shape may hold, by its necks, its notches and what lies off its spine."""
    lobes = _lobes(shape.depth, _DOUBTFUL_NECK, max(least_radius, 0.5 * shape.radius))
    beads = _lobes(shape.depth, _NECK, max(least_radius, _SMALLEST_LOBE * shape.radius))
    spine = _spine(shape)
    off_line = np.ones(shape.depth.shape, np.uint8)
    cv2.polylines(off_line, [spine.line[:, ::-1].round().astype(np.int32)], False, (0,))
    is_far = cv2.distanceTransform(off_line, cv2.DIST_L2, 3) > 1.6 * shape.radius
    stray = np.count_nonzero(is_far & _opened(shape.depth, 0.4 * shape.radius))
    share = stray / (np.count_nonzero(spine.body & ~is_far) + 1)
    branches = math.ceil(max(share - 0.04, 0) / _BRANCH)
    is_doubtful = lobes[1:] or beads[1:] or _has_a_seam(spine.body, shape.radius)
    return max(math.ceil(len(lobes) / _MOST_LOBES), 1 + bool(is_doubtful), 1 + branches)


def _has_a_seam(body: Bools, radius: float) -> bool:
    """Whether two sharp notches face each other, as where two bodies lie side by side."""
    outlines = cv2.findContours(body.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    line = max(outlines, key=len)[:, 0] @ np.array([1, 1j])
    before, after = (np.roll(line, step) - line for step in np.array([1, -1]) * round(0.8 * radius))
    angles = np.angle(before * after.conj(), deg=True)  # between 0 and 180 where it is concave
    is_notch = (angles > 0) & (angles < _NOTCH)
    places, inwards = line[is_notch], -(before + after)[is_notch]
    ways = places - places[:, None]
    aims_at = np.abs(np.angle(ways * inwards[:, None].conj(), deg=True)) < _FACING
    return bool(np.any(aims_at & aims_at.T & (np.abs(ways) > radius / 2)))


def _lobes(depth: Floats, neck: float, least_radius: float) -> list[Bools]:
    """The thick parts between which the depth falls under `neck` times that of the smaller."""
    radius = float(depth.max())
    best = [depth == radius]
    for level in np.geomspace(0.9, max(neck * radius, 0.9), 12):
        count, pieces = cv2.connectedComponents((depth > level).view(np.uint8))
        peaks = np.zeros(count, np.float32)
        if count - 1 > len(best):
            np.maximum.at(peaks, pieces[depth > level], depth[depth > level])
        if len(kept := np.flatnonzero(peaks >= max(level / neck, least_radius))) > len(best):
            best = [(pieces == n) & (depth >= _CORE * peaks[n]) for n in kept]
    return [_grown(core, _CORE * depth[core].max()) & (depth > 0) for core in best]


def depths(mask: Bools) -> Floats:
    """Each pixel's distance from the nearest that is outside the mask, or outside its array."""
    padded = cv2.copyMakeBorder(mask.astype(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    return np.asarray(cv2.distanceTransform(padded, cv2.DIST_L2, 5)[1:-1, 1:-1], np.float32)


def _opened(depth: Floats, radius: float) -> Bools:
    """What the discs of this radius cover that fit into a mask."""
    if radius < 1:  # no part can be thinner than a pixel
        return depth > 0
    radius = min(radius + 0.5, float(depth.max()))  # a pixel on the outline has a depth of 1
    return np.asarray(_grown(depth >= radius, radius) & (depth > 0))


def _grown(mask: Bools, by: float) -> Bools:
    return np.asarray(_away_from(mask) <= by)


def _away_from(mask: Bools) -> Floats:
    return np.asarray(cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 5), np.float32)


def _graph(mask: Bools) -> sparse.csr_matrix:
    """Joins each pixel to its neighbours in the mask. They are numbered row by row."""
    count = np.count_nonzero(mask)
    numbers = np.full((mask.shape[0] + 1, mask.shape[1] + 2), -1, np.int32)
    numbers[:-1, 1:-1][mask] = np.arange(count)
    onward = numbers[:-1, 2:], numbers[1:, :-2], numbers[1:, 1:-1], numbers[1:, 2:]
    others = np.stack([each[mask] for each in onward], axis=1)
    lengths = np.broadcast_to(np.sqrt([1, 2, 1, 2]), others.shape)
    starts = np.append(0, np.cumsum((others >= 0).sum(axis=1)))
    return sparse.csr_matrix((lengths[others >= 0], others[others >= 0], starts), (count, count))


def _nearest_seeds(mask: Bools, seeds: Array) -> Array:
    """For each pixel of the mask, the number of the seed that is nearest by a way within it."""
    own, owners = seeds[mask], np.zeros_like(seeds)
    starts = np.flatnonzero(own)
    sources = dijkstra(_graph(mask), False, starts, True, min_only=True)[2]
    owners[mask] = np.where(sources >= 0, own[sources.clip(0)], 0)
    return owners
