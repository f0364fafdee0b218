"""Kernels that pack points into blocks, and scan the blocks for each query's nearest.

A result is a sorted row of int64 keys, squared distance << 32 | point id. Ties therefore go to
the lower id, whatever the order in which the blocks are visited.

Distances are found between a tile of 8 queries and a block of 32 points. A block is int32
(words + 2, 32), one point per column: its bytes four to a word, then its location as two int16,
then a bias. A tile is int32 (3, 8, words + 1). A query is one row of its first plane: its bytes
minus 128, then its location. `prepare_tile` fills the other planes. With the bias of `pack`,

    score = bias - 2 * dot = squared distance - |query|^2.

A word's bytes are unsigned in a point, and signed in a query. Each instruction set computes the
same integers from them, so results do not depend on the CPU.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from harness.arrays import Array
from harness.vision._jit import broadcast, inline, intrinsic, kernel, prefetch, shuffle

FAR = 1 << 30
NOTHING = FAR << 32 | 0xFFFFFFFF
_BLOCKS_IN_CACHE = 48
_MINUS_128 = np.int32(0x80808080 - (1 << 32))

QUERIES = 8
POINTS = 32

_I8, _I16, _I32, _I64 = map(ir.IntType, (8, 16, 32, 64))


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
    isa: "Portable", block: Any, tile: Any, words: Any, rows: range, columns: range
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


class Portable:
    """Plain vector arithmetic. `queries` x `vectors` sums must fit in the CPU's registers."""

    lanes, queries, vectors = 4, 4, 2
    splits_queries = True
    """Whether it takes a query's even and odd bytes apart, each widened to int16."""
    signs_points = False
    """Whether it takes 128 from a point's bytes, which the caller must make up for."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder
        self.words = ir.VectorType(_I32, self.lanes)
        self.halves = ir.VectorType(_I16, 2 * self.lanes)

    def call(self, name: str, *args: Any) -> Any:
        signature = ir.FunctionType(self.words, [arg.type for arg in args])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, args)

    def dot_halves(self, left: Any, right: Any) -> Any:
        """Per word, the dot product of its two int16."""
        b, wide = self.builder, ir.VectorType(_I32, 2 * self.lanes)
        left, right = (b.sext(b.bitcast(side, self.halves), wide) for side in (left, right))
        products = b.mul(left, right)
        even, odd = (list(range(start, 2 * self.lanes, 2)) for start in (0, 1))
        return b.add(shuffle(b, products, even), shuffle(b, products, odd))

    def add_dot_bytes(self, sums: Any, points: Any, query: list[Any]) -> Any:
        """Per word, add the dot product of its four bytes. A split `query` has two parts."""
        b, eight = self.builder, self.halves([8] * 2 * self.lanes)
        points = b.bitcast(points, self.halves)
        even = self.dot_halves(b.lshr(b.shl(points, eight), eight), query[0])
        return b.add(sums, b.add(even, self.dot_halves(b.lshr(points, eight), query[1])))


class Avx2(Portable):
    lanes, queries, vectors = 8, 4, 2
    multiply_halves = "llvm.x86.avx2.pmadd.wd"

    def dot_halves(self, left: Any, right: Any) -> Any:
        sides = (self.builder.bitcast(side, self.halves) for side in (left, right))
        return self.call(self.multiply_halves, *sides)


class AvxVnni(Avx2):
    splits_queries = False

    def add_dot_bytes(self, sums: Any, points: Any, query: list[Any]) -> Any:
        return self.call(f"llvm.x86.avx512.vpdpbusd.{32 * self.lanes}", sums, points, *query)


class Avx512Vnni(AvxVnni):
    lanes, queries, vectors = 16, 8, 2
    multiply_halves = "llvm.x86.avx512.pmaddw.d.512"


class ArmDot(Portable):
    """SDOT wants both sides signed. The mixed USDOT is missing from the Apple M1 and others."""

    lanes, queries, vectors = 4, 4, 4
    splits_queries, signs_points = False, True

    def add_dot_bytes(self, sums: Any, points: Any, query: list[Any]) -> Any:
        b, sixteen = self.builder, ir.VectorType(_I8, 16)
        signed = b.xor(b.bitcast(points, sixteen), sixteen([-128] * 16))
        name = "llvm.aarch64.neon.sdot.v4i32.v16i8"
        return self.call(name, sums, signed, b.bitcast(query[0], sixteen))


def instruction_set(context: Any) -> type[Portable]:
    """The fastest for the CPU that numba is compiling for."""
    _, cpu, listed = context.codegen().magic_tuple()
    features = set(listed.split(","))
    if {"+avx512vnni", "+avx512bw"} <= features:
        return Avx512Vnni
    # AVX-512 has the same 256-bit product, which lets a CPU without AVX-VNNI test that kernel.
    if "+avxvnni" in features or {"+avx512vnni", "+avx512vl"} <= features:
        return AvxVnni
    if "+avx2" in features:
        return Avx2
    # On macOS, LLVM names the processor but lists no features.
    return ArmDot if "+dotprod" in features or cpu.startswith("apple-m") else Portable
