"""The scores of a tile of queries against a block of points, in each CPU's instructions.

Distances are found between a tile of 8 queries and a block of 32 points. A block is int32
(words + 2, 32), one point per column: its bytes four to a word, then its location as two int16,
then a bias. A tile is int32 (3, 8, words + 1). A query is one row of its first plane: its bytes
minus 128, then its location. `prepare_tile` fills the other planes. With the bias of `_scan.pack`,

    score = bias - 2 * dot = squared distance - |query|^2.

A word's bytes are unsigned in a point, and signed in a query. Each instruction set computes the
same integers from them, so results do not depend on the CPU.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from harness.arrays import Array
from harness.vision._jit import broadcast, intrinsic, shuffle

QUERIES = 8
POINTS = 32

_I8, _I16, _I32, _I64 = map(ir.IntType, (8, 16, 32, 64))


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
