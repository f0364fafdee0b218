"""What a running method may use: threads, the stage cache, timers and progress."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from harness._utils.hashing import digest
from harness._utils.parallel import thread_map
from harness.state.cache import Cache

Item = TypeVar("Item")
Value = TypeVar("Value")
Report = Callable[[str, int, int | None], None]
"""Called with a stage's name, its steps done and its steps in all."""


@dataclass
class StageTime:
    """Wall seconds in a stage, less those in the stages inside it."""

    seconds: float = 0.0
    saved_seconds: float = 0.0
    """What the entries that it found in the cache first cost."""
    reused: int = 0
    computed: int = 0

    @property
    def cached(self) -> bool:
        return self.reused > 0 and self.computed == 0


class Workspace:
    """Services for one task.

    `code` names the method and its version, and `settings` its parameters and seed.
    """

    def __init__(
        self,
        cache: Cache | None = None,
        *,
        threads: int = 1,
        code: str = "",
        settings: object = None,
        report: Report | None = None,
        device: str = "cpu",
    ) -> None:
        self.cache = cache or Cache()
        self.threads = threads
        self.device = device
        """The PyTorch device to use, such as "cuda"."""
        self.times: dict[str, StageTime] = {}
        self.choices: dict[str, Any] = {}
        """Settings chosen inside the training fold; they are stored with the fold's result."""
        self.code = code
        self._owner = [code, settings]
        self.training_set = ""
        """Stands for what the method is fitted on, in the keys that are not shared."""
        self._report = report or (lambda *_: None)
        self._open: list[str] = []
        self._clock = time.perf_counter()
        self._thread = threading.get_ident()
        self._counted: set[tuple[str, str]] = set()
        self._lock = threading.Lock()

    @contextmanager
    def trying(self, settings: object) -> Iterator[None]:
        """Work under other settings for a while. What is chosen meanwhile is not recorded."""
        held = self._owner, self.choices
        self._owner, self.choices = [self.code, settings], {}
        try:
            yield
        finally:
            self._owner, self.choices = held

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Time the block under this name. On a helper thread, its caller's stage is timing it."""
        if self._on_helper_thread():
            yield
            return
        self._charge()
        self._open.append(name)
        self._report(name, 0, None)
        try:
            yield
        finally:
            self._charge()
            self._open.pop()
            if self._open:
                self._report(self._open[-1], 0, None)

    def map(
        self, stage: str, function: Callable[[Item], Value], items: Sequence[Item]
    ) -> list[Value]:
        """`function` of each item, on every thread, as a stage with a progress bar."""
        if self._on_helper_thread():
            return [function(item) for item in items]
        with self.stage(stage):
            results = []
            self._report(stage, 0, len(items))
            for result in thread_map(function, items, self.threads):
                results.append(result)
                self._report(stage, len(results), len(items))
            return results

    def stream(self, function: Callable[[Item], Value], items: Iterable[Item]) -> Iterator[Value]:
        """Like `map`, but lazy and untimed: for results too large to hold together."""
        return thread_map(function, items, 1 if self._on_helper_thread() else self.threads)

    def cached(
        self, stage: str, key: object, compute: Callable[[], Value], *, shared: bool = False
    ) -> Value:
        """`compute()`, or its stored result.

        `key` is a JSON value; `Images.key` stands for a set of images. The method's code,
        parameters, seed and training set are added to it. A `shared` key gets nothing added, so
        that others can reuse the result: it must hold all that affects it, versions included.
        """
        full_key = self._full_key(key, shared)
        side_by_side = self.threads if self._on_helper_thread() else 1
        with self.stage(stage):
            entry = self.cache.get(stage, full_key, lambda: (compute(), side_by_side))
        value, first_side_by_side = entry.value
        with self._lock:
            if (stage, full_key) not in self._counted:
                self._counted.add((stage, full_key))
                record = self.times.setdefault(stage, StageTime())
                record.reused += entry.reused
                record.computed += not entry.reused
                record.saved_seconds += entry.reused * entry.seconds / first_side_by_side
        return value

    def own_key(self, key: object) -> object:
        """For a `shared` key that is this method's alone, but the same in every fold."""
        return [key, self._owner]

    def has(self, stage: str, key: object, *, shared: bool = False) -> bool:
        """Whether `cached` would find a stored result."""
        return self.cache.peek(stage, self._full_key(key, shared)) is not None

    def seems_to_have(self, stage: str, key: object, *, shared: bool = False) -> bool:
        """Like `has`, without reading the entry: a damaged one counts."""
        return self.cache.holds(stage, self._full_key(key, shared))

    def _full_key(self, key: object, shared: bool) -> str:
        return digest(key, None if shared else [self._owner, self.training_set])

    def _on_helper_thread(self) -> bool:
        return threading.get_ident() != self._thread

    def _charge(self) -> None:
        now = time.perf_counter()
        if self._open:
            with self._lock:
                self.times.setdefault(self._open[-1], StageTime()).seconds += now - self._clock
        self._clock = now
