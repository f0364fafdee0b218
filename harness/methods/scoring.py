"""Checking the class scores that a method returns."""

import numpy as np

from harness._utils.errors import MethodError
from harness._utils.plugin_errors import defined_at
from harness.arrays import Floats
from harness.methods.images import Images
from harness.methods.recipe import Recipe


def checked_scores(recipe: Recipe, images: Images, n_classes: int) -> Floats:
    scores = shaped_scores(recipe, images, n_classes)
    refuse_non_finite(recipe, scores)
    return scores


def shaped_scores(recipe: Recipe, images: Images, n_classes: int) -> Floats:
    with images.workspace.phase("score"):
        returned = recipe.scores(images)
    try:
        scores = np.asarray(returned, np.float64)
    except (TypeError, ValueError) as error:
        raise _mistake(recipe, f"return an array of numbers: {error}") from error
    if scores.shape != (shape := (len(images), n_classes)):
        raise _mistake(
            recipe,
            f"return a row per image and a column per class, {shape}, "
            f"but it returned the shape {scores.shape}",
        )
    return scores


def refuse_non_finite(recipe: Recipe, scores: Floats) -> None:
    if rows := np.count_nonzero(~np.isfinite(scores).all(axis=1)):
        raise _mistake(recipe, f"be finite, but {rows} rows hold NaN or infinity")


def _mistake(recipe: Recipe, demand: str) -> MethodError:
    return MethodError(f"scores() must {demand} {defined_at(type(recipe.method).scores)}")
