"""Methods that are given as classes, as in a notebook. Each becomes a plugin file for workers."""

import pickle
import sys
import typing
from collections.abc import Sequence
from pathlib import Path

from harness import locations
from harness.errors import HarnessError, one_line
from harness.methods.code_digest import code_digest, has_no_module
from harness.methods.method import Method
from harness.methods.registry import Registry
from harness.output import atomic_write

Methods = str | type[Method] | Sequence[str | type[Method]]
_PLUGIN = """from harness import hookimpl
from harness.methods.live import unpacked

CODE_DIGEST = {digest!r}


@hookimpl
def provide_methods():
    return [unpacked(CODE_DIGEST, {paths!r}, {packed!r})]
"""
_DEFINED_HERE: dict[str, type[Method]] = {}


def with_classes(methods: Methods, registry: Registry) -> tuple[list[str], Registry]:
    """Each method's name, and a registry that has those that were given as classes."""
    listed = (
        list(methods)
        if isinstance(methods, Sequence) and not isinstance(methods, str)
        else [methods]
    )
    installed, names = {each.cls for each in registry.methods}, []
    for each in listed:
        if isinstance(each, str):
            names.append(each)
            continue
        if not (isinstance(each, type) and issubclass(each, Method)):
            raise HarnessError(
                f"{each!r} is no method. Give a name or a subclass of harness.Method, and its "
                "parameters as settings."
            )
        if each not in installed:
            if "name" not in vars(each):
                raise HarnessError(f"{each.__name__} needs a `name` of its own. Give it one.")
            registry = registry.with_files([_plugin_file(each)])
        names.append(each.name)
    return names, registry


def unpacked(digest: str, paths: list[str], packed: bytes) -> type[Method]:
    """The packed class, or the original if it was defined here, with its notebook's variables."""
    if digest not in _DEFINED_HERE:
        sys.path += [path for path in paths if path not in sys.path]
        _DEFINED_HERE[digest] = pickle.loads(packed)
    return _DEFINED_HERE[digest]


def _plugin_file(cls: type[Method]) -> Path:
    import cloudpickle

    try:
        _evaluate_annotations(cls)
        packed, digest = cloudpickle.dumps(cls), code_digest(cls)
    except (pickle.PicklingError, TypeError, NameError, ValueError) as error:
        raise HarnessError(
            f"{cls.__name__} cannot be sent to a worker: {one_line(error)}. Open files, "
            "connections and the like must be made inside its methods."
        ) from error
    _DEFINED_HERE[digest] = cls
    paths = [str(Path(path).absolute()) for path in sys.path]
    file = locations.make_folder(locations.home() / "classes" / digest) / f"{cls.__name__}.py"
    with atomic_write(file) as written:
        written.write(_PLUGIN.format(digest=digest, paths=paths, packed=packed).encode())
    return file


def _evaluate_annotations(cls: type) -> None:
    """Resolve annotations that are text, since a worker lacks the names that they use."""
    hints = typing.get_type_hints(cls, include_extras=True)
    for base in filter(has_no_module, cls.__mro__):
        base.__annotations__ = {name: hints[name] for name in base.__annotations__}
