"""What a worker does for each kind of task."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from harness._utils.errors import FileError, MethodError
from harness._utils.files import atomic_write
from harness._utils.plugin_errors import one_line
from harness.contracts.images import Images
from harness.contracts.workspace import Report
from harness.data.fingerprints import content_digest
from harness.discovery.fitted import fitted_document, read_model_file
from harness.discovery.recipes import Recipe, descriptor_params
from harness.features.views import make_source
from harness.state.container import StateError
from harness.state.saving import write_state
from harness.workers.checks import run_checks
from harness.workers.fitting import Session, evaluate_fold, score
from harness.workers.task import Job, Task


def do_job(task: Task, threads: int, report: Report) -> dict[str, Any]:
    return _JOBS[task.job](Session.open(task, threads, report))


def _unlabelled(session: Session, recipe: Recipe) -> Images:
    files, workspace = session.task.data.test, session.workspace
    source = make_source(files, recipe.extraction, recipe.detectors, workspace)
    return Images(source, np.arange(len(files)), workspace)


def _extract(session: Session) -> dict[str, Any]:
    _unlabelled(session, session.recipe(session.task.candidates[0])).descriptor_counts()
    return {}


def _train(session: Session) -> dict[str, Any]:
    recipe, trial = session.fit(session.chosen_params(), session.task.data)
    loaded = session.recipe(recipe.params).method
    loaded.restore(recipe.method.fitted_state())
    try:
        score(loaded, trial, len(session.task.data.classes))
    except AttributeError as error:
        raise MethodError(
            f"{loaded.name} cannot be saved: {one_line(error)}. Keep all that fit learns in "
            "attributes whose names end in _."
        ) from error
    document = session.task.header | fitted_document(recipe.method, recipe.version)
    document["descriptors"] = descriptor_params(recipe.extraction, recipe.detectors)
    try:
        with atomic_write(Path(session.task.file)) as file:
            write_state(document, file)
    except StateError as error:
        raise MethodError(f"{recipe.method.name} cannot be saved: {error}") from error
    except OSError as error:
        raise FileError(f"Cannot write {session.task.file}: {error.strerror}.") from error
    return {}


def _predict(session: Session) -> dict[str, Any]:
    task = session.task
    recipe = session.recipe(task.params)
    recipe.method.restore(read_model_file(Path(task.file))["fitted"])
    # What a method caches while it scores depends on what it was fitted on.
    with session.workspace.trying(content_digest(Path(task.file))):
        images = _unlabelled(session, recipe)
        return {"scores": score(recipe.method, images, len(task.data.classes))}


_JOBS: dict[Job, Callable[[Session], dict[str, Any]]] = {
    "evaluate": evaluate_fold,
    "extract": _extract,
    "train": _train,
    "predict": _predict,
    "check": run_checks,
}
