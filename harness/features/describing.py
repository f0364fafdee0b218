"""From an image's prepared pixels to the descriptors of one detector."""

from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from harness import vision
from harness._utils.errors import MethodError
from harness._utils.plugin_errors import defined_at
from harness.arrays import Bytes, Floats
from harness.contracts.detection import Detector
from harness.contracts.extraction import Extraction
from harness.data.decoding import image_size
from harness.data.given_descriptors import read_descriptors
from harness.features.files import ImageFile
from harness.features.preparing import refuse_if_changed
from harness.vision.descriptors import Descriptors
from harness.vision.sift import dense_sift
from harness.vision.specimens import Prepared

if TYPE_CHECKING:
    from harness.vision.regions import Regions


def on_grid(image: Prepared, extraction: Extraction) -> Descriptors:
    grey = _grey(image)

    def full_size(patches: tuple[int, ...]) -> tuple[Bytes, Floats]:
        return dense_sift(
            grey,
            patches=patches,
            step=extraction.step,
            min_contrast=extraction.min_contrast,
            keep_weak=extraction.weak_patches == "keep",
            mask=image.mask,
        )

    if not extraction.halvings:
        values, centres = full_size(extraction.patches)
        return Descriptors(values, image.relative(centres))
    factor, parts = 2**extraction.halvings, []
    small = grey
    for _ in range(extraction.halvings):
        small = np.asarray(cv2.pyrDown(small), np.uint8)
    for patch in extraction.patches:
        centres = full_size((patch,))[1]  # full size decides which patches there are
        wanted = np.zeros(small.shape, np.bool_)
        wanted[*(centres.T[::-1] // factor).astype(int)] = True
        step = extraction.step // factor
        values, _ = dense_sift(small, patches=(patch // factor,), step=step, mask=wanted)
        parts.append(Descriptors(values, image.relative(centres)))
    return Descriptors.join(parts)


def detect(image: Prepared, detector: Detector) -> "Regions | Descriptors":
    stage = detector.stage
    assert stage is not None
    found = stage.run(detector.values, _grey(image), image.mask, image.pixels)
    if not isinstance(found, vision.Regions | Descriptors):
        raise MethodError(
            f"The detector {stage.name} must return vision.Regions or vision.Descriptors, not a "
            f"{type(found).__name__} {defined_at(stage.function)}."
        )
    return found


def on_regions(image: Prepared, detector: Detector, extraction: Extraction) -> Descriptors:
    found = detect(image, detector)
    if isinstance(found, Descriptors):
        return found
    # A turned specimen has an up already; turning each region again would throw that away.
    values = vision.region_sift(_grey(image), found, upright=extraction.subject == "aligned")
    return Descriptors(values, image.relative(np.asarray(found.centres, np.float32)))


def as_given(file: ImageFile, detector: Detector) -> Descriptors:
    given = file.descriptors or {}
    path, expected = given[detector.name]
    has_image = all(file.path != other for other, _ in given.values())
    found = read_descriptors(Path(path), image_size(Path(file.path)) if has_image else None)
    refuse_if_changed(path, expected)
    return found


def _grey(image: Prepared) -> Bytes:
    return np.asarray(cv2.cvtColor(image.pixels, cv2.COLOR_RGB2GRAY), np.uint8)
