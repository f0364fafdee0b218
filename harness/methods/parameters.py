"""Typed, validated parameters, declared as annotated class attributes."""

import glob
import os
import types
import typing
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Union, dataclass_transform

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from harness.digests import digest, tree_digest
from harness.errors import FileError, HarnessError
from harness.text import suggestion

_CONFIG = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)
_NO_TEXT = (int, float, bool, type(None), ...)
_BOUNDS = {"ge": ">=", "gt": ">", "le": "<=", "lt": "<"}


@dataclass(frozen=True)
class Parameter:
    """`slot` is the kind of stage that brings it, and `aliases` are other names that it takes."""

    name: str
    annotation: Any
    default: Any
    slot: str = ""
    aliases: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *self.aliases)

    def value_in(self, values: Mapping[str, Any]) -> Any:
        """The value under any of its names, or else its default; validated."""
        return self.validate(next((values[n] for n in self.names if n in values), self.default))

    @property
    def kind(self) -> str:
        """The values that it takes, in words."""
        return _describe(self.annotation)

    @property
    def description(self) -> str:
        """The plain text in `Annotated[int, "..."]`."""
        notes = getattr(self.annotation, "__metadata__", ())
        return " ".join(note for note in notes if isinstance(note, str))

    def validate(self, value: object) -> Any:
        """The value in its declared type. Text is parsed, and a lone item stands for its list."""
        for candidate in (value, [value]):
            try:
                return self._adapter.validate_python(candidate)
            except ValidationError:
                continue
        shown = f"[{','.join(map(str, value))}]" if isinstance(value, list) else value
        raise HarnessError(f"{self.name}={shown} is not valid: {self.name} takes {self.kind}.")

    def accepts(self, value: object) -> bool:
        try:
            self.validate(value)
        except HarnessError:
            return False
        return True

    def as_json(self, value: object) -> Any:
        return self._adapter.dump_python(value, mode="json")

    def content_digest(self, value: object) -> str | None:
        """What stands for a value that names files or folders. None if it names none."""
        kinds = set() if self.name == self.slot else set(_plain_types(self.annotation))
        # A type that is described in words, as `Members` is, holds names of its own kind.
        if all(kind in _NO_TEXT or hasattr(kind, "in_words") for kind in kinds):
            return None
        spelled = self.as_json(value)
        try:
            contents = _with_contents(spelled, are_paths=Path in kinds and str not in kinds)
        except OSError as error:
            message = f"Cannot read {error.filename}, which {self.name} names: {error.strerror}."
            raise FileError(message) from error
        return None if contents == spelled else digest(contents)

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        try:
            return TypeAdapter(self.annotation, config=_CONFIG)
        except PydanticUserError:
            raise TypeError(
                f"the parameter {self.name} needs a type that JSON can hold. "
                f"If it is learned state, name it {self.name}_"
            ) from None


@dataclass_transform(kw_only_default=True)
class Parameterised:
    """Every annotated attribute is a keyword parameter, unless its name starts or ends in `_`."""

    def __init__(self, **values: object) -> None:
        declared = parameters_of(self)
        for name in values.keys() - {name for each in declared.values() for name in each.names}:
            raise HarnessError(
                f"{type(self).__name__} has no parameter {name!r}.{suggestion(name, declared)}"
            )
        for name, parameter in declared.items():
            value = parameter.value_in(values)
            for attribute in (name, *(alias for alias in parameter.aliases if "." not in alias)):
                setattr(self, attribute, value)
        self.check_parameters()

    @classmethod
    def further_parameters(cls) -> list[Parameter]:
        """Those that it has besides its annotated attributes."""
        return []

    def check_parameters(self) -> None:
        """Raise `HarnessError` for values that are each valid, but not together."""

    def idle_parameters(self) -> dict[str, str]:
        """Say which parameters the other values leave without effect. Setting one is an error.

        Returns:
            For each of them, the reason, such as "only stacker=boosted has rounds".
        """
        return {}

    @property
    def params(self) -> dict[str, Any]:
        """Every parameter's value, as JSON."""
        return {name: p.as_json(getattr(self, name)) for name, p in parameters_of(self).items()}

    @property
    def content_digests(self) -> dict[str, str]:
        """What stands for each parameter that names a file or a folder."""
        declared = parameters_of(self).items()
        return {n: own for n, p in declared if (own := p.content_digest(getattr(self, n)))}

    def _instance_parameters(self) -> Mapping[str, Parameter]:
        return parameters_of(type(self))

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={value!r}" for name, value in self.params.items())
        return f"{type(self).__name__}({values})"


