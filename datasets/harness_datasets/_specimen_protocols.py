"""The protocols of every specimen dataset."""

from collections.abc import Sequence
from functools import partial
from statistics import median_low
from typing import Literal

from harness.contracts.dataset import Protocol, Published
from harness.contracts.extraction import Extraction
from harness.contracts.samples import Samples
from harness.data.folds import PublisherFolds, SpecimenFolds


def specimen_protocols(
    *, words: int = 3000, published: Sequence[Published] = (), fused: Sequence[Published] = ()
) -> list[Protocol]:
    """`published` has the figures for `lin2013`, and `fused` those for `four-detectors`."""
    plain = {"words": words, "pyramid": [1], "location_weight": 0.0}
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
            defaults=plain,
            published=published,
        ),
        Protocol(
            "four-detectors",
            "As lin2013, with Hessian-affine, salient and PCBR regions beside the grid.",
            folds,
            partial(
                _extraction, "specimen", detectors=("grid", "hessian-affine", "pcbr", "salient")
            ),
            defaults=plain,
            published=fused,
        ),
    ]


def _extraction(
    subject: Literal["specimen", "aligned"],
    samples: Samples,
    detectors: tuple[str, ...] = ("grid",),
) -> Extraction:
    """The mask already chooses the patches, so none is dropped for low contrast."""
    on_mask = partial(Extraction, subject=subject, min_contrast=0, detectors=detectors)
    if median_low(samples.long_sides) < 640:
        return on_mask(frame=320, patches=(16,), step=4)
    return on_mask(frame=1280, patches=(32, 64), step=16)
