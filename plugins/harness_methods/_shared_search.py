"""An exact search that folds share, because they train on some of the same images.

The nearest points of a whole are the nearest of each part's nearest. An approximate search is not
shared: its cells are learned from a whole fold, and a search of parts needs more of them.
"""

import hashlib
from dataclasses import dataclass
from functools import partial

import numpy as np

from harness import Images, Workspace, saveable, vision
from harness.arrays import Bytes, Ints


@saveable(name="harness.PartedIndex")
@dataclass
class PartedIndex:
    """A flat index of each part, and what stands for it. Ids run on from one part to the next."""

    keys: list[str]
    indexes: list["vision.NeighbourIndex"]

    def search(
        self, queries: Bytes, k: int, leave_out: Ints | None, workspace: Workspace
    ) -> "vision.Neighbours":
        """As `NeighbourIndex.search`, except for which of two equally near points comes first."""
        asked, first, found = hashlib.sha256(queries.data).hexdigest(), 0, []
        for key, index in zip(self.keys, self.indexes, strict=True):
            size = len(index)
            own = None if leave_out is None else np.clip(leave_out - first, 0, size)
            if own is not None and np.array_equal(*own.T):
                own = None  # so a training image asks just what it asks as a test image
            barred = None if own is None else hashlib.sha256(own.data).hexdigest()
            search = partial(_nearest, index, queries, k, own, workspace.device)
            keys = workspace.cached("neighbours", [key, k, asked, barred], search, shared=True)
            found.append(np.where(keys.astype(np.int32) < 0, keys, keys + first))
            first += size
        keys = np.sort(np.hstack(found))[:, :k]
        return vision.Neighbours(keys.astype(np.int32), (keys >> 32).astype(np.int32))


def _nearest(
    index: "vision.NeighbourIndex", queries: Bytes, k: int, leave_out: Ints | None, device: str
) -> Ints:
    """Squared distance << 32 | id, which sorts by distance. A missing neighbour is farthest."""
    ids, distances = index.search(queries, k, leave_out=leave_out, device=device)
    return np.asarray(distances.astype(np.int64) << 32 | ids.view(np.uint32))


def shared_order(images: Images) -> Ints:
    """The order in which every fold asks about these images, whether it trains or tests on them."""
    return np.argsort([images.subset(i).key for i in range(len(images))], kind="stable")
