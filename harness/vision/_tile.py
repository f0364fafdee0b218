"""Exact integer distances between a tile of 8 queries and a block of 32 points.

A block is int32 (words + 2, 32), one point per column: its bytes four to a word, then its
location as two int16, then a bias. A tile is int32 (3, 8, words + 1). A query is one row of its
first plane: its bytes minus 128, then its location. `prepare_tile` fills the other planes. With
the bias of `_scan.pack`,

    score = bias - 2 * dot = squared distance - |query|^2.

Each instruction set computes the same integers, so results do not depend on the CPU.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from harness.arrays import Array
from harness.vision._float8 import broadcast
from harness.vision._instructions import Portable, instruction_set
from harness.vision._jit import intrinsic

QUERIES = 8
POINTS = 32

_I32, _I64 = ir.IntType(32), ir.IntType(64)


@intrinsic
def prepare_tile(_: Any, tile: Any) -> Any:
    """Derive from the tile's queries what this CPU's products need, once for many blocks."""

    def emit(context: Any, b: Any, signature: Any, args: Any) -> None:
        isa = instruction_set(context)
        if isa.splits_queries or isa.signs_points:
            fill = _split_queries if isa.splits_queries else _sum_queries
            context.compile_internal(b, fill, signature, args)

    return types.void(tile), emit


def _split_queries(tile: Array) -> None:
    """The second plane gets each word's even bytes as two int16, and the third its odd ones."""
    for row in range(QUERIES):
        for word in range(tile.shape[2]):
            for odd in range(2):
                pair = np.int32(tile[0, row, word] >> 8 * odd) & 0x00FF00FF
                tile[1 + odd, row, word] = pair | (pair & 0x00800080) * 0x1FE  # extends the signs


def _sum_queries(tile: Array) -> None:
    """The second plane starts with 128 times the sum of each query's bytes."""
    for row in range(QUERIES):
        total = 0
        for word in range(tile.shape[2] - 1):
            for byte in range(4):
                total += int(np.int8(tile[0, row, word] >> 8 * byte))
        tile[1, row, 0] = 128 * total


def _emit_scores(
    isa: Portable, block: Any, tile: Any, words: Any, rows: range, columns: range
) -> dict[tuple[int, int], Any]:
    """The scores of one register-sized part of the tile, by (query, first point)."""
    b = isa.builder

    def points(word: Any, column: int) -> Any:
        address = b.gep(block, [b.add(b.mul(word, _I64(POINTS)), _I64(column))])
        return b.load(b.bitcast(address, isa.words.as_pointer()), align=4)

    def query(word: Any, row: int, plane: int = 0) -> Any:
        start = b.mul(b.add(words, _I64(1)), _I64(plane * QUERIES + row))
        return broadcast(b, b.load(b.gep(tile, [b.add(start, word)])), isa.lanes)

    def first_sum(row: int, column: int) -> Any:
        located = isa.dot_halves(points(words, column), query(words, row))
        return b.add(located, query(_I64(0), row, 1)) if isa.signs_points else located

    planes = (1, 2) if isa.splits_queries else (0,)
    sums = {
        (row, column): cgutils.alloca_once_value(b, first_sum(row, column))
        for row in rows
        for column in columns
    }
    with cgutils.for_range(b, words) as loop:
        loaded = {column: points(loop.index, column) for column in columns}
        for row in rows:
            repeated = [query(loop.index, row, plane) for plane in planes]
            for column in columns:
                slot = sums[row, column]
                b.store(isa.add_dot_bytes(b.load(slot), loaded[column], repeated), slot)
    return {
        (row, column): b.sub(
            points(b.add(words, _I64(1)), column), b.add(b.load(slot), b.load(slot))
        )
        for (row, column), slot in sums.items()
    }


@intrinsic
def score_tile(
    _: Any, blocks: Any, block: Any, tile: Any, limits: Any, scores: Any, hits: Any
) -> Any:
    """Fill `scores` (8, 32), and `hits` (8,) with a bit for each score within its query's limit.

    Returns a bit for each query that has a hit.
    """

    def emit(context: Any, b: Any, signature: Any, args: Any) -> Any:
        arrays = [
            context.make_array(signature.args[i])(context, b, args[i]) for i in (0, 2, 3, 4, 5)
        ]
        first_block, tile, limits, scores, hits = (array.data for array in arrays)
        height = b.extract_value(arrays[0].shape, 1)
        block = b.gep(first_block, [b.mul(args[1], b.mul(height, _I64(POINTS)))])
        isa = instruction_set(context)(b)
        masks = [_I32(0)] * QUERIES
        width = isa.lanes * isa.vectors
        for top in range(0, QUERIES, isa.queries):
            for left in range(0, POINTS, width):
                rows, columns = range(top, top + isa.queries), range(left, left + width, isa.lanes)
                part = _emit_scores(isa, block, tile, b.sub(height, _I64(2)), rows, columns)
                for (row, column), score in part.items():
                    address = b.gep(scores, [_I64(row * POINTS + column)])
                    b.store(score, b.bitcast(address, isa.words.as_pointer()), align=4)
                    limit = broadcast(b, b.load(b.gep(limits, [_I64(row)])), isa.lanes)
                    within = b.bitcast(b.icmp_signed("<=", score, limit), ir.IntType(isa.lanes))
                    masks[row] = b.or_(masks[row], b.shl(b.zext(within, _I32), _I32(column)))
        active = _I64(0)
        for row, mask in enumerate(masks):
            b.store(b.zext(mask, _I64), b.gep(hits, [_I64(row)]))
            flag = b.zext(b.icmp_unsigned("!=", mask, _I32(0)), _I64)
            active = b.or_(active, b.shl(flag, _I64(row)))
        return active

    return types.int64(blocks, types.int64, tile, limits, scores, hits), emit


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
            pushed = b.select(b.icmp_signed(">", shifted, keys), shifted, keys)
            b.store(b.select(b.icmp_signed("<", held, pushed), held, pushed), address, align=8)
            b.store(held, before)

    return types.void(rows, types.int64, types.int64), emit


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int64(types.int64), emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start loading the cache line at a flat offset of a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])

    return types.void(array, types.intp), emit
