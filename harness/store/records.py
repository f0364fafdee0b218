"""Results as plain values, apart from how they are stored."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, partial
from html import escape
from statistics import fmean
from typing import Any, Literal

import numpy as np

from harness.arrays import Floats, Ints
from harness.methods.parameters import format_value, tuned_values
from harness.methods.timing import BY_IMAGE
from harness.stats.answers import Answers, Metric
from harness.stats.uncertainty import SeedSpread, Tally
from harness.stats.usual_metrics import USUAL_METRICS
from harness.store.board import Board, ClassScores

Status = Literal["complete", "partial", "failed"]
MISREAD = "misread images"
BACKGROUND_ONLY = "background only"
JOINS_VIEWS = "joins views"
MARKS = {
    MISREAD: "An earlier harness misread some of its images or masks. Run it again.",
    "pretrained": "It has learned from images outside the dataset.",
    BACKGROUND_ONLY: "It is a control, which sees nothing of the subject.",
    "external": "Its scores were computed elsewhere. Only their folds were checked.",
    JOINS_VIEWS: "It was told which test images show one animal, so it is ranked per specimen.",
    "input columns": "Besides the pictures, it was given columns of the manifest.",
    "taxonomy": "It was given the taxonomy of its training classes.",
    "tuned": "Its settings were chosen inside each training fold.",
    "depends on memory": "The memory that it had may have decided its result.",
    "skipped images": "Unreadable files were left out of the dataset.",
    "split by image": "Its folds split specimens on purpose. It is never ranked.",
    "study": "A study made its samples or its folds. It is not on the leaderboard.",
}
"""What each mark that a run can be stored with tells its reader."""
_UNLISTED = ("predicted", "novelty", "measures")
_OF_ANSWERS = ("accuracy", "balanced_accuracy")
_OF_NOVELTY = ("auroc", "flagged")
_UNSTATED_WORK = dict.fromkeys(["prepared", "masks", "descriptors", "embeddings"], BY_IMAGE)
"""The phases that folds share, for a stored fold whose provenance does not say."""


@dataclass(frozen=True)
class RunSpec:
    """What was asked for. `id` is a digest of everything that decides the result."""

    id: str
    method: str
    method_version: str
    protocol: str
    metric: str
    params: dict[str, Any]
    """The method's parameters and the descriptor settings, all resolved."""
    changed: list[str]
    """The params that differ from this method's defaults on this protocol."""
    overrides_descriptors: bool
    seed: int
    published: dict[str, Any] | None
    marks: list[str] = field(default_factory=list)
    """What a reader must know of it: keys of `MARKS`."""
    options: dict[str, Any] = field(default_factory=dict)
    """The other options of its command, by their names there. They hold no path."""


@dataclass(frozen=True)
class Phase:
    """The time of one named part of a fold's work. The stored formats call it a stage."""

    name: str
    seconds: float
    cached: bool
    """Whether all its work came from the cache."""
    saved_seconds: float
    """What its cached work first cost, less the time that it took to fetch."""
    cpu_seconds: float = 0.0
    saved_cpu_seconds: float = 0.0

    def uncached_seconds(self, cpu: bool) -> float:
        return (
            self.cpu_seconds + self.saved_cpu_seconds if cpu else self.seconds + self.saved_seconds
        )


@dataclass(frozen=True)
class FoldResult:
    """`predicted` has a class number for each of the fold's test images."""

    fold: int
    predicted: Ints
    seconds: float
    peak_bytes: int
    stages: list[Phase]
    choices: dict[str, Any]
    provenance: dict[str, Any]
    finished: str
    measures: dict[str, Any] = field(default_factory=dict, compare=False)
    """What `measure_fold` gave, if the fold comes from a database that holds it."""
    novelty: Floats | None = field(default=None, compare=False)
    """For each test image, how unlike the trained classes it is.

    It is known where the board withholds taxa, or the method has a novelty of its own.
    """

    @property
    def cpu_seconds(self) -> float | None:
        """Summed over the cores. None where it was not measured, as by release 0.2."""
        return self.provenance.get("cpu_seconds")

    def uncached_seconds(self, cpu: bool = False) -> float:
        """The time with each cached stage counted at what it first cost."""
        if cpu:
            return (self.cpu_seconds or 0) + sum(stage.saved_cpu_seconds for stage in self.stages)
        return self.seconds + sum(stage.saved_seconds for stage in self.stages)

    def cacheable_seconds(self, cpu: bool) -> dict[str, float]:
        """The part of that which another fold may share: whole phases, and single cache entries."""
        work_of = self.provenance.get("work", _UNSTATED_WORK)
        seconds = defaultdict[str, float](float)
        for stage in self.stages:
            if work := work_of.get(stage.name):
                seconds[work] += stage.uncached_seconds(cpu)
        return seconds | {key: cost[cpu] for key, cost in self.provenance.get("pieces", {}).items()}


