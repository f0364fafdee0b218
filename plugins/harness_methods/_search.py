"""One search among all training descriptors, pooled into class saliencies as it goes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal

import numpy as np

from harness import (
    Images,
    TrainingImages,
    Workspace,
    routine_versions,
    vision,
)
from harness.arrays import Floats, Ints
from harness_methods._shared_search import PartedIndex, shared_order
from harness_methods._training_index import (
    TrainingDescriptors,
    index_key,
    index_training,
    indexed_part,
    own_ranges_by_part,
)

_VERSION = 1
_MOST_PARTS_WITH_CELLS = 4  # each costs cache, and slows a fold that runs alone
SEARCH_ROUTINES: tuple[str, ...] = ("images", "descriptors", "kmeans", "neighbours", "coding")


@dataclass(frozen=True)
class LocalSearch:
    """Finds k + 1 neighbours of each descriptor, and averages equation 12 over a pyramid.

    Methods whose settings agree share the results through the cache. Folds share an exact
    search. With `shares_cells` they share an approximate one too, which changes its results, and
    pays only if they search for all their training descriptors.
    """

    k: int
    effort: int | Literal["exact"]
    pyramid: Sequence[int]
    shares_cells: bool = False

    def index(self, train: TrainingImages, location_weight: float) -> TrainingDescriptors:
        is_exact, parts = self.effort == "exact", self._parts(train)
        return index_training(train, location_weight, is_exact=is_exact, parts=parts)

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
        parts = self._parts(train)
        own = own_ranges_by_part(train.specimens, indexed.descriptor_counts(), parts)
        key = self._key(index_key(indexed, location_weight, in_parts=len(parts) > 1), "training")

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

    def saliencies(self, images: Images, i: int, known: TrainingDescriptors) -> Floats:
        """(descriptors, classes): one image's codes, before they are pooled."""
        columns, values = self._codes(images.descriptors(i), known, None, images.workspace)
        return np.asarray(vision.Codes(columns, values, known.n_classes).matrix().toarray())

    def _parts(self, train: TrainingImages) -> list[Ints]:
        counts, parts = train.descriptor_counts(), train.parts
        shares_cells = self.shares_cells and len(parts) <= _MOST_PARTS_WITH_CELLS
        if (self.effort == "exact" or shares_cells) and all(counts[rows].any() for rows in parts):
            return parts
        return [np.arange(len(train))]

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
            near = index.search(queries, k, self.effort, leave_out, workspace)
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
