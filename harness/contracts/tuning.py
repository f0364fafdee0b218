"""Choosing settings inside a training fold."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeVar

import numpy as np

from harness.arrays import Floats, Ints
from harness.contracts.images import TrainingImages
from harness.stats.dealing import inner_splits
from harness.stats.metrics import METRICS

Auto = Literal["auto"]
"""The value of a parameter that is chosen inside each training fold."""
Value = TypeVar("Value")


def candidates(value: Value | Auto, options: Sequence[Value]) -> Sequence[Value]:
    """`options` if the user left the value at "auto", or else just that value."""
    return options if isinstance(value, str) and value == "auto" else [value]


def choose(
    train: TrainingImages,
    grid: Mapping[str, Sequence[Any]],
    held_out_scores: Callable[..., Floats],
    *,
    folds: int = 5,
) -> dict[str, Any]:
    """The setting in `grid` that does best on inner folds, which never split a specimen.

    `held_out_scores(fit, held_out, **setting)` learns from the training images numbered in `fit`
    and returns class scores for those in `held_out`. The first key of `grid` changes slowest.
    Ties go to the earlier setting. The choice is recorded with the fold's result.
    """
    settings = [dict(zip(grid, row, strict=True)) for row in itertools.product(*grid.values())]
    if len(settings) == 1:
        return settings[0]
    splits = inner_folds(train, folds)
    held_out = [rows for _, rows in splits]

    def quality(setting: dict[str, Any]) -> float:
        predicted = [held_out_scores(*split, **setting).argmax(axis=1) for split in splits]
        truth = train.labels[np.concatenate(held_out)]
        return METRICS[train.metric](truth, np.concatenate(predicted))

    with train.workspace.stage("tuning"):
        qualities = [quality(setting) for setting in settings] if splits else []
    best = settings[int(np.argmax(qualities)) if qualities else 0]
    train.workspace.choices.update({name: best[name] for name in grid if len(grid[name]) > 1})
    return best


def inner_folds(train: TrainingImages, folds: int) -> list[tuple[Ints, Ints]]:
    return inner_splits(train.labels, train.specimens, folds)
