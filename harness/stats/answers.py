"""What a metric is, and the answers of one fold that it measures."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Any, Literal, Self

import numpy as np

from harness.arrays import Array, Bools, Floats, Ints
from harness.stats.metrics import are_probabilities, softened
from harness.stats.specimens import specimen_answers
from harness.stats.uncertainty import Tally

Unit = Literal["image", "class", "specimen"]
_JACKKNIFE_GROUPS = 50


@dataclass(frozen=True)
class Answers:
    """A method's answers for the test images of one fold. Each array has a row for each image.

    Attributes:
        truth, predicted: positions in `classes`.
        specimens: the same number for all the views of an animal.
        lots: the same number for all that came from one of a lab's samples. Without a column of
            samples, all the images have one number.
        classes: the names of all the board's classes.
        lineages: for each of `classes`, its name at each rank that is known, such as "family".
        trained: the classes that the fold has trained on, which are the columns of `scores`.
        novelty: under the protocol open-set, how unlike the trained classes each image's specimen
            is. Otherwise None.
    """

    truth: Ints
    predicted: Ints
    specimens: Ints
    lots: Ints
    classes: Sequence[str]
    lineages: Sequence[Mapping[str, str]]
    trained: Ints
    novelty: Floats | None
    _read_scores: Callable[[], Floats] = field(repr=False)
    _part_of: "tuple[Answers, Array] | None" = field(default=None, repr=False)

    @cached_property
    def scores(self) -> Floats:
        """(images, trained classes), as the method gave them."""
        return self._shared("scores", self._read_scores)

    @cached_property
    def probabilities(self) -> Floats:
        """The scores if they are probabilities, or else a softmax that other specimens temper."""

        def worked_out() -> Floats:
            if are_probabilities(self.scores):
                return self.scores
            return softened(self.scores, self.true_columns, self.specimens)

        return self._shared("probabilities", worked_out)

    @cached_property
    def specimen_predicted(self) -> Ints:
        """For each image, the answer for its specimen once its views are combined."""
        return self._shared(
            "specimen_predicted",
            lambda: specimen_answers(
                self.predicted, lambda: self.scores, self.trained, self.specimens
            ),
        )

    @property
    def true_columns(self) -> Ints:
        """The column of each image's own class in `scores`, or -1 if it was not trained on."""
        columns = np.full(len(self.classes), -1)
        columns[self.trained] = np.arange(len(self.trained))
        return np.asarray(columns[self.truth])

    @cached_property
    def first_views(self) -> Ints:
        """One image of each specimen."""
        return np.unique(self.specimens, return_index=True)[1]

    def subset(self, rows: Bools) -> Self:
        """The answers for some whole specimens."""
        by_image = "truth", "predicted", "specimens", "lots", "novelty"
        parts: dict[str, Any] = {
            name: own[rows] for name in by_image if (own := getattr(self, name)) is not None
        }
        return replace(self, **parts, _part_of=(self, rows))

    def _shared(self, name: str, work_out: Callable[[], Array]) -> Array:
        """A subset takes its rows from the whole, which works them out once."""
        if self._part_of is None:
            return work_out()
        whole, rows = self._part_of
        return np.asarray(getattr(whole, name)[rows])


