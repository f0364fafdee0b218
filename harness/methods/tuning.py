"""Inner folds: choosing settings, and scoring training images, without the test images."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal, TypeVar

import numpy as np

from harness.arrays import Floats, Ints
from harness.errors import MethodError
from harness.methods.held_out import scores_from_the_others
from harness.methods.images import TrainingImages
from harness.methods.method import Method
from harness.methods.recipe import Recipe
from harness.parallel import spans
from harness.stats.dealing import OutOfFold, gather_scores, inner_splits
from harness.stats.metrics import METRICS

Auto = Literal["auto"]
"""The value of a parameter that is chosen inside each training fold."""
Value = TypeVar("Value")


def candidates(value: Value | Auto, options: Sequence[Value]) -> Sequence[Value]:
    """List the values of a parameter that `choose` should try.

    Args:
        value: what the user set.
        options: the values to try if that is "auto".

    Returns:
        `options`, or else a list of just `value`.

    Examples:
        >>> harness.candidates("auto", [1, 10]), harness.candidates(3, [1, 10])
        ([1, 10], [3])
    """
    return options if isinstance(value, str) and value == "auto" else [value]


def choose(
    train: TrainingImages,
    grid: Mapping[str, Sequence[Any]],
    held_out_scores: Callable[..., Floats],
    *,
    folds: int = 5,
    enough: int | None = None,
    one_peak: bool = False,
    usual: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """The setting in `grid` that does best on inner folds, which never split a specimen.

    Args:
        train: the training fold.
        grid: the values to try for each name. The first name changes slowest.
        held_out_scores: is called as `held_out_scores(fit, held_out, **setting)`. It learns from
            the images numbered in `fit`, and returns class scores for those in `held_out`.
        folds: how many inner folds the specimens are dealt into.
        enough: use only the first folds, once they hold out this many images.
        one_peak: the scores rise and then fall along the last name's values, as they do with a
            cost. Once they have fallen by more than chance explains, its later values are skipped.
        usual: values that are kept unless another setting leads by more than a standard error, so
            that folds do not differ by chance.

    Returns:
        A value for each name. Ties go to the earlier setting. The choice is recorded with the
        fold's result.
    """
    settings = [dict(zip(grid, row, strict=True)) for row in itertools.product(*grid.values())]
    if len(settings) == 1:
        return settings[0]
    splits = inner_folds(train, folds)
    if enough:
        held_out = np.cumsum([len(rows) for _, rows in splits])
        splits = splits[: np.searchsorted(held_out, enough) + 1]

    n_held_out = sum(len(rows) for _, rows in splits)

    def quality(setting: dict[str, Any]) -> float:
        rows, scores = gather_scores(splits, partial(held_out_scores, **setting))
        return METRICS[train.metric](train.labels[rows], scores.argmax(axis=1))

    def along(path: list[dict[str, Any]]) -> Iterator[tuple[float, dict[str, Any]]]:
        # A share of n images has a standard error of at most half of this.
        margin, peak = n_held_out**-0.5, -math.inf
        for setting in path:
            yield (found := quality(setting)), setting
            peak = max(peak, found)
            if one_peak and found < peak - margin:
                return

    paths = (settings[span] for span in spans(len(settings), len([*grid.values()][-1])))
    with train.workspace.phase("tuning"):
        tried = [each for path in paths for each in along(path)] if splits else []

    def with_head_start(trial: tuple[float, dict[str, Any]]) -> tuple[float, bool]:
        found, setting = trial
        is_usual = usual is not None and all(setting[name] == usual[name] for name in usual)
        error = math.sqrt(max(found * (1 - found), 0) / max(n_held_out, 1))
        return found + is_usual * error, is_usual

    best = max(tried or [(0.0, setting) for setting in settings], key=with_head_start)[1]
    train.workspace.choices.update({name: best[name] for name in grid if len(grid[name]) > 1})
    return best


def out_of_fold_scores(
    method: Method | Recipe, train: TrainingImages, *, folds: int = 5
) -> OutOfFold:
    """Score each training image with a copy of the method that never saw its specimen.

    These are the scores to tune, stack or calibrate on. They are cached, and `method` itself is
    left unfitted.

    Args:
        method: a member, or any method.
        train: the training fold.
        folds: how many inner folds its specimens are dealt into.

    Returns:
        The numbers of the images, and their scores for `train.classes`. A class's only specimen
        cannot be held out, so its images are not among them.
    """
    splits = inner_folds(train, folds)
    if not splits:
        raise MethodError("Inner folds need a class with two training specimens. Add specimens.")

    def score(fit: Ints, held_out: Ints) -> Floats:
        return scores_held_out(method, train, held_out)

    return gather_scores(splits, score)


def scores_held_out(method: Method | Recipe, train: TrainingImages, held_out: Ints) -> Floats:
    """Score some training images with a copy of a method that is fitted on the others.

    Args:
        method: a method or a member. It is left as it is.
        train: the training fold.
        held_out: the numbers of the images to score, with all the views of their specimens.

    Returns:
        (images, classes), in ascending order of the images' numbers.
    """
    return scores_from_the_others(Recipe.of(method), train, held_out)


def inner_folds(train: TrainingImages, folds: int) -> list[tuple[Ints, Ints]]:
    """Divide a training fold again, keeping each specimen whole.

    Args:
        train: the training fold.
        folds: the most divisions to make.

    Returns:
        For each, the numbers of the images to fit on and of those held out. There are none if the
        specimens are too few.
    """
    return inner_splits(train.labels, train.specimens, folds)
