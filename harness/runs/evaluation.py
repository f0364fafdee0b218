"""The main job: run methods on a dataset and store each fold as it finishes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from harness.data.loading import Benchmark
from harness.digests import digest
from harness.errors import Problem, one_for_each
from harness.features.preparing import (
    Preparer,
    cut_out_problems,
    cutting_out,
)
from harness.features.sources import is_extracted, make_source, views_of
from harness.methods.live import Methods
from harness.methods.recipe import Recipe
from harness.methods.registry import Plugins, as_registry
from harness.methods.samples import Sample
from harness.methods.workspace import Workspace
from harness.runs.identity import board_of, told
from harness.runs.plan import Plan, make_plan
from harness.runs.resources import Resources, refuse_idle_device
from harness.runs.settings import Settings
from harness.runs.task import Task
from harness.state.cache import Cache
from harness.store.board import Board, ClassScores
from harness.store.records import FoldResult, Phase, Run, RunSpec
from harness.store.results import Store


class Observer:
    """Is told how `evaluate` or `train` is getting on. Override what you want to hear of."""

    def planned(self, benchmark: Benchmark, n_tasks: int) -> None:
        """The data is checked, and `n_tasks` folds have to be run."""

    def progress(self, spec: RunSpec, fold: int, stage: str, done: int, total: int | None) -> None:
        """A fold has done so many steps of a stage."""

    def finished(self, run: Run) -> None:
        """A fold is stored. `run` holds that fold alone."""

    def failed(self, spec: RunSpec, fold: int, error: str) -> None:
        """A fold's failure is stored."""

    def skipped(self, spec: RunSpec, fold: int) -> None:
        """A fold is not run, because another of its run has failed or the time is up."""

    def estimated(
        self, seconds: Mapping[str, float], last_fit: float, budget: float | None
    ) -> None:
        """`train` expects each method, and at most the last fit, to take about so many seconds."""

    def left_out(self, spec: RunSpec, reason: str) -> None:
        """`train` will not choose this method."""

    def training(self, stage: str, done: int, total: int | None) -> None:
        """The fit on all the images, which `train` saves, has done so many steps of a stage."""


def evaluate(
    method: Methods,
    dataset: str | Path | Benchmark | Sequence[str | Path | Benchmark],
    *,
    data: Path | str | Sequence[Path | str] | None = None,
    protocol: str | Sequence[str] | None = None,
    specimen: str | None = None,
    group_by: str | None = None,
    skip_unreadable: bool = False,
    test_on: str | Path | None = None,
    folds: Iterable[int] | None = None,
    settings: Settings = (),
    tune: bool = False,
    seed: int | Iterable[int] = 0,
    jobs: int | None = None,
    timeout: float | None = None,
    scheduler: str | None = None,
    device: str = "cpu",
    force: bool = False,
    dry_run: bool = False,
    plugins: Plugins = (),
    db: Path | str | None = None,
    observer: Observer | None = None,
    **reading: Any,
) -> list[Run]:
    """Do what `harness run` does. Folds that are already stored are not run again.

    Args:
        method: a method's name or class, several, or "all". A class needs no source file.
        dataset: a dataset's name, a folder, a manifest, or a `Benchmark` that is loaded already.
            For a list of them, `data` and `protocol` are lists too.
        data, protocol, specimen, group_by, skip_unreadable, test_on, reading: as for
            `load_benchmark`. Beside a `Benchmark`, they must say what it was loaded with.
        folds: the folds to run, from 0. The default is all of them.
        settings: a value for each key, or texts as `--set` takes them, which may sweep.
        tune: choose among the swept values inside each training fold, in one run.
        seed: seeds the method, never the folds. Several give a run for each, and one row.
        jobs: the whole core budget. The default is every core.
        timeout: the seconds after which a fold fails.
        scheduler: the address of a Dask scheduler whose workers run the folds.
        device: "cpu", or "cuda" or "mps" for the searches and networks.
        force: run stored folds again.
        dry_run: run nothing, and return each run as it stands, with its `outlook`.
        plugins: loose plugin files, or a `Registry`.
        db: the database. The default is the user's.
        observer: is told of progress.

    Returns:
        A run for each dataset, method, combination of swept values and seed. A method that fails
        raises nothing: its run has the status "failed".

    Raises:
        HarnessError: if the input is bad.

    Examples:
        >>> [run] = harness.evaluate("llc", larvae, settings={"words": 32})
        >>> run.status, len(run.fold_scores())
        ('complete', 3)
    """
    datasets = listed(dataset)
    folders = one_for_each(datasets, listed(data), "--data")
    protocols = one_for_each(datasets, listed(protocol), "--protocol")
    resources, store = Resources(jobs, timeout, scheduler, device), Store(db)
    asked = {
        "folds": folds and list(folds),
        "settings": settings,
        "tune": tune,
        "seed": list(seed) if isinstance(seed, Iterable) else seed,
        "plugins": as_registry(plugins),
        "resources": resources,
        "specimen": specimen,
        "group_by": group_by,
        "skip_unreadable": skip_unreadable,
        "test_on": test_on,
        **reading,
    }
    # All are planned first, so that bad input stops the command before any long work.
    plans = [
        make_plan(method, each, data=folder, protocol=own, **asked)
        for each, folder, own in zip(datasets, folders, protocols, strict=True)
    ]
    return carry_out_all(plans, store, force=force, dry_run=dry_run, observer=observer)


