"""What kernels are written with: typed wrappers of numba's decorators, and a few intrinsics.

`float8` is eight float32 values in one SIMD register: the orientation bins of one SIFT cell.
numba does not vectorise loops this short by itself. LLVM maps these onto any CPU.
"""

import operator
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils, codegen
from numba.extending import models, overload, register_model

from harness.digests import digest

Function = TypeVar("Function", bound=Callable[..., Any])

_IMPORT = re.compile(r"^from [\w.]+ import (?:\([^)]*\)|.*)", re.MULTILINE)

_VECTOR = ir.VectorType(ir.FloatType(), 8)
_INT = ir.IntType(32)


def kernel(function: Function) -> Function:
    """Compile once per machine, and release the GIL so that plain threads run it in parallel.

    There is no fast-math: results must not depend on what the compiler reorders.
    """
    # Numba names its cache files after the function. Its own checks miss a helper in another
    # file, and two kinds of CPU that compile at once can take the same file.
    function.__qualname__ += f".{_build_of(Path(function.__code__.co_filename))}"
    compile_ = partial(numba.njit, function, nogil=True, error_model="numpy")
    with suppress(RuntimeError):  # neither the install nor the home folder can be written to
        return cast(Function, compile_(cache=True))
    return cast(Function, compile_(cache=False))


def inline(function: Function) -> Function:
    """A helper that is compiled into the kernels that call it."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


def uncounted(function: Function) -> Function:
    """A helper of kernels that allocates nothing, and so need not count references to arrays."""
    return cast(Function, numba.njit(error_model="numpy", _nrt=False)(function))


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """A function written as LLVM instructions."""
    return cast(Callable[..., Any], extending.intrinsic(definition))


@cache
def _build_of(file: Path) -> str:
    """A digest of the CPU, and of the file with all its siblings that it imports."""
    sources: dict[Path, str] = {}
    unread = [file]
    while unread:
        if (path := unread.pop()) not in sources and path.is_file():
            sources[path] = path.read_text("utf-8")
            words = set(re.findall(r"\w+", " ".join(_IMPORT.findall(sources[path]))))
            unread += [path.with_name(f"{word}.py") for word in words]
    return digest(_cpu(), sorted(sources.values()))[:12]


@cache
def _cpu() -> str:
    name = numba.config.CPU_NAME or binding.get_host_cpu_name()
    features = numba.config.CPU_FEATURES
    return f"{name} {codegen.get_host_cpu_features() if features is None else features}"


class _Float8(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="harness_float8")


class _Float8Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


register_model(_Float8)(_Float8Model)
float8 = _Float8()


def broadcast(builder: Any, scalar: Any, lanes: int) -> Any:
    """Emit a vector that holds `scalar` in every lane."""
    empty = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
    first = builder.insert_element(empty, scalar, _INT(0))
    return shuffle(builder, first, [0] * lanes)


def shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    """Emit the vector's lanes in the given order."""
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT, len(order))(order))


def _address(context: Any, builder: Any, signature: Any, args: Any, target: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), target.as_pointer())


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """Eight values from a flat offset of a contiguous float32 array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, _VECTOR), align=4)

    return float8(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """Write at a flat offset of a float32 array, or of a uint8 array by truncation."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = args[2]
        if array.dtype == types.uint8:
            whole = builder.fptosi(vector, ir.VectorType(_INT, 8))
            vector = builder.trunc(whole, ir.VectorType(ir.IntType(8), 8))
        builder.store(vector, _address(context, builder, signature, args, vector.type), align=1)

    return types.void(array, types.intp, float8), emit


@intrinsic
def splat(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return broadcast(builder, args[0], 8)

    return float8(types.float32), emit


@intrinsic
def minimum(_: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *args), *args)

    return float8(float8, float8), emit


@intrinsic
def tent(_: Any, value: Any) -> Any:
    """max(0, 1 - |value|)."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        fabs = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_VECTOR, [_VECTOR]), "llvm.fabs.v8f32"
        )
        zero = _VECTOR([0.0] * 8)
        height = builder.fsub(_VECTOR([1.0] * 8), builder.call(fabs, args))
        return builder.select(builder.fcmp_ordered(">", height, zero), height, zero)

    return float8(float8), emit


@intrinsic
def total(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = args[0]
        for stride in (4, 2, 1):
            vector = builder.fadd(vector, shuffle(builder, vector, [i ^ stride for i in range(8)]))
        return builder.extract_element(vector, _INT(0))

    return types.float32(float8), emit


def _define_operator(python_operator: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args)

        return float8(float8, float8), emit

    def select(left, right):  # type: ignore[no-untyped-def]  # numba compares the two signatures
        if left == float8 and right == float8:
            return lambda left, right: apply(left, right)
        return None

    overload(python_operator)(select)


_define_operator(operator.add, "fadd")
_define_operator(operator.mul, "fmul")


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start loading the cache line at a flat offset of a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT(0), _INT(3), _INT(1)])

    return types.void(array, types.intp), emit
