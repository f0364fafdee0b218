"""`--set key=value`: parsing it, finding the parameter that it means, and sweeping its values."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from harness import limits
from harness.digests import digest
from harness.errors import HarnessError
from harness.methods.extraction import (
    FEATURE_KINDS,
    Extraction,
    detector_parameters,
    own_descriptor,
)
from harness.methods.method import Method, parameters_with
from harness.methods.parameters import Parameter, parameters_of
from harness.methods.recipe import Members, Recipe, member_parameters
from harness.methods.registry import Registry
from harness.methods.stages import Stage
from harness.text import plain_name, suggestion

# Possessive, or a mistake after many values with spaces would be tried in every possible way.
_VALUE = r"\s*+(\[[^\[\]]*+\]|[^,\[\]]++)\s*+"


@dataclass(frozen=True)
class Setting:
    """`method` is what stands before the key's dot, if anything. Several `values` are a sweep."""

    method: str | None
    key: str
    values: list[Any]

    @property
    def name(self) -> str:
        return f"{self.method}.{self.key}" if self.method else self.key

    @property
    def address(self) -> tuple[str, ...]:
        """The parts of its name, as they are compared."""
        return tuple(map(plain_name, self.name.split(".")))


Settings = Mapping[str, Any] | Iterable[str | Setting] | str
"""A value for each key, or texts as `--set` takes them."""


def parse_settings(settings: Settings) -> list[Setting]:
    if isinstance(settings, Mapping):
        pairs = [(key, [value]) for key, value in settings.items()]
    else:
        pairs = [_parse(item) for item in ([settings] if isinstance(settings, str) else settings)]
    limits.SETTINGS.check(len(pairs), "The run")
    limits.NESTING.nested(lambda: pairs, "A setting")
    parsed: dict[tuple[str, ...], Setting] = {}
    for name, values in pairs:
        method, _, key = name.rpartition(".")
        setting = Setting(method or None, key, values)
        if parsed.setdefault(setting.address, setting) != setting:
            raise HarnessError(f"--set gives {name} twice. To try several values: {name}=a,b")
    return list(parsed.values())


def _parse(text: str | Setting) -> tuple[str, list[Any]]:
    if isinstance(text, Setting):
        return text.name, text.values
    key, _, values = text.partition("=")
    limits.SETTING_LENGTH.check(len(text), f"--set {key[:40]}")
    if not key.strip() or "=" in values or not re.fullmatch(f"{_VALUE}(,{_VALUE})*", values):
        raise HarnessError(
            f"--set {text} is not key=value. Write KEY=5 for a value, KEY=5,10 for a sweep or "
            "KEY=[16,24] for a list, and repeat --set for each key."
        )
    return key.strip(), [_value(item.strip()) for item in re.findall(_VALUE, values)]


def _value(text: str) -> Any:
    if text.startswith("["):
        return [_value(item.strip()) for item in text[1:-1].split(",") if item.strip()]
    return None if text == "none" else text


Trail = tuple[str, ...]
"""The name of a run's method, then the labels of the members that lead to one inside it."""

Chosen = dict[str, Setting]
"""The setting that holds for each key of `make_recipe`."""