@dataclass(frozen=True)
class Metric:
    """A measure of answers, by which any board can be ranked. `metric` makes one."""

    function: Callable[[Answers], Any]
    name: str
    title: str
    per: Unit = "image"
    higher_is_better: bool = True
    is_share: bool = True
    needs: str = ""
    sees_untrained: bool = False

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z][\w-]*", self.name, re.ASCII):
            raise ValueError(f"the metric {self.name!r} needs a name of letters, digits and _")
        if self.per not in ("image", "class", "specimen"):
            raise ValueError(f"per must be image, class or specimen, not {self.per!r}")

    @property
    def summary(self) -> str:
        """The first line of its function's docstring."""
        return (self.function.__doc__ or "").strip().split("\n")[0]

    @property
    def sign(self) -> int:
        """What a score is multiplied by, for a higher product to be better."""
        return 1 if self.higher_is_better else -1

    def __call__(self, answers: Answers) -> float | None:
        """The score of one fold, or None if it lacks what the metric `needs`."""
        return self._score(self._tested(answers))

    def tally(self, folds: Sequence[Answers]) -> Tally:
        """One run's, from all its folds. The metric must apply to each."""
        tested = list(map(self._tested, folds))
        specimens, truth = (
            np.concatenate([getattr(each, name) for each in tested])
            for name in ("specimens", "truth")
        )
        _, first, owner = np.unique(specimens, return_index=True, return_inverse=True)
        values: list[Any] = list(map(self._values, tested))
        if np.ndim(values[0]) == 0:
            return self._jackknife(tested, values, owner, truth[first])
        weights = np.concatenate(list(map(self._weights, tested))) / len(tested)
        earned, possible = (
            np.bincount(owner, own).astype(np.float64)
            for own in (weights * np.hstack(values), weights)
        )
        by_class = self.per == "class"
        return Tally(earned[None], possible, truth[first], by_class, is_share=self.is_share)

    def _jackknife(
        self, folds: Sequence[Answers], scores: Sequence[float], owner: Ints, labels: Ints
    ) -> Tally:
        """For a score that is no mean: what each group of specimens adds is what leaves with it."""
        count = min(_JACKKNIFE_GROUPS, len(labels))
        group = np.argsort(np.argsort(labels, kind="stable")) % count
        by_fold = np.split(group[owner], np.cumsum([len(each.truth) for each in folds[:-1]]))

        def without(answers: Answers, score: float, kept: Bools) -> float:
            rest = self._score(answers.subset(kept)) if 0 < kept.sum() < len(kept) else None
            return score if rest is None else rest

        each_fold = list(zip(folds, scores, by_fold, strict=True))
        left = np.array(
            [fmean(without(a, s, own != n) for a, s, own in each_fold) for n in range(count)]
        )
        earned = fmean(scores) / count + (left.mean() - left) * (count - 1) / count
        return Tally(earned[None], np.full(count, 1 / count), None, False, is_share=self.is_share)

    def _tested(self, answers: Answers) -> Answers:
        if answers.novelty is None or self.sees_untrained:
            return answers
        return answers.subset(answers.true_columns >= 0)

    def _score(self, answers: Answers) -> float | None:
        values = self._values(answers)
        if not isinstance(values, np.ndarray):
            return values
        if self.per == "image":
            return float(values.mean())
        sizes, sums = (np.bincount(self._units(answers), own) for own in (None, values))
        return float(np.mean(sums[sizes > 0] / sizes[sizes > 0]))

    def _values(self, answers: Answers) -> Floats | float | None:
        if (returned := self.function(answers)) is None:
            return None
        values = np.asarray(returned, np.float64)
        if values.shape not in ((), answers.truth.shape):
            raise ValueError(
                f"it must return a number, or one for each of the {len(answers.truth)} images, "
                f"but it returned the shape {values.shape}"
            )
        low, high = float(values.min()), float(values.max())
        if not math.isfinite(low + high):
            raise ValueError("it returned NaN or infinity. Return None where it cannot apply")
        if self.is_share and not -1e-9 <= low <= high <= 1 + 1e-9:
            raise ValueError("it returned a value outside 0 to 1. Give it is_share=False")
        return values if values.ndim else low

    def _weights(self, answers: Answers) -> Floats:
        """Of each image. They sum to 1."""
        weights = np.ones(len(answers.truth))
        if self.per != "image":
            weights /= np.bincount(units := self._units(answers))[units]
        return weights / float(weights.sum())

    def _units(self, answers: Answers) -> Ints:
        return answers.truth if self.per == "class" else answers.specimens


def metric(
    title: str,
    *,
    name: str | None = None,
    per: Unit = "image",
    higher_is_better: bool = True,
    is_share: bool = True,
    needs: str = "",
    sees_untrained: bool = False,
) -> Callable[[Callable[[Answers], Any]], Metric]:
    """Make a function of `Answers` a metric, for `provide_metrics`.

    The function returns a value for each image, which the harness averages, or one number for the
    whole fold. It returns None if the metric cannot apply.

    Args:
        title: the heading of its column.
        name: what `--metric` and the JSON call it. The default is the function's name.
        per: whether each "image", each "class" or each "specimen" counts alike in the average. Only
            a metric per specimen ranks the methods that join views.
        higher_is_better: false for a loss or an error.
        is_share: whether it lies from 0 to 1, and is shown in percent.
        needs: what a board lacks where the function returns None, such as "a taxonomy".
        sees_untrained: whether it is also given the taxa that the protocol open-set has withheld.

    Returns:
        A decorator.

    Examples:
        >>> @harness.metric("Wrong", higher_is_better=False)
        ... def error_rate(answers):
        ...     return answers.predicted != answers.truth
        >>> error_rate.name
        'error_rate'
    """
    if not isinstance(title, str):
        raise TypeError('@harness.metric needs a title, as in @harness.metric("Top-2")')

    def made(function: Callable[[Answers], Any]) -> Metric:
        traits = per, higher_is_better, is_share, needs, sees_untrained
        return Metric(function, name or function.__name__, title, *traits)

    return made
