"""Fitted state as arrays plus JSON. Reading it back never runs code from the file."""

import dataclasses
import math
import pkgutil
from collections.abc import Callable, Iterable
from functools import partial
from typing import IO, Any, TypeVar, cast, overload

import numpy as np

from harness.arrays import Array
from harness.state.container import PLAIN_KINDS, StateError, read_container, write_container
from harness.state.estimators import estimator_bytes, is_estimator, read_estimator

Class = TypeVar("Class", bound=type)

# Saved names are part of the format. A file can name nothing else, so it chooses no import.
# These classes are saved under their public names in `harness.vision`, wherever they are defined.
_VISION_CLASSES = (
    "BoostedTrees",
    "ClusteringForest",
    "Descriptors",
    "IntersectionSvm",
    "LinearSvm",
    "MergedWords",
    "Mixture",
    "NeighbourIndex",
    "Projection",
    "Scaling",
    "Templates",
    "Tree",
    "VocabularyTree",
)
_class_by_name: dict[str, type] = {}
_name_by_class: dict[type, str] = {}


@overload
def saveable(cls: Class) -> Class: ...
@overload
def saveable(*, name: str, formerly: Iterable[str] = ()) -> Callable[[Class], Class]: ...
def saveable(
    cls: type | None = None, *, name: str | None = None, formerly: Iterable[str] = ()
) -> Any:
    """Let instances of a plugin's dataclass be cached and saved, field by field.

    Args:
        cls: the dataclass, when this is written as a bare `@saveable`.
        name: what files call the class, such as "my-plugin.Forest". The default is its module and
            its name, so that moving the class would break the files that hold it.
        formerly: the names under which earlier files hold it.

    Returns:
        The class itself, or a decorator if no class is given.
    """
    if cls is None:
        return partial(saveable, name=name, formerly=formerly)
    if not dataclasses.is_dataclass(cls):
        raise TypeError(f"@saveable goes above @dataclass, and {cls.__name__} is not one")
    names = [name or _path(cls), *([formerly] if isinstance(formerly, str) else formerly)]
    for each in names:
        # The same class may be defined again, as when a loose plugin is loaded twice.
        if each in _VISION_CLASSES or _class_by_name.get(each, cls).__name__ != cls.__name__:
            raise TypeError(f"another class is saved as {each}: give {cls.__name__} another name")
    _class_by_name.update(dict.fromkeys(names, cls))
    _name_by_class[cls] = names[0]
    return cls


def write_state(value: object, file: IO[bytes]) -> None:
    """Write arrays, JSON values and saveable dataclasses, nested in lists, tuples and dicts."""
    arrays: list[Array] = []
    write_container(_encode(value, arrays, "state"), arrays, file)


def read_state(file: IO[bytes]) -> Any:
    document, arrays = read_container(file)
    try:
        return _decode(document, arrays)
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise StateError(f"its content is not understood ({error})") from error


def _encode(value: object, arrays: list[Array], where: str) -> object:
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in PLAIN_KINDS:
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
    if is_estimator(value):
        arrays.append(np.frombuffer(estimator_bytes(value, where), np.uint8))
        return {"estimator": len(arrays) - 1}
    name = _saved_name(type(value))
    if name is None or not dataclasses.is_dataclass(value):
        raise StateError(
            f"{where} holds a {type(value).__name__}, which cannot be saved without pickle. "
            "Keep arrays, numbers, text, lists, dicts, scikit-learn estimators or @saveable "
            "dataclasses there."
        )
    fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return {"object": [name, _encode(fields, arrays, where)]}


def _path(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def _saved_name(cls: type) -> str | None:
    if cls.__name__ in _VISION_CLASSES and _saved_class(cls.__name__) is cls:
        return cls.__name__
    return _name_by_class.get(cls)


def _decode(node: Any, arrays: list[Array]) -> Any:
    if not isinstance(node, dict):
        return node
    [(kind, content)] = node.items()
    match kind:
        case "array":
            return arrays[content]
        case "scalar":
            return arrays[content][()]
        case "float":
            return float(content)
        case "list":
            return [_decode(item, arrays) for item in content]
        case "tuple":
            return tuple(_decode(item, arrays) for item in content)
        case "dict":
            return {_decode(key, arrays): _decode(item, arrays) for key, item in content}
        case "estimator":
            return read_estimator(arrays[content].tobytes())
        case "object":
            return _saved_class(content[0])(**_decode(content[1], arrays))
    raise ValueError(f"unknown kind of value {kind!r}")


def _saved_class(name: str) -> type:
    if name in _VISION_CLASSES:
        return cast(type, pkgutil.resolve_name(f"harness.vision:{name}"))
    if name in _class_by_name:
        return _class_by_name[name]
    raise StateError(f"it holds a {name}, which no installed plugin declares as @saveable")
