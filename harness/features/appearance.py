"""The vectors by which a model tells whether an image is like those that it was trained on."""

from collections.abc import Iterator

import cv2
import numpy as np

from harness.arrays import Bools, Bytes, Floats
from harness.digests import routine_versions
from harness.methods.images import Images
from harness.methods.recipe import Recipe
from harness.vision.specimens import Prepared


def fixed_vectors(recipe: Recipe, images: Images) -> list[Floats]:
    """The images' appearance, and then the `fixed_features` of the method and its members."""

    def own_appearance(i: int) -> Floats:
        return appearance(Prepared(images.pixels(i), images.mask(i)))

    looks = images.each("appearance", routine_versions("appearance"), own_appearance, shared=True)
    return [looks, *_fixed_features(recipe, images)]


def _fixed_features(recipe: Recipe, images: Images) -> Iterator[Floats]:
    view = recipe.view(images)
    if (features := recipe.method.fixed_features(view)) is not None:
        yield np.asarray(features, np.float32)
    for member in recipe.members:
        yield from _fixed_features(member, view)


_SIDE = 128
_PERCENTILES = (5, 25, 50, 75, 95)
_DIRECTIONS = 6
_SLICES = 8


def appearance(image: Prepared) -> Floats:
    """The subject, its surroundings and its outline. A whole image's subject is its middle."""
    length, width = image.box()[1]
    scale = _SIDE / max(length, width)
    size = [max(4, round(side * scale)) for side in image.pixels.shape[1::-1]]
    pixels = np.asarray(cv2.resize(image.pixels, size, interpolation=cv2.INTER_AREA), np.uint8)
    mask = _middle(pixels)
    if image.mask is not None:
        mask = cv2.resize(image.mask.astype(np.float32), size, interpolation=cv2.INTER_AREA) > 0.5
    colours = cv2.cvtColor(pixels.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    across, down = (cv2.Sobel(colours[..., 0], cv2.CV_32F, n, 1 - n) for n in (1, 0))
    grain = np.hypot(across, down)
    coarse = np.abs(cv2.Laplacian(cv2.GaussianBlur(colours[..., 0], (0, 0), 2), cv2.CV_32F))
    measures = [*cv2.split(colours), np.log1p(grain), np.log1p(10 * coarse)]
    spreads = [
        _percentiles(np.stack([each[part] if part.any() else each[0] for each in measures]))
        for part in (mask, ~mask)
    ]
    angles = np.arctan2(np.abs(down), np.abs(across))[mask]  # the same for a mirror image
    directions = np.histogram(angles, _DIRECTIONS, (0, np.pi / 2), weights=grain[mask])[0]
    directions = np.sqrt(directions / (directions.sum() + 1))
    outline = [] if image.mask is None else [*np.log([length, width]), *_outline(mask)]
    return np.concatenate([*spreads, directions, outline], dtype=np.float32)


def _percentiles(rows: Floats) -> Floats:
    """Of each row, as `np.percentile` gives them. Sorting is several times faster than that."""
    rows.sort(axis=1)
    places = np.array(_PERCENTILES) / 100 * (rows.shape[1] - 1)
    below, above = rows[:, places.astype(int)], rows[:, np.ceil(places).astype(int)]
    return np.asarray(below + (above - below) * (places % 1)).T.ravel()


def _outline(mask: Bools) -> Floats:
    """How ragged it is, how much of it is thin, and how thick it is along its length."""
    solid = mask.astype(np.uint8)
    left, top, length, width = cv2.boundingRect(solid)
    area, depth = int(solid.sum()) + 1, cv2.distanceTransform(solid, cv2.DIST_L2, 3)
    depth = np.minimum(depth, _SIDE)  # it is boundless where the mask fills the image
    points = cv2.findNonZero(solid)
    hull = 0.0 if points is None else cv2.contourArea(cv2.convexHull(points))
    rim = np.count_nonzero(mask & (depth < 1.5)) + 1
    thickness = depth[top : top + width + 1, left : left + length + 1].max(axis=0)
    slices = np.interp(
        np.linspace(0.05, 0.95, _SLICES), np.linspace(0, 1, len(thickness)), thickness
    )
    return np.log([area, (hull + 1) / area, rim / area, depth.max() + 1, *(slices + 1)])


def _middle(pixels: Bytes) -> Bools:
    mask, (rows, columns) = np.zeros(pixels.shape[:2], np.bool_), np.array(pixels.shape[:2]) // 4
    mask[rows:-rows, columns:-columns] = True
    return mask
