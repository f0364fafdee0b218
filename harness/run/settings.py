"""`--set key=value`: parsing it, and applying it to methods."""

import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from harness._utils.errors import HarnessError
from harness._utils.names import plain_name, suggestion
from harness.contracts.detection import detector_parameters
from harness.contracts.extraction import Extraction
from harness.contracts.method import Method
from harness.contracts.parameters import Parameter, parameters_of
from harness.discovery.registry import Registry

_VALUE = r"\s*(\[[^\[\]]*\]|[^,\[\]]+)\s*"


@dataclass(frozen=True)
class Setting:
    """`method` is None for a plain key. Several `values` are a sweep."""

    method: str | None
    key: str
    values: list[Any]


Settings = Mapping[str, Any] | Iterable[str | Setting] | str
"""A value for each key, or texts as `--set` takes them."""


def parse_settings(settings: Settings) -> list[Setting]:
    if isinstance(settings, Mapping):
        pairs = [(key, [value]) for key, value in settings.items()]
    else:
        pairs = [_parse(item) for item in ([settings] if isinstance(settings, str) else settings)]
    parsed: dict[tuple[str, str], Setting] = {}
    for name, values in pairs:
        method, _, key = name.rpartition(".")
        setting = Setting(method or None, key, values)
        if parsed.setdefault((plain_name(method), plain_name(key)), setting) != setting:
            raise HarnessError(f"--set gives {name} twice. To try several values: {name}=a,b")
    return list(parsed.values())


def check_settings(
    settings: Sequence[Setting], methods: Sequence[type[Method]], registry: Registry
) -> None:
    """Refuse a wrong value, or a key that no method would use."""
    known = {method: _every_parameter(settings, method, registry) for method in methods}
    for setting in settings:
        targets = [method for method in methods if _applies(setting, method)]
        if not targets:
            raise HarnessError(
                f"--set {setting.method}.{setting.key} names a method that is not in this run. "
                f"The run has: {', '.join(method.name for method in methods)}."
            )
        names = {name for method in targets for name in known[method]}
        if not _matching(setting, names):
            shared = list(parameters_of(Extraction))
            own = sorted(names - _descriptor_parameters(registry).keys())
            hint = _hint(setting, targets, registry) or suggestion(setting.key, own + shared)
            raise HarnessError(
                f"There is no parameter {setting.key!r} in {', '.join(m.name for m in targets)}."
                f"{hint} The parameters are: {', '.join(own) or 'none'}; and for descriptors: "
                f"{', '.join(shared)}."
            )


def is_used(
    setting: Setting, others: Sequence[Setting], method: type[Method], registry: Registry
) -> bool:
    names = _every_parameter([*others, setting], method, registry)
    return _applies(setting, method) and _matching(setting, names) is not None


def _hint(setting: Setting, methods: Sequence[type[Method]], registry: Registry) -> str:
    kinds = {kind for method in methods for kind in method.slots}
    owners = [s for s in registry.stages if s.kind in kinds and _matching(setting, s.parameters)]
    if owners:
        return f" It goes with {' or '.join(f'{s.kind}={s.name}' for s in owners)}."
    for method in methods:
        value = vars(method).get(setting.key)
        if isinstance(value, int | float | str) and setting.key not in ("name", *dir(Method)):
            return f" Annotate it: `{setting.key}: {type(value).__name__} = {value!r}`."
    return ""


def sweep(
    settings: Sequence[Setting], method: type[Method], registry: Registry
) -> Iterator[dict[str, Any]]:
    """Each combination of the values for this method. `ldc.k` wins over a plain `k`.

    The stages are chosen first, because they decide which other parameters there are.
    """
    for stages in _combinations(settings, method, method.slots):
        declared = _parameters(method.with_stages(stages, registry), registry)
        for values in _combinations(settings, method, declared.keys() - stages.keys()):
            for name, value in values.items():
                declared[name].validate(value)
            yield stages | values


def descriptor_values(settings: Sequence[Setting], registry: Registry) -> dict[str, Any]:
    """For a command that runs no method: one value for each of some descriptor settings."""
    known, values = _descriptor_parameters(registry), {}
    for setting in settings:
        name = _matching(setting, known)
        if name is None or setting.method or len(setting.values) > 1:
            raise HarnessError(
                f"--set {setting.key} is not one value of a descriptor setting."
                f"{'' if name else suggestion(setting.key, known)} They are: {', '.join(known)}."
            )
        values[name] = setting.values[0]
    return values


def _combinations(
    settings: Sequence[Setting], method: type[Method], names: Collection[str]
) -> Iterator[dict[str, Any]]:
    grid = {
        name: setting.values
        for setting in sorted(settings, key=lambda setting: setting.method is not None)
        if _applies(setting, method) and (name := _matching(setting, names))
    }
    for values in itertools.product(*grid.values()):
        yield dict(zip(grid, values, strict=True))


def _every_parameter(
    settings: Sequence[Setting], method: type[Method], registry: Registry
) -> set[str]:
    variants = {
        method.with_stages(values, registry) for values in sweep(settings, method, registry)
    }
    return {name for variant in variants for name in _parameters(variant, registry)}


def _parameters(method: type[Method], registry: Registry) -> dict[str, Parameter]:
    return {**_descriptor_parameters(registry), **parameters_of(method)}


def _descriptor_parameters(registry: Registry) -> dict[str, Parameter]:
    detectors = (stage for stage in registry.stages if stage.kind == "detector")
    own = {p.name: p for stage in detectors for p in detector_parameters(stage).values()}
    return {**own, **parameters_of(Extraction)}


def _applies(setting: Setting, method: type[Method]) -> bool:
    return setting.method is None or plain_name(setting.method) == plain_name(method.name)


def _matching(setting: Setting, names: Collection[str]) -> str | None:
    if setting.key in names:
        return setting.key
    return min(
        (name for name in names if plain_name(name) == plain_name(setting.key)), default=None
    )


def _parse(text: str | Setting) -> tuple[str, list[Any]]:
    if isinstance(text, Setting):
        return ".".join(filter(None, (text.method, text.key))), text.values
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
