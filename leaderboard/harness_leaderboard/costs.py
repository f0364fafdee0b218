"""The time by which runs are compared, and those that nothing beats on both it and the score."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Protocol, TypeVar

from harness import Run
from harness.text import format_seconds


@dataclass(frozen=True)
class Cost:
    """CPU seconds, which a busy machine hardly changes, or else seconds on the wall."""

    wall: float
    cpu: float | None

    @staticmethod
    def of(run: Run) -> "Cost | None":
        """CPU seconds would leave out a GPU's work, and release 0.2 did not store them."""
        if (wall := run.seconds) is None or not run.folds:
            return None
        used_gpu = any(fold.provenance.get("device", "cpu") != "cpu" for fold in run.folds)
        return Cost(wall, None if used_gpu else run.cpu_seconds)

    @staticmethod
    def mean(costs: Sequence["Cost | None"]) -> "Cost | None":
        """None unless all are known."""
        known = [each for each in costs if each]
        if not known or len(known) < len(costs):
            return None
        cpu = fmean(each.seconds for each in known) if all(each.on_cpu for each in known) else None
        return Cost(fmean(each.wall for each in known), cpu)

    @property
    def on_cpu(self) -> bool:
        return self.cpu is not None

    @property
    def seconds(self) -> float:
        return self.wall if self.cpu is None else self.cpu

    @property
    def clock(self) -> str:
        return "of CPU time" if self.on_cpu else "on the wall clock"

    def __str__(self) -> str:
        text = format_seconds(self.seconds)
        return text if self.on_cpu else f"({text})"


class Costed(Protocol):
    @property
    def merit(self) -> float: ...

    @property
    def cost(self) -> Cost | None: ...


Item = TypeVar("Item", bound=Costed)


def frontier(items: Sequence[Item]) -> list[Item]:
    """Those that nothing quicker scores as high as, the quickest first.

    Time on the wall flatters a run on many cores, so it counts only where none has CPU time.
    """
    timed = [(each.cost, each) for each in items if each.cost]
    alike = [(cost, each) for cost, each in timed if cost.on_cpu] or timed
    leaders: list[Item] = []
    for _, each in sorted(alike, key=lambda pair: (pair[0].seconds, -pair[1].merit)):
        if not leaders or each.merit > leaders[-1].merit:
            leaders.append(each)
    return leaders
