"""All of a fold's training descriptors in one index, with their classes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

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
from harness.arrays import Bytes, Ints
from harness_methods._shared_search import IndexedPart, PartedIndex
from harness_methods.classifiers import gram_bytes, must_stream

_BYTES_BESIDE_VALUES = 17  # a descriptor's place, its length, its id, its cell and its class

_VERSION = 1


@saveable(
    name="harness.TrainingDescriptors",
    formerly=["harness_methods._local_search.TrainingDescriptors"],
)
@dataclass
class TrainingDescriptors:
    """Every training descriptor, indexed, and each id's class. `key` stands for them all."""

    key: str
    location_weight: float
    n_classes: int
    labels: Ints
    index: "vision.NeighbourIndex | PartedIndex"


def index_training(
    train: TrainingImages,
    location_weight: float,
    *,
    is_exact: bool = False,
    parts: Sequence[Ints] = (),
) -> TrainingDescriptors:
    """An index for exact searches needs no cells. Each of several `parts` gets its own."""
    train = indexed_part(train)
    in_parts, n_classes = len(parts) > 1, len(train.classes)
    key = index_key(train, location_weight, in_parts=in_parts)

    def indexed(images: TrainingImages) -> IndexedPart:
        own_key = index_key(images, location_weight)
        cells = (None, None) if is_exact else _cells(images, location_weight, own_key)
        labels = images.labels.astype(np.min_scalar_type(len(images.classes)))
        labels = np.repeat(labels, images.descriptor_counts())
        return IndexedPart(own_key, _packed(images, location_weight, *cells), labels)

    with train.workspace.phase("index"):
        if not in_parts:
            whole = indexed(train)
            return TrainingDescriptors(key, location_weight, n_classes, whole.labels, whole.index)
        # Rounded up, so that a fold which lacks a rare class still shares with the others.
        room = 1 << n_classes.bit_length()
        index = PartedIndex([indexed(train.subset(rows)) for rows in parts], room)
    labels = np.concatenate([np.resize(np.unique(train.labels[rows]), room) for rows in parts])
    labels = labels.astype(np.min_scalar_type(n_classes))
    return TrainingDescriptors(key, location_weight, n_classes, labels, index)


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
    cells: Ints | None,
    centres: "vision.NeighbourIndex | None",
) -> "vision.NeighbourIndex":
    """The descriptors are streamed into their places, so they are in memory only once."""
    points = partial(shard_points, train, location_weight=location_weight)
    if cells is None:
        cells = np.zeros(train.descriptor_counts().sum(), np.int32)
    batches, width = train.workspace.stream(points, train.shards()), points(range(1)).shape[1]
    return vision.NeighbourIndex.packed(batches, cells, width, centres)


def shard_points(images: Images, shard: Sequence[int], location_weight: float) -> Bytes:
    joined = vision.Descriptors.join(images.descriptors(i) for i in shard)
    return vision.as_points(joined, location_weight=location_weight)


def own_specimen_ranges(specimens: Ints, counts: Ints) -> Ints:
    """(images, 2): the range of descriptor ids that belongs to each image's specimen."""
    starts = np.concatenate([[0], np.cumsum(counts)])
    edges = [np.searchsorted(specimens, specimens), np.searchsorted(specimens, specimens, "right")]
    return np.asarray(starts[np.stack(edges, axis=1)], np.int32)


def own_ranges_by_part(specimens: Ints, counts: Ints, parts: Sequence[Ints]) -> Ints:
    """The same, where the index holds the parts one after another."""
    own, first = np.empty((len(counts), 2), np.int32), 0
    for rows in parts:
        own[rows] = first + own_specimen_ranges(specimens[rows], counts[rows])
        first += int(counts[rows].sum())
    return own


def index_key(train: TrainingImages, location_weight: float, *, in_parts: bool = False) -> str:
    """Stands for the searchable training descriptors in a cache key."""
    if not train.descriptor_counts().any():
        raise MethodError("No training image has a descriptor. Lower min_contrast or patches.")
    versions = routine_versions("kmeans", "neighbours")
    return digest(_VERSION, versions, train.key, train.seed, float(location_weight), in_parts)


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
