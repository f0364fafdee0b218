"""A task: one method on one fold, described in plain JSON values."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from harness.features.files import FoldData, ImageFile

Job = Literal["evaluate", "extract", "train", "predict", "check"]


@dataclass(frozen=True)
class Task:
    """With `candidates`, the training fold chooses among them, and `params` only describes them.

    `file` is the model that the job "predict" reads, or that "train" writes with `header` in it.
    """

    method: str
    method_version: str
    params: dict[str, Any]
    seed: int
    data: FoldData
    plugin_files: list[str]
    cache_folder: str
    job: Job = "evaluate"
    candidates: list[dict[str, Any]] = field(default_factory=list)
    device: str = "cpu"
    file: str = ""
    header: dict[str, Any] = field(default_factory=dict)

    def to_json(self) -> str:
        return json.dumps(self, default=vars)

    @staticmethod
    def from_json(text: str) -> "Task":
        task = json.loads(text)
        data = task.pop("data")
        for side in ("train", "test", "validation"):
            data[side] = [ImageFile(*file) for file in data[side]]
        return Task(**task, data=FoldData(**data))
