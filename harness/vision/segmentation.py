"""Separating a specimen from a plain background of any colour.

Its outline comes from Bayesian matting (Chuang, Curless, Salesin & Szeliski 2001), with one
Gaussian a side. A pixel's colour is C = alpha F + (1 - alpha) B plus noise, and F and B follow
Gaussians fitted to the known pixels around it. For a given alpha the best F and B have a closed
form, which leaves the cost r' S^-1 r, where r = C - alpha mean(F) - (1 - alpha) mean(B) and
S = alpha^2 cov(F) + (1 - alpha)^2 cov(B) + noise^2 I. So the MAP alpha is found by a search along
one line, which cannot stop at a local optimum as the paper's alternation can.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from harness.arrays import Array, Bools, Bytes, Floats
from harness.vision._jit import inline, kernel
from harness.vision.pieces import box_around, closed, eroded, strongest_piece
from harness.vision.scene import Scene, survey
from harness.vision.specimens import SMALLEST_MASK, Flaw

_TRIMAP_SIDE = 320
_MATTE_SIDE = 640
_SHADING = 0.05
_OPAQUE = 0.65
# In pixels of the trimap:
_REACH = 12
_SIGMA = 8.0

_STEPS = 16  # of opacity
_FIRST, _SECOND = (0, 0, 0, 1, 1, 2), (0, 1, 2, 1, 2, 2)  # a covariance's upper triangle


def segment(pixels: Bytes) -> Bools:
    """Separate a specimen from a plain background.

    A colour threshold gives a trimap, Bayesian matting settles the outline, and morphology leaves
    one piece without small holes. Scale bars, labels and captions are passed over.

    Args:
        pixels: an RGB image, of any size.

    Returns:
        A mask that is true on the specimen. It is empty if nothing stands out.

    Examples:
        >>> y, x = np.ogrid[:120, :160]
        >>> body = ((x - 80) / 40) ** 2 + ((y - 60) / 15) ** 2 < 1
        >>> pixels = np.where(body[..., None], [150, 100, 50], [80, 135, 240]).astype(np.uint8)
        >>> bool(np.mean(vision.segment(pixels) == body) > 0.98)
        True
    """
    return find_specimen(pixels)[0]


def find_specimen(pixels: Bytes) -> tuple[Bools, Flaw | None]:
    """Segment an image, and say whether the result is in doubt.

    Args:
        pixels: RGB, of any size.

    Returns:
        The mask that `segment` gives, and None or its flaw: "several" if another thing in the
        frame could be the animal, "furniture" if only a scale bar or a label was found, and
        "empty" if nothing stands out.
    """
    alpha, core, flaw = _small_matte(pixels)
    mask = _resized_mask(strongest_piece(closed(alpha > _OPAQUE), core), pixels)
    return mask, flaw if np.count_nonzero(mask) >= SMALLEST_MASK else "empty"


def matte(pixels: Bytes) -> Floats:
    """Find how opaque the specimen is at each pixel.

    Args:
        pixels: an RGB image.

    Returns:
        Opacities from 0 to 1, (height, width).
    """
    return np.asarray(cv2.resize(_small_matte(pixels)[0], pixels.shape[1::-1]), np.float32)


def _small_matte(pixels: Bytes) -> tuple[Floats, Bools, Flaw | None]:
    """The matte at the size it is solved at, the part known to be specimen, and any doubt."""
    side = int(np.clip(max(pixels.shape[:2]), _TRIMAP_SIDE, _MATTE_SIDE))
    working = _resized(pixels, side)
    scene, flaw = survey(_resized(working, _TRIMAP_SIDE))
    core, background = (_resized_mask(known, working) for known in _trimap(scene))
    sigma = _SIGMA * side / _TRIMAP_SIDE
    return bayesian_matte(working, core, background, sigma=sigma, shading=_SHADING), core, flaw


def _resized(pixels: Bytes, side: int) -> Bytes:
    height, width = pixels.shape[:2]
    scale = side / max(height, width)
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    if scale == 1:
        return pixels
    how = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(pixels, size, interpolation=how), np.uint8)


def _resized_mask(mask: Bools, like: Array) -> Bools:
    if mask.shape == like.shape[:2]:
        return mask
    return np.asarray(cv2.resize(mask * np.uint8(255), like.shape[1::-1])) > 127


def _trimap(scene: Scene) -> tuple[Bools, Bools]:
    """The pixels that are surely specimen, and those that are surely background."""
    core = eroded(scene.rough) & scene.found
    background = np.ones_like(core)
    near = box_around(scene.rough, _REACH + 2)
    distance = cv2.distanceTransform((~scene.rough[near]).view(np.uint8), cv2.DIST_L2, 3)
    plain = scene.difference[near] < scene.level / 2
    background[near] = (distance > _REACH) | scene.excluded[near] | (plain & (distance > 2))
    return core, background


def bayesian_matte(
    pixels: Bytes,
    foreground: Bools,
    background: Bools,
    *,
    sigma: float = 8.0,
    noise: float = 3.0,
    shading: float = 0.0,
) -> Floats:
    """The opacity, 0..1, of each pixel of an RGB image.

    Args:
        pixels: (height, width, 3).
        foreground: (height, width), the pixels known to be opaque.
        background: (height, width), those known to be clear. The rest are solved for.
        sigma: the fall-off, in pixels, of a known pixel's weight in the colour models.
        noise: the camera's standard deviation, in grey levels.
        shading: the share by which shadows may vary the background's brightness.

    Returns:
        The opacities, (height, width).
    """
    alpha = foreground.astype(np.float32)
    unknown = ~(foreground | background)
    if not (foreground.any() and background.any() and unknown.any()):
        return alpha
    cell = max(1, round(sigma / 2))
    rows, columns = box_around(unknown)
    top, left = rows.start // cell, columns.start // cell
    cells = top, left, -(-rows.stop // cell) - top, -(-columns.stop // cell) - left
    planes = cv2.split(pixels)
    front, back = (
        _local_moments(planes, np.ascontiguousarray(known), cell, sigma, cells)
        for known in (foreground, background)
    )
    _solve(planes, unknown, front, back, top, left, cell, noise**2, shading**2, alpha)
    return alpha


def _local_moments(
    planes: Sequence[Array], known: Bools, cell: int, sigma: float, cells: tuple[int, ...]
) -> Floats:
    """Weighted moments of the known colours around each cell, a square of `cell` pixels.

    `cells` is the top, left, height and width of the block of cells that is wanted.
    """
    top, left, height, width = cells
    reach = round(8 * sigma / cell + 1) // 2
    weights = cv2.getGaussianKernel(2 * reach + 1, sigma / cell).ravel()
    sums, whole = np.zeros((height + 2 * reach, width + 2 * reach, 10)), np.zeros((1, 1, 10))
    _colour_moments(planes, known, cell, top - reach, left - reach, sums)
    if sums[..., 0].sum() == np.count_nonzero(known):  # as is usual for the foreground
        whole[0] = np.einsum("ijk->k", sums)
    else:
        _colour_moments(planes, known, max(known.shape), 0, 0, whole)
    near = np.empty((height, width, 10))
    # Where no known pixel is in reach, the model of the whole image takes over.
    near[0] = 1e-3 * whole[0] / whole[0, 0, 0]
    near[1:] = near[0]
    _add_blurred(sums.reshape(len(sums), -1), weights, near.reshape(height, -1))
    return near


@kernel
def _colour_moments(
    planes: Sequence[Array], known: Array, cell: int, top: int, left: int, out: Array
) -> None:
    """The count, 3 sums and 6 sums of products of known colours, in cells from (top, left) on."""
    red, green, blue = planes
    height, width = known.shape
    for row in range(max(top, 0), top + out.shape[0]):
        for column in range(max(left, 0), left + out.shape[1]):
            count = sum_r = sum_g = sum_b = rr = rg = rb = gg = gb = bb = np.int64(0)
            # Unsigned, since a test for negative indices would keep the loop from being vectorised.
            start, stop = np.uint64(column * cell), np.uint64(min((column + 1) * cell, width))
            for y in range(row * cell, min((row + 1) * cell, height)):
                for x in range(start, stop):
                    if known[y, x]:
                        r, g, b = np.int64(red[y, x]), np.int64(green[y, x]), np.int64(blue[y, x])
                        count, sum_r, sum_g, sum_b = count + 1, sum_r + r, sum_g + g, sum_b + b
                        rr, rg, rb = rr + r * r, rg + r * g, rb + r * b
                        gg, gb, bb = gg + g * g, gb + g * b, bb + b * b
            moments = count, sum_r, sum_g, sum_b, rr, rg, rb, gg, gb, bb
            for i in range(10):
                out[row - top, column - left, i] = moments[i]


@kernel
def _add_blurred(sums: Array, weights: Array, out: Array) -> None:
    """A row holds its cells' 10 moments in turn. `sums` has the margin that `weights` reach."""
    line = np.empty(sums.shape[1])
    for row in range(len(out)):
        line.fill(0)
        for k in range(len(weights)):
            weight, source = weights[k], sums[row + k]
            for i in range(len(line)):
                line[i] += weight * source[i]
        for k in range(len(weights)):
            weight, source, target = weights[k], line[10 * k :], out[row]
            for i in range(len(target)):
                target[i] += weight * source[i]


