"""Batched nearest-neighbour search over points: an inverted file with exact distances.

Points are grouped into small cells around k-means centres, and a query scans only the cells
with the nearest centres. Those centres are found by a smaller index of the same kind.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from harness.arrays import Array, Bytes, Ints
from harness.parallel import spans, thread_map
from harness.vision import _scan
from harness.vision._tile import POINTS
from harness.vision.points import MAX_POINTS

Effort = int | Literal["exact"]
"""How many cells a query scans. "exact" scans them all."""

BATCH = 1 << 18
"""Queries searched together. The more there are, the more share each read of a cell."""


class Neighbours(NamedTuple):
    """Both (n, k), nearest first. Where fewer than k points qualify, the id is -1."""

    ids: Ints
    squared_distances: Ints


@dataclass(frozen=True)
class NeighbourIndex:
    """Points by cell. A point's id is its place in the order that it was given."""

    blocks: Array
    ids: Ints
    first_block: Ints
    centres: "NeighbourIndex | None"

    @staticmethod
    def flat(points: Bytes) -> "NeighbourIndex":
        """An index of one cell: every search of it is exact."""
        cells = np.zeros(len(points), np.int32)
        return NeighbourIndex.packed([points], cells, points.shape[1], None)

    @staticmethod
    def packed(
        batches: Iterable[Bytes], cells: Ints, width: int, centres: "NeighbourIndex | None"
    ) -> "NeighbourIndex":
        """Stream points of `width` bytes into their `cells`, which are ids in `centres`."""
        if len(cells) > MAX_POINTS:
            raise ValueError(f"an index holds at most {MAX_POINTS:,} points, not {len(cells):,}")
        sizes = np.bincount(cells, minlength=1 if centres is None else len(centres))
        first_block = np.concatenate([[0], np.cumsum(-(-sizes // POINTS))])
        blocks = _scan.empty_blocks(int(first_block[-1]), width)
        ids = np.full(len(blocks) * POINTS, -1, np.int32)
        next_slot, done = first_block[:-1] * POINTS, 0
        for points in batches:
            own_cells = np.ascontiguousarray(cells[done : done + len(points)], np.int32)
            if len(own_cells) < len(points):
                raise ValueError("there are more points than cell numbers")
            _scan.pack(_checked(points, width), own_cells, done, next_slot, blocks, ids)
            done += len(points)
        return NeighbourIndex(blocks, ids, first_block, centres)

    def __len__(self) -> int:
        return int(np.count_nonzero(self.ids >= 0))

    def search(
        self,
        queries: Bytes,
        k: int,
        *,
        effort: Effort = "exact",
        leave_out: Ints | None = None,
        threads: int = 1,
        device: str = "cpu",
    ) -> Neighbours:
        """Find the nearest points to each query. A query's result does not depend on the others.

        Args:
            queries: from `as_points`.
            k: the number of neighbours.
            effort: how many cells a query scans, or "exact" for all.
            leave_out: (n, 2), for each query a half-open range of ids that it may not match, such
                as those of its own specimen.
            threads: the cores to use.
            device: the PyTorch device for an exact search, which finds the same integers there.
                "cpu" stands for our own kernels, which need no PyTorch.

        Returns:
            The neighbours, nearest first. Ties go to the lower id.
        """
        if k < 1 or (effort != "exact" and effort < 1):
            raise ValueError("k and effort must be at least 1")
        queries = _checked(queries, (self.blocks.shape[1] - 1) * 4)
        barred = np.zeros((len(queries), 2), np.int32)
        if leave_out is not None:
            barred[:] = leave_out
        found = Neighbours(*np.empty((2, len(queries), k), np.int32))
        probes = self._cell_count if effort == "exact" else effort

        def search_batch(rows: slice) -> None:
            keys = self._nearest_keys(queries[rows], barred[rows], k, probes, device).view("<i4")
            found.ids[rows], found.squared_distances[rows] = (
                keys[:, 0 : 2 * k : 2],
                keys[:, 1 : 2 * k : 2],
            )

        size = min(BATCH, max(1024, -(-len(queries) // threads)))
        for _ in thread_map(search_batch, spans(len(queries), size), threads):
            pass
        return found

    @property
    def _cell_count(self) -> int:
        return len(self.first_block) - 1

    def _nearest_keys(
        self, queries: Bytes, barred: Ints, k: int, probes: int, device: str
    ) -> Array:
        is_exact = self.centres is None or probes >= self._cell_count
        if is_exact and device != "cpu":
            from harness.vision.torch_search import search_on  # PyTorch is optional

            return search_on(device)(self.blocks, self.ids, queries, barred, k)
        best = _scan.empty_results(len(queries), k)
        if is_exact or self.centres is None:
            whole, only = self.first_block[[0, -1]], np.zeros((len(queries), 1), np.int32)
            _scan.scan(self.blocks, self.ids, whole, queries, only, barred, k, best)
            return best
        probed = self.centres.search(queries, probes, effort=centre_effort(probes)).ids
        _scan.scan(self.blocks, self.ids, self.first_block, queries, probed, barred, k, best)
        short = np.flatnonzero(best[:, k - 1] == _scan.NOTHING)
        if len(short):  # their cells held too few points that they may match
            best[short] = self._nearest_keys(queries[short], barred[short], k, probes * 4, device)
        return best


def centre_effort(probes: int) -> int:
    """The effort that finds most of the `probes` nearest centres."""
    return 3 + probes // 3


def _checked(points: Bytes, width: int) -> Bytes:
    if points.dtype != np.uint8 or points.ndim != 2 or points.shape[1] != width or width % 4:
        raise ValueError(f"expected uint8 points of {width} bytes, as `as_points` makes them")
    return np.require(points, requirements=["C", "W"])
