"""What a whole command costs, in a process of its own."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    """Of the command and its workers together."""
    printed: str


def measured(
    *arguments: object, home: Path, python: Path | str = sys.executable, **environment: str
) -> Cost:
    """Run `harness ARGUMENTS` with its cache, its database and its logs in `home`."""
    home.mkdir(parents=True, exist_ok=True)
    environment = os.environ | {"HARNESS_HOME": str(home)} | environment
    command = [str(each) for each in (python, "-P", "-m", "harness", *arguments)]
    printed, log = home / "printed.txt", home / "log.txt"
    start, cpu_before, peak = time.perf_counter(), _children_cpu_seconds(), 0
    with printed.open("wb") as output, log.open("ab") as errors:
        process = psutil.Popen(command, env=environment, stdout=output, stderr=errors)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(0.1)
    seconds, cpu_seconds = time.perf_counter() - start, _children_cpu_seconds() - cpu_before
    if process.returncode and arguments[0] != "data":  # a check that has findings ends with 1
        sys.exit(f"harness {arguments[0]} failed:\n{log.read_text('utf-8')[-2000:]}")
    return Cost(seconds, cpu_seconds, peak, printed.read_text("utf-8"))


def _children_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system