def listed(given: Any) -> list[Any]:
    """For an option that takes one value, several or None."""
    return list(given) if isinstance(given, list | tuple) else [given] * (given is not None)


def carry_out_all(
    plans: Sequence[Plan], store: Store, *, force: bool, dry_run: bool, observer: Observer | None
) -> list[Run]:
    if plans:
        recipes = [each for plan in plans for each in plan.recipes.values()]
        refuse_idle_device(plans[0].resources.device, recipes, plans[0].registry)
    if dry_run:
        return [run for plan in plans for run in _outlook(plan, store, force)]
    return [run for p in plans for run in carry_out(p, store, force=force, observer=observer)]


def carry_out(
    plan: Plan,
    store: Store,
    *,
    force: bool = False,
    observer: Observer | None = None,
    goes_on: Callable[[], bool] = lambda: True,
) -> list[Run]:
    """`goes_on` is asked before each fold but the first."""
    observer = observer or Observer()
    store.database.prepare()
    to_do = plan.to_do(store, force)
    observer.planned(plan.benchmark, len(to_do))
    store.update(board := board_of(plan.benchmark))
    errors = _work_through(to_do, plan, board, store, observer, goes_on) if to_do else {}
    _report_cut_outs(plan)
    runs = []
    for spec in plan.runs:
        run = store.find(spec.id)
        cached = all(other is not spec for other, _ in to_do)
        runs.append(replace(run, errors=run.errors | errors.get(run.id, {}), cached=cached))
    if (name := runs[0].board.dataset) != plan.benchmark.dataset:
        message = (
            f"These are the images and folds of the board {name}, so the runs are on that one."
        )
        Problem("same board", message).report()
    return runs


def _work_through(
    to_do: list[tuple[RunSpec, int]],
    plan: Plan,
    board: Board,
    store: Store,
    observer: Observer,
    goes_on: Callable[[], bool],
) -> dict[str, dict[int, str]]:
    """Run and store the folds. Returns the errors, by run id and fold."""
    benchmark, cache = plan.benchmark, Cache()
    errors: dict[str, dict[int, str]] = {}

    def tasks() -> Iterator[tuple[int, Task]]:
        for number, (spec, fold) in enumerate(to_do):
            if spec.id in errors or (number and not goes_on()):
                observer.skipped(spec, fold)
            else:
                yield number, plan.task(spec, fold)

    extractions = _extractions(to_do, plan) if plan.resources.scheduler else []
    with closing(plan.resources.events(tasks(), len(to_do), extractions)) as events:
        for event in events:
            spec, fold = to_do[event.key]
            if event.kind == "started":
                observer.progress(spec, fold, "starting", 0, None)
            elif event.kind == "progress":
                observer.progress(spec, fold, *event.content)
            elif event.kind == "failed":
                errors.setdefault(spec.id, {})[fold] = event.content
                store.add_failure(spec, board, fold, event.content)
                observer.failed(spec, fold, event.content)
            elif event.kind == "done":
                result, scores = _fold_result(benchmark, plan.recipes[spec.id], fold, event.content)
                store.add_fold(spec, board, result, scores)
                observer.finished(Run(spec, board, [result]))
                cache.prune()
    cache.prune()
    return errors


