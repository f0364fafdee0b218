"""`harness check`: a method on a few generated images, to tell its author what is wrong."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from harness._utils.errors import HarnessError, MethodError
from harness._utils.names import plain_name
from harness.data.loading import load_benchmark
from harness.data.synthetic import write_synthetic
from harness.features.files import fold_data
from harness.methods.detection import FEATURE_KINDS
from harness.methods.registry import Plugins, Registry, as_registry
from harness.methods.timing import Report
from harness.runs.plan import make_plan
from harness.runs.resources import Resources
from harness.runs.settings import Setting, Settings, parse_settings


@dataclass(frozen=True)
class Check:
    """`status` is "passed", "failed", or "skipped" after a failure that leaves nothing to check."""

    name: str
    status: str
    message: str


def check_method(
    method: str,
    *,
    settings: Settings = (),
    plugins: Plugins = (),
    timeout: float | None = None,
    report: Report | None = None,
) -> list[Check]:
    """Try a method on generated images, as `harness check` does. Nothing is stored or cached.

    Args:
        method: the name of a method, or of a stage, which is then tried in a method that uses it.
        settings, plugins, timeout: as for `evaluate`.
        report: is told of progress.

    Returns:
        Each check, with whether it passed, failed or was skipped, and why.
    """
    registry = as_registry(plugins)
    method, parsed = _with_host(method, parse_settings(settings), registry)
    with tempfile.TemporaryDirectory(prefix="harness-check-") as scratch:
        images = write_synthetic(Path(scratch, "images"), taxa=3, specimens=18, images=36)
        benchmark = load_benchmark(images, registry=registry)
        small = replace(benchmark.protocol, defaults={"step": 8, **registry.conventions.in_checks})
        plan = make_plan(
            method,
            replace(benchmark, protocol=small),
            settings=parsed,
            plugins=registry,
            resources=Resources(1, timeout),
        )
        task = plan.task("check", plan.only_run("check"), fold_data(benchmark, 0))
        try:
            answer = plan.resources.answer(replace(task, cache_folder=scratch), report)
        except MethodError as error:
            return [Check("runs", "failed", str(error))]
    return [Check(*outcome) for outcome in answer["checks"]]


def _with_host(name: str, settings: list[Setting], registry: Registry) -> tuple[str, list[Setting]]:
    stages = [stage for stage in registry.stages if plain_name(stage.name) == plain_name(name)]
    if not stages or any(plain_name(m.name) == plain_name(name) for m in registry.methods):
        return name, settings
    stage = stages[0]
    host = max(registry.methods, key=lambda m: (stage.kind in m.cls.slots, len(m.cls.slots)))
    if stage.kind not in FEATURE_KINDS and stage.kind not in host.cls.slots:
        raise HarnessError(f"No method has a slot for a {stage.kind}, which {stage.name} is.")
    key = "detectors" if stage.kind == "detector" else stage.kind
    return host.name, [*settings, Setting(None, key, [stage.name])]
