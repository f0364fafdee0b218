"""Kernels that pack points into blocks and scan the blocks for each query's nearest.

A result is a sorted row of int64 keys, squared distance << 32 | point id. Ties therefore go to
the lower id, whatever the order in which the blocks are visited.
"""

import numpy as np

from harness.arrays import Array
from harness.vision._jit import inline, kernel
from harness.vision._tile import POINTS, QUERIES, lowest_bit, prefetch, score_tile

FAR = 1 << 30
NOTHING = FAR << 32 | 0xFFFFFFFF
_BLOCKS_IN_CACHE = 48
_MINUS_128 = np.int32(0x80808080 - (1 << 32))


def empty_blocks(count: int, width: int) -> Array:
    """Blocks for points of `width` bytes. An unfilled column is too far to match anything."""
    shape = (count, width // 4 + 1, POINTS)
    # Aligned, so that no vector load straddles two cache lines.
    memory = np.zeros(shape[0] * shape[1] * shape[2] + 16, np.int32)
    start = -memory.ctypes.data % 64 // 4
    blocks = memory[start : start + len(memory) - 16].reshape(shape)
    blocks[:, -1] = np.iinfo(np.int32).max
    return blocks


@inline
def _length_and_sum(points: Array, row: int) -> tuple[np.int32, np.int32]:
    """A point's squared length, and the sum of its descriptor's bytes."""
    end = points.shape[1] - 4
    length, byte_sum = np.int32(0), np.int32(0)
    for i in range(end):
        value = np.int32(points[row, i])
        length += value * value
        byte_sum += value
    for i in (end, end + 2):
        value = np.int32(points[row, i]) + 256 * np.int32(points[row, i + 1])
        length += value * value
    return length, byte_sum


@kernel
def pack(
    points: Array, cells: Array, first_id: int, next_slot: Array, blocks: Array, ids: Array
) -> None:
    """Append each point to its cell."""
    words = points.view(np.int32)
    for row in range(len(points)):
        slot = next_slot[cells[row]]
        next_slot[cells[row]] += 1
        block, column = slot // POINTS, slot % POINTS
        for word in range(words.shape[1]):
            blocks[block, word, column] = words[row, word]
        length, byte_sum = _length_and_sum(points, row)
        blocks[block, words.shape[1], column] = length - 256 * byte_sum
        ids[slot] = first_id + row


@inline
def _queries_by_cell(probed: Array, n_cells: int) -> tuple[Array, Array]:
    starts = np.zeros(n_cells + 2, np.int64)
    for cell in probed.ravel():
        starts[cell + 2] += 1
    for cell in range(n_cells):
        starts[cell + 2] += starts[cell + 1]
    queries = np.empty(probed.size, np.int32)
    for query in range(len(probed)):
        for probe in range(probed.shape[1]):
            cell = probed[query, probe]
            queries[starts[cell + 1]] = query
            starts[cell + 1] += 1
    return starts, queries


@kernel
def scan(
    blocks: Array,
    ids: Array,
    first_block: Array,
    points: Array,
    probed: Array,
    barred: Array,
    best: Array,
) -> None:
    """Merge into `best` (n, k) the nearest points in each query's `probed` (n, p) cells.

    A query skips the ids in its half-open range `barred` (n, 2). The work goes cell by cell,
    so that a cell is read from memory once for all the queries that probe it.
    """
    words = points.view(np.int32)
    n_words, k = words.shape[1], best.shape[1]
    starts, queries = _queries_by_cell(probed, len(first_block) - 1)
    facts = np.empty((len(points), 4), np.int32)  # together, to share a cache line
    for query in range(len(points)):
        facts[query, 0] = _length_and_sum(points, query)[0]
        facts[query, 1], facts[query, 2] = barred[query, 0], barred[query, 1]
    tile = np.zeros((QUERIES, n_words), np.int32)
    limits = np.empty(QUERIES, np.int32)
    scores = np.empty((QUERIES, POINTS), np.int32)
    hits = np.empty(QUERIES, np.int64)
    for cell in range(len(first_block) - 1):
        for low in range(first_block[cell], first_block[cell + 1], _BLOCKS_IN_CACHE):
            high = min(low + _BLOCKS_IN_CACHE, first_block[cell + 1])
            for first in range(starts[cell], starts[cell + 1], QUERIES):
                filled = min(QUERIES, starts[cell + 1] - first)
                for row in range(filled):
                    query = queries[first + row]
                    for word in range(n_words - 1):
                        tile[row, word] = words[query, word] ^ _MINUS_128
                    tile[row, n_words - 1] = words[query, n_words - 1]
                    limits[row] = (best[query, k - 1] >> 32) - facts[query, 0]
                for row in range(filled, QUERIES):
                    limits[row] = -2 * FAR
                for ahead in range(first + filled, min(first + filled + QUERIES, len(queries))):
                    query = queries[ahead]
                    for word in range(0, n_words + 15, 16):
                        prefetch(words, query * n_words + min(word, n_words - 1))
                    prefetch(best, query * k)
                    prefetch(best, query * k + k - 1)
                    prefetch(facts, query * 4)
                for block in range(low, high):
                    rows = score_tile(blocks, block, tile, limits, scores, hits)
                    while rows:
                        row = lowest_bit(rows)
                        rows &= rows - 1
                        query, columns = queries[first + row], hits[row]
                        length, skip_from, skip_to = (
                            facts[query, 0],
                            facts[query, 1],
                            facts[query, 2],
                        )
                        while columns:
                            column = lowest_bit(columns)
                            columns &= columns - 1
                            point = ids[block * POINTS + column]
                            key = np.int64(scores[row, column] + length) << 32 | point
                            key = NOTHING if skip_from <= point < skip_to else key
                            # Insertion without a branch: each would be mispredicted.
                            for place in range(k):
                                held = best[query, place]
                                best[query, place], key = min(held, key), max(held, key)
                        limits[row] = (best[query, k - 1] >> 32) - length
