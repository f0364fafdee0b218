"""`harness train` without a method: comparing a short list within a budget of time."""

import math
import time
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from harness.arrays import Array, Floats
from harness.errors import HarnessError, MethodError, Problem
from harness.methods.registry import Registry
from harness.models.calibration import held_out_scores
from harness.parallel import core_count
from harness.runs.evaluation import Observer, carry_out
from harness.runs.plan import Plan, lacking_for
from harness.stats.specimens import specimen_scores
from harness.stats.uncertainty import optimism
from harness.store.records import Run, RunSpec
from harness.store.results import Store

_START_SECONDS = 3  # seconds to start a worker
_USEFUL_CORES = 4


class Winner(NamedTuple):
    """`validation` has the accuracies that allow for the choice, and what was `compared`."""

    run: Run
    validation: dict[str, Any]


def short_list(registry: Registry) -> list[str]:
    """The short-listed methods that can run here. A warning says what the others need."""
    lacking = {name: lacking_for(name, registry) for name in registry.conventions.short_list}
    if absent := [name for name in lacking if lacking[name]]:
        message = (
            f"The comparison leaves out {', '.join(absent)}. Pretrained networks take longer, but "
            f"are usually the most accurate. {lacking[absent[0]]}"
        )
        Problem("not installed", message).report()
    if len(absent) == len(lacking):
        raise HarnessError("No method of the short list can run here. Name one with --method.")
    return [name for name in lacking if name not in absent]


def compare(plan: Plan, store: Store, observer: Observer, minutes: float | None) -> Winner:
    """Cross-validate the plan's methods in order, while each and the last fit can end in time.

    Until one has finished, there is no limit.
    """
    if len({spec.method for spec in plan.runs}) < len(plan.runs):
        raise HarnessError("train takes one value for each setting. Give one, or add --tune.")
    costs, finished, errors = _Costs(plan, store), list[Run](), list[str]()
    deadline = time.monotonic() + 60 * (math.inf if minutes is None else minutes)
    observer.estimated(costs.outlook(), max(map(costs.of_last_fit, plan.runs)), minutes)

    def has_time(seconds: float = 0.0) -> bool:
        return not finished or time.monotonic() + seconds < deadline

    for spec in plan.runs:
        last_fit = max(map(costs.of_last_fit, [spec, *(run.spec for run in finished)]))
        if not has_time(costs.of_folds(spec) + last_fit):
            observer.left_out(spec, "it would not end within the budget")
            continue
        [run] = carry_out(replace(plan, runs=[spec]), store, observer=observer, goes_on=has_time)
        errors += run.errors.values()
        if run.status == "complete":
            finished.append(run)
            costs.learn_from(run)
        else:
            observer.left_out(spec, "it failed" if run.errors else "the budget ran out")
    if not finished:
        raise MethodError(errors[0])
    return _winner(finished, store)


class _Costs:
    """Rough seconds, scaled by how long the finished methods took on this machine."""

    def __init__(self, plan: Plan, store: Store) -> None:
        self._plan, self._rates = plan, plan.registry.conventions.short_list
        self._cores = min(core_count(plan.resources.jobs), _USEFUL_CORES)
        self._to_do = plan.to_do(store)
        self._expected = self._taken = 0.0
        self._done: set[str] = set()

    def outlook(self) -> dict[str, float]:
        """For each method, if all are run in order."""
        names = [spec.method for spec in self._plan.runs]
        return {s.method: self.of_folds(s, set(names[:n])) for n, s in enumerate(self._plan.runs)}

    def of_folds(self, spec: RunSpec, done: set[str] | None = None) -> float:
        """Members that have been run on their own are in the cache."""
        cached, folds = self._done if done is None else done, self._plan.benchmark.folds
        sizes = [len(folds[fold].train) for run, fold in self._to_do if run.id == spec.id]
        return self._pace * sum(self._seconds(spec, size, cached) for size in sizes)

    def of_last_fit(self, spec: RunSpec) -> float:
        return self._pace * self._seconds(spec, len(self._plan.benchmark.samples), set())

    def learn_from(self, run: Run) -> None:
        for result in run.folds:
            size = len(self._plan.benchmark.folds[result.fold].train)
            self._expected += self._seconds(run.spec, size, set())
            self._taken += _START_SECONDS + result.uncached_seconds()
        self._done.add(run.spec.method)

    @property
    def _pace(self) -> float:
        return self._taken / self._expected if self._expected else 1.0

    def _seconds(self, spec: RunSpec, images: int, cached: set[str]) -> float:
        names = {each.method.name for each in self._plan.recipes[spec.id][0].family()} - cached
        work = sum(self._rates[name](images) for name in names if name in self._rates)
        return _START_SECONDS + work / self._cores


def _winner(runs: list[Run], store: Store) -> Winner:
    """The most specimens right wins, then the most images, then the earlier in the list."""
    board, held_out = (
        runs[0].board,
        [held_out_scores(run, store.fold_scores(run.id)) for run in runs],
    )
    labels, specimens = board.labels[held_out[0].rows], board.specimens[held_out[0].rows]
    _, first, number, views = np.unique(specimens, True, True, True)

    def right(scores: Floats) -> tuple[Array, Array]:
        """For each specimen: whether it is right, and how many of its images are."""
        answers = specimen_scores(scores, specimens).argmax(axis=1)
        return answers == labels[first], np.bincount(number, scores.argmax(axis=1) == labels)

    by_specimen, by_image = np.swapaxes([right(each.scores) for each in held_out], 0, 1)
    merit = by_specimen + by_image / (len(labels) + 1)
    best = int(merit.sum(axis=1).argmax())
    levels: dict[str, tuple[Array, Array]] = {
        "specimen_accuracy": (by_specimen, np.ones(len(views))),
        "image_accuracy": (by_image, views),
    }
    compared = [
        {"method": run.spec.method, "id": run.id}
        | {name: float(counts[n].sum() / totals.sum()) for name, (counts, totals) in levels.items()}
        for n, run in enumerate(runs)
    ]
    allowed = {
        name: float(counts[best].sum() / totals.sum()) - optimism(merit, counts, totals)
        for name, (counts, totals) in levels.items()
    }
    return Winner(runs[best], allowed | {"compared": compared})
