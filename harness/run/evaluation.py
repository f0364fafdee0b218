"""The main job: run methods on a dataset and store each fold as it finishes."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from harness.cache import Cache, size_cap
from harness.data.loading import Benchmark, load_benchmark
from harness.errors import HarnessError, HarnessWarning
from harness.registry import Registry
from harness.run.executor import execute, share_cores
from harness.run.observer import Observer
from harness.run.plan import board_of, find_methods, plan_runs, validate_settings
from harness.run.settings import Settings, parse_settings
from harness.run.task import Task, fold_data, scoring_order
from harness.store.records import ClassScores, FoldResult, Run, RunSpec, Stage
from harness.store.results import Store


def evaluate(
    method: str | Sequence[str],
    dataset: str,
    *,
    data: Path | str | None = None,
    protocol: str | None = None,
    specimen: str | None = None,
    folds: Iterable[int] | None = None,
    settings: Settings = (),
    seed: int = 0,
    jobs: int | None = None,
    timeout: float | None = None,
    force: bool = False,
    plugins: Iterable[Path | str] = (),
    db: Path | str | None = None,
    observer: Observer | None = None,
) -> list[Run]:
    """Do what `harness run` does. Folds that are already stored are not run again.

    Bad input raises `HarnessError`. A method that fails does not: its run has the status "failed".
    """
    _check_options(seed, jobs, timeout)
    observer = observer or Observer()
    registry = Registry(plugins)
    methods, parsed = find_methods(method, registry), parse_settings(settings)
    validate_settings(parsed, methods)
    benchmark = load_benchmark(
        dataset, data=data, protocol=protocol, specimen=specimen, registry=registry
    )
    wanted = _fold_numbers(benchmark, folds)
    specs = plan_runs(benchmark, methods, parsed, seed)
    store = Store(db)
    store.database.prepare()
    to_do = [
        (spec, fold)
        for spec in specs
        for fold in sorted(wanted if force else wanted - _finished(store, spec))
    ]
    observer.planned(benchmark, len(to_do))
    errors = (
        _work_through(to_do, benchmark, registry, store, observer, jobs, timeout) if to_do else {}
    )
    runs = []
    for spec in specs:
        run = store.find(spec.id)
        cached = all(other.id != spec.id for other, _ in to_do)
        runs.append(replace(run, errors=run.errors | errors.get(spec.id, {}), cached=cached))
    return runs


def _work_through(
    to_do: list[tuple[RunSpec, int]],
    benchmark: Benchmark,
    registry: Registry,
    store: Store,
    observer: Observer,
    jobs: int | None,
    timeout: float | None,
) -> dict[str, dict[int, str]]:
    """Run and store the folds. Returns the errors, by run id and fold."""
    from joblib import cpu_count  # it knows a container's limits, but is slow to import

    board, cache = board_of(benchmark), Cache()
    errors: dict[str, dict[int, str]] = {}
    warned: set[str] = set()

    def tasks() -> Iterator[tuple[int, Task]]:
        files = [str(file) for file in registry.files]
        for number, (spec, fold) in enumerate(to_do):
            if spec.id in errors:
                observer.skipped(spec, fold)
                continue
            data = fold_data(benchmark, fold)
            yield (
                number,
                Task(
                    spec.method,
                    spec.method_version,
                    spec.params,
                    spec.seed,
                    data,
                    files,
                    str(cache.folder),
                ),
            )

    workers, threads = share_cores(jobs or cpu_count(), len(to_do))
    events = execute(tasks(), workers=workers, threads=threads, timeout=timeout)
    with cache.in_use(), closing(events):
        for event in events:
            spec, fold = to_do[event.key]
            if event.kind == "started":
                observer.progress(spec, fold, "starting", 0, None)
            elif event.kind == "progress":
                observer.progress(spec, fold, *event.content)
            elif event.kind == "warning" and event.content not in warned:
                warned.add(event.content)
                warnings.warn(event.content, HarnessWarning, stacklevel=3)
            elif event.kind == "refused":
                raise HarnessError(event.content)
            elif event.kind == "failed":
                errors.setdefault(spec.id, {})[fold] = event.content
                store.add_failure(spec, board, fold, event.content)
                observer.failed(spec, fold, event.content)
            elif event.kind == "done":
                result, scores = _fold_result(benchmark, fold, event.content)
                store.add_fold(spec, board, result, scores)
                observer.finished(Run(spec, board, [result]))
                cache.prune()
    cache.prune()
    return errors


def _fold_result(
    benchmark: Benchmark, fold: int, answer: dict[str, Any]
) -> tuple[FoldResult, ClassScores]:
    values = answer["scores"][np.argsort(scoring_order(benchmark, fold))]
    classes = np.unique(benchmark.samples.labels[benchmark.folds[fold].train])
    result = FoldResult(
        fold=fold,
        predicted=classes[values.argmax(axis=1)],
        seconds=answer["seconds"],
        peak_bytes=answer["peak_bytes"],
        stages=[Stage(**stage) for stage in answer["stages"]],
        choices=answer["choices"],
        provenance=answer["provenance"],
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
    )
    return result, ClassScores(classes, values)


def _finished(store: Store, spec: RunSpec) -> set[int]:
    run = store.get(spec.id)
    return {result.fold for result in run.folds} if run else set()


def _fold_numbers(benchmark: Benchmark, folds: Iterable[int] | None) -> set[int]:
    existing = set(range(len(benchmark.folds)))
    wanted = set(folds or ()) or existing
    if wanted - existing:
        raise HarnessError(
            f"There is no fold {min(wanted - existing)}. This copy of {benchmark.dataset} has "
            f"folds 0 to {max(existing)}."
        )
    return wanted


def _check_options(seed: int, jobs: int | None, timeout: float | None) -> None:
    if not 0 <= seed < 2**32:
        raise HarnessError(f"--seed must be from 0 to {2**32 - 1}.")
    if jobs is not None and jobs < 1:
        raise HarnessError("--jobs must be at least 1.")
    if timeout is not None and not timeout > 0:
        raise HarnessError("--timeout must be more than 0 seconds.")
    size_cap()  # a wrong HARNESS_CACHE_GB should stop the run before it starts, not after
