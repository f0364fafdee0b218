"""The protocols of every specimen dataset."""

from collections.abc import Sequence
from functools import partial
from statistics import median_low
from typing import Literal

from harness.data.folds import PublisherFolds, SpecimenFolds
from harness.data.samples import Samples
from harness.dataset import Protocol, Published
from harness.extraction import Extraction


def specimen_protocols(*, words: int = 3000, published: Sequence[Published] = ()) -> list[Protocol]:
    folds = PublisherFolds(otherwise=SpecimenFolds(3))
    return [
        Protocol(
            "aligned",
            "Folds by specimen; patches on the mask; the specimen turned to a canonical pose.",
            folds,
            partial(_extraction, "aligned"),
            defaults={"words": words},
        ),
        Protocol(
            "lin2013",
            "The same folds; as photographed, with no pyramid and no location term.",
            folds,
            partial(_extraction, "specimen"),
            defaults={"words": words, "pyramid": [1], "location_weight": 0.0},
            published=published,
        ),
    ]


def _extraction(subject: Literal["specimen", "aligned"], samples: Samples) -> Extraction:
    """The mask already chooses the patches, so none is dropped for low contrast."""
    if median_low(samples.long_sides) < 640:
        return Extraction(subject=subject, frame=320, patches=(16,), step=4, min_contrast=0)
    return Extraction(subject=subject, frame=1280, patches=(32, 64), step=16, min_contrast=0)
