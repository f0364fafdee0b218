"""`--set key=value`: parsing it, and applying it to methods."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from harness.errors import HarnessError
from harness.extraction import Extraction
from harness.method import Method
from harness.names import plain_name, suggestion
from harness.parameters import parameters_of

_VALUE = r"\s*(\[[^\[\]]*\]|[^,\[\]]+)\s*"


@dataclass(frozen=True)
class Setting:
    """`method` is None for a plain key. Several `values` are a sweep."""

    method: str | None
    key: str
    values: list[Any]


Settings = Mapping[str, Any] | Iterable[str] | str
"""A value for each key, or texts as `--set` takes them."""


def parse_settings(settings: Settings) -> list[Setting]:
    if isinstance(settings, Mapping):
        pairs = [(key, [value]) for key, value in settings.items()]
    else:
        pairs = [_parse(text) for text in ([settings] if isinstance(settings, str) else settings)]
    parsed: dict[tuple[str, str], Setting] = {}
    for name, values in pairs:
        method, _, key = name.rpartition(".")
        setting = Setting(method or None, key, values)
        if parsed.setdefault((plain_name(method), plain_name(key)), setting) != setting:
            raise HarnessError(f"--set gives {name} twice. To try several values: {name}=a,b")
    return list(parsed.values())


def check_settings(settings: Sequence[Setting], methods: Sequence[type[Method]]) -> None:
    """Refuse a setting that no method of this run would use."""
    for setting in settings:
        targets = [method for method in methods if _applies(setting, method)]
        if not targets:
            raise HarnessError(
                f"--set {setting.method}.{setting.key} names a method that is not in this run. "
                f"The run has: {', '.join(method.name for method in methods)}."
            )
        if not any(_declared_name(setting, method) for method in targets):
            own = sorted({name for method in targets for name in parameters_of(method)})
            shared = list(parameters_of(Extraction))
            raise HarnessError(
                f"There is no parameter {setting.key!r} in {', '.join(m.name for m in targets)}."
                f"{suggestion(setting.key, own + shared)} The parameters are: "
                f"{', '.join(own) or 'none'}; and for descriptors: {', '.join(shared)}."
            )


def sweep(settings: Sequence[Setting], method: type[Method]) -> Iterator[dict[str, Any]]:
    """Each combination of the values for this method. `ldc.k` wins over a plain `k`."""
    grid = {
        name: setting.values
        for setting in sorted(settings, key=lambda setting: setting.method is not None)
        if _applies(setting, method) and (name := _declared_name(setting, method))
    }
    for values in itertools.product(*grid.values()):
        yield dict(zip(grid, values, strict=True))


def _applies(setting: Setting, method: type[Method]) -> bool:
    return setting.method is None or plain_name(setting.method) == plain_name(method.name)


def _declared_name(setting: Setting, method: type[Method]) -> str | None:
    names = [*parameters_of(method), *parameters_of(Extraction)]
    if setting.key in names:
        return setting.key
    return next((name for name in names if plain_name(name) == plain_name(setting.key)), None)


def _parse(text: str) -> tuple[str, list[Any]]:
    key, _, values = text.partition("=")
    if not key.strip() or "=" in values or not re.fullmatch(f"{_VALUE}(,{_VALUE})*", values):
        raise HarnessError(
            f"--set {text} is not key=value. Write k=5 for a value, k=5,10 for a sweep or "
            "patches=[16,24] for a list, and repeat --set for each key."
        )
    return key.strip(), [_value(item.strip()) for item in re.findall(_VALUE, values)]


def _value(text: str) -> Any:
    if text.startswith("["):
        return [_value(item.strip()) for item in text[1:-1].split(",") if item.strip()]
    return None if text == "none" else text
