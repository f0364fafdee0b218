"""Naive Bayes nearest neighbour, its kernel and its local form: no dictionary, only searches."""

import math
from collections.abc import Callable, Sequence
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from harness import (
    Auto,
    Footprint,
    Images,
    Method,
    ScalingMethod,
    TrainingImages,
    Workload,
    candidates,
    choose,
    hookimpl,
    vision,
)
from harness.arrays import Floats, Ints
from harness_methods._parameters import Cost, Count, Effort, LocationWeight, Neighbours
from harness_methods._search import SEARCH_ROUTINES, LocalSearch
from harness_methods._training_index import (
    index_footprint,
    index_key,
    indexed_part,
    own_specimen_ranges,
    shard_points,
)
from harness_methods.classifiers import fit_svm

_VERSION = 1
_TUNING_QUERIES = 1_000_000  # enough to choose one number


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
            if self.effort == "exact" or not len(points):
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

    def mean_distances(
        self, images: Images, train: TrainingImages | None = None, thin: int = 1
    ) -> Floats:
        """(images, 2, classes): the mean squared distance to each class, and the mean margin.

        A margin is that distance minus the one to the nearest other class. Give `train` when the
        images are the training images: each then skips its own specimen. The larger `thin` holds.
        """
        queried = self.scaled(images).thinned(max(self.thin, thin))
        own = None if train is None else _own_ranges_by_class(indexed_part(self.scaled(train)))

        def search_shard(shard: range) -> Floats:
            counts = queried.descriptor_counts()[shard]
            leave_out = None if own is None else [np.repeat(r[shard], counts, axis=0) for r in own]
            distances = self._distances(queried, shard, leave_out)
            return np.stack(
                [_means(part.T) for part in np.split(distances, np.cumsum(counts)[:-1], axis=1)]
            )

        key = [_VERSION, self.key_, self.effort, train is None]
        return queried.encode("class search", key, search_shard, shared=True)

    def local_distances(self, images: Images, i: int) -> tuple[Floats, Floats]:
        """The places of one image's descriptors, and what `mean_distances` is the mean of."""
        queried = self.scaled(images).thinned(self.thin)
        distances = self._distances(queried, range(i, i + 1)).T
        return queried.descriptors(i).xy, _with_margins(distances) / vision.UNIT**2

    def _distances(
        self, images: Images, shard: range, leave_out: Sequence[Ints] | None = None
    ) -> Floats:
        """(classes, descriptors), with -1 where a class has nothing to match."""
        queries = shard_points(images, shard, self.location_weight)
        distances = np.empty((len(self.indexes_), len(queries)), np.float32)
        for label, index in enumerate(self.indexes_):
            found = index.search(
                queries,
                1,
                effort=self.effort,
                leave_out=None if leave_out is None else leave_out[label],
                device=images.workspace.device,
            )
            distances[label] = np.where(found.ids < 0, -1, found.squared_distances)[:, 0]
        return distances


def _own_ranges_by_class(train: TrainingImages) -> Ints:
    """(classes, images, 2): the ids of each image's specimen in each class's index."""
    counts, labels = train.descriptor_counts(), range(len(train.classes))
    return np.stack(
        [own_specimen_ranges(train.specimens, counts * (train.labels == c)) for c in labels]
    )


def _means(distances: Floats) -> Floats:
    """From one image's (descriptors, classes)."""
    if not len(distances):
        return np.zeros((2, distances.shape[1]))
    return np.asarray(_with_margins(distances).mean(axis=1, dtype=np.float64) / vision.UNIT**2)


def _with_margins(distances: Floats) -> Floats:
    """(2, descriptors, classes). A class with nothing to match (-1) is farthest."""
    distances = np.where(distances < 0, distances.max(axis=1, keepdims=True), distances)
    nearest, second = np.partition(distances, 1, axis=1)[:, :2].T[..., None]
    margins = distances - np.where(distances == nearest, second, nearest)
    return np.stack([distances, margins])