class Sweeper:
    """Turns settings into recipes, and remembers which ones were of use.

    A plain key reaches every method and member that has it. Names before the key pick a method, a
    member or a stage, and the setting with the most names wins. A value in `preferred` counts
    where a parameter accepts it and no setting gives another.

    Attributes:
        acted: the addresses of the settings that bear on some recipe.
    """

    def __init__(
        self,
        settings: Sequence[Setting],
        registry: Registry,
        preferred: Mapping[str, Any] | None = None,
    ) -> None:
        self._settings, self._registry, self._preferred = settings, registry, preferred or {}
        self._for_descriptors = descriptor_parameters(registry)
        self._runs = 0
        self._met: dict[Trail, tuple[type[Method], set[str]]] = {}
        self._reasons: dict[tuple[str, ...], str] = {}
        """For each setting that names a parameter: why it is of no use, should it not act."""
        self.acted: set[tuple[str, ...]] = set()

    def sweep(self, method: type[Method], seeds: int = 1) -> list[Chosen]:
        """Each combination of the values. Stages change slowest: they bring other parameters."""
        combinations = list(self._combinations(method, self._settings, seeds))
        self._runs += len(combinations) * seeds
        return combinations

    def recipes(
        self, combinations: Iterable[Chosen], build: Callable[[dict[str, Any]], Recipe]
    ) -> list[Recipe]:
        """The distinct ones. A value that has no effect is left out, so it makes no other run."""
        found = {}
        for chosen in combinations:
            recipe = build(_values(chosen))
            idle = {key: reason for key in chosen if (reason := recipe.why_idle(key))}
            self._reasons |= {chosen[key].address: reason for key, reason in idle.items()}
            acting = {key: setting for key, setting in chosen.items() if key not in idle}
            self.acted |= {setting.address for setting in acting.values()}
            recipe = build(_values(acting)) if idle else recipe
            found[digest(recipe.identity)] = recipe
        return list(found.values())

    def refuse_unknown(self, settings: Iterable[Setting]) -> None:
        """Once every method has been swept: a setting that none of them has is a mistake."""
        for setting in settings:
            if setting.address not in self._reasons:
                raise HarnessError(self._why_unknown(setting))

    def refuse_idle(self, settings: Iterable[Setting]) -> None:
        """Once every recipe has been made: so is one that bears on none of them."""
        for setting in settings:
            if setting.address not in self.acted:
                raise HarnessError(
                    f"Setting {setting.name} has no effect here: {self._reasons[setting.address]}. "
                    "Leave it out, or choose a method and settings that use it."
                )

    def _combinations(
        self, method: type[Method], settings: Sequence[Setting], repeats: int
    ) -> Iterator[Chosen]:
        """`repeats` is the product of the seeds and of the sweeps that are already under way."""
        chosen = self._chosen(method, (method.name,), settings)
        sizes = {setting.address: len(setting.values) for setting in chosen.values()}
        limits.RUNS.check(self._runs + repeats * math.prod(sizes.values()), "The sweep")
        if (swept := next((each for each in chosen.values() if each.values[1:]), None)) is None:
            yield chosen
            return
        for value in swept.values:
            fixed = [replace(s, values=[value]) if s is swept else s for s in settings]
            yield from self._combinations(method, fixed, repeats * len(swept.values))

    def _chosen(self, method: type[Method], trail: Trail, settings: Sequence[Setting]) -> Chosen:
        """For the stages and the members that each setting's first value names."""
        limits.MEMBERS.check(len(trail), f"{' > '.join(trail[:4])} > ...")
        kinds = {kind: parameters_of(method)[kind] for kind in method.slots}
        chosen = self._take(kinds, trail, settings)
        own = parameters_with(method, self._registry.slots(method.slots, _values(chosen)))
        self._met.setdefault(trail, (method, set()))[1].update(own)
        chosen |= self._take({**self._for_descriptors, **own}, trail, settings)
        for name, value in self._preferred.items():
            if name in own and own[name].accepts(value):
                chosen.setdefault(name, Setting(None, name, [value]))
        if "descriptor" in chosen and not own_descriptor(own):
            for describer in self._registry.describers(_values(chosen)):
                chosen |= self._take(_short_names(describer.stage, own), trail, settings)
        for parameter in member_parameters(method):
            for label, name in parameter.value_in(_values(chosen)).names:
                inner = self._chosen(self._registry.method(name).cls, (*trail, label), settings)
                chosen |= {f"{label}.{key}": setting for key, setting in inner.items()}
        return chosen

    def _take(
        self, declared: Mapping[str, Parameter], trail: Trail, settings: Sequence[Setting]
    ) -> Chosen:
        winners: Chosen = {}
        for setting in sorted(settings, key=lambda setting: len(setting.address)):
            if parameter := _meant(setting, trail, declared):
                rival = winners.get(parameter.name)
                if rival and len(rival.address) == len(setting.address):
                    raise HarnessError(
                        f"{rival.name} and {setting.name} are one parameter. Set one."
                    )
                self._reasons[setting.address] = "another setting of that parameter wins over it"
                winners[parameter.name] = setting
        for name, setting in winners.items():
            declared[name].validate(setting.values[0])
        return winners

    def _why_unknown(self, setting: Setting) -> str:
        owners = setting.address[:-1]
        targets = [
            (method, names)
            for trail, (method, names) in self._met.items()
            if any(_ends_with((*trail, *kind), owners) for kind in [(), *zip(method.slots)])
        ]
        if not targets:
            return (
                f"--set {setting.name} names a method that is not in this run. "
                f"The run has: {', '.join(map('.'.join, self._met))}."
            )
        methods = list(dict.fromkeys(method for method, _ in targets))
        shared = list(parameters_of(Extraction))
        own = sorted({name for _, names in targets for name in names} - {*self._for_descriptors})
        key = setting.name if owners and owners[-1] in methods[0].slots else setting.key
        hint = _hint(setting, methods, self._registry) if key == setting.key else ""
        return (
            f"There is no parameter {key!r} in {', '.join(m.name for m in methods)}."
            f"{hint or suggestion(setting.key, own + shared)} The parameters are: "
            f"{', '.join(own) or 'none'}; and for descriptors: {', '.join(shared)}."
        )


