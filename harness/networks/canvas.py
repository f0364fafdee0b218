"""Putting specimens of many sizes on a network's one input, and varying them for training."""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from harness.arrays import Bytes, Floats
from harness.vision.prepared import Prepared

_FITTING_PERCENT = 80
_ZOOM, _SHIFT = 0.1, 0.04


class Variation(NamedTuple):
    """How one image is changed. `turn` is in degrees, and `shift` in shares of the canvas."""

    flips: tuple[int, int] = (1, 1)
    turn: float = 0.0
    zoom: float = 1.0
    shift: tuple[float, float] = (0.0, 0.0)
    gain: float = 1.0
    gamma: float = 1.0

    @classmethod
    def drawn(cls, rng: np.random.Generator, *, turn: float, light: float, upends: bool) -> Self:
        across, down, turned, zoom, x, y, gain, gamma = rng.uniform(-1, 1, 8).tolist()
        flips = -1 if across < 0 else 1, -1 if upends and down < 0 else 1
        lighting = math.exp(gain * light), math.exp(gamma * light / 2)
        return cls(flips, turned * turn, 1 + zoom * _ZOOM, (x * _SHIFT, y * _SHIFT), *lighting)


class Canvas(NamedTuple):
    """Specimens share one scale, since size tells taxa apart. Only the largest shrink to fit."""

    height: int
    width: int
    scale: float

    @classmethod
    def for_boxes(
        cls, boxes: Floats, side: int, size_for: Callable[[float, float], tuple[int, int]]
    ) -> Self:
        """From the width and height of some specimens, and the sizes that the network takes."""
        usual_width, usual_height = np.percentile(boxes, _FITTING_PERCENT, axis=0).tolist()
        scale = side / max(usual_width, usual_height)
        height, width = size_for(usual_height * scale, usual_width * scale)
        return cls(height, width, max(height, width) / max(usual_width, usual_height))

    def show(self, image: Prepared, variation: Variation = Variation()) -> Bytes:  # noqa: B008
        """(height, width, 3), with the specimen in the middle."""
        import cv2  # slow to import

        corner, box = image.box()
        own_size, size = np.array(image.pixels.shape[1::-1]), np.array([self.width, self.height])
        scale = min(self.scale, *(size / box)) * variation.zoom
        # Warping alone would alias.
        wanted = np.maximum(1, np.rint(own_size * min(scale, 1))).astype(int)
        shrunk = cv2.resize(image.pixels, wanted.tolist(), interpolation=cv2.INTER_AREA)
        done, angle = wanted / own_size, math.radians(variation.turn)
        cos, sin = math.cos(angle), math.sin(angle)
        linear = np.array([[cos, -sin], [sin, cos]]) * (np.array(variation.flips) * scale / done)
        middle = (corner + box / 2) * done - 0.5
        offset = size * (0.5 + np.array(variation.shift)) - 0.5 - linear @ middle
        warp = np.column_stack([linear, offset])
        shown = cv2.warpAffine(shrunk, warp, size.tolist(), borderMode=cv2.BORDER_REPLICATE)
        levels = 255 * variation.gain * np.linspace(0, 1, 256) ** variation.gamma
        return np.asarray(cv2.LUT(shown, np.rint(levels.clip(0, 255)).astype(np.uint8)), np.uint8)
