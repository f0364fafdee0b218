"""One search among all training descriptors, pooled into class saliencies as it goes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from harness import (
    Footprint,
    Images,
    MethodError,
    Problem,
    TrainingImages,
    Workload,
    digest,
    memory_budget,
    routine_versions,
    saveable,
    vision,
)
from harness.arrays import Bytes, Floats, Ints
from harness_methods.classifiers import gram_bytes, must_stream

_BYTES_BESIDE_VALUES = 17  # a descriptor's place, its length, its id, its cell and its class

_VERSION = 1
SEARCH_ROUTINES: tuple[str, ...] = ("images", "descriptors", "kmeans", "neighbours", "coding")


@saveable(
    name="harness.TrainingDescriptors",
    formerly=["harness_methods._local_search.TrainingDescriptors"],
)
@dataclass
class TrainingDescriptors:
    """Every training descriptor, indexed, with its class. `key` stands for them in the cache."""

    key: str
    location_weight: float
    n_classes: int
    labels: Ints
    index: "vision.NeighbourIndex"


def index_training(train: TrainingImages, location_weight: float) -> TrainingDescriptors:
    """Two streamed passes: one finds each descriptor's cell, and one puts it there."""
    train = indexed_part(train)
    workspace, counts = train.workspace, train.descriptor_counts()
    key = index_key(train, location_weight)

    def points(shard: range) -> Bytes:
        return shard_points(train, shard, location_weight)

    def learn_cells() -> "vision.NeighbourIndex":
        total = int(counts.sum())
        sample = train.sample_descriptors(vision.cell_sample_size(total), seed=train.seed)
        sample_points = vision.as_points(sample, location_weight=location_weight)
        return vision.learn_cells(sample_points, total, seed=train.seed, threads=workspace.threads)

    with workspace.phase("index"):
        centres = workspace.cached("index", key, learn_cells, shared=True)
        cells = train.encode(
            "index", key, lambda shard: vision.assign_cells(centres, points(shard)), shared=True
        )
        batches, width = workspace.stream(points, train.shards()), points(range(1)).shape[1]
        index = vision.NeighbourIndex.packed(batches, cells, width, centres)
    labels = np.repeat(train.labels.astype(np.min_scalar_type(len(train.classes))), counts)
    return TrainingDescriptors(key, location_weight, len(train.classes), labels, index)


@dataclass(frozen=True)
class LocalSearch:
    """Finds k + 1 neighbours of each descriptor, and averages equation 12 over a pyramid.

    Methods whose settings agree share the results through the cache.
    """

    k: int
    effort: int | Literal["exact"]
    pyramid: Sequence[int]

    def pool(self, images: Images, known: TrainingDescriptors) -> Floats:
        """(images, cells * classes) for images that are not in the index."""
        return images.encode(
            "search",
            self._key(known.key, "unseen"),
            lambda shard: self._pool_shard(images, shard, known, None),
            shared=True,
        )

    def pool_training(
        self,
        train: TrainingImages,
        location_weight: float,
        thin: int = 1,
        index: Callable[[], TrainingDescriptors] | None = None,
    ) -> Floats:
        """The same for the training images, each as if its specimen had never been seen.

        Otherwise it would match its own views, which no test image can. The index is built only
        if the cache lacks some of the result, by `index` if that is given. One descriptor in
        `thin` is searched for.
        """
        built: list[TrainingDescriptors] = []
        index = index or partial(index_training, train, location_weight)
        indexed, queried = indexed_part(train), train.thinned(thin)
        own = own_specimen_ranges(train.specimens, indexed.descriptor_counts())
        return queried.encode(
            "search",
            self._key(index_key(indexed, location_weight), "training"),
            lambda shard: self._pool_shard(queried, shard, built[0], own),
            shared=True,
            prepare=lambda: built.append(index()),
        )

    def saliencies(self, images: Images, i: int, known: TrainingDescriptors) -> Floats:
        """(descriptors, classes): one image's codes, before they are pooled."""
        columns, values = self._codes(images.descriptors(i), known, None, images.workspace.device)
        return np.asarray(vision.Codes(columns, values, known.n_classes).matrix().toarray())

    def _codes(
        self,
        found: "vision.Descriptors",
        known: TrainingDescriptors,
        leave_out: Ints | None,
        device: str,
    ) -> tuple[Ints, Floats]:
        queries = vision.as_points(found, location_weight=known.location_weight)
        near = known.index.search(
            queries, self.k + 1, effort=self.effort, leave_out=leave_out, device=device
        )
        return vision.class_saliency(near, known.labels)

    def _key(self, indexed: str, side: str) -> object:
        versions = [_VERSION, routine_versions("coding")]
        return [versions, indexed, side, self.k, self.effort, list(self.pyramid)]

    def _pool_shard(
        self, images: Images, shard: range, known: TrainingDescriptors, own: Ints | None
    ) -> Floats:
        parts = [images.descriptors(i) for i in shard]
        counts = [len(part) for part in parts]
        leave_out = None if own is None else np.repeat(own[shard], counts, axis=0)
        joined, cuts = vision.Descriptors.join(parts), np.cumsum(counts)[:-1]
        classes, saliencies = self._codes(joined, known, leave_out, images.workspace.device)
        columns, values = np.split(classes, cuts), np.split(saliencies, cuts)
        return np.stack(
            [
                vision.average_pool(c, v, part.xy, width=known.n_classes, pyramid=self.pyramid)
                for c, v, part in zip(columns, values, parts, strict=True)
            ]
        )


