"""k-means on points, and the cells of a neighbour index that it provides."""

from collections.abc import Callable

import numpy as np

from harness.arrays import Array, Bytes, Ints
from harness.vision._jit import kernel
from harness.vision.neighbours import NeighbourIndex, centre_effort
from harness.vision.points import from_parts

_POINTS_PER_CELL = 256
_SAMPLE_PER_CELL = 32
_CENTRES_PER_CELL = 96
_FLAT_UP_TO = 768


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
    return centres.search(points, 1, effort=centre_effort(1), threads=threads).ids[:, 0]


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
