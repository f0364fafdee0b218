"""Reading a task's images by number: their prepared pixels and descriptors, through the cache."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from harness.arrays import Ints
from harness.digests import digest, routine_versions
from harness.errors import MethodError
from harness.features.describing import as_given, given_file, given_form, on_grid, on_regions
from harness.features.files import ImageFile
from harness.features.preparer import Preparer
from harness.methods.extraction import Describer, Detector, Extraction, descriptor_params
from harness.methods.sources import Redescribe, Source, fused
from harness.methods.workspace import Workspace
from harness.vision.descriptors import Descriptors
from harness.vision.specimens import Prepared


class _Channel(NamedTuple):
    """One kind of descriptor on one detector's patches. Given descriptors have no describer."""

    detector: Detector
    describer: Describer | None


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


def is_extracted(source: Source, number: int, workspace: Workspace) -> bool:
    keys = (channel.key(number) for channel in source.channels or [source])
    return all(key in workspace.entries("descriptors") for key in keys)


def _source(
    files: Sequence[ImageFile],
    extraction: Extraction,
    detectors: Sequence[Detector],
    workspace: Workspace,
    described_by: Redescribe,
) -> Source:
    prepare, entries = Preparer(extraction, workspace), workspace.entries("descriptors")
    channels = [channel for detector in detectors for channel in _channels_of(detector)]

    # A method asks for the pixels and then for their mask, and each channel for both.
    @lru_cache(maxsize=workspace.threads + 1)
    def prepared(number: int) -> Prepared:
        return prepare(files[number])

    @cache
    def counts() -> Ints:
        """(channels, images). Of the test images too: a bad one then stops the run early."""

        def shapes(number: int) -> list[tuple[int, ...]]:
            found = (source.descriptors(number) for source in sources)
            return [(*each.values.shape, each.are_floats) for each in found]

        found = np.array(workspace.map("descriptors", shapes, range(len(files))), np.int64).T
        for place, channel in enumerate(channels):
            _refuse_if_uneven(channel, files, found[1:, place])
        return np.asarray(found[0])

    def source_of(place: int, detector: Detector, describer: Describer | None) -> Source:
        form = given_form(files, detector, workspace) if detector.is_given else None
        recipe = _recipe(extraction, detector, describer)
        describer = describer and replace(describer, device=workspace.device)

        @cache
        def key(number: int) -> str:
            file = files[number]
            given = [given_file(file, detector)[1], form] if form else []
            return digest(recipe, file.digest, file.mask_digest, *given)

        def extract(number: int) -> Descriptors:
            if form:
                return as_given(files[number], detector, form)
            if detector.stage and describer:
                return on_regions(prepared(number), detector, extraction, describer)
            return on_grid(prepared(number), extraction, describer)

        def descriptors(number: int) -> Descriptors:
            return entries.get(key(number), lambda: extract(number))

        def own_counts() -> Ints:
            return np.asarray(counts()[place])

        return Source(key, prepared, descriptors, own_counts, (), described_by, detector.name)

    sources = [source_of(place, *channel) for place, channel in enumerate(channels)]
    return fused(sources, described_by)


def _channels_of(detector: Detector) -> list[_Channel]:
    return [_Channel(detector, each) for each in detector.describers] or [_Channel(detector, None)]


def _recipe(extraction: Extraction, detector: Detector, describer: Describer | None) -> str:
    """What a channel's keys hold of the settings. It does not depend on the other channels."""
    settings = {n: v for n, v in extraction.key.items() if n not in ("detectors", "descriptor")}
    routines = ["images", "descriptors"]
    if extraction.subject != "image":
        routines.append("segmentation")
    if detector.is_given:
        routines.append("given")
    recipe = digest(settings, routine_versions(*routines))
    if detector.stage:
        recipe = digest(recipe, routine_versions("regions"), detector.stage.code, detector.params)
    if describer:
        recipe = digest(recipe, describer.stage.code, describer.params | describer.digests)
    return recipe


def _refuse_if_uneven(channel: _Channel, files: Sequence[ImageFile], forms: Ints) -> None:
    """`forms` is (2, images): the length of each image's descriptors, and if they are floats."""
    for odd in np.flatnonzero((forms != forms[:, :1]).any(axis=0))[:1]:
        first, other = (
            f"{forms[0, n]} {'floats' if forms[1, n] else 'bytes'} for {files[n].path}"
            for n in (0, odd)
        )
        name = channel.describer.stage.name if channel.describer else "descriptors"
        raise MethodError(
            f"A descriptor ({name}, on {channel.detector.name}) has {first}, but {other}. "
            "All must have one length and type."
        )
