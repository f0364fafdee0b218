"""Methods that ought to do badly: they show what a score is worth without seeing the animal."""

from collections.abc import Mapping
from itertools import product
from typing import ClassVar

import numpy as np

from harness import Images, Method, Stage, TrainingImages, hookimpl
from harness.arrays import Bools, Bytes, Floats
from harness_methods._vectors import ImageVectors
from harness_methods.classifiers import random_forest

_CLEARANCE = 0.04
_BORDER = 0.06
_CORNER = 0.1
_SAMPLED_SIDE = 128
_QUARTILES = (25, 50, 75)
_MEASURES = 7


class Majority(Method):
    """Majority class: always answers with the class that has the most training images."""

    name = "majority"
    routines = ()

    def fit(self, train: TrainingImages) -> None:
        self.shares_ = np.bincount(train.labels) / len(train)

    def scores(self, images: Images) -> Floats:
        return np.tile(self.shares_, (len(images), 1))


class Background(ImageVectors):
    """Background control: the colour and grain around the subject, and nothing of the subject."""

    name = "background"
    version = 2
    routines = ("images",)
    slots: ClassVar[Mapping[str, Stage]] = {"classifier": random_forest}
    sees_background_only = True
    reads_frames_ = False  # a model of version 1 reads the cut-outs

    def learn(self, train: TrainingImages) -> None:
        self.reads_frames_ = True

    def features(self, images: Images) -> Floats:
        def describe(i: int) -> Floats:
            if self.reads_frames_:
                return describe_background(*images.frame(i))
            return describe_background(images.pixels(i), images.mask(i), corners=False)

        return images.each("background", self.reads_frames_, describe)


def describe_background(pixels: Bytes, mask: Bools | None, *, corners: bool = True) -> Floats:
    """Quartiles, which tell nothing of the outline and little of a leg that the mask has missed.

    The means in the four corners add how the light falls across the frame.
    """
    import cv2  # slow to import

    outside = _border(pixels) if mask is None else _clear_of(mask)
    step = 1 + max(outside.shape) // _SAMPLED_SIDE if corners else 1  # a frame has pixels to spare
    sampled = np.s_[::step, ::step]
    if not outside[sampled].any():
        return np.zeros((len(_QUARTILES) + 4 * corners) * _MEASURES, np.float32)
    grain = np.abs(cv2.Laplacian(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.CV_32F))

    def measures(part: tuple[slice, ...]) -> Floats:
        colours = pixels[part][outside[part]].astype(np.float32)
        hues = colours / (colours.sum(axis=1, keepdims=True) + 1)
        return np.column_stack([colours, hues, grain[part][outside[part]]])

    rows = list(np.percentile(measures(sampled), _QUARTILES, axis=0))
    side = max(1, round(_CORNER * min(outside.shape)))
    for corner in product([slice(side), slice(-side, None)] * corners, repeat=2):
        # The median stands in for a corner that the animal covers.
        rows.append(measures(corner).mean(axis=0) if outside[corner].any() else rows[1])
    return np.asarray(np.ravel(rows), np.float32)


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
