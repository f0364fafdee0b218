"""From samples to the `Images` that a method sees, prepared and described through the cache."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from harness.arrays import Ints
from harness.data.loading import Benchmark
from harness.data.taxonomy_tables import class_lineages
from harness.digests import digest, routine_versions
from harness.errors import MethodError
from harness.features.describing import (
    as_given,
    detect,
    given_file,
    given_form,
    on_grid,
    on_regions,
)
from harness.features.preparing import Preparer
from harness.methods.building import describe_by
from harness.methods.extraction import Describer, Detector, Extraction, descriptor_params
from harness.methods.images import Images, TrainingImages
from harness.methods.recipe import Recipe
from harness.methods.registry import Registry
from harness.methods.samples import Sample
from harness.methods.sources import Redescribe, Source, fused
from harness.methods.workspace import Workspace
from harness.vision.descriptors import Descriptors
from harness.vision.specimens import Prepared

if TYPE_CHECKING:
    from harness.vision.regions import Regions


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
    chosen, metric = benchmark.folds[fold], benchmark.protocol.metric
    workspace = Workspace(threads=threads, code=secrets.token_hex(8), settings=[seed, metric])
    described = describe_by(registry or Registry(), benchmark.extraction.params)
    train, test = benchmark.training(chosen.train), benchmark.unseen(chosen.test)
    source = make_source([*train, *test], *described, workspace)
    parts = benchmark.training_parts(chosen.train)
    return views_of(train, source, workspace, seed, metric, class_lineages(benchmark), parts)


def views_of(
    train: Sequence[Sample],
    source: Source,
    workspace: Workspace,
    seed: int,
    metric: str,
    lineages: Mapping[str, Mapping[str, str]] | None = None,
    parts: Sequence[int] | None = None,
) -> tuple[TrainingImages, Images]:
    """The training images, which come first in the source, and the others, which have no labels."""
    classes, labels = np.unique(np.array([s.label for s in train], object), return_inverse=True)
    # A specimen's views lie next to each other.
    is_new = [b.specimen is None or b.specimen != a.specimen for a, b in pairwise(train)]
    numbers = np.arange(source.length)
    training = TrainingImages(
        source,
        numbers[: len(train)],
        workspace,
        classes=classes.tolist(),
        labels=labels.astype(np.int32),
        specimens=np.cumsum([0, *is_new], dtype=np.int32),
        seed=seed,
        metric=metric,
        lineages=lineages,
        parts=parts,
    )
    return training, Images(source, numbers[len(train) :], workspace)


def images_of(samples: Sequence[Sample], recipe: Recipe, workspace: Workspace) -> Images:
    """The samples as a recipe's method is given them to score."""
    source = make_source(samples, recipe.extraction, recipe.detectors, workspace)
    return Images(source, np.arange(len(samples)), workspace)


def make_source(
    samples: Sequence[Sample],
    extraction: Extraction,
    detectors: Sequence[Detector],
    workspace: Workspace,
) -> Source:
    sources: dict[str, Source] = {}

    def described_by(extraction: Extraction, detectors: Sequence[Detector]) -> Source:
        key = digest(descriptor_params(extraction, detectors))
        if key not in sources:
            sources[key] = _source(samples, extraction, detectors, workspace, described_by)
        return sources[key]

    return described_by(extraction, detectors)


def is_extracted(source: Source, number: int, workspace: Workspace) -> bool:
    keys = (channel.key(number) for channel in source.channels or [source])
    return all(key in workspace.entries("descriptors") for key in keys)


class _Channel(NamedTuple):
    """One kind of descriptor on one detector's patches. Given descriptors have no describer."""

    detector: Detector
    describer: Describer | None


