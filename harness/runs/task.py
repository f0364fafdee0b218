"""A task: one method on one fold, described in plain JSON values."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from harness.features.files import FoldData, ImageFile
from harness.methods.recipe import Recipe
from harness.methods.registry import Registry
from harness.state.cache import Cache

Job = Literal["evaluate", "extract", "vectors", "train", "predict", "check"]


@dataclass(frozen=True)
class Task:
    """`candidates` has the params of one recipe, or of those that the training fold chooses among.

    `versions` has each one's version, which the worker's code must agree with. `file` is the model
    that the job "predict" reads, or that "train" writes with the content of `header_file` in it.
    """

    job: Job
    method: str
    candidates: list[dict[str, Any]]
    versions: list[str]
    data: FoldData
    plugin_files: list[str]
    cache_folder: str
    seed: int = 0
    device: str = "cpu"
    file: str = ""
    header_file: str = ""

    @staticmethod
    def of(
        job: Job, recipes: Sequence[Recipe], data: FoldData, registry: Registry, **more: Any
    ) -> "Task":
        """`more` has the fields that have defaults."""
        return Task(
            job,
            method=recipes[0].method.name,
            candidates=[recipe.params for recipe in recipes],
            versions=[recipe.version for recipe in recipes],
            data=data,
            plugin_files=[str(path) for path in registry.files],
            cache_folder=str(Cache().folder),
            **more,
        )

    def to_json(self) -> str:
        return json.dumps(self, default=vars)

    @staticmethod
    def from_json(text: str) -> "Task":
        task = json.loads(text)
        data = task.pop("data")
        for side in ("train", "test", "validation"):
            data[side] = [ImageFile(*file) for file in data[side]]
        return Task(**task, data=FoldData(**data))
