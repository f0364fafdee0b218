"""The protocols of every specimen dataset."""

from collections.abc import Sequence
from functools import partial
from statistics import median_low
from typing import Literal

from harness.data.folds import PublisherFolds, SpecimenFolds
from harness.methods.dataset import Protocol, Published
from harness.methods.extraction import Extraction
from harness.methods.samples import Samples


def specimen_protocols(
    *,
    words: int = 3000,
    small_patch: int = 32,
    aligned_descriptor: str = "oriented-root-sift",
    published: Sequence[Published] = (),
    fused: Sequence[Published] = (),
) -> list[Protocol]:
    """`aligned`, `lin2013` and `four-detectors`.

    Args:
        words: the size of a dictionary.
        small_patch: the patches' width on images under 640 px.
        aligned_descriptor: that of `aligned`. The others have plain oriented SIFT.
        published: the figures for `lin2013`.
        fused: those for `four-detectors`.
    """
    extraction = partial(_extraction, small_patch=small_patch)
    plain = {"words": words, "pyramid": [1], "location_weight": 0.0}
    folds = PublisherFolds(otherwise=SpecimenFolds(3))
    return [
        Protocol(
            "aligned",
            "Folds by specimen; patches on the mask; the specimen turned to a canonical pose.",
            folds,
            partial(extraction, "aligned", descriptor=aligned_descriptor),
            defaults={"words": words},
        ),
        Protocol(
            "lin2013",
            "The same folds; as photographed, with no pyramid and no location term.",
            folds,
            partial(extraction, "specimen"),
            defaults=plain,
            published=published,
        ),
        Protocol(
            "four-detectors",
            "As lin2013, with Hessian-affine, salient and PCBR regions beside the grid.",
            folds,
            partial(
                extraction, "specimen", detectors=("grid", "hessian-affine", "pcbr", "salient")
            ),
            defaults=plain,
            published=fused,
        ),
    ]


def _extraction(
    subject: Literal["specimen", "aligned"],
    samples: Samples,
    small_patch: int,
    descriptor: str = "oriented-sift",
    detectors: tuple[str, ...] = ("grid",),
) -> Extraction:
    """The mask already chooses the patches, so none is dropped for low contrast."""
    on_mask = partial(
        Extraction, subject=subject, min_contrast=0, detectors=detectors, descriptor=descriptor
    )
    if median_low(samples.long_sides) < 640:
        return on_mask(frame=320, patches=(small_patch,), step=4)
    return on_mask(frame=1280, patches=(64, 128), step=16)
