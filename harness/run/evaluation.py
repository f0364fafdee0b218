"""The main job: run methods on a dataset and store each fold as it finishes."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from harness._utils.errors import HarnessWarning
from harness._utils.hashing import digest
from harness.data.loading import Benchmark
from harness.discovery.recipes import descriptor_params, make_recipe
from harness.features.files import FoldData, fold_data, image_files, scoring_order
from harness.run.observer import Observer
from harness.run.plan import Planned, board_of
from harness.run.request import Request, make_request
from harness.run.settings import Settings
from harness.state.cache import Cache
from harness.store.records import ClassScores, FoldResult, Run, Stage
from harness.store.results import Store
from harness.workers.resources import Resources
from harness.workers.task import Task


def evaluate(
    method: str | Sequence[str],
    dataset: str | Path | Benchmark,
    *,
    data: Path | str | None = None,
    protocol: str | None = None,
    specimen: str | None = None,
    group_by: str | None = None,
    skip_unreadable: bool = False,
    folds: Iterable[int] | None = None,
    settings: Settings = (),
    tune: bool = False,
    seed: int = 0,
    jobs: int | None = None,
    timeout: float | None = None,
    scheduler: str | None = None,
    device: str = "cpu",
    force: bool = False,
    plugins: Iterable[Path | str] = (),
    db: Path | str | None = None,
    observer: Observer | None = None,
    **reading: Any,
) -> list[Run]:
    """Do what `harness run` does. Folds that are already stored are not run again.

    Bad input raises `HarnessError`. A method that fails does not: its run has the status "failed".
    """
    request = make_request(
        method,
        dataset,
        data=data,
        protocol=protocol,
        specimen=specimen,
        group_by=group_by,
        skip_unreadable=skip_unreadable,
        folds=folds,
        settings=settings,
        tune=tune,
        seed=seed,
        plugins=plugins,
        resources=Resources(jobs, timeout, scheduler, device),
        **reading,
    )
    return carry_out(request, Store(db), force=force, observer=observer)


def carry_out(
    request: Request, store: Store, *, force: bool = False, observer: Observer | None = None
) -> list[Run]:
    observer = observer or Observer()
    store.database.prepare()
    to_do = request.to_do(store, force)
    observer.planned(request.benchmark, len(to_do))
    errors = _work_through(to_do, request, store, observer) if to_do else {}
    runs = []
    for planned in request.runs:
        run = store.find(planned.spec.id)
        cached = all(other is not planned for other, _ in to_do)
        runs.append(replace(run, errors=run.errors | errors.get(run.id, {}), cached=cached))
    if (name := runs[0].board.dataset) != request.benchmark.dataset:
        message = (
            f"These are the images and folds of the board {name}, so the runs are on that one."
        )
        warnings.warn(message, HarnessWarning, stacklevel=3)
    return runs


def _work_through(
    to_do: list[tuple[Planned, int]], request: Request, store: Store, observer: Observer
) -> dict[str, dict[int, str]]:
    """Run and store the folds. Returns the errors, by run id and fold."""
    benchmark, cache = request.benchmark, Cache()
    board = board_of(benchmark)
    errors: dict[str, dict[int, str]] = {}

    def tasks() -> Iterator[tuple[int, Task]]:
        for number, (planned, fold) in enumerate(to_do):
            if planned.spec.id in errors:
                observer.skipped(planned.spec, fold)
            else:
                yield number, request.task(planned, fold_data(benchmark, fold))

    extractions = _extractions(to_do, request) if request.resources.scheduler else []
    with closing(request.resources.events(tasks(), len(to_do), extractions)) as events:
        for event in events:
            spec, fold = to_do[event.key][0].spec, to_do[event.key][1]
            if event.kind == "started":
                observer.progress(spec, fold, "starting", 0, None)
            elif event.kind == "progress":
                observer.progress(spec, fold, *event.content)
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


def _extractions(to_do: list[tuple[Planned, int]], request: Request) -> list[Task]:
    """A task for each kind of descriptors, over all the images that the folds use."""
    benchmark, tasks = request.benchmark, {}
    folds = [benchmark.folds[fold] for fold in {fold for _, fold in to_do}]
    rows = np.unique(np.concatenate([side for fold in folds for side in (fold.train, fold.test)]))
    data = FoldData([], [], [], [], image_files(benchmark.samples, rows), benchmark.protocol.metric)
    for planned, _ in to_do:
        for params in planned.candidates or [planned.spec.params]:
            recipe = make_recipe(request.registry, planned.spec.method, params)
            if "descriptors" in recipe.method.stages:
                task = replace(request.task(planned, data, "extract"), candidates=[params])
                tasks[digest(descriptor_params(recipe.extraction, recipe.detectors))] = task
    return list(tasks.values())


def _fold_result(
    benchmark: Benchmark, fold: int, answer: dict[str, Any]
) -> tuple[FoldResult, ClassScores]:
    """From a worker's answer, whose scores are in `scoring_order`."""
    values = answer["scores"][np.argsort(scoring_order(benchmark, fold))]
    classes = np.unique(benchmark.samples.labels[benchmark.folds[fold].train])
    skipped = {"skipped": list(benchmark.skipped)} if benchmark.skipped else {}
    result = FoldResult(
        fold=fold,
        predicted=classes[values.argmax(axis=1)],
        seconds=answer["seconds"],
        peak_bytes=answer["peak_bytes"],
        stages=[Stage(**stage) for stage in answer["stages"]],
        choices=answer["choices"],
        provenance=answer["provenance"] | skipped,
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
    )
    return result, ClassScores(classes, values)
