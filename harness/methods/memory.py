"""How much memory a task may use, and how much a method expects to need."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from harness import locations

FEWER_DESCRIPTORS = "Raise step, or lower frame or max_side"


@dataclass(frozen=True)
class Workload:
    """One fold. The descriptors per image are estimated from a few of its images."""

    train_images: int
    test_images: int
    classes: int
    descriptors_per_image: float
    dimensions: int
    channels: int

    @property
    def train_descriptors(self) -> float:
        return self.train_images * self.descriptors_per_image


@dataclass(frozen=True)
class Footprint:
    """Bytes of memory, bytes of cache besides the descriptors', and how to need fewer."""

    memory: float
    cache: float
    remedy: str


MEMORY_GB = "HARNESS_MEMORY_GB"
"""The variable that sets the limit. A run that depends on it has it among its params."""
_PLANNED_SHARE = 0.5
_settled: list[float] = []


def memory_budget() -> float:
    """Say how much memory a method should plan for, where it has a choice.

    The figure is settled before a run starts. It enters the id of every run of a plugin that calls
    this, since it may decide the result.

    Returns:
        Half of the limit, in bytes. The rest is left for the lists of images and for another fold.
    """
    return _settled[-1] if _settled else budget_for(memory_limit())


def budget_for(limit: float) -> float:
    # Rounded, since a machine's memory differs a little from one start to the next.
    return float(f"{limit:.2g}") * _PLANNED_SHARE


def limit_for(budget: float) -> float:
    """The memory under which `memory_budget` gives this."""
    return budget / _PLANNED_SHARE


def share_of_budget(budget: float, part: int, whole: int) -> float:
    """For `part` of `whole` images. It is rounded as a limit is, so that one can repeat it."""
    return budget_for(limit_for(budget) * part / whole)


@contextmanager
def settled_budget(budget: float) -> Iterator[None]:
    """Inside this, `memory_budget` gives `budget`."""
    _settled.append(budget)
    try:
        yield
    finally:
        _settled.pop()


def memory_limit() -> float:
    """The machine's memory, or less where a container or a batch job sets less."""
    if os.environ.get(MEMORY_GB):
        return locations.gigabytes(MEMORY_GB, 0)
    limits = [float(psutil.virtual_memory().total)]
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text("utf-8").splitlines():
            _, controllers, place = line.split(":", 2)
            name = {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controllers)
            for group in (Path(place), *Path(place).parents) if name else ():
                with suppress(OSError, ValueError):
                    file = Path(f"/sys/fs/cgroup/{controllers}/{group}/{name}")
                    limits.append(float(file.read_text("utf-8")))
    return min(limits)
