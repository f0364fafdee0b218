"""A search in every class for every descriptor: the stage that both NBNN methods share."""

from typing import Annotated, ClassVar

import numpy as np

from harness import Footprint, Images, ScalingMethod, TrainingImages, Workload, vision
from harness.arrays import Floats, Ints
from harness_methods._index_budget import index_footprint, indexed_part
from harness_methods._local_search import (
    SEARCH_ROUTINES,
    index_key,
    own_specimen_ranges,
    shard_points,
)
from harness_methods._parameters import Count, Effort, LocationWeight

_VERSION = 1


class PerClassSearch(ScalingMethod):
    """Keeps an index per class. Its cost grows with the number of classes."""

    routines: ClassVar[tuple[str, ...]] = SEARCH_ROUTINES

    location_weight: LocationWeight = 1.6
    effort: Effort = 4
    thin: Annotated[Count, "Search for one descriptor in this many. The index keeps all."] = 1

    def index_classes(self, train: TrainingImages) -> None:
        train = indexed_part(self.learn_scale(train))
        self.key_ = index_key(train, self.location_weight)

        def index_class(label: int) -> "vision.NeighbourIndex":
            members = np.flatnonzero(train.labels == label).tolist()
            points = shard_points(train, members, self.location_weight)
            if not len(points):
                return vision.NeighbourIndex.flat(points)
            centres, cells = train.workspace.cached(
                "class index",
                [_VERSION, self.key_, label],
                lambda: vision.partition(points, seed=train.seed),
                shared=True,
            )
            return vision.NeighbourIndex.packed([points], cells, points.shape[1], centres)

        self.indexes_ = train.workspace.map("class index", index_class, range(len(train.classes)))

    def footprint(self, workload: Workload) -> Footprint:
        return index_footprint(workload)

    def mean_distances(self, images: Images, train: TrainingImages | None = None) -> Floats:
        """(images, 2, classes): the mean squared distance to each class, and the mean margin.

        A margin is that distance minus the one to the nearest other class. Give `train` when the
        images are the training images: each then skips its own specimen.
        """
        queried = self.scaled(images).thinned(self.thin)
        own = None if train is None else _own_ranges_by_class(indexed_part(self.scaled(train)))

        def search_shard(shard: range) -> Floats:
            counts = queried.descriptor_counts()[shard]
            queries = shard_points(queried, shard, self.location_weight)
            distances = np.empty((len(self.indexes_), len(queries)), np.float32)
            for label, index in enumerate(self.indexes_):
                leave_out = None if own is None else np.repeat(own[label, shard], counts, axis=0)
                found = index.search(
                    queries,
                    1,
                    effort=self.effort,
                    leave_out=leave_out,
                    device=images.workspace.device,
                )
                distances[label] = np.where(found.ids < 0, -1, found.squared_distances)[:, 0]
            return np.stack(
                [_means(part.T) for part in np.split(distances, np.cumsum(counts)[:-1], axis=1)]
            )

        key = [_VERSION, self.key_, self.effort, train is None]
        return queried.encode("class search", key, search_shard, shared=True)


def _own_ranges_by_class(train: TrainingImages) -> Ints:
    """(classes, images, 2): the ids of each image's specimen in each class's index."""
    counts, labels = train.descriptor_counts(), range(len(train.classes))
    return np.stack(
        [own_specimen_ranges(train.specimens, counts * (train.labels == c)) for c in labels]
    )


def _means(distances: Floats) -> Floats:
    """From one image's (descriptors, classes). A class with nothing to match (-1) is farthest."""
    if not len(distances):
        return np.zeros((2, distances.shape[1]))
    distances = np.where(distances < 0, distances.max(axis=1, keepdims=True), distances)
    nearest, second = np.partition(distances, 1, axis=1)[:, :2].T[..., None]
    margins = distances - np.where(distances == nearest, second, nearest)
    return np.asarray(
        np.stack([distances, margins]).mean(axis=1, dtype=np.float64) / vision.UNIT**2
    )