def parameters_of(cls: type | Parameterised) -> Mapping[str, Parameter]:
    """Those of a class, or of an instance, whose stages may bring others."""
    return _declared_parameters(cls) if isinstance(cls, type) else cls._instance_parameters()


@cache
def _declared_parameters(cls: type) -> Mapping[str, Parameter]:
    further = cls.further_parameters() if issubclass(cls, Parameterised) else []
    declared = {parameter.name: parameter for parameter in further}
    for name, annotation in typing.get_type_hints(cls, include_extras=True).items():
        if name.startswith("_") or name.endswith("_") or typing.get_origin(annotation) is ClassVar:
            continue
        if not hasattr(cls, name):
            raise TypeError(f"the parameter {cls.__name__}.{name} needs a default")
        declared[name] = Parameter(name, annotation, getattr(cls, name))
    return declared


def tuned_values(value: object) -> list[Any] | None:
    """Tell whether a run's parameter was chosen inside each fold.

    Args:
        value: the parameter as it is stored, which for a tuned one is `{"tune": [...]}`.

    Returns:
        The candidates, or None if it was not tuned.
    """
    return list(value["tune"]) if isinstance(value, dict) and list(value) == ["tune"] else None


def format_value(value: object) -> str:
    """Spell a parameter as `--set` does.

    Args:
        value: a JSON value.

    Returns:
        Text such as `[16,24]`, `none` or `0.5`.
    """
    if options := tuned_values(value):
        return f"tuned({','.join(map(format_value, options))})"
    if isinstance(value, list | tuple):
        return f"[{','.join(map(format_value, value))}]"
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _plain_types(annotation: Any) -> Iterator[Any]:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is None:
        yield str if annotation is Any else annotation
    elif origin is not Literal:
        for argument in arguments[:1] if origin is Annotated else arguments:
            yield from _plain_types(argument)


def _with_contents(value: Any, *, are_paths: bool) -> Any:
    """A JSON value, with a digest in place of each text that is the path of a file or a folder."""
    if isinstance(value, list):
        return [_with_contents(each, are_paths=are_paths) for each in value]
    if isinstance(value, dict):
        return {key: _with_contents(each, are_paths=are_paths) for key, each in value.items()}
    if not isinstance(value, str) or not any(map(str.isalnum, value)):
        return value
    # Unlike those of Path, these take any text: too long a name, say, is simply no file.
    path = os.path.expanduser(value)  # noqa: PTH111
    if not (os.path.isfile(path) or os.path.isdir(path)):  # noqa: PTH112, PTH113
        matches = sorted(glob.glob(path)) if "*" in path and "\0" not in path else []  # noqa: PTH207
        return [tree_digest(Path(each)) for each in matches] or value
    # A plain word may match a file by chance, so it still counts as a word too.
    is_word = not are_paths and not {"/", ".", os.sep} & set(value)
    return [tree_digest(Path(path)), value * is_word]


def _describe(annotation: Any) -> str:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        for note in arguments[1:]:
            if isinstance(note, FieldInfo) and note.title:
                return note.title
        rules = [r for note in arguments[1:] if isinstance(note, FieldInfo) for r in note.metadata]
        bounds = [
            f"{sign} {getattr(rule, name):g}"
            for rule in rules
            for name, sign in _BOUNDS.items()
            if hasattr(rule, name)
        ]
        return f"{_describe(arguments[0])} {' and '.join(bounds)}".strip()
    if origin in (Union, types.UnionType):
        return ", or ".join(map(_describe, arguments))
    if origin is Literal:
        return " or ".join(map(str, arguments))
    if origin in (tuple, list):
        return f"a [list], each {_describe(arguments[0])}"
    plain = {
        int: "a whole number",
        float: "a number",
        bool: "true or false",
        str: "text",
        type(None): "none",
    }
    name = getattr(annotation, "__name__", str(annotation))
    return plain.get(annotation, getattr(annotation, "in_words", name))
