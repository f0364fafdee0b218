"""A task in its worker: choosing among its recipes, and fitting one on the fold."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from harness.errors import HarnessError
from harness.features.files import FoldData
from harness.features.sources import make_source
from harness.features.views import views_of
from harness.methods.building import make_recipe
from harness.methods.images import Images, TrainingImages
from harness.methods.recipe import Recipe
from harness.methods.registry import Registry
from harness.methods.sources import Source
from harness.methods.tuning import out_of_fold_scores, unseen_scores
from harness.methods.workspace import Progress, Workspace
from harness.runs.resources import open_device
from harness.runs.room import check_room
from harness.runs.task import Task
from harness.state.cache import Cache
from harness.stats.metrics import METRICS

_TUNING_FOLDS = 3


class OpenTask:
    """A task with its plugins loaded and its recipes built."""

    def __init__(self, task: Task, threads: int, report: Progress) -> None:
        self.task, self.report = task, report
        self.registry = Registry(task.plugin_files)
        self.recipes = [make_recipe(self.registry, task.method, p) for p in task.candidates]
        for recipe, version in zip(self.recipes, task.versions, strict=True):
            if recipe.version != version:
                raise HarnessError(
                    f"The code of {task.method} changed during the run, or differs in its worker: "
                    f"there it is version {recipe.version}, not {version}. Run it again, with "
                    "the same code everywhere."
                )
        self.workspace = Workspace(
            Cache(Path(task.cache_folder)),
            threads=threads,
            settings=[task.seed, task.data.metric],
            report=report,
            device=open_device(task.device),
        )

    def source(self, recipe: Recipe, data: FoldData) -> Source:
        files = [*data.train, *data.test]
        return make_source(files, recipe.extraction, recipe.detectors, self.workspace)

    def fit(self) -> tuple[Recipe, Images]:
        """The chosen recipe, fitted on the training fold, and the test images."""
        recipe = self._chosen()
        train, test = self._views(recipe, self.task.data)
        with self.workspace.phase("fit"):
            return recipe.fit(train), test

    def _views(self, recipe: Recipe, data: FoldData) -> tuple[TrainingImages, Images]:
        source = self.source(recipe, data)
        for each in recipe.family():
            assert source.described_by is not None
            own = source.described_by(each.extraction, each.detectors)
            check_room(each.method, own, data, self.workspace)
        return views_of(source, data, self.task.seed, self.workspace)

    def _chosen(self) -> Recipe:
        """The only recipe, or the one that does best inside the training fold."""
        if len(self.recipes) == 1:
            return self.recipes[0]
        best = max(self.recipes, key=self._quality)
        for name, value in best.params.items():
            if any(other.get(name, value) != value for other in self.task.candidates):
                self.workspace.choices[name] = value
        return best

    def _quality(self, recipe: Recipe) -> float:
        """On the publisher's validation images if there are any, and else on inner folds."""
        data = self.task.data
        train, validation = self._views(recipe, replace(data, test=data.validation))
        if len(validation):
            truth, scores = (
                np.array(data.validation_labels),
                unseen_scores(recipe, train, validation),
            )
        else:
            rows, scores = out_of_fold_scores(recipe, train, folds=_TUNING_FOLDS)
            truth = train.labels[rows]
        return METRICS[data.metric](truth + 1, scores.argmax(axis=1) + 1)  # a label may be -1
