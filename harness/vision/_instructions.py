"""Dot products of bytes in each instruction set, as LLVM code for `_tile`.

A word is four bytes: unsigned in a point, and signed in a query. Every set gives the same sums.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from harness.vision._float8 import shuffle

_I8, _I16, _I32 = ir.IntType(8), ir.IntType(16), ir.IntType(32)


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