@dataclass(frozen=True)
class Run:
    """A method's stored results on one board, with its finished folds and its failed ones."""

    spec: RunSpec
    board: Board
    folds: list[FoldResult]
    errors: dict[int, str] = field(default_factory=dict)
    """Why a fold failed, by its number."""
    cached: bool = False
    """Whether the command that returned this found all that it asked for in the store."""
    outlook: dict[str, Any] = field(default_factory=dict)
    """After a dry run: its `folds_to_run`, and the share of each of its `cached_stages`."""

    @property
    def id(self) -> str:
        return self.spec.id

    @property
    def label(self) -> str:
        """The method, with whatever differs from its defaults."""
        seed = [f"seed={self.spec.seed}"] if self.spec.seed else []
        return " ".join([self.spec.method, *self.changes(), *seed])

    @property
    def input_columns(self) -> list[str]:
        """The columns of the manifest that it was given."""
        return list(self.spec.options.get("input-column", ()))

    @property
    def joins_views(self) -> bool:
        return JOINS_VIEWS in self.spec.marks

    def changes(self, *repeats: "Run") -> list[str]:
        """The settings that differ from the method's defaults, as `--set` spells them.

        A tuned one has the values that the folds chose, here and in `repeats` with other seeds.
        Its input columns follow, as in `+length`.
        """
        spec, texts = self.spec, []
        choices = [fold.choices for run in (self, *repeats) for fold in run.folds]
        for name in spec.changed:
            value = format_value(spec.params[name])
            chosen = Counter(format_value(each[name]) for each in choices if name in each)
            if chosen and (offered := tuned_values(spec.params[name])):
                likeliest_first = "/".join(text for text, _ in chosen.most_common())
                value = f"{likeliest_first} (tuned from {','.join(map(format_value, offered))})"
            texts.append(f"{name}={value}")
        return [*texts, *(f"+{name}" for name in self.input_columns)]

    @property
    def status(self) -> Status:
        if self.errors:
            return "failed"
        return "complete" if len(self.folds) == len(self.board.folds) else "partial"

    def answers(
        self, scores: "Callable[[Run], Sequence[ClassScores]] | None" = None
    ) -> list[Answers]:
        """Gather what a `Metric` measures.

        Args:
            scores: reads a run's class scores, as `Results.scores` does. It is called at most once,
                and only if a metric needs them.

        Returns:
            The answers of each finished fold.
        """
        read = scores and cache(partial(scores, self))

        def of_fold(position: int, fold: FoldResult) -> Answers:
            novelty = fold.novelty if self.board.withholds_taxa else None
            own = (lambda: read()[position]) if read else None
            return self.board.answers(fold.fold, fold.predicted, novelty, own)

        return [of_fold(position, fold) for position, fold in enumerate(self.folds)]

    def is_measured_by(self, metric: Metric) -> bool:
        """One that joins views has no answer for a single image."""
        return metric.per == "specimen" or not self.joins_views

    def fold_scores(self, metric: str | None = None) -> list[float]:
        """Score each finished fold.

        Args:
            metric: "accuracy" or "balanced_accuracy", or under open-set "auroc" or "flagged". The
                default is the run's own. `harness_leaderboard.metrics` gives the others.

        Returns:
            A fraction for each fold. It is empty if the metric does not apply to this run.
        """
        measure = USUAL_METRICS[metric or self.spec.metric]
        scores = map(measure, self.answers() if self.is_measured_by(measure) else ())
        return [score for score in scores if score is not None]

    def score(self, metric: str | None = None) -> float | None:
        """Score the run.

        Args:
            metric: as for `fold_scores`.

        Returns:
            The mean over the finished folds, or None if there are none.
        """
        return fmean(scores) if (scores := self.fold_scores(metric)) else None

    @property
    def deviation(self) -> float | None:
        """The sample standard deviation of the protocol's metric over folds."""
        return float(np.std(self.fold_scores(), ddof=1)) if len(self.folds) > 1 else None

    @property
    def seconds(self) -> float | None:
        """Over all folds, as from an empty cache: work that they share counts once.

        None if it was not timed here.
        """
        return None if "external" in self.spec.marks else self._from_empty_cache(cpu=False)

    @property
    def cpu_seconds(self) -> float | None:
        """The same on the CPU, summed over its cores. None if that was not measured."""
        is_known = self.folds and all(fold.cpu_seconds is not None for fold in self.folds)
        return self._from_empty_cache(cpu=True) if is_known else None

    def _from_empty_cache(self, cpu: bool) -> float:
        costs = defaultdict(list)
        for fold in self.folds:
            for work, seconds in fold.cacheable_seconds(cpu).items():
                costs[work].append(seconds)
        repeated = sum(sum(own) - max(own) for own in costs.values())
        return sum(fold.uncached_seconds(cpu) for fold in self.folds) - repeated

    @property
    def files(self) -> str:
        """Stands for the content of the files and weights that its settings name, if any."""
        return next((str(fold.provenance.get("files", "")) for fold in self.folds), "")

    @property
    def finished(self) -> str:
        """When its last fold was stored, in ISO 8601."""
        return max((fold.finished for fold in self.folds), default="")

    @property
    def peak_bytes(self) -> int | None:
        if "external" in self.spec.marks:
            return None
        return max((fold.peak_bytes for fold in self.folds), default=0)

    def _repr_html_(self) -> str:
        spec, board, score = self.spec, self.board, self.score()
        facts = {
            "Method": " ".join([spec.method, *self.changes()]),
            "Data": f"{board.dataset} ({board.copy}), protocol {spec.protocol}",
            USUAL_METRICS[spec.metric].title: "" if score is None else f"{score:.1%}",
            "By fold": ", ".join(f"{each:.1%}" for each in self.fold_scores()),
            "Status": ", ".join([self.status, *spec.marks]),
            "Error": next(iter(self.errors.values()), "").strip().rpartition("\n")[2],
            "Run": f"{self.id[:8]}, seed {spec.seed}",
        }
        rows = (
            f"<tr><th>{k}</th><td>{escape(text)}</td></tr>" for k, text in facts.items() if text
        )
        return f'<table class="tex2jax_ignore mathjax_ignore">{"".join(rows)}</table>'

    def __repr__(self) -> str:
        score = "" if self.score() is None else f", {self.score():.1%}"
        what = f"{self.spec.method} on {self.board.dataset}"
        return f"<Run {self.id[:8]}: {what}, {self.status}{score}>"

    @property
    def _reported(self) -> list[str]:
        """The metrics that it can work out without its class scores."""
        return [*_OF_ANSWERS, *_OF_NOVELTY * self.board.withholds_taxa, self.spec.metric]

    def summary(self) -> dict[str, Any]:
        """What the command contract promises of every run and row, as JSON."""
        return {
            **asdict(self.spec),
            "dataset": self.board.dataset,
            "board": self.board.id,
            "copy": self.board.copy,
            "tested_on": self.board.tested_on,
            "status": self.status,
            "n_images": len(self.board.labels),
            "n_specimens": len(self.board.specimen_names),
            "n_classes": len(self.board.classes),
            "n_folds": len(self.board.folds),
            "crossing_copies": self.board.crossing_copies,
            "n_folds_done": len(self.folds),
            **{metric: self.score(metric) for metric in self._reported},
            "deviation": self.deviation,
            "seconds": self.seconds,
            "cpu_seconds": self.cpu_seconds,
            "peak_bytes": self.peak_bytes,
            "error": next(iter(self.errors.values()), None),
        }

    def details(self) -> dict[str, Any]:
        """The summary and each fold's record, as JSON."""
        scores = {metric: self.fold_scores(metric) for metric in self._reported}
        folds = [
            {name: value for name, value in asdict(fold).items() if name not in _UNLISTED}
            | {"cpu_seconds": fold.cpu_seconds}
            | {metric: own[position] if own else None for metric, own in scores.items()}
            for position, fold in enumerate(self.folds)
        ]
        return {**self.summary(), "cached": self.cached, "folds": folds}


def tally(
    rows: Sequence[Run | Sequence[Run]], of_run: Callable[[Run], Tally] | None = None
) -> Tally:
    """Count what each tested specimen adds to the scores, for the intervals and paired tests.

    Args:
        rows: complete runs on one board. Runs that differ only in their seed may be given
            together, and then count as their mean.
        of_run: gives one run's, as `Metric.tally` does. The default is by the first run's metric.

    Returns:
        `earned`, with a row for each of `rows` and a column for each specimen; and `possible`,
        which is what a faultless run would earn.
    """
    groups = [[row] if isinstance(row, Run) else row for row in rows]
    metric = USUAL_METRICS[groups[0][0].spec.metric]
    count = of_run or (lambda run: metric.tally(run.answers()))
    by_seed = []
    for runs in groups:
        counted = list(map(count, runs))
        by_seed.append(np.vstack([each.earned for each in counted]))
    return replace(
        counted[0],
        earned=np.array([each.mean(axis=0) for each in by_seed]),
        spreads=[SeedSpread.of(each.sum(axis=1).tolist()) for each in by_seed],
    )
