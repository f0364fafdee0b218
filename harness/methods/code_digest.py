"""The digest of an outside plugin's code: of its source files, or of a class that has none."""

import ast
import dis
import hashlib
import importlib.util
import inspect
import io
import pickle
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from harness.digests import digest
from harness.errors import authors_files


def source_texts(modules: Iterable[str], loose_file: Path | None) -> list[bytes]:
    """Of each module's package, and of what a loose file imports from its folder."""
    files = {file for module in modules for file in _package_files(module)}
    if loose_file:
        files |= _with_siblings(loose_file)
    authors_files.update(map(str, files))
    # Line endings differ between checkouts of the same code.
    return [file.read_bytes().replace(b"\r\n", b"\n") for file in files]


def source_hash(texts: Iterable[bytes]) -> str:
    return digest(sorted(hashlib.sha256(text).hexdigest() for text in texts))[:12]


def _package_files(module: str) -> list[Path]:
    parts = module.split(".")
    for depth in range(1, len(parts) + 1):  # passes over namespace packages
        if location := getattr(sys.modules.get(".".join(parts[:depth])), "__file__", None):
            file = Path(location)
            files = file.parent.rglob("*.py") if file.stem == "__init__" else [file]
            return list(filter(Path.is_file, files))  # the interpreter's is "<stdin>"
    return []


def _with_siblings(start: Path) -> set[Path]:
    """Read from the text, so that imports inside functions count too."""
    found, waiting = set(), [start]
    while waiting:
        if (file := waiting.pop()) not in found and file.is_file():
            found.add(file)
            for name in _imported_names(file):
                waiting += [start.with_name(f"{name}.py"), *start.with_name(name).rglob("*.py")]
    return found


def _imported_names(file: Path) -> set[str]:
    names = []
    with suppress(SyntaxError):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.append(node.module)
    return {name.split(".")[0] for name in names} - {"harness"}


_BOOKKEEPING = {
    *("__module__", "__doc__", "__dict__", "__weakref__", "__firstlineno__", "__slotnames__"),
    *("__annotations__", "__annotate_func__", "__annotations_cache__", "__static_attributes__"),
    *("__abstractmethods__", "_abc_impl", "__dataclass_fields__", "__dataclass_params__"),
    "_definition",
}


def code_digest(cls: type) -> str:
    """Line numbers, comments and whatever the class does not use leave it unchanged."""
    reader = _Reader()
    described = reader.describe(cls)
    files = {file for name in reader.modules if (file := _users_file(name))}
    files |= {own for f in files if f.stem == "__init__" for own in f.parent.rglob("*.py")}
    return digest(described, sorted(source_hash(source_texts([], file)) for file in files))[:12]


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
            # A library's wrapper around the user's function is not the user's code.
            value = inspect.unwrap(value, stop=_is_users_code)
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
        # A decorator keeps the function that it wraps here.
        for wrapped in ("__wrapped__", "py_func", "func"):
            if isinstance(inner := getattr(value, wrapped, None), FunctionType):
                return self.describe(inner)
        # A set's order differs between processes.
        if isinstance(value, set | frozenset):
            return sorted(digest(self.describe(each)) for each in value)
        return self._pickled(value)

    def _pickled(self, value: Any) -> str:
        """A pickle names the functions and classes in it, so each is replaced by its digest."""

        def stand_in(part: Any) -> str | None:
            is_opaque = isinstance(part, type | FunctionType | ModuleType | set | frozenset)
            return digest(self.describe(part)) if is_opaque else None

        file = io.BytesIO()
        pickler = type("Pickler", (pickle.Pickler,), {"persistent_id": staticmethod(stand_in)})
        pickler(file, protocol=5).dump(value)
        return hashlib.sha256(file.getvalue()).hexdigest()

    def _definition(self, value: type | FunctionType) -> Any:
        if not has_no_module(value) or id(value) in self._seen:
            self.modules.add(value.__module__)
            return value.__qualname__
        self._seen.add(id(value))
        if isinstance(value, type):
            own = {name: each for name, each in vars(value).items() if name not in _BOOKKEEPING}
            return self.describe([value.__bases__, own])
        steps = list(_instructions(value.__code__))
        self.modules |= {each.argval for each in steps if each.opname == "IMPORT_NAME"}
        read = {each.argval for each in steps if each.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        names = sorted(read & value.__globals__.keys())
        used = {name: value.__globals__[name] for name in names}
        closed = [cell.cell_contents for cell in value.__closure__ or ()]
        return self.describe(
            [value.__code__, value.__defaults__, value.__kwdefaults__, used, closed]
        )


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)


def _is_users_code(function: Any) -> bool:
    module = getattr(function, "__globals__", {}).get("__name__", "")
    return module == "__main__" or _users_file(module) is not None


def _users_file(module: str) -> Path | None:
    """Libraries' versions are no part of a run's id, and a script holds more than the class."""
    top = module.partition(".")[0]
    if top in ("", "__main__", "harness", "harness_methods", "harness_datasets"):
        return None
    file = getattr(sys.modules.get(top), "__file__", None)
    if top not in sys.modules and (spec := importlib.util.find_spec(top)):
        file = spec.origin
    if not file or "-packages" in file or file.startswith(sysconfig.get_path("stdlib")):
        return None
    return Path(file) if file.endswith(".py") else None
