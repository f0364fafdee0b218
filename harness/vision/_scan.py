"""Kernels that pack points into blocks, and scan the blocks for each query's nearest.

A result is a sorted row of int64 keys, squared distance << 32 | point id. Ties therefore go to
the lower id, whatever the order in which the blocks are visited. `_tiles` has a block's layout.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from harness.arrays import Array
from harness.vision._jit import broadcast, inline, intrinsic, kernel, prefetch
from harness.vision._tiles import POINTS, QUERIES, prepare_tile, score_tile

FAR = 1 << 30
NOTHING = FAR << 32 | 0xFFFFFFFF
_BLOCKS_IN_CACHE = 48
_MINUS_128 = np.int32(0x80808080 - (1 << 32))

_I32, _I64 = map(ir.IntType, (32, 64))


def empty_blocks(count: int, width: int) -> Array:
    """Blocks for points of `width` bytes. An unfilled column is too far to match anything."""
    blocks = _aligned_zeros((count, width // 4 + 1, POINTS), np.int32)
    blocks[:, -1] = np.iinfo(np.int32).max
    return blocks


def empty_results(count: int, k: int) -> Array:
    """Rows for `scan`, padded to whole vectors. Only their first `k` keys mean anything."""
    best = _aligned_zeros((count, 1 if k == 1 else -(-k // 8) * 8), np.int64)
    best[:] = NOTHING
    return best


def _aligned_zeros(shape: tuple[int, ...], dtype: type[np.generic]) -> Array:
    """So that no vector straddles two cache lines."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


@inline
def _length_and_sum(points: Array, row: int) -> tuple[np.int32, np.int32]:
    """A point's squared length, and the sum of its descriptor's bytes."""
    point = points[row]
    end = len(point) - 4
    length, byte_sum = np.int32(0), np.int32(0)
    for i in range(end):
        value = np.int32(point[i])  # numba would widen the sums, and halve the vectors
        length, byte_sum = np.int32(length + value * value), np.int32(byte_sum + value)
    x, y = (
        point[end] + 256 * np.int64(point[end + 1]),
        point[end + 2] + 256 * np.int64(point[end + 3]),
    )
    return np.int32(length + x * x + y * y), byte_sum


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
    k: int,
    best: Array,
) -> None:
    """Merge into `best` the `k` nearest points in each query's `probed` (n, p) cells.

    A query skips the ids in its half-open range `barred` (n, 2). The work goes cell by cell,
    so that a cell is read from memory once for all the queries that probe it.
    """
    words = points.view(np.int32)
    n_words, stride = words.shape[1], best.shape[1]
    starts, queries = _queries_by_cell(probed, len(first_block) - 1)
    facts = np.empty((len(points), 4), np.int32)  # together, to share a cache line
    for query in range(len(points)):
        facts[query, 0] = _length_and_sum(points, query)[0]
        facts[query, 1], facts[query, 2] = barred[query, 0], barred[query, 1]
    tile = np.zeros((3, QUERIES, n_words), np.int32)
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
                        tile[0, row, word] = words[query, word] ^ _MINUS_128
                    tile[0, row, n_words - 1] = words[query, n_words - 1]
                    limits[row] = (best[query, k - 1] >> 32) - facts[query, 0]
                for row in range(filled, QUERIES):
                    limits[row] = -2 * FAR
                prepare_tile(tile)
                for ahead in range(first + filled, min(first + filled + QUERIES, len(queries))):
                    query = queries[ahead]
                    for word in range(0, n_words + 15, 16):
                        prefetch(words, query * n_words + min(word, n_words - 1))
                    prefetch(best, query * stride)
                    prefetch(best, query * stride + k - 1)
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
                            if k == 1:
                                best[query, 0] = min(best[query, 0], key)
                            else:
                                insert_sorted(best, query, key)
                        limits[row] = (best[query, k - 1] >> 32) - length


@intrinsic
def insert_sorted(_: Any, rows: Any, row: Any, key: Any) -> Any:
    """Insert into a sorted int64 row whose length is a multiple of 8, and drop its last.

    There is no branch on the keys: each would be mispredicted.
    """

    def emit(context: Any, b: Any, signature: Any, args: Any) -> None:
        array, eight = context.make_array(rows)(context, b, args[0]), ir.VectorType(_I64, 8)
        length = b.extract_value(array.shape, 1)
        first = b.bitcast(b.gep(array.data, [b.mul(args[1], length)]), eight.as_pointer())
        keys, before = broadcast(b, args[2], 8), cgutils.alloca_once_value(b, eight([0] * 8))
        with cgutils.for_range(b, b.lshr(length, _I64(3))) as loop:
            address = b.gep(first, [loop.index])
            held = b.load(address, align=8)
            order = ir.VectorType(_I32, 8)(list(range(7, 15)))
            shifted = b.shuffle_vector(b.load(before), held, order)
            # In the other order LLVM makes a masked store, which AMD's AVX2 does very slowly.
            lesser = b.select(b.icmp_signed("<", held, keys), held, keys)
            merged = b.select(b.icmp_signed(">", shifted, lesser), shifted, lesser)
            b.store(merged, address, align=8)
            b.store(held, before)

    return types.void(rows, types.int64, types.int64), emit


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int64(types.int64), emit
