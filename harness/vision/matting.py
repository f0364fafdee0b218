"""Bayesian matting (Chuang, Curless, Salesin & Szeliski 2001), with one Gaussian a side.

A pixel's colour is C = alpha F + (1 - alpha) B plus noise, and F and B follow Gaussians fitted to
the known pixels around it. For a given alpha the best F and B have a closed form, which leaves
the cost r' S^-1 r, where r = C - alpha mean(F) - (1 - alpha) mean(B) and
S = alpha^2 cov(F) + (1 - alpha)^2 cov(B) + noise^2 I. So the MAP alpha is found by a search along
one line, which cannot stop at a local optimum as the paper's alternation can.
"""

import cv2
import numpy as np

from harness.arrays import Array, Bools, Bytes, Floats
from harness.vision._jit import inline, kernel

_STEPS = 16
_FIRST, _SECOND = (0, 0, 0, 1, 1, 2), (0, 1, 2, 1, 2, 2)  # a covariance's upper triangle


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
    """
    alpha = foreground.astype(np.float32)
    unknown = ~(foreground | background)
    if not (foreground.any() and background.any() and unknown.any()):
        return alpha
    cell = max(1, round(sigma / 2))
    front, back = (
        _local_gaussians(pixels, known, cell, sigma) for known in (foreground, background)
    )
    back[..., 3:] += shading**2 * back[..., _FIRST] * back[..., _SECOND]
    _solve(np.ascontiguousarray(pixels), unknown, front, back, cell, noise**2, alpha)
    return alpha


def _local_gaussians(pixels: Bytes, known: Bools, cell: int, sigma: float) -> Floats:
    """Per square of `cell` pixels: 3 means and 6 covariances of the known colours around it."""
    sums = _colour_moments(np.ascontiguousarray(pixels), np.ascontiguousarray(known), cell)
    near = cv2.GaussianBlur(sums, (0, 0), sigma / cell, borderType=cv2.BORDER_CONSTANT)
    # Where no known pixel is in reach, the model of the whole image takes over.
    whole = sums.sum(axis=(0, 1))
    near += 1e-3 * whole / whole[0]
    model = np.asarray(near[..., 1:] / near[..., :1], np.float64)
    model[..., 3:] -= model[..., _FIRST] * model[..., _SECOND]
    return model


@kernel
def _colour_moments(pixels: Array, known: Array, cell: int) -> Array:
    height, width = known.shape
    sums = np.zeros((-(-height // cell), -(-width // cell), 10))
    for y in range(height):
        for x in range(width):
            if known[y, x]:
                colour, target = pixels[y, x], sums[y // cell, x // cell]
                target[0] += 1
                for i in range(3):
                    target[1 + i] += colour[i]
                for i in range(6):
                    target[4 + i] += np.float64(colour[_FIRST[i]]) * colour[_SECOND[i]]
    return sums


@inline
def _cost(colour: Array, front: Array, back: Array, variance: float, alpha: float) -> float:
    clear = 1 - alpha
    r = colour[0] - alpha * front[0] - clear * back[0]
    g = colour[1] - alpha * front[1] - clear * back[1]
    b = colour[2] - alpha * front[2] - clear * back[2]
    p, q = alpha * alpha, clear * clear
    rr, rg = p * front[3] + q * back[3] + variance, p * front[4] + q * back[4]
    rb, gg = p * front[5] + q * back[5], p * front[6] + q * back[6] + variance
    gb, bb = p * front[7] + q * back[7], p * front[8] + q * back[8] + variance
    first, second, third = gg * bb - gb * gb, rb * gb - rg * bb, rg * gb - rb * gg
    squares = r * r * first + g * g * (rr * bb - rb * rb) + b * b * (rr * gg - rg * rg)
    products = r * g * second + r * b * third + g * b * (rg * rb - rr * gb)
    return float((squares + 2 * products) / (rr * first + rg * second + rb * third))


@kernel
def _solve(
    pixels: Array, unknown: Array, front: Array, back: Array, cell: int, variance: float, out: Array
) -> None:
    height, width = unknown.shape
    for y in range(height):
        for x in range(width):
            if not unknown[y, x]:
                continue
            near_front, near_back = front[y // cell, x // cell], back[y // cell, x // cell]
            least = np.inf
            for step in range(_STEPS + 1):
                cost = _cost(pixels[y, x], near_front, near_back, variance, step / _STEPS)
                if cost < least:
                    least, out[y, x] = cost, step / _STEPS
