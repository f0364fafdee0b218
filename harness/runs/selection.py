"""From the names after `--method` to the methods that can run here."""

import shlex
import warnings
from collections.abc import Sequence
from importlib.util import find_spec

from harness._utils.errors import HarnessError, HarnessWarning
from harness._utils.names import plain_name
from harness.methods.method import Method
from harness.methods.recipe import member_parameters
from harness.methods.registry import Registered, Registry


def find_methods(names: str | Sequence[str], registry: Registry) -> list[Registered[Method]]:
    """The methods in a comma-separated list. `all` stands for every one."""
    joined = names if isinstance(names, str) else ",".join(names)
    listed = [name.strip() for name in joined.split(",") if name.strip()]
    if not listed:
        raise HarnessError("No method is named. `harness methods` lists them.")
    found = []
    for name in listed:
        found += _runnable(registry) if plain_name(name) == "all" else [_named(name, registry)]
    return list({method.name: method for method in found}.values())


def _named(name: str, registry: Registry) -> Registered[Method]:
    method = registry.method(name)
    refuse_if_lacking(method.cls)
    return method


def refuse_if_lacking(method: type[Method]) -> None:
    if lacking := _lacking(method):
        raise HarnessError(f"Cannot run {method.name}. {lacking}")


def _runnable(registry: Registry) -> list[Registered[Method]]:
    """Every method that can run, with a warning for each that cannot."""
    runnable = []
    for method in map(registry.method, sorted(entry.name for entry in registry.methods)):
        if lacking := lacking_for(method.name, registry):
            warnings.warn(f"Skipping {method.name}. {lacking}", HarnessWarning, stacklevel=4)
        else:
            runnable.append(method)
    for plugin in registry.plugins:
        if plugin.error:
            message = f"Skipping the broken plugin {plugin.name}: {plugin.error}"
            warnings.warn(message, HarnessWarning, stacklevel=4)
    return runnable


def lacking_for(name: str, registry: Registry) -> str | None:
    """What to install before a method can run with its usual members, if anything."""
    method = registry.method(name).cls
    members = (held for p in member_parameters(method) for _, held in p.value_in({}).names)
    known = {entry.name for entry in registry.methods}  # a wrong name is reported when it runs
    family = [method, *(registry.method(held).cls for held in members if held in known)]
    return next(filter(None, map(_lacking, family)), None)


def _lacking(method: type[Method]) -> str | None:
    missing = {m: spec for m, spec in method.requires.items() if not find_spec(m.split(".")[0])}
    command = shlex.join(["pip", "install", *dict.fromkeys(missing.values())])
    return f"It needs {', '.join(missing)}: run `{command}`." if missing else None
