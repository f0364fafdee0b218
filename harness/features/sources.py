"""Reading a task's images by number: their prepared pixels and descriptors, through the cache."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache

import numpy as np

from harness._utils.errors import HarnessError, MethodError
from harness._utils.hashing import digest
from harness.arrays import Ints
from harness.contracts.detection import Detector, descriptor_params
from harness.contracts.extraction import Extraction
from harness.contracts.images import Source
from harness.contracts.workspace import Workspace
from harness.features.describing import as_given, on_grid, on_regions
from harness.features.files import ImageFile
from harness.features.preparer import Preparer
from harness.state.versions import routine_versions
from harness.vision.descriptors import Descriptors
from harness.vision.specimens import Prepared


def make_source(
    files: Sequence[ImageFile],
    extraction: Extraction,
    detectors: Sequence[Detector],
    workspace: Workspace,
) -> Source:
    sources: dict[str, Source] = {}

    def described_by(extraction: Extraction, detectors: Sequence[Detector]) -> Source:
        key = digest(descriptor_params(extraction, detectors))
        if key not in sources:
            sources[key] = _source(files, extraction, detectors, workspace, described_by)
        return sources[key]

    return described_by(extraction, detectors)


def _source(
    files: Sequence[ImageFile],
    extraction: Extraction,
    detectors: Sequence[Detector],
    workspace: Workspace,
    described_by: Callable[[Extraction, Sequence[Detector]], Source],
) -> Source:
    prepare = Preparer(extraction, workspace)

    # A method asks for the pixels and then for their mask, and each detector for both.
    @lru_cache(maxsize=workspace.threads + 1)
    def prepared(number: int) -> Prepared:
        return prepare(files[number])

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

        return Source(key, prepared, descriptors, lambda: counts()[place], (), described_by)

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
        described_by,
    )


def is_extracted(source: Source, number: int, workspace: Workspace) -> bool:
    keys = (channel.key(number) for channel in source.channels or [source])
    return all(workspace.seems_to_have("descriptors", key, shared=True) for key in keys)


def _keys(
    files: Sequence[ImageFile], extraction: Extraction, detector: Detector
) -> Callable[[int], str]:
    """A detector's keys do not depend on which others run beside it."""
    settings = {name: value for name, value in extraction.key.items() if name != "detectors"}
    routines = ["images", "descriptors"]
    if extraction.subject != "image":
        routines.append("segmentation")
    recipe = digest(settings, routine_versions(*routines))
    if detector.stage:
        recipe = digest(recipe, routine_versions("regions"), detector.stage.code, detector.params)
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
