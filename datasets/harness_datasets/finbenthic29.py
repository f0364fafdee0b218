"""FIN-Benthic images as a course at Aarhus University hands them out.

Train/TrainImages/Image<n>.jpg             line n of Train/trainLbls.csv is its class
Validation/ValidationImages/Image<n>.jpg   line n of Validation/valLbls.csv is its class
Test/                                      has no labels
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from harness import (
    Counts,
    Dataset,
    Download,
    HarnessError,
    Listing,
    PassedOver,
    Role,
    Sample,
    hookimpl,
)
from harness.data import image_files
from harness_datasets._finbenthic import RAITOHARJU, find_file, read_rows
from harness_datasets._protocols import specimen_protocols


class _Part(NamedTuple):
    name: str
    labels: str
    images: str


_TRAIN = _Part("train", "trainLbls.csv", "TrainImages")
_VALIDATION = _Part("validation", "valLbls.csv", "ValidationImages")
_CLASSES = 29
_COMMIT = "f5ee21c79beca838206202eccdc76067cd862549"
_PROTOCOLS = specimen_protocols(words=1024)
_COURSE = replace(
    _PROTOCOLS[0],
    name="course",
    description="As aligned, trained on the course's Train part and tested on its Validation part.",
)


class FinBenthic29(Dataset):
    """Stream invertebrates of 29 numbered taxa, with two views of each animal."""

    name = "finbenthic29"
    citation = f"Inferred to be part of FIN-Benthic 1: {RAITOHARJU}"
    expected = Counts(images=5830, classes=_CLASSES, specimens=2915)
    source = (
        "It is the Train folder of a course at Aarhus University. The download is a third party's "
        "copy, in the GitHub repository AlexKarlsen/cnn, and its licence is unknown."
    )
    downloads = (
        # GitHub packs a commit on request, so only the files inside are always the same.
        Download(
            f"https://github.com/AlexKarlsen/cnn/archive/{_COMMIT}.tar.gz",
            f"{_COMMIT}.tar.gz",
            keep=(f"Train/{_TRAIN.images}/Image*.jpg", f"Train/{_TRAIN.labels}"),
            content="sha256:0ac7bb52a1214b28743efd3e4db435cd5c41677e936ad934ba7bf4e9cca780de",
        ),
    )
    protocols = (*_PROTOCOLS, _COURSE)

    def list_samples(self, root: Path) -> Listing:
        images = image_files(root)
        test = PassedOver("in Test, which has no labels", _under(root, "Test", images))
        pairs = "Image1 and Image2 are taken for one specimen, and so on"
        if self.protocol_name == _COURSE.name:
            return Listing(
                [
                    *_samples(root, images, _TRAIN, ("train",)),
                    *_samples(root, images, _VALIDATION, ("test",)),
                ],
                f"the course's Train and Validation parts; {pairs}",
                passed_over=[test],
                expected=Counts(images=8128, classes=_CLASSES, specimens=4064),
            )
        # Every copy gives the same board, whether or not it has the other parts.
        validation = PassedOver(
            "in Validation, which only the protocol course uses", _under(root, "Validation", images)
        )
        return Listing(
            list(_samples(root, images, _TRAIN, ())),
            f"the course's Train part; {pairs}",
            passed_over=[validation, test],
        )


def _under(root: Path, folder: str, images: list[Path]) -> list[Path]:
    return [path for path in images if folder in path.relative_to(root).parts]


def _samples(
    root: Path, images: list[Path], part: _Part, roles: tuple[Role, ...]
) -> Iterator[Sample]:
    table = find_file(root, part.labels, beside=part.images)
    labels = _read_labels(table)
    for path in images:
        match = re.fullmatch(r"Image([1-9]\d*)", path.stem)
        if not match or path.parent != table.parent / part.images:
            continue
        number = int(match[1])
        if number > len(labels):
            raise HarnessError(
                f"{path} has no label, because {table} has only {len(labels)} lines. "
                "Restore that file from the course's copy."
            )
        specimen = f"{part.name}{(number + 1) // 2:04}"
        yield Sample(path, f"taxon{labels[number - 1]:02}", specimen, roles=roles)


def _read_labels(table: Path) -> list[int]:
    labels: list[int] = []
    for line, cells in read_rows(table):
        if line != len(labels) + 1 or not cells[0].isdecimal() or len(cells) > 1:
            raise HarnessError(
                f"{table}, line {len(labels) + 1} should hold one class number and nothing else. "
                "Restore the file from the course's copy."
            )
        labels.append(int(cells[0]))
        if line % 2 == 0 and labels[-2] != labels[-1]:
            raise HarnessError(
                f"{table} gives images {line - 1} and {line} different classes, although they "
                "should show one specimen. Restore the file from the course's copy."
            )
    return labels


@hookimpl
def provide_datasets() -> list[type[Dataset]]:
    return [FinBenthic29]