class ClassSizeCorrection(Method):
    """A score is multiplied by its class's share of descriptors, to the power of `class_size`."""

    powers: ClassVar[Sequence[float]]
    """What "auto" chooses among."""
    sign: ClassVar[int]
    """1 where scores are negative distances, and -1 where they are positive votes."""

    class_size: Annotated[
        Annotated[float, Field(ge=0, le=2)] | Auto,
        "How far to correct for a class's number of descriptors. The papers have 0.",
    ] = "auto"

    class_factors_: Floats | float = 1.0

    def learn_factors(
        self, train: TrainingImages, left_out_scores: Callable[[int], Floats]
    ) -> None:
        """`left_out_scores` scores each training image as if its specimen had not been seen.

        It is told to search for one descriptor in so many.
        """
        sizes = np.maximum(np.bincount(train.labels, train.descriptor_counts()), 1)
        sizes = (sizes / sizes.mean()) ** self.sign
        thin = max(1, math.ceil(train.descriptor_counts().sum() / _TUNING_QUERIES))
        scores = left_out_scores(thin) if self.class_size == "auto" else np.empty((0, 0))

        def held_out_scores(fit: Ints, held_out: Ints, class_size: float) -> Floats:
            return np.asarray(scores[held_out] * sizes**class_size)

        grid = {"class_size": candidates(self.class_size, self.powers)}
        if power := choose(train, grid, held_out_scores)["class_size"]:
            self.class_factors_ = sizes**power
        else:
            vars(self).pop("class_factors_", None)


class Nbnn(ClassSizeCorrection, PerClassSearch):
    """Naive Bayes nearest neighbour: the class with the least sum of squared distances."""

    name = "nbnn"
    version = 2
    citation = (
        "Boiman, Shechtman & Irani (2008), In Defense of Nearest-Neighbor Based Image "
        "Classification"
    )
    powers = (0.0, 0.02, 0.04, 0.08, 0.12, 0.16)
    sign = 1

    def fit(self, train: TrainingImages) -> None:
        self.index_classes(train)
        self.learn_factors(train, lambda thin: -self.mean_distances(train, train, thin)[:, 0])

    def scores(self, images: Images) -> Floats:
        return -self.mean_distances(images)[:, 0] * self.class_factors_

    def local_scores(self, images: Images, i: int) -> tuple[Floats, Floats]:
        places, (distances, _) = self.local_distances(images, i)
        return places, -distances * self.class_factors_ / max(len(places), 1)


class NbnnKernel(PerClassSearch):
    """Naive Bayes nearest neighbour kernel: each class's mean margin, into a linear SVM."""

    name = "nbnn-kernel"
    citation = "Tuytelaars, Fritz, Saenko & Darrell (2011), The NBNN Kernel"
    routines = (*PerClassSearch.routines, "svm", "tuning")

    C: Cost = "auto"

    def fit(self, train: TrainingImages) -> None:
        self.index_classes(train)
        margins = self.mean_distances(train, train)[:, 1]
        # The margins share a large offset, which would otherwise set the scale of C.
        self.offset_ = margins.mean(axis=0)
        self.svm_ = fit_svm(train, margins - self.offset_, self.C)

    def scores(self, images: Images) -> Floats:
        return self.svm_.scores(self.mean_distances(images)[:, 1] - self.offset_)

    def local_scores(self, images: Images, i: int) -> tuple[Floats, Floats]:
        places, (_, margins) = self.local_distances(images, i)
        return places, self.svm_.scores(margins - self.offset_) / max(len(places), 1)

    def footprint(self, workload: Workload) -> Footprint:
        return index_footprint(workload, workload.classes)


class LocalNbnn(ClassSizeCorrection, ScalingMethod):
    """Local naive Bayes nearest neighbour: only the classes near a descriptor get its vote."""

    name = "local-nbnn"
    version = 2
    citation = "McCann & Lowe (2012), Local Naive Bayes Nearest Neighbor for Image Classification"
    routines = SEARCH_ROUTINES
    powers = (0.0, 0.25, 0.5, 0.75, 1.0)
    sign = -1

    k: Annotated[Neighbours, "Neighbours that vote."] = 10
    location_weight: LocationWeight = 1.6
    effort: Effort = 64

    def fit(self, train: TrainingImages) -> None:
        train = self.learn_scale(train)

        self.training_ = self._search.index(train, self.location_weight)

        def left_out_scores(thin: int) -> Floats:
            search, weight = self._search, self.location_weight
            return -search.pool_training(train, weight, thin, lambda: self.training_)

        self.learn_factors(train, left_out_scores)

    def footprint(self, workload: Workload) -> Footprint:
        return index_footprint(workload)

    def scores(self, images: Images) -> Floats:
        return -self._search.pool(self.scaled(images), self.training_) * self.class_factors_

    def local_scores(self, images: Images, i: int) -> tuple[Floats, Floats]:
        votes = -self._search.saliencies(self.scaled(images), i, self.training_)
        return images.descriptors(i).xy, votes * self.class_factors_ / max(len(votes), 1)

    @property
    def _search(self) -> LocalSearch:
        return LocalSearch(self.k, self.effort, pyramid=(1,))


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [Nbnn, NbnnKernel, LocalNbnn]
