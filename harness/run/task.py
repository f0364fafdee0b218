"""A task: one method on one fold, described in plain JSON values."""

import json
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from harness.arrays import Ints
from harness.data.loading import Benchmark


class ImageFile(NamedTuple):
    path: str
    digest: str
    mask_path: str | None
    mask_digest: str | None


@dataclass(frozen=True)
class FoldData:
    """All that a worker learns of a fold. The test labels and specimens are not in it."""

    train: list[ImageFile]
    labels: list[int]
    specimens: list[int]
    classes: list[str]
    test: list[ImageFile]
    metric: str


@dataclass(frozen=True)
class Task:
    method: str
    method_version: str
    params: dict[str, Any]
    seed: int
    data: FoldData
    plugin_files: list[str]
    cache_folder: str

    def to_json(self) -> str:
        return json.dumps(self, default=vars)

    @staticmethod
    def from_json(text: str) -> "Task":
        task = json.loads(text)
        data = task.pop("data")
        for side in ("train", "test"):
            data[side] = [ImageFile(*file) for file in data[side]]
        return Task(**task, data=FoldData(**data))


def fold_data(benchmark: Benchmark, fold: int) -> FoldData:
    samples, train = benchmark.samples, benchmark.folds[fold].train

    def files(rows: Ints) -> list[ImageFile]:
        return [
            ImageFile(
                str(samples.items[row].path),
                samples.digests[row],
                str(mask) if (mask := samples.items[row].mask) else None,
                samples.mask_digests[row],
            )
            for row in rows.tolist()
        ]

    classes, labels = np.unique(samples.labels[train], return_inverse=True)
    return FoldData(
        train=files(train),
        labels=labels.tolist(),
        specimens=np.unique(samples.specimens[train], return_inverse=True)[1].tolist(),
        classes=[samples.classes[label] for label in classes],
        test=files(scoring_order(benchmark, fold)),
        metric=benchmark.protocol.metric,
    )


def scoring_order(benchmark: Benchmark, fold: int) -> Ints:
    """The test samples by content hash, which scatters classes and a specimen's views."""
    rows = benchmark.folds[fold].test
    return rows[np.argsort([benchmark.samples.digests[row] for row in rows], kind="stable")]
