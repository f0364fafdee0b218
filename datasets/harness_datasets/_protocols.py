"""What the adapters take from the two source papers: protocols, taxa and figures."""

from collections.abc import Mapping, Sequence
from functools import partial
from statistics import median_low
from typing import Literal

from harness import Extraction, Protocol, Published, Samples
from harness.data.folds import PublisherFolds, SpecimenFolds

LIN = (
    "Lin (2013), A Study of Methods for Fine-grained Object Classification of Arthropod "
    "Specimens, MS thesis, Oregon State University"
)

# The eight codes of Lin's Table 4.5. The thesis does not give the others.
_FAMILIES = {
    ("Baetidae", "Ephemeroptera"): ("Calib", "Fallc"),
    ("Ameletidae", "Ephemeroptera"): ("Amelt",),
    ("Perlodidae", "Plecoptera"): ("Isogn",),
    ("Hydropsychidae", "Trichoptera"): ("Cerat", "Prpsy", "Hydro"),
    ("Brachycentridae", "Trichoptera"): ("Micras",),
}
LIN_TAXONOMY: Mapping[str, Mapping[str, str]] = {
    code: {"family": family, "order": order}
    for (family, order), codes in _FAMILIES.items()
    for code in codes
}

SINGLE_SCALE = Extraction(max_side=400, patches=(16,), step=4)


def figures(source: str, scores: Mapping[str, tuple[float, float | None]]) -> list[Published]:
    """Published figures, from each method's mean and deviation in percent."""
    return [Published(method, *score, source) for method, score in scores.items()]


def yang_table_1(scores: Mapping[str, tuple[float, float | None]]) -> list[Published]:
    return figures("Yang, Zhang & Xu (2013), Table 1", scores)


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
