from dataclasses import replace
from pathlib import Path

from harness import Counts, Dataset, Download, Extraction, Listing, PassedOver, Protocol, hookimpl
from harness.data import class_folder_samples
from harness.data.folds import PerClassDraws
from harness_datasets._protocols import figures, yang_table_1

_BACKGROUND = "BACKGROUND_Google"
_YANG = Protocol(
    "yang2013",
    "Ten draws of 15 training and 15 test images per class; SIFT at three sizes.",
    PerClassDraws(train=15, test=15, draws=10),
    Extraction(max_side=300, patches=(16, 24, 36), step=3),
    metric="balanced_accuracy",
    # The weight is McCann & Lowe's. Plain backgrounds leave cells with few patches to average.
    defaults={"location_weight": 1.6, "average_over": "auto"},
    published=yang_table_1(
        {
            "nbnn": (65.0, 1.1),
            "nbnn-kernel": (61.3, 0.2),
            "local-nbnn": (66.1, 1.1),
            "spm": (62.5, 0.9),
            "llc": (65.3, 1.2),
            "lsc": (68.6, 0.7),
            "ldc": (70.9, 0.5),
        }
    ),
)
_LIN = Protocol(
    "lin2013",
    "Ten draws of 30 training images per class; the rest are tested.",
    PerClassDraws(train=30, test=None, draws=10),
    Extraction(patches=(16,), step=6),
    metric="balanced_accuracy",
    defaults={"words": 3000, "average_over": "auto"},
    published=figures("ScSPM's own, as quoted by McCann & Lowe (2012)", {"scspm": (73.2, None)}),
)


def _first_draw(protocol: Protocol) -> Protocol:
    assert isinstance(protocol.folds, PerClassDraws)
    return replace(
        protocol,
        name=f"{protocol.name}-one-draw",
        description=f"The first draw of {protocol.name} alone.",
        folds=replace(protocol.folds, draws=1),
    )


class Caltech101(Dataset):
    """Objects of 101 categories."""

    name = "caltech101"
    citation = (
        "Fei-Fei, Fergus & Perona (2004), Learning Generative Visual Models from Few Training "
        "Examples, CVPR Workshops"
    )
    expected = Counts(images=8677, classes=101)
    downloads = (
        Download(
            "https://data.caltech.edu/records/mzrjq-6wc02/files/caltech-101.zip?download=1",
            "caltech-101.zip",
            "sha256:331234750fc7f77520e50d9565e8b6907b03565e30320da1401130db08c61f91",
        ),
    )
    protocols = (_YANG, _LIN, _first_draw(_YANG), _first_draw(_LIN))

    def list_samples(self, root: Path) -> Listing:
        samples = class_folder_samples(root, inside="101_ObjectCategories")
        background = [sample.path for sample in samples if sample.label == _BACKGROUND]
        return Listing(
            [sample for sample in samples if sample.label != _BACKGROUND],
            passed_over=[PassedOver(f"in {_BACKGROUND}, which is not a class", background)],
        )


@hookimpl
def provide_datasets() -> list[type[Dataset]]:
    return [Caltech101]