@inline
def _fit_gaussian(moments: Array, shading: float, model: Array) -> None:
    """3 means and 6 covariances. `shading` is the variance that shadows add to the brightness."""
    for i in range(3):
        model[i] = moments[1 + i] / moments[0]
    for i in range(6):
        first, second = model[_FIRST[i]], model[_SECOND[i]]
        model[3 + i] = moments[4 + i] / moments[0] - first * second + shading * first * second


@inline
def _mix(front: Array, back: Array, variance: float, mixes: Array) -> None:
    """For each opacity, a column: the mean colour, and the upper triangle of S^-1."""
    for step in range(_STEPS + 1):
        alpha = step / _STEPS
        clear = 1 - alpha
        p, q = alpha * alpha, clear * clear
        rr, rg = p * front[3] + q * back[3] + variance, p * front[4] + q * back[4]
        rb, gg = p * front[5] + q * back[5], p * front[6] + q * back[6] + variance
        gb, bb = p * front[7] + q * back[7], p * front[8] + q * back[8] + variance
        first, second, third = gg * bb - gb * gb, rb * gb - rg * bb, rg * gb - rb * gg
        scale = 1 / (rr * first + rg * second + rb * third)
        for i in range(3):
            mixes[i, step] = alpha * front[i] + clear * back[i]
        mixes[3, step], mixes[4, step] = scale * first, scale * second
        mixes[5, step], mixes[6, step] = scale * third, scale * (rr * bb - rb * rb)
        mixes[7, step], mixes[8, step] = scale * (rg * rb - rr * gb), scale * (rr * gg - rg * rg)


