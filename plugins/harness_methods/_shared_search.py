"""A search that folds share, because they train on some of the same images.

The nearest points of a whole are the nearest of each part's nearest. Each part has its own index,
made from its own images alone, so what is found in it serves every fold that trains on it.
"""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np

from harness import Images, Workspace, saveable, vision
from harness.arrays import Array, Bytes, Ints

_STAGE = "neighbours"
_FAR = np.iinfo(np.int32).max


@saveable(name="harness.IndexedPart")
@dataclass
class IndexedPart:
    """`key` stands for it in the cache. Its `labels` number only the classes that it has."""

    key: str
    index: "vision.NeighbourIndex"
    labels: Ints


@saveable(name="harness.PartedIndex")
@dataclass
class PartedIndex:
    """Tells a neighbour's class and not which point it is, which takes half the room to keep.

    Its id is `part * class_room + label`, where `class_room` is at least the number of classes.
    """

    parts: list[IndexedPart]
    class_room: int

    def search(
        self,
        queries: Bytes,
        k: int,
        effort: int | Literal["exact"],
        leave_out: Ints | None,
        workspace: Workspace,
    ) -> "vision.Neighbours":
        """As `NeighbourIndex.search`. For `leave_out`, points run on from one part to the next."""
        if effort != "exact":  # so many cells of each part have the recall of `effort` in a whole
            effort = max(1, round(effort / math.sqrt(len(self.parts))))
        asked, first, found = hashlib.sha256(queries.data).hexdigest(), 0, []
        has_room = self._has_room(k, workspace)
        for number, part in enumerate(self.parts):
            own = None if leave_out is None else np.clip(leave_out - first, 0, len(part.labels))
            if own is not None and np.array_equal(*own.T):
                own = None  # so a training image asks just what it asks as a test image
            barred = None if own is None else hashlib.sha256(own.data).hexdigest()
            key = [part.key, self._id_bits, k, effort, asked, barred]
            search = partial(self._nearest, part, queries, k, effort, own, workspace.device)
            if has_room or workspace.seems_to_have(_STAGE, key, shared=True):
                search = partial(workspace.cached, _STAGE, key, search, shared=True)
            found.append(search() + number * self.class_room)
            first += len(part.labels)
        keys = np.hstack(found)
        keys.sort()
        ids = (keys[:, :k] & (1 << self._id_bits) - 1).astype(np.int32)
        distances = (keys[:, :k] >> self._id_bits).astype(np.int32)
        ids[distances == _FAR] = -1
        return vision.Neighbours(ids, distances)

    @cached_property
    def _id_bits(self) -> int:
        return (len(self.parts) * self.class_room - 1).bit_length()

    def _has_room(self, k: int, workspace: Workspace) -> bool:
        """For all that the folds will find: every test set's neighbours in every other."""
        points = max(len(part.labels) for part in self.parts)
        return 4 * k * points * (len(self.parts) + 1) ** 2 < workspace.cache.room_for()

    def _nearest(
        self,
        part: IndexedPart,
        queries: Bytes,
        k: int,
        effort: int | Literal["exact"],
        leave_out: Ints | None,
        device: str,
    ) -> Array:
        """Squared distance and then label in one number, which has four bytes if they hold it."""
        ids, distances = part.index.search(
            queries, k, effort=effort, leave_out=leave_out, device=device
        )
        distances[ids < 0] = _FAR
        bits = int(distances.max(initial=0)).bit_length() + self._id_bits
        keys: Ints = distances.astype(np.uint32 if bits <= 32 else np.uint64)
        keys <<= self._id_bits
        keys |= part.labels[ids]
        return keys


def shared_order(images: Images) -> Ints:
    """The order in which every fold asks about these images, whether it trains or tests on them."""
    return np.argsort([images.subset(i).key for i in range(len(images))], kind="stable")
