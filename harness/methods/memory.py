"""How much memory a task may use, and how much a method expects to need."""

import os
from contextlib import suppress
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


_PLANNED_SHARE = 0.5


def memory_budget() -> float:
    """Say how much memory a method should plan for, where it has a choice.

    Returns:
        Half of the limit, in bytes. The rest is left for the lists of images and for another fold.
    """
    return memory_limit() * _PLANNED_SHARE


def memory_limit() -> float:
    """The machine's memory, or less where a container or a batch job sets less."""
    if os.environ.get("HARNESS_MEMORY_GB"):
        return locations.gigabytes("HARNESS_MEMORY_GB", 0)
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
