"""Fitted state as arrays plus JSON. Reading it back never runs code from the file.

    "HARNESS" | format (1 byte) | JSON length (8) | JSON | each array's bytes | CRC-32 (4)

Integers are big-endian. Unlike `.npz`, a small file reads in microseconds, and a run reads
tens of thousands of them. scikit-learn estimators go through skops, with a fixed list of types.
"""

import dataclasses
import io
import json
import math
import pkgutil
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import IO, Any, TypeVar, cast, overload

import numpy as np

from harness import limits
from harness.arrays import Array
from harness.errors import HarnessError

Class = TypeVar("Class", bound=type)

FORMAT = 1
_MAGIC = b"HARNESS"
_PLAIN_KINDS = "biufcSU"  # of dtypes that hold no pointers

# Besides skops's own list, which has every public estimator.
_ALSO_TRUSTED = [
    "sklearn.tree._tree.Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "numpy.dtype",
]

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


class StateError(HarnessError):
    """State that cannot be saved, or a file that does not hold any."""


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
    try:
        encoded = limits.STATE_NESTING.nested(lambda: [_encode(value, arrays, "state")], "state")
    except limits.LimitError as error:
        raise StateError(error) from None
    write_container(encoded[0], arrays, file)


def read_state(file: IO[bytes]) -> Any:
    try:
        return _decode(*_read_container(file))
    except (StateError, OSError):
        raise
    except limits.LimitError as error:
        raise StateError(str(error).removesuffix(".")) from None
    except MemoryError:
        raise StateError("it needs more memory than is free") from None
    except Exception as error:  # a saveable class may raise anything for fields that do not fit
        raise StateError(f"its content is not understood ({error})") from error


def _encode(value: object, arrays: list[Array], where: str) -> object:
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in _PLAIN_KINDS:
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
    if _is_estimator(value):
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


def _is_estimator(value: object) -> bool:
    base = sys.modules.get("sklearn.base")  # if it is not imported, nothing derives from it
    return base is not None and isinstance(value, base.BaseEstimator)


def estimator_bytes(estimator: object, where: str) -> bytes:
    import skops.io

    try:
        data: bytes = skops.io.dumps(estimator)
        foreign = sorted(set(skops.io.get_untrusted_types(data=data)) - set(_ALSO_TRUSTED))
    except Exception as error:  # skops raises many kinds
        raise StateError(f"{where} holds an estimator that cannot be saved: {error}") from error
    if foreign:
        raise StateError(
            f"{where} holds {', '.join(foreign)}, which cannot be saved without pickle. "
            "It can be benchmarked, but not trained into a model file."
        )
    return data


def read_estimator(data: bytes) -> Any:
    import skops.io

    try:
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()) > len(data):
            raise ValueError("it is compressed, so its size is not bounded by the file's")
        return skops.io.loads(data, trusted=_ALSO_TRUSTED)
    except Exception as error:
        raise StateError(f"its estimator is refused ({error})") from error


def write_container(document: object, arrays: Sequence[Array], file: IO[bytes]) -> None:
    shapes = [(array.dtype.str, array.shape) for array in arrays]
    text = json.dumps({"arrays": shapes, "value": document}).encode()
    header = _MAGIC + bytes([FORMAT]) + len(text).to_bytes(8) + text
    file.write(header)
    checksum = zlib.crc32(header)
    for array in arrays:
        content = _bytes_of(np.ascontiguousarray(array))
        file.write(content)
        checksum = zlib.crc32(content, checksum)
    file.write(checksum.to_bytes(4))


def _read_container(file: IO[bytes]) -> tuple[Any, list[Array]]:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    start = file.read(16)
    if len(start) < 16 or not start.startswith(_MAGIC):
        raise StateError("it is not a harness file")
    if start[7] > FORMAT:
        raise StateError("a newer harness wrote it; upgrade to open it")
    limits.STATE_BYTES.check(size, "it")
    limits.STATE_TEXT.check(length := min(int.from_bytes(start[8:]), size), "it")
    text = file.read(length)
    try:
        header = _parsed(text)
        layouts = [(np.dtype(dtype), shape) for dtype, shape in header["arrays"]]
        for dtype, shape in layouts:
            if dtype.kind not in _PLAIN_KINDS or not dtype.itemsize or min(shape, default=0) < 0:
                raise ValueError
        expected = sum(dtype.itemsize * math.prod(shape) for dtype, shape in layouts)
        if len(start) + len(text) + expected + 4 != size:
            raise ValueError
        document, arrays = header["value"], [np.empty(shape, dtype) for dtype, shape in layouts]
    except (ValueError, TypeError, KeyError, SyntaxError) as error:
        raise StateError("it is damaged or cut short") from error
    checksum = zlib.crc32(start + text)
    for array in arrays:
        file.readinto(_bytes_of(array))  # type: ignore[attr-defined]
        checksum = zlib.crc32(_bytes_of(array), checksum)
    if file.read(4) != checksum.to_bytes(4):
        raise StateError("it is damaged: its checksum is wrong")
    return document, arrays


def _parsed(text: bytes) -> Any:
    # Measuring the depth would be a fifth of the time that a small entry takes to read.
    if text.count(b"[") + text.count(b"{") <= limits.STATE_NESTING.most:
        return json.loads(text)
    return limits.STATE_NESTING.nested(lambda: json.loads(text), "it")


def is_container(start: bytes) -> bool:
    return start.startswith(_MAGIC)


def _bytes_of(array: Array) -> memoryview:
    return array.reshape(-1).view(np.uint8).data
