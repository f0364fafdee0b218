"""Import paths that have moved, and names in them that have changed.

A moved module is made when it is first imported, from the names in its new homes.
"""

import importlib
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MOVED = {
    "harness.cache": ["state.cache"],
    "harness.catalogue": ["discovery.catalogue"],
    "harness.container": ["state.container"],
    "harness.data.samples": ["contracts.samples"],
    "harness.dataset": ["contracts.dataset", "contracts.samples"],
    "harness.detection": ["contracts.detection"],
    "harness.drawing": ["_utils.drawing"],
    "harness.errors": ["_utils.errors"],
    "harness.estimators": ["state.estimators"],
    "harness.extraction": ["contracts.extraction"],
    "harness.files": ["_utils.files"],
    "harness.footprint": ["contracts.footprint"],
    "harness.hashing": ["_utils.hashing"],
    "harness.hooks": ["contracts.hooks"],
    "harness.images": ["contracts.images"],
    "harness.method": ["contracts.method"],
    "harness.models": ["discovery.fitted"],
    "harness.names": ["_utils.names"],
    "harness.parallel": ["_utils.parallel"],
    "harness.parameters": ["contracts.parameters"],
    "harness.plugin_errors": ["_utils.plugin_errors"],
    "harness.plugin_sources": ["_utils.plugin_sources"],
    "harness.plugins": ["discovery.plugins"],
    "harness.registry": ["discovery.registry"],
    "harness.run.resources": ["workers.resources"],
    "harness.run.task": ["workers.task", "features.files"],
    "harness.run.views": ["features.views", "features.sources"],
    "harness.stages": ["contracts.stages"],
    "harness.tuning": ["contracts.tuning", "stats.dealing"],
    "harness.versions": ["state.versions"],
    "harness.workspace": ["contracts.workspace"],
}
RENAMED = {
    "harness.store.records": {"Stage": "Phase"},
    "harness.versions": {
        "STAGE_VERSIONS": "ROUTINE_VERSIONS",
        "stage_versions": "routine_versions",
    },
}


def renamed_in(module: str) -> Callable[[str], Any]:
    """A `__getattr__` that gives the module its former names."""

    def former(name: str) -> Any:
        if name not in RENAMED.get(module, {}):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return getattr(sys.modules[module], RENAMED[module][name])

    return former


class _MovedModules:
    """A finder and a loader, as `sys.meta_path` takes them."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        for home in MOVED[module.__name__]:
            names = vars(importlib.import_module(f"harness.{home}"))
            vars(module).update({name: names[name] for name in names if not name.startswith("_")})
        vars(module)["__getattr__"] = renamed_in(module.__name__)


def install() -> None:
    sys.meta_path.append(_MovedModules())
