"""What a worker does for each kind of task."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python

from harness.data.fingerprints import content_digest
from harness.errors import FileError, HarnessError, MethodError, one_line
from harness.methods.building import MODEL_FILE, fitted_document, read_model_file
from harness.methods.images import Images
from harness.methods.recipe import checked_scores
from harness.methods.workspace import Progress
from harness.output import output_file
from harness.runs.checks import run_checks
from harness.runs.fitting import OpenTask
from harness.runs.provenance import provenance
from harness.runs.task import Job, Task
from harness.runs.vectors import fixed_vectors
from harness.state.saving import StateError, read_state, write_state


def do_job(task: Task, threads: int, report: Progress) -> dict[str, Any]:
    return _JOBS[task.job](OpenTask(task, threads, report))


def _evaluate(opened: OpenTask) -> dict[str, Any]:
    """The test scores, and the record of how they were made."""
    task, workspace, start = opened.task, opened.workspace, time.perf_counter()
    scores = checked_scores(*opened.fit(), len(task.data.classes))
    plugin = opened.registry.method(task.method).plugin
    return {
        "scores": scores,
        "seconds": time.perf_counter() - start,
        "phases": [
            (name, max(spent.seconds, 0.0), spent.cached, spent.saved_seconds)
            for name, spent in workspace.times.items()
        ],
        "choices": to_jsonable_python(workspace.choices, fallback=_plain),
        "provenance": provenance(plugin, workspace.threads) | {"device": task.device},
    }


def _extract(opened: OpenTask) -> dict[str, Any]:
    _test_images(opened).descriptor_counts()
    return {}


def _vectors(opened: OpenTask) -> dict[str, Any]:
    return {"vectors": fixed_vectors(opened.recipes[0], _test_images(opened))}


def _train(opened: OpenTask) -> dict[str, Any]:
    task, (recipe, trial) = opened.task, opened.fit()
    try:
        checked_scores(recipe.unfitted().restore(recipe.state()), trial, len(task.data.classes))
    except AttributeError as error:
        raise MethodError(
            f"{recipe.name} cannot be saved: {one_line(error)}. Keep all that fit learns in "
            "attributes whose names end in _."
        ) from error
    with Path(task.header_file).open("rb") as file:
        document = read_state(file) | fitted_document(recipe, recipe.version)
    document |= {"descriptors": recipe.descriptor_params, "file_digests": recipe.file_digests}
    try:
        with output_file(Path(task.file), MODEL_FILE) as file:
            write_state(document, file)
    except StateError as error:
        raise MethodError(f"{recipe.name} cannot be saved: {error}") from error
    except HarnessError as error:
        raise FileError(str(error)) from error
    return {}


def _predict(opened: OpenTask) -> dict[str, Any]:
    file = Path(opened.task.file)
    document = read_model_file(file)
    recipe = opened.recipes[0].restore(document, content_digest(file))
    if recipe.file_digests != document.get("file_digests", []):
        raise MethodError(
            f"The files that the descriptor of {file.name} reads, such as a backbone's folder, "
            "are missing or have changed. Put them back, or train it again."
        )
    images = _test_images(opened)
    return {
        "scores": checked_scores(recipe, images, len(opened.task.data.classes)),
        "vectors": fixed_vectors(recipe, images) if document.get("novelty") else [],
    }


def _test_images(opened: OpenTask) -> Images:
    """For a task that has no training images."""
    data = opened.task.data
    source = opened.source(opened.recipes[0], data)
    return Images(source, np.arange(len(data.test)), opened.workspace)


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else repr(value)


_JOBS: dict[Job, Callable[[OpenTask], dict[str, Any]]] = {
    "evaluate": _evaluate,
    "extract": _extract,
    "vectors": _vectors,
    "train": _train,
    "predict": _predict,
    "check": run_checks,
}
