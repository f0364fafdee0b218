"""Methods that ought to do badly: they show what a score is worth without seeing the animal."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from harness import Images, Method, Stage, TrainingImages, hookimpl
from harness.arrays import Bools, Bytes, Floats
from harness_methods._vectors import ImageVectors
from harness_methods.classifiers import random_forest

_CLEARANCE = 0.04
_BORDER = 0.06
_QUARTILES = (25, 50, 75)
_MEASURES = 7


class Majority(Method):
    """The floor: always the class with the most training images."""

    name = "majority"
    routines = ()

    def fit(self, train: TrainingImages) -> None:
        self.shares_ = np.bincount(train.labels) / len(train)

    def scores(self, images: Images) -> Floats:
        return np.tile(self.shares_, (len(images), 1))


class Background(ImageVectors):
    """A control: the colour and grain of what is outside the mask, and nothing of the animal."""

    name = "background"
    routines = ("images",)
    slots: ClassVar[Mapping[str, Stage]] = {"classifier": random_forest}
    sees_background_only = True

    def features(self, images: Images) -> Floats:
        return images.each(
            "background", None, lambda i: describe_background(images.pixels(i), images.mask(i))
        )


def describe_background(pixels: Bytes, mask: Bools | None) -> Floats:
    """Quartiles, which tell nothing of the outline and little of a leg that the mask has missed."""
    import cv2  # slow to import

    outside = _border(pixels) if mask is None else _clear_of(mask)
    if not outside.any():
        return np.zeros(len(_QUARTILES) * _MEASURES, np.float32)
    grain = np.abs(cv2.Laplacian(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.CV_32F))
    colours = pixels[outside].astype(np.float32)
    hues = colours / (colours.sum(axis=1, keepdims=True) + 1)
    measures = np.column_stack([colours, hues, grain[outside]])
    return np.asarray(np.percentile(measures, _QUARTILES, axis=0).ravel(), np.float32)


def _clear_of(mask: Bools) -> Bools:
    """A mask is rough, and the animal's blurred edge reaches beyond it."""
    import cv2  # slow to import

    distances = cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 3)
    return np.asarray(distances > max(2, _CLEARANCE * max(mask.shape)))


def _border(pixels: Bytes) -> Bools:
    """Where a protocol has no masks."""
    outside = np.ones(pixels.shape[:2], np.bool_)
    width = max(1, round(_BORDER * min(outside.shape)))
    outside[width:-width, width:-width] = False
    return outside


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [Majority, Background]
