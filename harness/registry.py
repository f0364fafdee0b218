"""Finding a method or a dataset by name among the plugins."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from harness.dataset import Dataset
from harness.errors import HarnessError
from harness.method import Method
from harness.names import plain_name, suggestion
from harness.plugins import Plugin, load_plugins
from harness.versions import stage_versions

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

    def method(self, name: str) -> Registered[Method]:
        return self._find("method", name, self.methods)

    def dataset(self, name: str) -> Registered[Dataset]:
        return self._find("dataset", name, self.datasets)

    def current_version(self, method: str, params: Mapping[str, Any]) -> str | None:
        """The version that a run with these params would have now. None if it cannot run here."""
        try:
            return method_version(self.method(method))
        except HarnessError:
            return None

    def _find(
        self, kind: str, name: str, known: list[Registered[Provided]]
    ) -> Registered[Provided]:
        matches = [entry for entry in known if plain_name(entry.name) == plain_name(name)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            rivals = " and ".join(f"{m.plugin.name} ({m.plugin.origin})" for m in matches)
            raise HarnessError(
                f"The {kind} name {name!r} is claimed by the plugins {rivals}. "
                "Uninstall or rename one."
            )
        names = sorted({entry.name for entry in known})
        message = (
            f"There is no {kind} {name!r}.{suggestion(name, names)} "
            f"The {kind}s are: {', '.join(names)}."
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
