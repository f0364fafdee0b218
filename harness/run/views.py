"""Building the two views of a fold that a method is given."""

import secrets
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np

from harness.arrays import Ints
from harness.data.loading import Benchmark
from harness.extraction import Extraction
from harness.hashing import digest
from harness.images import Images, Source, TrainingImages
from harness.run.preparing import describe, prepare
from harness.run.task import FoldData, ImageFile, fold_data
from harness.versions import stage_versions
from harness.vision.descriptors import Descriptors
from harness.vision.specimens import Prepared
from harness.workspace import Workspace


def fold_views(
    benchmark: Benchmark, fold: int, *, seed: int = 0, threads: int = 1
) -> tuple[TrainingImages, Images]:
    """A fold's training and test images in this process, for trying a method by hand.

    No method is known here, so only the stages that methods share are reused between calls.
    """
    workspace = Workspace(threads=threads, code=secrets.token_hex(8))
    return make_views(fold_data(benchmark, fold), benchmark.extraction, seed, workspace)


def make_views(
    data: FoldData, extraction: Extraction, seed: int, workspace: Workspace
) -> tuple[TrainingImages, Images]:
    source = _source([*data.train, *data.test], extraction, workspace)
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


def _source(files: Sequence[ImageFile], extraction: Extraction, workspace: Workspace) -> Source:
    recipe = digest(extraction.key, stage_versions("images", "descriptors"))

    def key(number: int) -> str:
        return digest(recipe, files[number].digest, files[number].mask_digest)

    @lru_cache(maxsize=2)  # a method asks for the pixels and then for their mask
    def prepared(number: int) -> Prepared:
        return prepare(files[number], extraction)

    def descriptors(number: int) -> Descriptors:
        def extract() -> Descriptors:
            return describe(prepare(files[number], extraction), extraction)

        return workspace.cached("descriptors", key(number), extract, shared=True)

    @cache
    def descriptor_counts() -> Ints:
        # The test images too, so that an undecodable one stops the run before the long stages.
        counts = workspace.map("descriptors", lambda n: len(descriptors(n)), range(len(files)))
        return np.array(counts, np.int64)

    return Source(key, prepared, descriptors, descriptor_counts)
