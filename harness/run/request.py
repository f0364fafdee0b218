"""What a command asks for, checked and resolved into runs before any of them starts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness._utils.errors import HarnessError
from harness.data.loading import Benchmark, as_benchmark
from harness.discovery.registry import Registry
from harness.features.files import FoldData
from harness.run.plan import Planned, plan_runs
from harness.run.selection import find_methods
from harness.run.settings import Settings, check_settings, parse_settings
from harness.state.cache import Cache
from harness.store.results import Store
from harness.workers.resources import Resources
from harness.workers.task import Job, Task


@dataclass(frozen=True)
class Request:
    benchmark: Benchmark
    registry: Registry
    runs: list[Planned]
    folds: set[int]
    resources: Resources

    def to_do(self, store: Store, force: bool = False) -> list[tuple[Planned, int]]:
        """The folds that the store lacks, or all that are asked for."""

        def finished(planned: Planned) -> set[int]:
            run = None if force else store.get(planned.spec.id)
            return {result.fold for result in run.folds} if run else set()

        return [(run, fold) for run in self.runs for fold in sorted(self.folds - finished(run))]

    def only_run(self, command: str) -> Planned:
        if len(self.runs) > 1:
            raise HarnessError(
                f"{command} takes one method with one value for each setting, and this makes "
                f"{len(self.runs)} runs. Name one{', or add --tune' * (command == 'train')}."
            )
        return self.runs[0]

    def task(self, run: Planned, data: FoldData, job: Job = "evaluate", file: str = "") -> Task:
        return Task(
            method=run.spec.method,
            method_version=run.spec.method_version,
            params=run.spec.params,
            seed=run.spec.seed,
            data=data,
            plugin_files=[str(path) for path in self.registry.files],
            cache_folder=str(Cache().folder),
            job=job,
            candidates=run.candidates,
            device=self.resources.device,
            file=file,
        )


def make_request(
    method: str | Sequence[str],
    dataset: str | Path | Benchmark,
    *,
    folds: Iterable[int] | None = None,
    settings: Settings = (),
    seed: int = 0,
    tune: bool = False,
    plugins: Iterable[Path | str] | Registry = (),
    resources: Resources | None = None,
    **loading: Any,
) -> Request:
    """`loading` has the options of `load_benchmark`."""
    if not 0 <= seed < 2**32:
        raise HarnessError(f"--seed must be from 0 to {2**32 - 1}.")
    resources = resources or Resources()
    registry = plugins if isinstance(plugins, Registry) else Registry(plugins)
    methods, parsed = find_methods(method, registry), parse_settings(settings)
    check_settings(parsed, [each.cls for each in methods], registry)
    dataset = as_benchmark(dataset, registry, resources.jobs, **loading)
    existing = set(range(len(dataset.folds)))
    wanted = set(folds or ()) or existing
    if wanted - existing:
        raise HarnessError(
            f"There is no fold {min(wanted - existing)}. This copy of {dataset.dataset} has "
            f"folds 0 to {max(existing)}."
        )
    runs = plan_runs(
        dataset, methods, parsed, registry, seed=seed, tune=tune, device=resources.device
    )
    return Request(dataset, registry, runs, wanted, resources)
