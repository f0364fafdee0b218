"""A board: the samples and folds that runs share, and the scores of one of its folds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from harness.arrays import Floats, Ints
from harness.locations import data_folder
from harness.stats.answers import Answers
from harness.stats.specimens import mean_over_views
from harness.stats.usual_metrics import USUAL_METRICS

if TYPE_CHECKING:
    from harness.methods.registry import Registry


@dataclass(frozen=True)
class ClassScores:
    """`values` is (test images, training classes); `classes` gives each column's class number."""

    classes: Ints
    values: Floats

    def of_classes(self, wanted: Ints) -> Floats:
        """A column for each of these classes. One that has none gets each row's lowest score."""
        if np.array_equal(wanted, self.classes):
            return self.values
        width = max(wanted.max(initial=0), self.classes.max()) + 1
        every = np.repeat(self.values.min(axis=1, keepdims=True), width, axis=1)
        every[:, self.classes] = self.values
        return np.asarray(every[:, wanted])


@dataclass(frozen=True)
class Board:
    """One set of samples with one fold assignment: only runs that share it are ranked together.

    `labels`, `specimens` and `paths` have an item per image. Each fold maps a role (train,
    validation, test) to image numbers.
    """

    id: str
    dataset: str
    copy: str
    classes: list[str]
    labels: Ints
    specimens: Ints
    specimen_names: list[str]
    paths: list[str]
    folds: list[dict[str, Ints]]
    crossing_copies: int = 0
    """How many test images have a copy among the training images of a published fold."""
    regions: Ints | None = None
    """(images, 4), if some are parts of their files: x, y, width and height, or else zeros."""
    withholds_taxa: bool = False
    """Whether each fold tests taxa that it has not trained on, as under the protocol open-set."""
    lineages: list[dict[str, str]] | None = None
    """For each class, its name at each rank, if a taxonomy is known."""
    lots: Ints | None = None
    """For each image, the number of the lab's sample that it came from, if that is known."""
    tested_on: str | None = None
    """The other dataset that has the test images, if there is one."""
    remarks: list[str] | None = None
    """What a reader must know of how its samples were chosen."""

    def region(self, image: int) -> tuple[int, int, int, int] | None:
        """The part of its file that an image is, with None for all of it."""
        x, y, width, height = (0,) * 4 if self.regions is None else self.regions[image].tolist()
        return (x, y, width, height) if width else None

    def truth(self, fold: int) -> Ints:
        """The class numbers of a fold's test images."""
        return self.labels[self.folds[fold]["test"]]

    def tested_specimens(self, fold: int) -> Ints:
        """The specimen numbers of a fold's test images."""
        return self.specimens[self.folds[fold]["test"]]

    @cached_property
    def trained(self) -> list[Ints]:
        """For each fold, the numbers of the classes that it trains on."""
        return [np.unique(self.labels[roles["train"]]) for roles in self.folds]

    def answers(
        self,
        fold: int,
        predicted: Ints,
        novelty: Floats | None = None,
        scores: Callable[[], ClassScores] | None = None,
    ) -> Answers:
        """What a metric is given. `scores` is called only if the metric reads them."""

        def values() -> Floats:
            if scores is None:
                raise ValueError("this metric needs the class scores, which a Run does not hold")
            return scores().of_classes(self.trained[fold])

        rows, lineages = self.folds[fold]["test"], self.lineages or [{}] * len(self.classes)
        if novelty is not None:
            owner = np.unique(self.specimens[rows], return_inverse=True)[1]
            novelty = mean_over_views(novelty, owner)[owner]
        lots = np.zeros_like(rows) if self.lots is None else self.lots[rows]
        tested = self.labels[rows], predicted, self.specimens[rows], lots
        return Answers(*tested, self.classes, lineages, self.trained[fold], novelty, values)

    def chance(self, metric: str) -> float:
        """What naming each training fold's largest class scores, as `majority` does."""
        scores, measure = [], USUAL_METRICS[metric]
        for fold, roles in enumerate(self.folds):
            truth, largest = self.truth(fold), np.bincount(self.labels[roles["train"]]).argmax()
            novelty = np.zeros(len(truth)) if self.withholds_taxa else None
            scores.append(measure(self.answers(fold, np.full_like(truth, largest), novelty)) or 0)
        return fmean(scores)

    @property
    def has_views(self) -> bool:
        """Whether specimens have several pictures. A few copies of pictures do not count."""
        return len(self.specimen_names) < 0.9 * len(self.labels)

    @property
    def shown_paths(self) -> list[str]:
        """Those of the dataset that has the test images. Each dataset's start from its own root."""
        return [self.paths[n] for n in self.folds[0]["test"]] if self.tested_on else self.paths

    def images_root(self, given: Sequence[Path], registry: "Registry") -> Path | None:
        """The folder that has all of `shown_paths`, since a partial match may be another copy.

        `given` has folders or manifests to look in before the usual places.
        """
        # An imported board must not get a page to embed files from outside the dataset's folder.
        if any(path.anchor or ".." in path.parts for path in map(PurePath, self.paths)):
            return None

        def holds_all(root: Path) -> bool:
            return all((root / path).is_file() for path in self.shown_paths)

        name = self.tested_on or self.dataset
        folders = [path.parent if path.is_file() else path for path in map(Path.expanduser, given)]
        if root := next(filter(holds_all, [*folders, data_folder() / name]), None):
            return root
        made = (entry.cls().generate() for entry in registry.datasets if entry.name == name)
        return next(filter(holds_all, filter(None, made)), None)
