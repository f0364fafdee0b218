"""What a worker does with a task: choose among its recipes, fit one, and score or save it."""

import platform
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python

from harness.arrays import Floats
from harness.digests import digest
from harness.errors import FileError, MethodError, one_line
from harness.features.appearance import fixed_vectors
from harness.features.novelty import USUAL_SHARE, Novelty, novelty_by_scores
from harness.features.sources import images_of, make_source, views_of
from harness.methods.answers import checked_novelty, checked_scores
from harness.methods.building import fitted_document
from harness.methods.held_out import some_held_out_scores, unseen_scores
from harness.methods.images import Images, TrainingImages
from harness.methods.memory import settled_budget
from harness.methods.plugins import DISTRIBUTION, Plugin
from harness.methods.recipe import Recipe
from harness.methods.registry import Registry
from harness.methods.samples import Sample
from harness.methods.timing import PhaseTime, Progress, Seconds
from harness.methods.tuning import out_of_fold_scores
from harness.methods.workspace import Workspace
from harness.runs.helpers import describe_ahead
from harness.runs.independence import Independence
from harness.runs.pieces import help_with
from harness.runs.resources import open_device
from harness.runs.room import check_room
from harness.runs.task import Task
from harness.state.saving import StateError, write_state
from harness.stats.metrics import METRICS
from harness.store.records import Phase

_TUNING_FOLDS = 3
_VECTORS = {"avx512f": "AVX-512", "avx2": "AVX2"}
_PACKAGES = (
    DISTRIBUTION,
    "numpy",
    "scipy",
    "scikit-learn",
    "numba",
    "opencv-python-headless",
    "pillow",
)


def do_task(
    task: Task, threads: int, report: Progress, peak_bytes: Callable[[], int]
) -> dict[str, Any]:
    registry = Registry(task.plugin_files)
    recipes = task.recipes(registry)
    workspace = task.workspace(threads=threads, report=report, device=open_device(task.device))
    workspace.timer.peak_bytes, workspace.timer.peers = peak_bytes, task.peers
    with settled_budget(task.memory_budget):
        match task.kind:
            case "evaluate":
                return _evaluate(task, recipes, workspace, registry.method(task.method).plugin)
            case "fit":
                _fit_and_save(task, recipes, workspace)
            case "identify":
                help_with(task, recipes[0], workspace)
            case "extract":
                images_of(task.test, recipes[0], workspace).descriptor_counts()
            case "check":
                from harness.runs.checks import run_checks  # slow to import, and seldom needed

                return {"checks": run_checks(task, recipes[0], workspace)}
    return {}


def _evaluate(
    task: Task, recipes: list[Recipe], workspace: Workspace, plugin: Plugin
) -> dict[str, Any]:
    """The test scores, and the record of how they were made."""
    timer, start = workspace.timer, Seconds.now()
    recipe, train, test = _fitted(task, recipes, workspace)
    seconds = Seconds.now() - start
    independence = Independence(task, recipe, train, test)
    is_outside = "+" in recipe.version  # the built-in methods are held to this by their tests
    if is_outside:
        independence.score_alone(0)
    start = Seconds.now()
    scores = checked_scores(recipe, test, len(train.classes))
    novelty = own_novelty = checked_novelty(recipe, test)
    if novelty is None and task.judges_novelty:
        with workspace.phase("novelty"):
            novelty = _usual_novelty(task, recipe, train, test, scores)
    seconds += Seconds.now() - start
    facts: dict[str, Any] = {
        "device": task.device,
        "cpu_seconds": seconds.cpu,
        **timer.shared_work(),
    }
    if content := [item for each in recipes for item in each.named_content]:
        facts["files"] = digest(content)[:12]
    result = {
        "scores": scores,
        "novelty": novelty,
        "seconds": seconds.wall,
        "phases": [_phase(name, time) for name, time in timer.times.items()],
        "peak_bytes": max(timer.peak_bytes(), timer.cached_peak_bytes),
        "choices": to_jsonable_python(workspace.choices, fallback=_plain),
        "provenance": _provenance(plugin, workspace.threads) | facts,
    }
    if is_outside:  # last, so that its time is not the method's
        independence.check(scores, seconds=max(1, seconds.wall / 10))
        if own_novelty is not None:
            independence.check_novelty(own_novelty)
    return result


