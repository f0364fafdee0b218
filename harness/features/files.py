"""The files of a fold, as plain values that can be sent to a worker."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from harness.arrays import Ints
from harness.data.loading import Benchmark
from harness.methods.samples import Fold, Levels, Samples


class ImageFile(NamedTuple):
    path: str
    digest: str
    mask_path: str | None
    mask_digest: str | None
    descriptors: dict[str, list[str]] | None = None
    """The path and the digest of each file of given descriptors."""
    levels: Levels | None = None
    """How an image of more than 8 bits is scaled. `digest` depends on it."""


@dataclass(frozen=True)
class FoldData:
    """All that a worker learns of a fold. The test labels and specimens are not in it.

    A validation label is -1 for a class that has no training images.
    """

    train: list[ImageFile]
    labels: list[int]
    specimens: list[int]
    classes: list[str]
    test: list[ImageFile]
    metric: str
    validation: list[ImageFile] = field(default_factory=list)
    validation_labels: list[int] = field(default_factory=list)


def fold_data(benchmark: Benchmark, fold: int | Fold) -> FoldData:
    samples, chosen = benchmark.samples, benchmark.folds[fold] if isinstance(fold, int) else fold
    classes, labels = np.unique(samples.labels[chosen.train], return_inverse=True)
    column = {label: place for place, label in enumerate(classes.tolist())}
    validation = by_content(samples, chosen.validation)
    return FoldData(
        train=image_files(samples, chosen.train),
        labels=labels.tolist(),
        specimens=np.unique(samples.specimens[chosen.train], return_inverse=True)[1].tolist(),
        classes=[samples.classes[label] for label in classes],
        test=image_files(samples, by_content(samples, chosen.test)),
        metric=benchmark.protocol.metric,
        validation=image_files(samples, validation),
        validation_labels=[column.get(label, -1) for label in samples.labels[validation].tolist()],
    )


def image_files(samples: Samples, rows: Iterable[int]) -> list[ImageFile]:
    def file(row: int) -> ImageFile:
        item, digests = samples.items[row], samples.descriptor_digests[row]
        given = {name: [str(path), digests[name]] for name, path in item.descriptor_files.items()}
        mask = str(item.mask) if item.mask else None
        levels = samples.contents[item.path].levels
        return ImageFile(
            str(item.path),
            samples.digests[row],
            mask,
            samples.mask_digests[row],
            given or None,
            levels,
        )

    return [file(row) for row in rows]


def by_content(samples: Samples, rows: Ints) -> Ints:
    """The rows by content hash, which scatters classes and a specimen's views."""
    return rows[np.argsort([samples.digests[row] for row in rows], kind="stable")]


def scoring_order(benchmark: Benchmark, fold: int) -> Ints:
    return by_content(benchmark.samples, benchmark.folds[fold].test)
