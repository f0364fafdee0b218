"""The one evaluation step: fit a method on a fold and score its test images."""

import random
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python

from harness._utils.errors import HarnessError, MethodError
from harness._utils.hashing import digest
from harness._utils.plugin_errors import defined_at
from harness.arrays import Floats
from harness.contracts.images import Images
from harness.contracts.method import Method
from harness.contracts.parameters import tuned_values
from harness.contracts.workspace import Report, Workspace
from harness.discovery.recipes import Recipe, make_recipe
from harness.discovery.registry import Registry, method_version, run_version
from harness.features.files import FoldData
from harness.features.views import make_source, views_of
from harness.state.cache import Cache
from harness.stats.dealing import inner_splits
from harness.stats.metrics import METRICS
from harness.store.records import Stage
from harness.workers.devices import use_device
from harness.workers.provenance import provenance
from harness.workers.room import check_room
from harness.workers.task import Task

_TUNING_FOLDS = 3


@dataclass(frozen=True)
class Session:
    """A task, opened in its worker."""

    task: Task
    registry: Registry
    workspace: Workspace
    report: Report

    @staticmethod
    def open(task: Task, threads: int, report: Report) -> "Session":
        registry = Registry(task.plugin_files)
        registered = registry.method(task.method)
        if (version := run_version(registry, registered, task.params)) != task.method_version:
            raise HarnessError(
                f"The code of {task.method} changed during the run, or differs in its worker: "
                f"there it is version {version}, not {task.method_version}. Run it again, with "
                "the same code everywhere."
            )
        workspace = Workspace(
            Cache(Path(task.cache_folder)),
            threads=threads,
            code=f"{task.method} {method_version(registered)}",
            settings=[task.params, task.seed, version],
            report=report,
            device=use_device(task.device),
        )
        return Session(task, registry, workspace, report)

    def recipe(self, params: Mapping[str, Any]) -> Recipe:
        return make_recipe(self.registry, self.task.method, params)

    def fit(self, params: Mapping[str, Any], data: FoldData) -> tuple[Recipe, Images]:
        """The recipe with its method fitted, and the test images."""
        recipe, seed = self.recipe(params), self.task.seed
        files = [*data.train, *data.test]
        source = make_source(files, recipe.extraction, recipe.detectors, self.workspace)
        check_room(recipe.method, source, data, self.workspace)
        train, test = views_of(source, data, seed, self.workspace)
        # For methods that use the global generators instead of `train.seed`.
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        with self.workspace.stage("fit"):
            recipe.method.fit(train)
        return recipe, test

    def fit_and_score(self, params: Mapping[str, Any], data: FoldData) -> Floats:
        recipe, test = self.fit(params, data)
        return score(recipe.method, test, len(data.classes))

    def chosen_params(self) -> dict[str, Any]:
        """The task's params, or the candidate that does best inside the training fold."""
        task = self.task
        if not task.candidates:
            return task.params
        splits = _tuning_splits(task.data)
        best = task.candidates[int(np.argmax([self._quality(c, splits) for c in task.candidates]))]
        tuned = (name for name in best if tuned_values(task.params[name]))
        self.workspace.choices.update({name: best[name] for name in tuned})
        return best

    def _quality(self, params: dict[str, Any], splits: list[tuple[FoldData, list[int]]]) -> float:
        def predicted(data: FoldData) -> Any:
            sides = [[(f.digest, f.mask_digest) for f in side] for side in (data.train, data.test)]
            given = [[d for _, d in (f.descriptors or {}).values()] for f in data.train + data.test]
            key = self.workspace.own_key(
                digest(sides, given, data.labels, data.specimens, data.metric)
            )
            return self.workspace.cached(
                "candidates",
                key,
                lambda: self.fit_and_score(params, data).argmax(axis=1),
                shared=True,
            )

        recipe = self.recipe(params)
        with self.workspace.trying([recipe.identity, self.task.seed, recipe.version]):
            answers = np.concatenate([predicted(data) for data, _ in splits])
        truth = np.concatenate([labels for _, labels in splits])
        return METRICS[self.task.data.metric](truth + 1, answers + 1)  # a label may be -1


def evaluate_fold(session: Session) -> dict[str, Any]:
    """The test scores, and the record of how they were made."""
    task, workspace, start = session.task, session.workspace, time.perf_counter()
    scores = session.fit_and_score(session.chosen_params(), task.data)
    stages = [Stage(n, t.seconds, t.cached, t.saved_seconds) for n, t in workspace.times.items()]
    plugin = session.registry.method(task.method).plugin
    return {
        "scores": scores,
        "seconds": time.perf_counter() - start,
        "stages": [asdict(stage) for stage in stages],
        "choices": to_jsonable_python(workspace.choices, fallback=_plain),
        "provenance": provenance(plugin, workspace.threads) | {"device": task.device},
    }


def score(method: Method, images: Images, n_classes: int) -> Floats:
    scores = shaped_scores(method, images, n_classes)
    refuse_non_finite(method, scores)
    return scores


def shaped_scores(method: Method, images: Images, n_classes: int) -> Floats:
    with images.workspace.stage("score"):
        returned = method.scores(images)
    shape = (len(images), n_classes)
    try:
        scores = np.asarray(returned, np.float64)
    except (TypeError, ValueError) as error:
        place = defined_at(type(method).scores)
        raise MethodError(f"scores() must return an array of numbers: {error} {place}") from error
    if scores.shape != shape:
        raise MethodError(
            f"scores() must return a row per image and a column per class, {shape}, "
            f"but it returned the shape {scores.shape} {defined_at(type(method).scores)}"
        )
    return scores


def refuse_non_finite(method: Method, scores: Floats) -> None:
    if rows := np.count_nonzero(~np.isfinite(scores).all(axis=1)):
        place = defined_at(type(method).scores)
        raise MethodError(f"scores() must be finite, but {rows} rows hold NaN or infinity {place}")


def _tuning_splits(data: FoldData) -> list[tuple[FoldData, list[int]]]:
    """Folds inside the training fold, each with the labels of what it holds out."""
    if data.validation:
        return [(replace(data, test=data.validation), data.validation_labels)]
    labels, specimens, splits = np.array(data.labels), np.array(data.specimens), []
    for fit, held_out in inner_splits(labels, specimens, _TUNING_FOLDS):
        order = sorted(held_out, key=lambda row: data.train[row].digest)
        inner = replace(
            data,
            train=[data.train[row] for row in fit],
            labels=labels[fit].tolist(),
            specimens=np.unique(specimens[fit], return_inverse=True)[1].tolist(),
            test=[data.train[row] for row in order],
        )
        splits.append((inner, labels[order].tolist()))
    if not splits:
        raise MethodError("--tune needs a class with two training specimens. Add specimens.")
    return splits


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else repr(value)