def _extractions(to_do: list[tuple[RunSpec, int]], plan: Plan) -> list[Task]:
    """A task for each kind of descriptors, over all the images that the folds use."""
    benchmark, tasks = plan.benchmark, {}
    folds = [benchmark.folds[fold] for fold in {fold for _, fold in to_do}]
    rows = np.unique(np.concatenate([side for fold in folds for side in (fold.train, fold.test)]))
    samples = benchmark.unseen(rows)
    for run_id in dict.fromkeys(spec.id for spec, _ in to_do):
        for recipe in (member for each in plan.recipes[run_id] for member in each.family()):
            if "descriptors" in recipe.method.routines:
                task = Task.of([recipe], plan.registry, kind="extract", test=samples)
                tasks[digest(recipe.descriptor_params)] = task
    return list(tasks.values())


def _fold_result(
    benchmark: Benchmark, recipes: Sequence[Recipe], fold: int, answer: dict[str, Any]
) -> tuple[FoldResult, ClassScores]:
    """From a worker's answer, whose scores are in `scoring_order`."""
    order = np.argsort(benchmark.scoring_order(benchmark.folds[fold].test))
    values, novelty = answer["scores"][order], answer.get("novelty")
    classes = np.unique(benchmark.samples.labels[benchmark.folds[fold].train])
    facts: dict[str, Any] = {"skipped": list(benchmark.skipped)} if benchmark.skipped else {}
    if known := told(benchmark, recipes):  # an edit of these is another try, as that of a file is
        facts["files"] = digest(answer["provenance"].get("files"), known)[:12]
    result = FoldResult(
        fold=fold,
        predicted=classes[values.argmax(axis=1)],
        seconds=answer["seconds"],
        peak_bytes=answer["peak_bytes"],
        stages=[Phase(**phase) for phase in answer["phases"]],
        choices=answer["choices"],
        provenance=answer["provenance"] | facts,
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
        novelty=None if novelty is None else novelty[order],
    )
    return result, ClassScores(classes, values)


def _report_cut_outs(plan: Plan) -> None:
    """After the folds, which have made the masks, whether they ran now or were stored."""
    recipes = (recipe for own in plan.recipes.values() for recipe in own)
    flaws: dict[Sample, str] = {}
    for extraction in cutting_out(member for recipe in recipes for member in recipe.family()):
        flaws |= Preparer(extraction, Workspace()).known_flaws(plan.benchmark.samples.items)
    for problem in cut_out_problems(flaws):
        problem.report(plan.benchmark.root)


def _outlook(plan: Plan, store: Store, force: bool) -> list[Run]:
    to_do, board, rows = plan.to_do(store, force), board_of(plan.benchmark), []
    for spec in plan.runs:
        folds = [fold for run, fold in to_do if run is spec]
        cached = [_cached(plan, spec, fold) for fold in folds]
        run = store.get(spec.id) or Run(spec, board, [])
        shares = {
            stage: sum(each.get(stage, 0) for each in cached) / len(cached)
            for stage in dict.fromkeys(stage for each in cached for stage in each)
        }
        outlook = {"folds_to_run": folds, "cached_stages": shares}
        rows.append(replace(run, cached=not folds, outlook=outlook))
    return rows


def _cached(plan: Plan, spec: RunSpec, fold: int) -> dict[str, float]:
    """The share of each stage's work that the cache holds, for the stages that can tell."""
    recipe, task = plan.recipes[spec.id][0], plan.task(spec, fold)
    workspace, samples = task.workspace(), [*task.train, *task.test]
    source = make_source(samples, recipe.extraction, recipe.detectors, workspace)
    held = sum(is_extracted(source, number, workspace) for number in range(len(samples)))
    shares = {"descriptors": held / len(samples)} if "descriptors" in recipe.method.routines else {}
    train = views_of(task.train, source, workspace, task.seed, task.metric, parts=task.parts)[0]
    return shares | dict.fromkeys(recipe.method.cached_stages(recipe.view(train)), 1.0)