def _source(
    samples: Sequence[Sample],
    extraction: Extraction,
    detectors: Sequence[Detector],
    workspace: Workspace,
    described_by: Redescribe,
) -> Source:
    prepare, entries = Preparer(extraction, workspace, samples), workspace.entries("descriptors")
    names = samples[0].inputs if samples else ()
    inputs = {name: np.array([sample.inputs[name] for sample in samples]) for name in names}
    channels = [channel for detector in detectors for channel in _channels_of(detector)]

    # A method asks for the pixels and then for their mask, and each channel for both.
    @lru_cache(maxsize=workspace.threads + 1)
    def prepared(number: int) -> Prepared:
        return prepare(samples[number])

    # Fused descriptors are made one after another, on the same regions.
    @lru_cache(maxsize=workspace.threads + 1)
    def detected(place: int, number: int) -> "Regions | Descriptors":
        return detect(prepared(number), detectors[place])

    def frame(number: int) -> Prepared:
        return prepare.frame(samples[number])

    @cache
    def counts() -> Ints:
        """(channels, images). Of the test images too: a bad one then stops the run early."""

        def shapes(number: int) -> list[tuple[int, ...]]:
            found = (source.descriptors(number) for source in sources)
            return [(*each.values.shape, each.are_floats) for each in found]

        found = np.array(workspace.map("descriptors", shapes, range(len(samples))), np.int64).T
        for place, channel in enumerate(channels):
            _refuse_if_uneven(channel, samples, found[1:, place])
        return np.asarray(found[0])

    def source_of(place: int, detector: Detector, describer: Describer | None) -> Source:
        form = given_form(samples, detector, workspace) if detector.is_given else None
        settings = _channel_key(extraction, detector, describer)
        describer = describer and replace(describer, device=workspace.device)

        @cache
        def key(number: int) -> str:
            sample = samples[number]
            given = [sample.fingerprints[given_file(sample, detector)].digest, form] if form else []
            return digest(settings, sample.key, *given)

        def extract(number: int) -> Descriptors:
            if form:
                return as_given(samples[number], detector, form)
            if detector.stage and describer:
                found = detected(detectors.index(detector), number)
                return on_regions(prepared(number), found, detector, extraction, describer)
            return on_grid(prepared(number), extraction, describer)

        def descriptors(number: int) -> Descriptors:
            return entries.get(key(number), lambda: extract(number))

        def own_counts() -> Ints:
            return np.asarray(counts()[place])

        reading = key, prepared, frame, descriptors, own_counts
        return Source(len(samples), *reading, (), described_by, detector.name, inputs)

    sources = [source_of(place, *channel) for place, channel in enumerate(channels)]
    return fused(sources, described_by)


def _channels_of(detector: Detector) -> list[_Channel]:
    return [_Channel(detector, each) for each in detector.describers] or [_Channel(detector, None)]


def _channel_key(extraction: Extraction, detector: Detector, describer: Describer | None) -> str:
    """What a channel's keys hold of the settings. It does not depend on the other channels."""
    settings = {n: v for n, v in extraction.key.items() if n not in ("detectors", "descriptor")}
    routines = ["images", "descriptors"]
    if extraction.subject != "image":
        routines.append("segmentation")
    if detector.is_given:
        routines.append("given")
    key = digest(settings, routine_versions(*routines))
    if detector.stage:
        own = detector.params | detector.digests
        key = digest(key, routine_versions("regions"), detector.stage.code, own)
    if describer:
        key = digest(key, describer.stage.code, describer.params | describer.digests)
    return key


def _refuse_if_uneven(channel: _Channel, samples: Sequence[Sample], forms: Ints) -> None:
    """`forms` is (2, images): the length of each image's descriptors, and if they are floats."""
    for odd in np.flatnonzero((forms != forms[:, :1]).any(axis=0))[:1]:
        first, other = (
            f"{forms[0, n]} {'floats' if forms[1, n] else 'bytes'} for {samples[n].path}"
            for n in (0, odd)
        )
        name = channel.describer.stage.name if channel.describer else "descriptors"
        raise MethodError(
            f"A descriptor ({name}, on {channel.detector.name}) has {first}, but {other}. "
            "All must have one length and type."
        )
