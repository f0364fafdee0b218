"""Typed wrappers for numba's decorators, and the options that every kernel shares."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding
from numba import extending
from numba.core import codegen

from harness.digests import digest

Function = TypeVar("Function", bound=Callable[..., Any])

_IMPORT = re.compile(r"^from [\w.]+ import (?:\([^)]*\)|.*)", re.MULTILINE)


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
