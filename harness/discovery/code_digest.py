"""A digest of a class's code and of all that it uses, for a class that may have no source file."""

import dis
import inspect
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

from harness._utils.hashing import digest
from harness._utils.plugin_sources import source_hash

_BOOKKEEPING = {
    *("__module__", "__doc__", "__dict__", "__weakref__", "__firstlineno__", "__slotnames__"),
    *("__annotations__", "__annotate_func__", "__annotations_cache__", "__static_attributes__"),
    *("__abstractmethods__", "_abc_impl", "__dataclass_fields__", "__dataclass_params__"),
    "_definition",
}


def code_digest(cls: type) -> str:
    """Line numbers, comments and whatever the class does not use leave it unchanged."""
    reader = _Reader()
    return digest(reader.describe(cls), source_hash(filter(_is_users, reader.modules), None))[:12]


def has_no_module(thing: type | FunctionType) -> bool:
    """Whether another process could not import it."""
    return thing.__module__ in ("__main__", None) or "<" in thing.__qualname__


class _Reader:
    def __init__(self) -> None:
        self.modules: set[str] = set()
        self._seen: set[int] = set()

    def describe(self, value: Any) -> Any:
        """As JSON values."""
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return value.__name__
        if isinstance(value, FunctionType) and not _is_users_code(value):
            value = inspect.unwrap(value, stop=_is_users_code)  # a library's wrapper is not theirs
        if isinstance(value, type | FunctionType):
            return self._definition(value)
        if isinstance(value, CodeType):
            constants = self.describe(value.co_consts)
            return [value.co_code.hex(), value.co_names, value.co_varnames, constants]
        if isinstance(value, Mapping):
            return [[self.describe(key), self.describe(own)] for key, own in value.items()]
        if isinstance(value, list | tuple):
            return list(map(self.describe, value))
        if isinstance(value, property):
            return self.describe([value.fget, value.fset])
        if isinstance(value, partial):
            return self.describe([value.func, value.args, value.keywords])
        for wrapped in ("__wrapped__", "py_func", "func"):  # as decorators keep it
            if isinstance(inner := getattr(value, wrapped, None), FunctionType):
                return self.describe(inner)
        if has_no_module(type(value)):
            return self.describe([type(value), getattr(value, "__dict__", None)])
        import joblib  # slow to import

        return joblib.hash(value)

    def _definition(self, value: type | FunctionType) -> Any:
        if not has_no_module(value) or id(value) in self._seen:
            self.modules.add(value.__module__)
            return value.__qualname__
        self._seen.add(id(value))
        if isinstance(value, type):
            own = {name: each for name, each in vars(value).items() if name not in _BOOKKEEPING}
            return self.describe([value.__bases__, own])
        names = sorted(set(_names_in(value.__code__)) & value.__globals__.keys())
        used = {name: value.__globals__[name] for name in names}
        closed = [cell.cell_contents for cell in value.__closure__ or ()]
        return self.describe(
            [value.__code__, value.__defaults__, value.__kwdefaults__, used, closed]
        )


def _names_in(code: CodeType) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if "GLOBAL" in each.opname)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)


def _is_users_code(function: Any) -> bool:
    module = getattr(function, "__globals__", {}).get("__name__", "")
    return module == "__main__" or _is_users(module)


def _is_users(module: str) -> bool:
    """Libraries' versions are no part of a run's id, and a script holds more than the class."""
    file = getattr(sys.modules.get(module), "__file__", None)
    is_ours = module.split(".")[0] in ("__main__", "harness", "harness_methods", "harness_datasets")
    if not file or is_ours:
        return False
    return "-packages" not in file and not file.startswith(sysconfig.get_path("stdlib"))