@inline
def _likeliest_opacity(red: float, green: float, blue: float, mixes: Array) -> float:
    least, best = np.inf, 0
    for step in range(_STEPS + 1):
        r, g, b = red - mixes[0, step], green - mixes[1, step], blue - mixes[2, step]
        squares = r * r * mixes[3, step] + g * g * mixes[6, step] + b * b * mixes[8, step]
        products = r * g * mixes[4, step] + r * b * mixes[5, step] + g * b * mixes[7, step]
        cost = squares + 2 * products
        if cost < least:
            least, best = cost, step
    return best / _STEPS


@kernel
def _solve(
    planes: Sequence[Array],
    unknown: Array,
    front: Array,
    back: Array,
    top: int,
    left: int,
    cell: int,
    variance: float,
    shading: float,
    out: Array,
) -> None:
    """`front` and `back` hold the moments of the cells from (top, left) on."""
    height, width = unknown.shape
    near_front, near_back, mixes = np.empty(9), np.empty(9), np.empty((9, _STEPS + 1))
    for row in range(front.shape[0]):
        for column in range(front.shape[1]):
            is_fitted = False
            for y in range((top + row) * cell, min((top + row + 1) * cell, height)):
                for x in range((left + column) * cell, min((left + column + 1) * cell, width)):
                    if not unknown[y, x]:
                        continue
                    if not is_fitted:
                        _fit_gaussian(front[row, column], 0.0, near_front)
                        _fit_gaussian(back[row, column], shading, near_back)
                        _mix(near_front, near_back, variance, mixes)
                        is_fitted = True
                    red, green, blue = planes[0][y, x], planes[1][y, x], planes[2][y, x]
                    out[y, x] = _likeliest_opacity(red, green, blue, mixes)
