"""The two views of a fold that a method is given."""

import secrets

import numpy as np

from harness.data.loading import Benchmark
from harness.features.files import FoldData, fold_data
from harness.features.sources import make_source
from harness.methods.building import describe_by
from harness.methods.images import Images, TrainingImages
from harness.methods.registry import Registry
from harness.methods.sources import Source
from harness.methods.workspace import Workspace


def fold_views(
    benchmark: Benchmark,
    fold: int,
    *,
    seed: int = 0,
    threads: int = 1,
    registry: Registry | None = None,
) -> tuple[TrainingImages, Images]:
    """A fold's training and test images in this process, for trying methods by hand.

    Each method that is tried on them has its own cache entries. The code of a method that is made
    by hand is not known, so only what all methods share is reused between calls.

    Args:
        benchmark: from `load_benchmark`.
        fold: its number, from 0.
        seed: becomes `train.seed`.
        threads: the cores that a method may use.
        registry: has the protocol's stages. The default is the installed plugins.

    Returns:
        The training images, and the test images, which have no labels.

    Examples:
        >>> train, test = harness.fold_views(harness.load_benchmark(larvae), 0)
        >>> train.descriptors(0).values.shape[1], hasattr(test, "labels")
        (128, False)
    """
    data = fold_data(benchmark, fold)
    workspace = Workspace(threads=threads, code=secrets.token_hex(8), settings=[seed, data.metric])
    extraction, detectors = describe_by(registry or Registry(), benchmark.extraction.params)
    source = make_source([*data.train, *data.test], extraction, detectors, workspace)
    return views_of(source, data, seed, workspace)


def views_of(
    source: Source, data: FoldData, seed: int, workspace: Workspace
) -> tuple[TrainingImages, Images]:
    numbers = np.arange(len(data.train) + len(data.test))
    train = TrainingImages(
        source,
        numbers[: len(data.train)],
        workspace,
        classes=data.classes,
        labels=np.array(data.labels, np.int32),
        specimens=np.array(data.specimens, np.int32),
        seed=seed,
        metric=data.metric,
    )
    return train, Images(source, numbers[len(data.train) :], workspace)
