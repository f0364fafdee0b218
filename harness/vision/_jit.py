"""Typed wrappers for numba's decorators, and the options that every kernel shares."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

import numba
from numba import extending

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile once per machine, and release the GIL so that plain threads run it in parallel.

    There is no fast-math: results must not depend on what the compiler reorders.
    """
    compile_ = partial(numba.njit, function, nogil=True, error_model="numpy")
    with suppress(RuntimeError):  # neither the install nor the home folder can be written to
        return cast(Function, compile_(cache=True))
    return cast(Function, compile_(cache=False))


def inline(function: Function) -> Function:
    """A helper that is compiled into the kernels that call it."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """A function written as LLVM instructions."""
    return cast(Callable[..., Any], extending.intrinsic(definition))