def shard_points(images: Images, shard: Sequence[int], location_weight: float) -> Bytes:
    joined = vision.Descriptors.join(images.descriptors(i) for i in shard)
    return vision.as_points(joined, location_weight=location_weight)


def own_specimen_ranges(specimens: Ints, counts: Ints) -> Ints:
    """(images, 2): the range of descriptor ids that belongs to each image's specimen."""
    starts = np.concatenate([[0], np.cumsum(counts)])
    edges = [np.searchsorted(specimens, specimens), np.searchsorted(specimens, specimens, "right")]
    return np.asarray(starts[np.stack(edges, axis=1)], np.int32)


def index_key(train: TrainingImages, location_weight: float) -> str:
    """Stands for the searchable training descriptors in a cache key."""
    if not train.descriptor_counts().any():
        raise MethodError("No training image has a descriptor. Lower min_contrast or patches.")
    versions = routine_versions("kmeans", "neighbours")
    return digest(_VERSION, versions, train.key, train.seed, float(location_weight))


def indexed_part(train: TrainingImages) -> TrainingImages:
    """The images with as many descriptors as an index may hold. Each keeps at least one."""
    counts = train.descriptor_counts()
    total, each = int(counts.sum()), train.descriptors(0).values.shape[1] + _BYTES_BESIDE_VALUES
    room = max(min(memory_budget() / each, vision.MAX_POINTS), np.count_nonzero(counts))
    if total <= room:
        return train
    factor = math.ceil(total / room)
    while (-(-counts // factor)).sum() > room:
        factor += 1
    train.workspace.choices["index_thinning"] = factor
    message = f"The search keeps one training descriptor in {factor}, which may cost some accuracy."
    remedy = "To keep more, raise HARNESS_MEMORY_GB or use a larger machine."
    Problem("thinned", message, remedy if room < vision.MAX_POINTS else "").report()
    return train.thinned(factor)


def index_footprint(workload: Workload, svm_length: int = 0) -> Footprint:
    """Of the index, or of the SVM after it if that needs more."""
    each, images = workload.dimensions + _BYTES_BESIDE_VALUES, workload.train_images
    held = min(workload.train_descriptors, max(memory_budget() / each, images))
    has_gram = svm_length and not must_stream(images, svm_length)
    memory = max(held * each, gram_bytes(images, svm_length) if has_gram else 0)
    return Footprint(memory, 4 * held, "Train on fewer images")