def _usual_novelty(
    task: Task, recipe: Recipe, train: TrainingImages, test: Images, scores: Floats
) -> Floats:
    """For each test image, its specimen's, as a model that was trained on this fold judges it."""
    specimens = np.unique(task.groups or (), return_inverse=True)[1]
    has_pictures = all(any(sample.size) for sample in task.train)
    # The animal's appearance must not speak for a control that is blind to it.
    sees_it = any(m.method.routines and not m.method.sees_background_only for m in recipe.family())
    can_hold_out = train.specimens[-1] + 1 > len(train.classes)
    if not (has_pictures and sees_it and can_hold_out):
        return novelty_by_scores(scores, specimens)
    held_out, vectors = some_held_out_scores(recipe, train), fixed_vectors(recipe, train)
    novelty = Novelty.learned(vectors, train.labels, train.specimens, held_out)
    judged = novelty.judge(scores, fixed_vectors(recipe, test), specimens, USUAL_SHARE)
    return judged.novelty[specimens]


def _phase(name: str, time: PhaseTime) -> dict[str, Any]:
    spent, saved = time.spent.at_least_zero(), time.saved
    return asdict(Phase(name, spent.wall, time.cached, saved.wall, spent.cpu, saved.cpu))


def _fit_and_save(task: Task, recipes: list[Recipe], workspace: Workspace) -> None:
    """The test images only show that what is saved is enough to score with."""
    recipe, train, trial = _fitted(task, recipes, workspace)
    document = fitted_document(recipe, recipe.version)
    document |= {"descriptors": recipe.descriptor_params, "file_digests": recipe.file_digests}
    try:
        checked_scores(recipe.unfitted().restore(recipe.state()), trial, len(train.classes))
    except AttributeError as error:
        raise MethodError(
            f"{recipe.name} cannot be saved: {one_line(error)}. Keep all that fit learns in "
            "attributes whose names end in _."
        ) from error
    try:
        with Path(task.file).open("wb") as file:
            write_state(document, file)
    except StateError as error:
        raise MethodError(f"{recipe.name} cannot be saved: {error}") from error
    except OSError as error:
        raise FileError(f"Cannot write {task.file}: {error.strerror}.") from error


def _fitted(
    task: Task, recipes: list[Recipe], workspace: Workspace
) -> tuple[Recipe, TrainingImages, Images]:
    """The only recipe, or the one that does best inside the training fold, fitted on that."""
    recipe = recipes[0]
    if recipes[1:]:
        recipe = max(recipes, key=lambda each: _quality(task, each, workspace))
        for name, value in recipe.params.items():
            if any(other.get(name, value) != value for other in task.candidates):
                workspace.choices[name] = value
    train, test = _views(task, recipe, task.test, workspace)
    test = test.grouped(task.groups) if task.groups and recipe.joins_views else test
    with workspace.phase("fit"):
        return recipe.fit(train), train, test


def _quality(task: Task, recipe: Recipe, workspace: Workspace) -> float:
    """On the publisher's validation images if there are any, and else on inner folds."""
    train, validation = _views(task, recipe, task.validation, workspace)
    if len(validation):
        # 0 stands for a class that has no training images.
        number = {name: label for label, name in enumerate(train.classes, 1)}
        truth = np.array([number.get(sample.label, 0) for sample in task.validation])
        animals = [sample.specimen or f"\n{n}" for n, sample in enumerate(task.validation)]
        scores = unseen_scores(recipe, train, validation.grouped(animals))
    else:
        rows, scores = out_of_fold_scores(recipe, train, folds=_TUNING_FOLDS)
        truth = train.labels[rows] + 1
    return METRICS[task.metric](truth, scores.argmax(axis=1) + 1)


def _views(
    task: Task, recipe: Recipe, scored: Sequence[Sample], workspace: Workspace
) -> tuple[TrainingImages, Images]:
    samples = [*task.train, *scored]
    source = make_source(samples, recipe.extraction, recipe.detectors, workspace)
    assert source.described_by is not None
    family = [(m, source.described_by(m.extraction, m.detectors)) for m in recipe.family()]
    for member, own in family:
        check_room(member.method, own, task.train, workspace)
    for member, own in family:
        describe_ahead(task, member, samples, own, workspace)
    return views_of(
        task.train, source, workspace, task.seed, task.metric, task.lineages, task.parts
    )


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else repr(value)


def _provenance(plugin: Plugin, threads: int) -> dict[str, Any]:
    """What a result was computed with. None of it is part of a run's identity."""
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return {
        "versions": versions,
        "plugin": f"{plugin.name} ({plugin.origin})",
        "cpu": cpu_name(),
        "system": f"{platform.system()} {platform.machine()}",
        "threads": threads,
    }


def cpu_name() -> str:
    """With its widest vectors, since a virtual machine gives many generations one name."""
    with suppress(OSError):
        text = Path("/proc/cpuinfo").read_text(encoding="utf-8")
        if name := re.search(r"^model name\s*: (.+)", text, re.MULTILINE):
            vectors = [said for flag, said in _VECTORS.items() if f" {flag} " in text]
            return " with ".join([name[1].strip(), *vectors[:1]])
    return platform.processor() or platform.machine()
