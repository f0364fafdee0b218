"""The size of the animal in a picture."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from harness import vision
from harness.data.dishes import USUAL_FILL, Fill, extent
from harness.features.preparing import Preparer
from harness.methods.extraction import Extraction
from harness.methods.samples import Sample
from harness.methods.workspace import Workspace

_ENOUGH_FOR_A_MEDIAN = 200


class Size(NamedTuple):
    """In the photograph's own pixels: the length of the body, and the area of all the animal."""

    length: float
    area: float


def sizes_of(
    samples: Sequence[Sample], extraction: Extraction | None, workspace: Workspace
) -> list[Size | None]:
    """None where no animal stands out, and for every picture if nothing cuts them out."""
    preparer = extraction and Preparer(extraction, workspace)

    def size(sample: Sample) -> Size | None:
        if sample.outline:
            return Size(sample.outline.length, sample.outline.area)
        if not (extraction and preparer):
            return None
        mask, flaw = preparer.found_mask(sample)
        if mask is None or flaw == "furniture":
            return None
        scale = max(sample.size) / _framed_side(sample, extraction)
        return Size(vision.body_length(mask) * scale, np.count_nonzero(mask) * scale**2)

    return list(workspace.stream(size, samples))


def usual_fill(
    samples: Sequence[Sample], extraction: Extraction | None, workspace: Workspace
) -> Fill:
    """How much of their frames the animals span, so that those of a dish can be shown alike."""
    alone = [sample for sample in samples if not sample.outline and any(sample.size)]
    if not extraction or 2 * len(alone) <= len(samples):
        return USUAL_FILL
    preparer, few = (
        Preparer(extraction, workspace),
        alone[:: len(alone) // _ENOUGH_FOR_A_MEDIAN + 1],
    )
    masks = ((sample, preparer.found_mask(sample)[0]) for sample in few)
    shares = [extent(m) / _framed_side(s, extraction) for s, m in masks if m is not None]
    return list(np.quantile(shares or USUAL_FILL, (0.05, 0.5, 0.95)).clip(0.15, 1).tolist())


def _framed_side(sample: Sample, extraction: Extraction) -> int:
    side = extraction.frame or max(sample.size)
    return min(side, extraction.max_side or side)
