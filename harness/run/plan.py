"""Resolving a request into runs, each with its identity."""

import shlex
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib.util import find_spec
from typing import Any

import numpy as np

from harness.data.loading import Benchmark
from harness.errors import HarnessError, HarnessWarning
from harness.extraction import Extraction
from harness.hashing import digest
from harness.method import Method
from harness.names import plain_name
from harness.parameters import parameters_of
from harness.plugin_errors import plugin_code
from harness.registry import Registered, Registry, method_version
from harness.run.settings import Setting, check_settings, sweep
from harness.store.records import Board, RunSpec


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
    if lacking := _lacking(method.cls):
        raise HarnessError(f"Cannot run {method.name}. {lacking}")
    return method


def _runnable(registry: Registry) -> list[Registered[Method]]:
    """Every method that can run, with a warning for each that cannot."""
    runnable = []
    for method in map(registry.method, sorted(entry.name for entry in registry.methods)):
        if lacking := _lacking(method.cls):
            warnings.warn(f"Skipping {method.name}. {lacking}", HarnessWarning, stacklevel=4)
        else:
            runnable.append(method)
    for plugin in registry.plugins:
        if plugin.error:
            message = f"Skipping the broken plugin {plugin.name}: {plugin.error}"
            warnings.warn(message, HarnessWarning, stacklevel=4)
    return runnable


def _lacking(method: type[Method]) -> str | None:
    missing = {m: spec for m, spec in method.requires.items() if not find_spec(m.split(".")[0])}
    command = shlex.join(["pip", "install", *dict.fromkeys(missing.values())])
    return f"It needs {', '.join(missing)}: run `{command}`." if missing else None


def validate_settings(settings: Sequence[Setting], methods: Sequence[Registered[Method]]) -> None:
    """Find a wrong key or value before any file is read."""
    check_settings(settings, [method.cls for method in methods])
    for method in methods:
        declared = {**parameters_of(Extraction), **parameters_of(method.cls)}
        for values in sweep(settings, method.cls):
            for name, value in values.items():
                declared[name].validate(value)


def plan_runs(
    benchmark: Benchmark,
    methods: Sequence[Registered[Method]],
    settings: Sequence[Setting],
    seed: int,
) -> list[RunSpec]:
    planned = [
        _spec(benchmark, method, values, seed)
        for method in methods
        for values in sweep(settings, method.cls)
    ]
    return list({spec.id: spec for spec in planned}.values())


def split_params(method: type[Method], params: Mapping[str, Any]) -> tuple[Method, Extraction]:
    """A method parameter that is named like a descriptor setting overrides that setting."""

    def having(cls: type) -> dict[str, Any]:
        return {name: params[name] for name in parameters_of(cls) if name in params}

    with plugin_code(f"Setting up {method.name}"):
        built = method(**having(method))
    return built, Extraction(**having(Extraction))


def board_of(benchmark: Benchmark) -> Board:
    samples = benchmark.samples
    first_views = np.unique(samples.specimens, return_index=True)[1]
    return Board(
        id=benchmark.board_id,
        dataset=benchmark.dataset,
        copy=benchmark.copy,
        classes=list(samples.classes),
        labels=samples.labels,
        specimens=samples.specimens,
        specimen_names=[benchmark.specimen_names[row] for row in first_views],
        paths=benchmark.paths,
        folds=[
            {role: rows.astype(np.int32) for role, rows in fold.roles().items()}
            for fold in benchmark.folds
        ],
    )


def _spec(
    benchmark: Benchmark, method: Registered[Method], values: Mapping[str, Any], seed: int
) -> RunSpec:
    protocol, version = benchmark.protocol, method_version(method)
    own_defaults = {name: p.default for name, p in parameters_of(method.cls).items()}
    defaults = {**benchmark.extraction.params, **own_defaults, **protocol.defaults}

    def resolved(overrides: Mapping[str, Any]) -> dict[str, Any]:
        built, extraction = split_params(method.cls, {**defaults, **overrides})
        return {**built.params, **extraction.params}

    params, usual = resolved(values), resolved({})
    overrides = any(params[name] != value for name, value in benchmark.extraction.params.items())
    figures = [asdict(figure) for figure in protocol.published if figure.method == method.name]
    comparable = benchmark.copy == "full" and not overrides
    built, extraction = split_params(method.cls, params)
    identity = (benchmark.board_id, protocol.name, protocol.metric, method.name, version, seed)
    return RunSpec(
        id=digest(*identity, built.params, extraction.key)[:16],
        method=method.name,
        method_version=version,
        protocol=protocol.name,
        metric=protocol.metric,
        params=params,
        changed=[name for name in params if params[name] != usual[name]],
        overrides_descriptors=overrides,
        seed=seed,
        published=figures[0] if figures and comparable else None,
    )
