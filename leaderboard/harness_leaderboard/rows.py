"""A row of a board: the runs of one setting, over their seeds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev
from typing import Any

from harness.digests import digest
from harness.stats.metrics import METRICS
from harness.store.records import Run
from harness_leaderboard.labels import settings
from harness_leaderboard.published import Counterpart

_LEAST_ID = 4


@dataclass(frozen=True)
class Row:
    """Only complete runs have a rank, an interval and a tie mark.

    Attributes:
        run: the one with the lowest seed.
        settings_tried: how many settings and protocols of its method have seen the test images.
        reference: whether it shipped with the package.
        repeats: the same with other seeds.
        swapped: the settings that swap one of the method's stages.
        name: what the user calls it.
    """

    run: Run
    outdated: bool
    rank: int | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    tied_with_best: bool | None = None
    settings_tried: int = 1
    reference: bool = False
    counterpart: Counterpart | None = None
    repeats: Sequence[Run] = ()
    swapped: Sequence[str] = ()
    name: str | None = None

    @property
    def runs(self) -> list[Run]:
        return [self.run, *self.repeats]

    @property
    def seeds(self) -> list[int]:
        return [run.spec.seed for run in self.runs]

    @property
    def what_ran(self) -> str:
        return " ".join([self.run.spec.method, *settings(self.runs)])

    @property
    def label(self) -> str:
        return self.name or self.what_ran

    @property
    def family(self) -> str:
        """What it stands for in the overview."""
        return self.name or " ".join([self.run.spec.method, *self.swapped])

    @cached_property
    def score(self) -> float | None:
        """The protocol's metric, as a mean over folds and seeds."""
        return mean(run.score() for run in self.runs)

    @property
    def deviation(self) -> float | None:
        """Over folds, as a mean over seeds."""
        return mean(run.deviation for run in self.runs)

    @property
    def seed_sd(self) -> float | None:
        return stdev(run.score() or 0 for run in self.runs) if self.repeats else None

    @property
    def seconds(self) -> float | None:
        """Of one seed."""
        return mean(run.seconds for run in self.runs)

    @property
    def peak_bytes(self) -> int | None:
        return self.run.peak_bytes and max(run.peak_bytes or 0 for run in self.runs)

    def is_called(self, given: str) -> bool:
        """By its name, by its method with its settings, or by the start of an id."""
        is_id = len(given) >= _LEAST_ID and any(run.id.startswith(given) for run in self.runs)
        return is_id or given == self.name or set(given.split()) == set(self.what_ran.split())

    def summary(self) -> dict[str, Any]:
        plain = (
            *("outdated", "rank", "ci_low", "ci_high", "tied_with_best", "settings_tried"),
            *("reference", "label", "seeds", "seed_sd", "deviation", "seconds", "peak_bytes"),
        )
        against = self.counterpart
        is_shown = against is not None and against.match != "not comparable"
        return {
            **self.run.summary(),
            **{name: getattr(self, name) for name in plain},
            **{name: mean(run.score(name) for run in self.runs) for name in METRICS},
            "ids": [run.id for run in self.runs],
            "published": dict(vars(against.figure)) if against and is_shown else None,
            "published_match": against.match if against else None,
            "published_caveats": against.caveats if against else [],
            "published_difference": against.difference if against else None,
        }


def by_setting(runs: Iterable[Run]) -> list[list[Run]]:
    """One board's runs, with the complete ones that differ only in their seed together."""
    groups = defaultdict(list)
    for run in runs:
        spec = run.spec
        stands_alone = run.status != "complete" or "external" in spec.marks
        setting = spec.method, spec.method_version, spec.protocol, spec.params, spec.marks
        groups[digest(run.id if stands_alone else setting)].append(run)
    return [sorted(own, key=lambda run: run.spec.seed) for own in groups.values()]


def mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
