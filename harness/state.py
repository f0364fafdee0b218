"""Fitted state as arrays plus JSON. Reading it back never runs code from the file.

The file is an uncompressed zip of `.npy` members and one `state.json`. Its checksums catch damage.
"""

import dataclasses
import importlib
import json
import math
import zipfile
from typing import IO, Any, TypeVar

import numpy as np

from harness.arrays import Array
from harness.errors import HarnessError

FORMAT = 1
Class = TypeVar("Class", bound=type)

# Saved names are part of the format. A file can name nothing else, so it chooses no import.
_BUILT_IN = {
    "Descriptors": "harness.vision.descriptors",
    "LinearSvm": "harness.vision.svm",
    "NeighbourIndex": "harness.vision.neighbours",
}
_declared: dict[str, type] = {}


class StateError(HarnessError):
    """State that cannot be saved, or a file that does not hold any."""


def saveable(cls: Class) -> Class:
    """Let instances of a plugin's dataclass be cached and saved, field by field."""
    if not dataclasses.is_dataclass(cls):
        raise TypeError(f"@saveable goes above @dataclass, and {cls.__name__} is not one")
    _declared[f"{cls.__module__}.{cls.__qualname__}"] = cls
    return cls


def write_state(value: object, file: IO[bytes]) -> None:
    """Write arrays, JSON values and saveable dataclasses, nested in lists, tuples and dicts."""
    arrays: list[Array] = []
    tree = _encode(value, arrays, "state")
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("state.json", json.dumps({"format": FORMAT, "value": tree}))
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read_state(file: IO[bytes]) -> Any:
    try:
        with zipfile.ZipFile(file) as archive:
            document = json.loads(archive.read("state.json"))
            if document["format"] > FORMAT:
                raise StateError("a newer harness wrote it; upgrade to open it")
            return _decode(document["value"], archive)
    except StateError:
        raise
    except Exception as error:  # zipfile and numpy raise many kinds for damaged bytes
        raise StateError(f"it is damaged, or not a harness file ({error})") from error


def _encode(value: object, arrays: list[Array], where: str) -> object:
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        arrays.append(np.asarray(value))
        return {"array" if isinstance(value, np.ndarray) else "scalar": len(arrays) - 1}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if type(value) in (list, tuple) and isinstance(value, list | tuple):
        items = [_encode(item, arrays, f"{where}[{i}]") for i, item in enumerate(value)]
        return {type(value).__name__: items}
    if isinstance(value, dict):
        pairs = [
            [_encode(key, arrays, where), _encode(item, arrays, f"{where}.{key}")]
            for key, item in value.items()
        ]
        return {"dict": pairs}
    name = _saved_name(type(value))
    if name is None or not dataclasses.is_dataclass(value):
        raise StateError(
            f"{where} holds a {type(value).__name__}, which cannot be saved without pickle. "
            "Keep arrays, numbers, text, lists, dicts or @saveable dataclasses there."
        )
    fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return {"object": [name, _encode(fields, arrays, where)]}


def _saved_name(cls: type) -> str | None:
    if _BUILT_IN.get(cls.__name__) == cls.__module__:
        return cls.__name__
    name = f"{cls.__module__}.{cls.__qualname__}"
    return name if name in _declared else None


def _decode(node: Any, archive: zipfile.ZipFile) -> Any:
    if not isinstance(node, dict):
        return node
    [(kind, content)] = node.items()
    match kind:
        case "array" | "scalar":
            with archive.open(f"{content}.npy") as member:
                array = np.lib.format.read_array(member, allow_pickle=False)
                if member.read():  # reaching the end is also what verifies the checksum
                    raise ValueError("an array is shorter than its member")
            return array if kind == "array" else array[()]
        case "float":
            return float(content)
        case "list":
            return [_decode(item, archive) for item in content]
        case "tuple":
            return tuple(_decode(item, archive) for item in content)
        case "dict":
            return {_decode(key, archive): _decode(item, archive) for key, item in content}
        case "object":
            return _saved_class(content[0])(**_decode(content[1], archive))
    raise ValueError(f"unknown kind of value {kind!r}")


def _saved_class(name: str) -> Any:
    if name in _BUILT_IN:
        return getattr(importlib.import_module(_BUILT_IN[name]), name)
    if name in _declared:
        return _declared[name]
    raise StateError(f"it holds a {name}, which no installed plugin declares as @saveable")
