"""Catching a method whose scores for one test image depend on the other test images."""

import copy
import random
import sys
import time
from dataclasses import dataclass, field, replace
from tempfile import TemporaryDirectory

import numpy as np

from harness.arrays import Floats
from harness.errors import MethodError, defined_at
from harness.methods.images import Images, TrainingImages
from harness.methods.recipe import Recipe, checked_scores
from harness.runs.task import Task

_ROUNDING = 0.01
"""How far a score may move, as a share of the usual lead of an image's best class."""
_NOISE = 1e-4
"""The same where the answer changes, or where the batches have one size."""


@dataclass
class Independence:
    """Scores some test images alone, to set beside the scores that they got together.

    The first goes before the others are scored, since a method may remember what it has seen.
    """

    task: Task
    recipe: Recipe
    train: TrainingImages
    test: Images
    _alone: dict[int, Floats] = field(default_factory=dict)

    def score_alone(self, image: int) -> None:
        self._alone[image] = self._scores(self.recipe, [image])[0]

    def check(self, scores: Floats, seconds: float) -> None:
        """Go on for about `seconds`, from the closest calls, which a nudge would change first."""
        deadline = time.perf_counter() + seconds
        lead = float(np.median(scores.max(axis=1) - np.median(scores, axis=1)))
        best_two = np.sort(scores, axis=1)[:, -2:]
        for image in [*self._alone, *np.argsort(np.ptp(best_two, axis=1), kind="stable").tolist()]:
            if len(self._alone) > 1 and time.perf_counter() > deadline:
                return
            if image not in self._alone:
                self.score_alone(image)
            alone, together = self._alone[image], scores[image]
            share = _ROUNDING if alone.argmax() == together.argmax() else _NOISE
            if _differ(alone, together, share * lead):
                if _differ(*self._in_two_companies(image), _NOISE * lead):
                    raise self._refusal()
                return

    def _in_two_companies(self, image: int) -> tuple[Floats, Floats]:
        """Its scores among the test images and among copies of itself, each from a fresh fit.

        That clears a method that merely draws random numbers, or rounds by the size of the batch.
        """
        fitted = self.recipe.unfitted().fit(self.train)
        try:
            twin = copy.deepcopy(fitted)
        except Exception as error:  # it may hold anything
            raise self._refusal() from error
        rows = []
        for recipe, company in (fitted, range(len(self.test))), (twin, [image] * len(self.test)):
            random.seed(0)
            np.random.seed(0)  # noqa: NPY002
            if torch := sys.modules.get("torch"):
                torch.manual_seed(0)
            rows.append(self._scores(recipe, list(company))[image])
        return rows[0], rows[1]

    def _scores(self, recipe: Recipe, images: list[int]) -> Floats:
        """NaN, which differs from all else, if the method cannot score these."""
        n_classes, used = len(self.train.classes), self.test.workspace
        # What the method has cached for an image would hide a difference.
        with TemporaryDirectory(prefix="harness-", ignore_cleanup_errors=True) as folder:
            task = replace(self.task, cache_folder=folder)
            workspace = task.workspace(threads=used.threads, device=used.device)
            try:
                return checked_scores(recipe, self.test.within(workspace).subset(images), n_classes)
            except Exception:
                return np.full((len(images), n_classes), np.nan)

    def _refusal(self) -> MethodError:
        return MethodError(
            "An image's scores change with the other test images in its batch, or from one call "
            "to the next, so they cannot be ranked. Learn means, scales and the like in fit, put "
            "a network in eval mode, and take any random numbers from train.seed "
            f"{defined_at(type(self.recipe.method).scores)}."
        )


def _differ(first: Floats, second: Floats, slack: float) -> bool:
    return not np.allclose(first, second, rtol=1e-5, atol=slack)
