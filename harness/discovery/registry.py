"""Finding a method or a dataset by name among the plugins."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from harness._utils.errors import HarnessError
from harness._utils.names import plain_name, suggestion
from harness.contracts.dataset import Dataset
from harness.contracts.detection import choose_detectors
from harness.contracts.method import Method
from harness.contracts.parameters import tuned_values
from harness.contracts.stages import Stage
from harness.discovery.plugins import Plugin, load_plugins
from harness.state.versions import stage_versions

Provided = TypeVar("Provided", Method, Dataset)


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
        self.files = [Path(file).absolute() for file in files]
        self.plugins = list(load_plugins(self.files))
        self.methods = [Registered(cls, p) for p in self.plugins for cls in p.methods]
        self.datasets = [Registered(cls, p) for p in self.plugins for cls in p.datasets]
        self.stages = [stage for plugin in self.plugins for stage in plugin.stages]

    def method(self, name: str) -> Registered[Method]:
        return self._find("method", name, self.methods)

    def dataset(self, name: str) -> Registered[Dataset]:
        named = [each for each in self.datasets if not each.cls.takes_any_path]
        return self._find("dataset", name, named)

    def stage(self, kind: str, name: str, *, also: Iterable[str] = ()) -> Stage:
        """`also` has other names that the caller takes, for the message."""
        known = [(s, p) for p in self.plugins for s in p.stages if s.kind == kind]
        return known[self._position(kind, name, [(s.name, p) for s, p in known], also)][0]

    def current_version(self, method: str, params: Mapping[str, Any]) -> str | None:
        """The version that a run with these params would have now. None if it cannot run here."""
        try:
            return run_version(self, self.method(method), params)
        except HarnessError:
            return None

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


def method_version(method: Registered[Method]) -> str:
    """Changes whenever the code behind the method's results does."""
    own = str(method.cls.version)
    if not method.plugin.built_in:
        own += f"+{method.plugin.source_hash}"
    shared = sorted(stage_versions(*method.cls.stages).items())
    return " ".join([own, *(f"{stage}.{number}" for stage, number in shared)])


def run_version(registry: Registry, method: Registered[Method], params: Mapping[str, Any]) -> str:
    """The method's version, with those of the stages that these params bring in."""

    def every(name: str, default: Any) -> list[Any]:
        value = params.get(name, default)
        return tuned_values(value) or [value]

    codes = set()
    for kind, usual in method.cls.slots.items():
        for name in every(kind, usual.name):
            stage = usual if name == usual.name else registry.stage(kind, name)
            # Its name is in the params, so its code may say nothing that is not said already.
            if stage.version > 1 or stage.source_hash or set(stage.uses) - set(method.cls.stages):
                codes.add(stage.code)
    for names in every("detectors", ()):
        codes |= {d.stage.code for d in choose_detectors(names, {}, registry) if d.stage}
    if every("subject", "image") != ["image"] and "images" in method.cls.stages:
        codes.add(f"segmentation.{stage_versions('segmentation')['segmentation']}")
    return " ".join([method_version(method), *sorted(codes)])
