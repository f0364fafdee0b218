"""Which runs were made by code that has changed since."""

import json
from collections.abc import Mapping, Sequence
from functools import cache

from harness.methods.registry import Registry
from harness.store.records import MISREAD, Run, RunSpec


def outdated_ids(
    runs: Sequence[Run], versions: Mapping[str, str], registry: Registry | None
) -> set[str]:
    """For code that is not installed, the version that ran last stands for the current one."""

    @cache
    def installed(method: str, params: str) -> str | None:
        return registry.current_version(method, json.loads(params)) if registry else None

    own = [run for run in runs if "external" not in run.spec.marks]
    own.sort(key=lambda run: max((fold.finished for fold in run.folds), default=""))
    latest = {_code(run.spec): run.spec.method_version for run in own}

    def current(spec: RunSpec) -> str:
        return (
            versions.get(spec.method)
            or installed(spec.method, json.dumps(spec.params, sort_keys=True))
            or latest[_code(spec)]
        )

    return {
        run.id
        for run in own
        if run.spec.method_version != current(run.spec) or MISREAD in run.spec.marks
    }


def _code(spec: RunSpec) -> tuple[str, ...]:
    """A parameter that is a name may choose a stage plugin, which has a version of its own."""
    names = [name for name in sorted(spec.changed) if isinstance(spec.params[name], str)]
    return (spec.method, *(f"{name}={spec.params[name]}" for name in names))
