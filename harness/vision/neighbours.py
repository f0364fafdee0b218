"""Nearest-neighbour search over points, and k-means. Each is built on the other.

The index is an inverted file with exact distances. Points are grouped into small cells around
k-means centres, and a query scans only the cells with the nearest centres. Those centres are
found by a smaller index of the same kind.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from harness.arrays import Array, Bytes, Ints
from harness.parallel import spans, thread_map
from harness.vision import _scan
from harness.vision._jit import kernel
from harness.vision._tiles import POINTS
from harness.vision.descriptors import MAX_POINTS, from_parts

Effort = int | Literal["exact"]
"""How many cells a query scans. "exact" scans them all."""

_BATCH = 1 << 18
"""Queries searched together. The more there are, the more share each read of a cell."""

_POINTS_PER_CELL = 256
_SAMPLE_PER_CELL = 32
_CENTRES_PER_CELL = 96
_FLAT_UP_TO = 768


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

        size = min(_BATCH, max(1024, -(-len(queries) // threads)))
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
        probed = self.centres.search(queries, probes, effort=_centre_effort(probes)).ids
        _scan.scan(self.blocks, self.ids, self.first_block, queries, probed, barred, k, best)
        short = np.flatnonzero(best[:, k - 1] == _scan.NOTHING)
        if len(short):  # their cells held too few points that they may match
            best[short] = self._nearest_keys(queries[short], barred[short], k, probes * 4, device)
        return best


def _centre_effort(probes: int) -> int:
    """The effort that finds most of the `probes` nearest centres."""
    return 3 + probes // 3


def _checked(points: Bytes, width: int) -> Bytes:
    if points.dtype != np.uint8 or points.ndim != 2 or points.shape[1] != width or width % 4:
        raise ValueError(f"expected uint8 points of {width} bytes, as `as_points` makes them")
    return np.require(points, requirements=["C", "W"])


def kmeans(
    points: Bytes, k: int, *, seed: int, rounds: int = 20, threads: int = 1, device: str = "cpu"
) -> Bytes:
    """Cluster points by Lloyd's algorithm.

    All arithmetic is on integers, so the result is the same on any device and thread count.

    Args:
        points: from `as_points`.
        k: the number of clusters.
        seed: picks the starting centres.
        rounds: the most iterations.
        threads: the cores to use.
        device: the PyTorch device that searches, or "cpu".

    Returns:
        The centres, rounded to points.
    """

    def assign(centres: Bytes) -> Ints:
        found = NeighbourIndex.flat(centres).search(points, 1, threads=threads, device=device)
        return found.ids[:, 0]

    return _lloyd(points, k, seed, rounds, assign)


def cell_sample_size(n_points: int) -> int:
    """Say how large a sample `learn_cells` needs.

    Args:
        n_points: the number of points that the index will hold.

    Returns:
        The number of random points to give it.
    """
    return min(n_points, _cell_count(n_points) * _SAMPLE_PER_CELL)


def learn_cells(sample: Bytes, n_points: int, *, seed: int, threads: int = 1) -> NeighbourIndex:
    """Learn the centres of an index's cells from a sample of its points.

    Args:
        sample: `cell_sample_size(n_points)` random points.
        n_points: the number of points that the index will hold.
        seed: picks the starting centres.
        threads: the cores to use.

    Returns:
        An index of the centres.
    """

    def assign(centres: Bytes) -> Ints:
        return _nearest(_index_centres(centres, seed, threads), sample, threads)

    return _index_centres(_lloyd(sample, _cell_count(n_points), seed, 6, assign), seed, threads)


def assign_cells(centres: NeighbourIndex, points: Bytes) -> Ints:
    """Find the cell of each point.

    Args:
        centres: from `learn_cells`.
        points: from `as_points`.

    Returns:
        A cell number for each point.
    """
    return _nearest(centres, points, 1)


def build_index(points: Bytes, *, seed: int = 0, threads: int = 1) -> NeighbourIndex:
    """Index points that are all in memory, for approximate or exact search.

    Args:
        points: from `as_points`.
        seed: for the cells' centres.
        threads: the cores to use.

    Returns:
        The index, in which a point's id is its row number.

    Examples:
        >>> values = np.random.default_rng(0).integers(0, 256, (1000, 128), np.uint8)
        >>> points = vision.as_points(vision.Descriptors(values, np.zeros((1000, 2))))
        >>> vision.build_index(points).search(points[:3], 1).ids.ravel().tolist()
        [0, 1, 2]
    """
    if not len(points):
        return NeighbourIndex.flat(points)
    centres, cells = partition(points, seed=seed, threads=threads)
    return NeighbourIndex.packed([points], cells, points.shape[1], centres)


def partition(points: Bytes, *, seed: int, threads: int = 1) -> tuple[NeighbourIndex, Ints]:
    """Divide points that are all in memory into the cells of an index.

    Args:
        points: from `as_points`.
        seed: for the cells' centres.
        threads: the cores to use.

    Returns:
        An index of the centres, and each point's cell.
    """
    chosen = np.random.default_rng(seed).choice(len(points), cell_sample_size(len(points)), False)
    centres = learn_cells(points[np.sort(chosen)], len(points), seed=seed, threads=threads)
    return centres, _nearest(centres, points, threads)


def _cell_count(n_points: int) -> int:
    return max(1, n_points // _POINTS_PER_CELL)


def _nearest(centres: NeighbourIndex, points: Bytes, threads: int) -> Ints:
    return centres.search(points, 1, effort=_centre_effort(1), threads=threads).ids[:, 0]


def _index_centres(centres: Bytes, seed: int, threads: int) -> NeighbourIndex:
    if len(centres) <= _FLAT_UP_TO:
        return NeighbourIndex.flat(centres)
    count = len(centres) // _CENTRES_PER_CELL
    top = NeighbourIndex.flat(kmeans(centres, count, seed=seed, rounds=8, threads=threads))
    return NeighbourIndex.packed([centres], _nearest(top, centres, threads), centres.shape[1], top)


def _lloyd(points: Bytes, k: int, seed: int, rounds: int, assign: Callable[[Bytes], Ints]) -> Bytes:
    if not 1 <= k <= len(points):
        raise ValueError(f"cannot find {k} centres among {len(points)} points")
    random = np.random.default_rng(seed)
    centres = points[random.choice(len(points), k, replace=False)]
    previous = None
    for _ in range(rounds):
        cells = np.ascontiguousarray(assign(centres))
        if previous is not None and np.array_equal(cells, previous):
            break
        previous = cells
        sizes = np.bincount(cells, minlength=k)
        means = np.rint(_cell_sums(points, cells, k) / np.maximum(sizes, 1)[:, None])
        centres = from_parts(means[:, :-2], means[:, -2:])
        empty = np.flatnonzero(sizes == 0)
        centres[empty] = points[random.choice(len(points), len(empty), replace=False)]
    return centres


@kernel
def _cell_sums(points: Array, cells: Array, k: int) -> Array:
    end = points.shape[1] - 4
    sums = np.zeros((k, end + 2), np.int64)
    for row in range(len(points)):
        point, cell_sum = points[row], sums[cells[row]]
        for i in range(end):
            cell_sum[i] += point[i]
        cell_sum[end] += point[end] + 256 * np.int64(point[end + 1])
        cell_sum[end + 1] += point[end + 2] + 256 * np.int64(point[end + 3])
    return sums
