"""How much memory a task may use."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from harness import locations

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
