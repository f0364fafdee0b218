"""One search among all training descriptors, pooled into class saliencies as it goes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal

import numpy as np

from harness import (
    Footprint,
    Images,
    MethodError,
    Problem,
    TrainingImages,
    Workload,
    Workspace,
    digest,
    memory_budget,
    routine_versions,
    saveable,
    vision,
)
from harness.arrays import Bytes, Floats, Ints
from harness_methods._shared_search import PartedIndex, shared_order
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
    index: "vision.NeighbourIndex | PartedIndex"


def index_training(
    train: TrainingImages, location_weight: float, *, is_exact: bool = False
) -> TrainingDescriptors:
    """An index for exact searches needs no cells, and holds the fold's parts one after another."""
    train = indexed_part(train)
    key, parts = index_key(train, location_weight), _parts(train, is_exact)
    index: vision.NeighbourIndex | PartedIndex
    with train.workspace.phase("index"):
        if parts[1:]:
            views = [train.subset(rows) for rows in parts]
            index = PartedIndex(
                [index_key(each, location_weight) for each in views],
                [_packed(each, location_weight) for each in views],
                [int(each.descriptor_counts().sum()) for each in views],
            )
        elif is_exact:
            index = _packed(train, location_weight)
        else:
            index = _packed(train, location_weight, *_cells(train, location_weight, key))
    order = np.concatenate(parts)
    labels = train.labels[order].astype(np.min_scalar_type(len(train.classes)))
    labels = np.repeat(labels, train.descriptor_counts()[order])
    return TrainingDescriptors(key, location_weight, len(train.classes), labels, index)


def _parts(train: TrainingImages, is_exact: bool) -> list[Ints]:
    counts, parts = train.descriptor_counts(), train.parts
    is_shared = is_exact and all(counts[rows].any() for rows in parts)
    return parts if is_shared else [np.arange(len(train))]


def _cells(
    train: TrainingImages, location_weight: float, key: str
) -> tuple[Ints, "vision.NeighbourIndex"]:
    """Each descriptor's cell, and the cells' centres."""
    workspace = train.workspace

    def learn_cells() -> "vision.NeighbourIndex":
        total = int(train.descriptor_counts().sum())
        sample = train.sample_descriptors(vision.cell_sample_size(total), seed=train.seed)
        sample_points = vision.as_points(sample, location_weight=location_weight)
        return vision.learn_cells(sample_points, total, seed=train.seed, threads=workspace.threads)

    def assign_cells(shard: range) -> Ints:
        return vision.assign_cells(centres, shard_points(train, shard, location_weight))

    centres = workspace.cached("index", key, learn_cells, shared=True)
    return train.encode("index", key, assign_cells, shared=True), centres


def _packed(
    train: TrainingImages,
    location_weight: float,
    cells: Ints | None = None,
    centres: "vision.NeighbourIndex | None" = None,
) -> "vision.NeighbourIndex":
    """The descriptors are streamed into their places, so they are in memory only once."""
    points = partial(shard_points, train, location_weight=location_weight)
    if cells is None:
        cells = np.zeros(train.descriptor_counts().sum(), np.int32)
    batches, width = train.workspace.stream(points, train.shards()), points(range(1)).shape[1]
    return vision.NeighbourIndex.packed(batches, cells, width, centres)


@dataclass(frozen=True)
class LocalSearch:
    """Finds k + 1 neighbours of each descriptor, and averages equation 12 over a pyramid.

    Methods whose settings agree share the results through the cache.
    """

    k: int
    effort: int | Literal["exact"]
    pyramid: Sequence[int]

    def index(self, train: TrainingImages, location_weight: float) -> TrainingDescriptors:
        return index_training(train, location_weight, is_exact=self.effort == "exact")

    def pool(self, images: Images, known: TrainingDescriptors) -> Floats:
        """(images, cells * classes) for images that are not in the index."""

        def pooled(asked: Images) -> Floats:
            pool_shard = partial(self._pool_shard, asked, known=known, own=None)
            return asked.encode("search", self._key(known.key, "unseen"), pool_shard, shared=True)

        if not isinstance(known.index, PartedIndex) or isinstance(images, TrainingImages):
            return pooled(images)
        order = shared_order(images)
        return np.asarray(pooled(images.subset(order))[np.argsort(order)])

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
        built = cache(index or partial(self.index, train, location_weight))
        indexed, queried = indexed_part(train), train.thinned(thin)
        parts = _parts(indexed, self.effort == "exact")
        own = _own_ranges_by_part(train.specimens, indexed.descriptor_counts(), parts)
        key = self._key(index_key(indexed, location_weight), "training")

        def pooled(images: Images, own: Ints) -> Floats:
            def pool_shard(shard: range) -> Floats:
                return self._pool_shard(images, shard, built(), own)

            return images.encode("search", key, pool_shard, shared=True, prepare=built)

        if len(parts) == 1:
            return pooled(queried, own)
        found, places = [], []
        for images, rows in map(queried.held_out, parts):
            order = shared_order(images)
            found.append(pooled(images.subset(order), own[rows[order]]))
            places.append(rows[order])
        return np.concatenate(found)[np.argsort(np.concatenate(places))]

    def footprint(self, workload: Workload, svm_length: int = 0) -> Footprint:
        need = index_footprint(workload, svm_length)
        if self.effort != "exact" or workload.parts == 1:
            return need
        asked = (workload.train_images + workload.test_images) * workload.descriptors_per_image
        return replace(need, cache=asked * workload.parts * 8 * (self.k + 1))

    def saliencies(self, images: Images, i: int, known: TrainingDescriptors) -> Floats:
        """(descriptors, classes): one image's codes, before they are pooled."""
        columns, values = self._codes(images.descriptors(i), known, None, images.workspace)
        return np.asarray(vision.Codes(columns, values, known.n_classes).matrix().toarray())

    def _codes(
        self,
        found: "vision.Descriptors",
        known: TrainingDescriptors,
        leave_out: Ints | None,
        workspace: Workspace,
    ) -> tuple[Ints, Floats]:
        queries = vision.as_points(found, location_weight=known.location_weight)
        index, k, device = known.index, self.k + 1, workspace.device
        if isinstance(index, PartedIndex):
            near = index.search(queries, k, leave_out, workspace)
        else:
            near = index.search(queries, k, effort=self.effort, leave_out=leave_out, device=device)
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
        classes, saliencies = self._codes(joined, known, leave_out, images.workspace)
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


def _own_ranges_by_part(specimens: Ints, counts: Ints, parts: Sequence[Ints]) -> Ints:
    """The same, where the index holds the parts one after another."""
    own, first = np.empty((len(counts), 2), np.int32), 0
    for rows in parts:
        own[rows] = first + own_specimen_ranges(specimens[rows], counts[rows])
        first += int(counts[rows].sum())
    return own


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
