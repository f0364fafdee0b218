"""Descriptors per image and LDC's search recall on a copy of EPT54: python -m benchmarks.recall"""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import harness
from benchmarks.common import K
from benchmarks.search import Truth
from harness import vision
from harness_methods._training_index import index_training, shard_points
from harness_methods.ldc import Ldc


def main(
    data: Annotated[Path, typer.Argument(help="A copy of EPT54, real or synthetic.")],
    location_weight: float = 1.6,
    threads: int = 2,
    settings: Annotated[list[str] | None, typer.Option("--set")] = None,
) -> None:
    benchmark = harness.load_benchmark("ept54", data=data)
    ldc = harness.make_method("ldc", benchmark, settings=settings or ())
    whole_train, whole_test = harness.fold_views(benchmark, 0, threads=threads)
    train, test = ldc.view(whole_train), ldc.view(whole_test)
    counts = np.concatenate([train.descriptor_counts(), test.descriptor_counts()])
    base = np.concatenate([shard_points(train, each, location_weight) for each in train.shards()])
    truth = Truth.of(base, shard_points(test, range(len(test))[:200], location_weight), threads)
    index = index_training(train, location_weight).index
    assert isinstance(index, vision.NeighbourIndex)
    recall = truth.recall(index.search(truth.queries, K, effort=Ldc.effort).ids)
    print(f"{counts.mean():.0f} descriptors an image, {len(base):,} indexed, recall {recall:.2f}")


if __name__ == "__main__":
    typer.run(main)