def _values(chosen: Chosen) -> dict[str, Any]:
    return {key: setting.values[0] for key, setting in chosen.items()}


def descriptor_parameters(registry: Registry) -> dict[str, Parameter]:
    """The descriptor settings, and the parameters of every detector and descriptor stage."""
    stages = (stage for stage in registry.stages if stage.kind in FEATURE_KINDS)
    own = {p.name: p for stage in stages for p in detector_parameters(stage).values()}
    return {**own, **parameters_of(Extraction)}


def descriptor_values(settings: Sequence[Setting], registry: Registry) -> dict[str, Any]:
    """For a command that runs no method: one value for each of some descriptor settings."""
    known, values = descriptor_parameters(registry), {}
    for setting in settings:
        parameter = _meant(replace(setting, method=None), (), known)
        if parameter is None or setting.method or len(setting.values) > 1:
            near = "" if parameter else suggestion(setting.key, known)
            raise HarnessError(
                f"--set {setting.key} is not one value of a descriptor setting.{near} "
                f"They are: {', '.join(known)}."
            )
        values[parameter.name] = setting.values[0]
    return values


def _short_names(stage: Stage, taken: Mapping[str, Parameter]) -> dict[str, Parameter]:
    """A chosen descriptor's parameters go without its name too, where no other has theirs."""
    return {
        parameter.name: replace(parameter, aliases=(name,))
        for name, parameter in detector_parameters(stage).items()
        if name not in taken and name not in parameters_of(Extraction)
    }


def _meant(setting: Setting, trail: Trail, declared: Mapping[str, Parameter]) -> Parameter | None:
    """The parameter of the method at `trail` that the setting names. The exact case wins."""
    matches = [
        (name, parameter)
        for parameter in declared.values()
        for name in parameter.names
        if name.count(".") < len(setting.address)
        and _ends_with((*trail, *name.split(".")), setting.address)
    ]
    if not matches:
        return None
    name, parameter = min(matches, key=lambda m: (m[0].split(".")[-1] != setting.key, m[0]))
    if "." in parameter.name and "." not in name:
        both = " or ".join(own for own in declared if own.endswith(f".{name}"))
        raise HarnessError(f"Two stages of {trail[-1]} have a parameter {name}. Set {both}.")
    is_for_the_run = parameter.annotation is Members and len(trail) > 1 and not setting.method
    return None if is_for_the_run else parameter


def _ends_with(names: Sequence[str], ending: tuple[str, ...]) -> bool:
    return not ending or tuple(map(plain_name, names[-len(ending) :])) == ending


def _hint(setting: Setting, methods: Sequence[type[Method]], registry: Registry) -> str:
    kinds = {"descriptor", *(kind for method in methods for kind in method.slots)}
    owners = [
        f"{stage.kind}={stage.name}"
        for stage in registry.stages
        if stage.kind in kinds and plain_name(setting.key) in map(plain_name, stage.parameters)
    ]
    if owners:
        return f" It goes with {' or '.join(owners)}."
    for method in methods:
        value = vars(method).get(setting.key)
        if isinstance(value, int | float | str) and setting.key not in ("name", *dir(Method)):
            return f" Annotate it: `{setting.key}: {type(value).__name__} = {value!r}`."
    return ""
