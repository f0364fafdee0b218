"""Finding a method, stage, dataset or metric by name among the plugins, and its code's version."""

import copy
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from harness.digests import ROUTINE_VERSIONS, routine_versions
from harness.errors import HarnessError
from harness.methods.dataset import Dataset
from harness.methods.extraction import (
    GIVEN,
    GRID,
    Describer,
    Detector,
    Extraction,
    detector_parameters,
    own_descriptor,
)
from harness.methods.hooks import Conventions
from harness.methods.method import Method
from harness.methods.parameters import parameters_of, tuned_values
from harness.methods.plugins import Plugin, installed_plugins, loose_plugin
from harness.methods.recipe import member_parameters, member_values
from harness.methods.stages import Slots, Stage
from harness.stats.answers import Metric
from harness.text import plain_name, suggestion

Provided = TypeVar("Provided", Method, Dataset)
_IDENTITY_VERSION = 2
"""Raised when run ids come to hold more, since a run under a former id may rest on anything."""


@dataclass(frozen=True)
class Registered(Generic[Provided]):
    cls: type[Provided]
    plugin: Plugin

    @property
    def name(self) -> str:
        return self.cls.name

    @property
    def summary(self) -> str:
        return (self.cls.__doc__ or "").strip().split("\n")[0]


class Registry:
    """The installed plugins, and any loose plugin `files`."""

    def __init__(self, files: Iterable[Path | str] = ()) -> None:
        self.files: list[Path] = []
        self.plugins = list(installed_plugins())
        self._add(files)

    def with_files(self, files: Iterable[Path | str]) -> "Registry":
        """These plugins and some more loose files. Nothing is loaded twice."""
        extended = copy.copy(self)
        extended._add(files)
        return extended

    def _add(self, files: Iterable[Path | str]) -> None:
        loaded = {file.resolve() for file in self.files}
        new = {Path(file).resolve(): Path(file).absolute() for file in files}
        new = {real: file for real, file in new.items() if real not in loaded}
        self.files = [*self.files, *new.values()]
        self.plugins = [*self.plugins, *map(loose_plugin, new)]
        self.methods = [Registered(cls, p) for p in self.plugins for cls in p.methods]
        self.datasets = [Registered(cls, p) for p in self.plugins for cls in p.datasets]
        self.stages = [stage for plugin in self.plugins for stage in plugin.stages]
        built_ins_first = sorted(self.plugins, key=lambda plugin: not plugin.built_in)
        self.metrics = [metric for plugin in built_ins_first for metric in plugin.metrics]
        self.conventions = Conventions.merged(c for p in built_ins_first for c in p.conventions)

    def method(self, name: str) -> Registered[Method]:
        return self._find("method", name, self.methods)

    def dataset(self, name: str) -> Registered[Dataset]:
        named = [each for each in self.datasets if not each.cls.takes_any_path]
        return self._find("dataset", name, named)

    def metric(self, name: str) -> Metric:
        known = [(metric, plugin) for plugin in self.plugins for metric in plugin.metrics]
        return known[self._position("metric", name, [(m.name, p) for m, p in known])][0]

    def stage(self, kind: str, name: str, *, also: Iterable[str] = ()) -> Stage:
        """`also` has other names that the caller takes, for the message."""
        known = [(s, p) for p in self.plugins for s in p.stages if s.kind == kind]
        return known[self._position(kind, name, [(s.name, p) for s, p in known], also)][0]

    def slots(self, preset: Slots, values: Mapping[str, Any]) -> dict[str, Stage]:
        """A method's `preset` stages, with those that `values` names in their place."""
        names = {kind: str(values.get(kind, stage.name)) for kind, stage in preset.items()}
        return {
            kind: stage if names[kind] == stage.name else self.stage(kind, names[kind])
            for kind, stage in preset.items()
        }

    def detectors(
        self, names: Iterable[str] | None = None, values: Mapping[str, Any] | None = None
    ) -> list[Detector]:
        """The named detectors with their `values`; by default the grid and every detector stage.

        They come in the order of their names, so the order of asking does not change a run.
        """
        if names is None:
            names = [GRID, *(stage.name for stage in self.stages if stage.kind == "detector")]
        chosen, describers = {}, self.describers(values or {})
        for name in names:
            detector = Detector(name)
            if plain_name(name) == GRID:
                detector = Detector(GRID, describers=describers)
            elif not detector.is_given:
                stage = self.stage("detector", name, also=(GRID, GIVEN))
                detector = Detector(stage.name, stage, _own_values(stage, values or {}), describers)
            chosen[detector.name] = detector
        return [chosen[name] for name in sorted(chosen)]

    def describers(self, values: Mapping[str, Any]) -> list[Describer]:
        """The descriptor stages that `values` names, in the order of their names."""
        names = parameters_of(Extraction)["descriptor"].value_in(values)
        stages = {
            self.stage("descriptor", n) for n in ([names] if isinstance(names, str) else names)
        }
        return [_describer(s, values) for s in sorted(stages, key=lambda s: s.name)]

    def current_version(self, method: str, params: Mapping[str, Any], like: str = "") -> str | None:
        """The version that a run with these params would have now. None if it cannot run here.

        `like` is a stored run's version, which names what the harness added to the method's work.
        """
        added = re.findall(r" then:(\w+)\.", like)
        try:
            return stored_version(self, self.method(method), params, added)
        except (HarnessError, TypeError, AttributeError, KeyError):
            return None  # an imported run may hold any values

    def _find(
        self, kind: str, name: str, known: list[Registered[Provided]]
    ) -> Registered[Provided]:
        return known[self._position(kind, name, [(entry.name, entry.plugin) for entry in known])]

    def _position(
        self, kind: str, name: str, known: list[tuple[str, Plugin]], also: Iterable[str] = ()
    ) -> int:
        matches = [i for i, (own, _) in enumerate(known) if plain_name(own) == plain_name(name)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            rivals = " and ".join(f"{known[i][1].name} ({known[i][1].origin})" for i in matches)
            raise HarnessError(
                f"The {kind} name {name!r} is claimed by the plugins {rivals}. "
                "Uninstall or rename one."
            )
        names = sorted({own for own, _ in known} | set(also))
        plural = f"{kind[:-1]}ies" if kind.endswith("y") else f"{kind}s"
        message = (
            f"There is no {kind} {name!r}.{suggestion(name, names)} "
            f"The {plural} are: {', '.join(names)}."
        )
        for plugin in self.plugins:
            if plugin.error:
                message += f"\nThe plugin {plugin.name} did not load: {plugin.error}"
        raise HarnessError(message)


def _own_values(stage: Stage, values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: p.value_in(values) for key, p in detector_parameters(stage).items()}


def _describer(stage: Stage, values: Mapping[str, Any]) -> Describer:
    own = _own_values(stage, values)
    if stage.check:
        stage.check(own)
    return Describer(stage, own)


def as_registry(plugins: "Plugins") -> Registry:
    return plugins if isinstance(plugins, Registry) else Registry(plugins)


Plugins = Iterable[Path | str] | Registry
"""Loose plugin files, or a registry that has them loaded."""


def method_version(method: Registered[Method]) -> str:
    """Changes whenever the code behind the method's results does."""
    own = str(method.cls.version)
    if not method.plugin.built_in:
        own += f"+{method.plugin.source_hash}"
    shared = sorted(routine_versions(*method.cls.routines).items())
    return " ".join([own, *(f"{routine}.{number}" for routine, number in shared)])


def stored_version(
    registry: Registry,
    method: Registered[Method],
    params: Mapping[str, Any],
    added: Iterable[str] = (),
) -> str:
    """What a stored run's version must be, for it not to be outdated.

    `added` are the routines through which the harness takes the method's scores.
    """
    then = "".join(f" then:{name}.{number}" for name, number in routine_versions(*added).items())
    return f"{run_version(registry, method, params)} identity.{_IDENTITY_VERSION}{then}"


def run_version(registry: Registry, method: Registered[Method], params: Mapping[str, Any]) -> str:
    """The method's version, with those of the stages and members that these params bring in."""

    def every(name: str, default: Any) -> list[Any]:
        value = params.get(name, default)
        return tuned_values(value) or [value]

    routines, declared = method.cls.routines, set(parameters_of(method.cls))
    stages: list[Stage] = []
    for kind, preset in method.cls.slots.items():
        for name in every(kind, preset.name):
            stages.append(registry.slots({kind: preset}, {kind: name})[kind])
            declared |= set(stages[-1].parameters)
    if "descriptor" in params and "descriptors" in routines and not own_descriptor(declared):
        for names in every("descriptor", None):
            stages += [each.stage for each in registry.describers({"descriptor": names})]
    # The params already name a built-in stage, so only a later version of it is added here.
    codes = {s.code for s in stages if s.version > 1 or s.source_hash or {*s.uses} - {*routines}}
    for names in every("detectors", ()):
        for detector in registry.detectors(names):
            if detector.stage:
                codes.add(detector.stage.code)
            elif detector.is_given:
                codes.add(f"given.{ROUTINE_VERSIONS['given']}")
    if every("subject", "image") != ["image"] and "images" in routines:
        codes.add(f"segmentation.{ROUTINE_VERSIONS['segmentation']}")
    passed_on = {"detectors", "subject", "descriptor"} - ({"descriptor"} & declared)
    inherited = {name: params[name] for name in passed_on if name in params}
    for parameter in member_parameters(method.cls):
        for value in every(parameter.name, parameter.default):
            for label, name in parameter.validate(value).names:
                own = inherited | member_values(params, label)
                codes.add(f"{label}({run_version(registry, registry.method(name), own)})")
    return " ".join([method_version(method), *sorted(codes)])
