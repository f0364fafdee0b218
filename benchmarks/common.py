"""What every benchmark takes and gives."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

import harness
from harness import Benchmark, Images, TrainingImages, locations, vision
from harness.arrays import Bytes

Result = TypeVar("Result")
K = 11  # the neighbours that ldc searches for


@dataclass(frozen=True)
class Comparison:
    stage: str
    peer: str
    our_seconds: float
    peer_seconds: float
    quality: str

    def row(self) -> str:
        ratio = self.peer_seconds / self.our_seconds
        times = f"{self.our_seconds:.3g} | {self.peer_seconds:.3g} | {ratio:.1f}x"
        return f"| {self.stage} | {self.peer} | {times} | {self.quality} |"


class Skipped(Exception):
    """A benchmark lacks its peer."""


class Inputs:
    """The first Flowers17 split, with a cache of its own in `home`."""

    def __init__(
        self, data: Path | None, home: Path, vlfeat: Path | None, release: Path | None, threads: int
    ) -> None:
        self.data = data or locations.data_folder() / "flowers17"
        self.home, self.vlfeat, self._release, self.threads = home, vlfeat, release, threads
        os.environ["HARNESS_HOME"] = str(home)

    @contextmanager
    def empty_cache(self, name: str) -> Iterator[None]:
        os.environ["HARNESS_HOME"] = str(self.home / name)
        try:
            yield
        finally:
            os.environ["HARNESS_HOME"] = str(self.home)

    @property
    def release(self) -> Path:
        if self._release is None:
            raise Skipped("Install an earlier harness, and give its Python with --release.")
        return self._release.absolute()

    @cached_property
    def flowers(self) -> Benchmark:
        return harness.load_benchmark("flowers17", data=self.data)

    @cached_property
    def views(self) -> tuple[TrainingImages, Images]:
        return harness.fold_views(self.flowers, 0, threads=self.threads)


def all_points(images: Images, count: int | None = None) -> Bytes:
    numbers = range(len(images))[:count]
    return np.concatenate(
        [vision.as_points(images.descriptors(i), location_weight=1) for i in numbers]
    )


def timed(function: Callable[[], Result], repeats: int = 1) -> tuple[float, Result]:
    """The least of the wall times, and the result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result
