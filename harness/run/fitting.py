"""The one evaluation step: fit a method on a fold and score its test images."""

import random
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python

from harness.arrays import Floats
from harness.cache import Cache
from harness.errors import HarnessError
from harness.registry import Registry, method_version
from harness.run.plan import split_params
from harness.run.provenance import provenance
from harness.run.task import Task
from harness.run.views import make_views
from harness.store.records import Stage
from harness.workspace import Report, Workspace


def fit_and_score(task: Task, threads: int, report: Report) -> dict[str, Any]:
    """The test scores, and the record of how they were made."""
    registered = Registry(task.plugin_files).method(task.method)
    if method_version(registered) != task.method_version:
        raise HarnessError(f"The code of {task.method} changed during the run. Run it again.")
    method, extraction = split_params(registered.cls, task.params)
    workspace = Workspace(
        Cache(Path(task.cache_folder)),
        threads=threads,
        code=f"{task.method} {task.method_version}",
        settings=[task.params, task.seed],
        report=report,
    )
    train, test = make_views(task.data, extraction, task.seed, workspace)
    # For methods that use the global generators instead of `train.seed`.
    random.seed(task.seed)
    np.random.seed(task.seed)  # noqa: NPY002
    start = time.perf_counter()
    with workspace.stage("fit"):
        method.fit(train)
    with workspace.stage("score"):
        scores = checked_scores(method.scores(test), (len(test), len(train.classes)))
    stages = [Stage(n, t.seconds, t.cached, t.saved_seconds) for n, t in workspace.times.items()]
    return {
        "scores": scores,
        "seconds": time.perf_counter() - start,
        "stages": [asdict(stage) for stage in stages],
        "choices": to_jsonable_python(workspace.choices, fallback=_plain),
        "provenance": provenance(registered.plugin, threads),
    }


def checked_scores(returned: object, shape: tuple[int, int]) -> Floats:
    scores = np.asarray(returned, np.float64)
    if scores.shape != shape:
        raise ValueError(
            f"scores() must return a row per image and a column per class, {shape}, "
            f"but it returned the shape {scores.shape}"
        )
    if not np.isfinite(scores).all():
        rows = np.count_nonzero(~np.isfinite(scores).all(axis=1))
        raise ValueError(f"scores() must be finite, but {rows} rows hold NaN or infinity")
    return scores


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else repr(value)
