"""Building the two views of a fold that a method is given."""

import secrets
from collections.abc import Callable, Sequence
from functools import cache, lru_cache

import numpy as np

from harness._utils.errors import HarnessError, MethodError
from harness._utils.hashing import digest
from harness.arrays import Ints
from harness.contracts.detection import GRID, Detector, choose_detectors
from harness.contracts.extraction import Extraction
from harness.contracts.images import Images, Source, TrainingImages
from harness.contracts.workspace import Workspace
from harness.data.loading import Benchmark
from harness.discovery.registry import Registry
from harness.features.describing import as_given, on_grid, on_regions
from harness.features.files import FoldData, ImageFile, fold_data
from harness.features.preparing import prepare
from harness.state.versions import stage_versions
from harness.vision.descriptors import Descriptors
from harness.vision.specimens import Prepared


def fold_views(
    benchmark: Benchmark,
    fold: int,
    *,
    seed: int = 0,
    threads: int = 1,
    registry: Registry | None = None,
) -> tuple[TrainingImages, Images]:
    """A fold's training and test images in this process, for trying a method by hand.

    No method is known here, so only the stages that methods share are reused between calls.
    """
    workspace = Workspace(threads=threads, code=secrets.token_hex(8))
    extraction = benchmark.extraction
    detectors = choose_detectors(extraction.detectors, {}, registry or Registry())
    return make_views(fold_data(benchmark, fold), extraction, seed, workspace, detectors)


def make_views(
    data: FoldData,
    extraction: Extraction,
    seed: int,
    workspace: Workspace,
    detectors: Sequence[Detector] = (Detector(GRID),),
) -> tuple[TrainingImages, Images]:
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
    workspace.training_set = train.key
    return train, Images(source, numbers[len(data.train) :], workspace)


def make_source(
    files: Sequence[ImageFile],
    extraction: Extraction,
    detectors: Sequence[Detector],
    workspace: Workspace,
) -> Source:
    # A method asks for the pixels and then for their mask, and each detector for both.
    @lru_cache(maxsize=workspace.threads + 1)
    def prepared(number: int) -> Prepared:
        return prepare(files[number], extraction)

    @cache
    def counts() -> Ints:
        """(channels, images). Of the test images too: a bad one then stops the run early."""

        def count(number: int) -> list[int]:
            return [len(channel.descriptors(number)) for channel in channels]

        return np.array(workspace.map("descriptors", count, range(len(files))), np.int64).T

    def channel(place: int, detector: Detector) -> Source:
        key = _keys(files, extraction, detector)

        def extract(number: int) -> Descriptors:
            if detector.is_given:
                return as_given(files[number], detector)
            if detector.stage:
                return on_regions(prepared(number), detector, extraction)
            return on_grid(prepared(number), extraction)

        def descriptors(number: int) -> Descriptors:
            return workspace.cached(
                "descriptors", key(number), lambda: extract(number), shared=True
            )

        return Source(key, prepared, descriptors, lambda: counts()[place])

    channels = [channel(place, detector) for place, detector in enumerate(detectors)]
    if len(channels) == 1:
        return channels[0]

    def together(number: int) -> Descriptors:
        parts = [each.descriptors(number) for each in channels]
        if len({part.values.shape[1] for part in parts}) > 1:
            raise MethodError(
                "This method takes all detectors' descriptors together, and their lengths differ. "
                "Set detectors to one of them, or use a method that fuses them."
            )
        return Descriptors.join(parts)

    return Source(
        lambda number: digest([each.key(number) for each in channels]),
        prepared,
        together,
        lambda: counts().sum(axis=0),
        channels,
    )


def is_extracted(source: Source, number: int, workspace: Workspace) -> bool:
    keys = (channel.key(number) for channel in source.channels or [source])
    return all(workspace.seems_to_have("descriptors", key, shared=True) for key in keys)


def _keys(
    files: Sequence[ImageFile], extraction: Extraction, detector: Detector
) -> Callable[[int], str]:
    """A detector's keys do not depend on which others run beside it."""
    settings = {name: value for name, value in extraction.key.items() if name != "detectors"}
    stages = ["images", "descriptors", *["segmentation"] * (extraction.subject != "image")]
    recipe = digest(settings, stage_versions(*stages))
    if detector.stage:
        recipe = digest(recipe, stage_versions("regions"), detector.stage.code, detector.params)
    for file in files if detector.is_given else ():
        if detector.name not in (file.descriptors or {}):
            held = ", ".join(file.descriptors or ["none"])
            raise HarnessError(
                f"The dataset supplies no descriptors {detector.name!r} for {file.path}; it has: "
                f"{held}. Set detectors to those, or to [grid]."
            )

    def key(number: int) -> str:
        file = files[number]
        given = [(file.descriptors or {})[detector.name][1]] if detector.is_given else []
        return digest(recipe, file.digest, file.mask_digest, *given)

    return key
