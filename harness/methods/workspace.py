"""What a running method may use: threads, the device, the cache, timers and progress.

Where an argument is called `stage`, it is the name of a phase: any short text, under which the
work is timed, shown and kept in the cache.
"""

import copy
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeVar

from harness.digests import digest
from harness.parallel import thread_map
from harness.state.cache import Cache

Progress = Callable[[str, int, int | None], None]
"""Called with a phase's name, its steps done and its steps in all, if those are known."""
BY_IMAGE = "by image"
"""Stands for the work that is cached for each image, which all the folds of a run share."""


@dataclass
class PhaseTime:
    """Wall seconds in a phase, less those in the phases inside it."""

    seconds: float = 0.0
    saved_seconds: float = 0.0
    """What the entries that it found in the cache first cost, less the time to fetch them."""
    reused: int = 0
    computed: int = 0
    work: str = ""
    """Stands for its cache entries, so that work which two folds share can be counted once."""

    @property
    def cached(self) -> bool:
        return self.reused > 0 and self.computed == 0


class Timer:
    """Times the phases of one task, and reports their progress."""

    def __init__(self, threads: int, report: Progress | None) -> None:
        self.times: dict[str, PhaseTime] = defaultdict(PhaseTime)
        self.report = report or (lambda *_: None)
        self._threads = threads
        self._main_thread = threading.get_ident()
        self._open: dict[int, list[str]] = defaultdict(list)
        self._counted: dict[str, set[int]] = defaultdict(set)
        self._lock = threading.Lock()

    @property
    def on_helper_thread(self) -> bool:
        return threading.get_ident() != self._main_thread

    @property
    def side_by_side(self) -> int:
        """How many threads share each second of the calling thread."""
        return self._threads if self.on_helper_thread else 1

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        own = self._open[threading.get_ident()]
        outer = own[-1:] or self._open[self._main_thread][-1:]
        with self._lock:
            record = self.times[name]
        own.append(name)
        self._announce([name])
        start = time.perf_counter()
        try:
            yield
        finally:
            seconds = (time.perf_counter() - start) / self.side_by_side
            own.pop()
            with self._lock:
                record.seconds += seconds
                for enclosing in outer:
                    self.times[enclosing].seconds -= seconds
            self._announce(outer)

    def count_entry(self, phase: str, key: str, saved_seconds: float | None, sharded: bool) -> None:
        """Count a cache entry once, however often it is read. None says that it was computed."""
        with self._lock:
            counted, short_key = self._counted[phase], hash(key)  # there may be millions
            if short_key in counted:
                return
            counted.add(short_key)
            record = self.times[phase]
            if sharded or record.work == BY_IMAGE:
                record.work = BY_IMAGE
            else:  # the same in whatever order the threads come
                record.work = f"{int(record.work or '0', 16) ^ int(key[:12], 16):012x}"
            if saved_seconds is None:
                record.computed += 1
            else:
                record.reused += 1
                record.saved_seconds += saved_seconds

    def _announce(self, phases: list[str]) -> None:
        if phases and not self.on_helper_thread:
            self.report(phases[-1], 0, None)


Value = TypeVar("Value")


@dataclass(frozen=True)
class Entries:
    """A stage's entries. Each key must be the `digest` of all that affects its value."""

    cache: Cache
    timer: Timer
    stage: str
    sharded: bool

    def get(self, key: str, compute: Callable[[], Value]) -> Value:
        """`compute()`, or its stored result."""
        start = time.perf_counter()
        with self.timer.phase(self.stage):
            entry = self.cache.get(
                self.stage, key, lambda: (compute(), self.timer.side_by_side), sharded=self.sharded
            )
        value, side_by_side = entry.value
        # Fetching includes any wait for another fold that was computing the entry.
        fetching = (time.perf_counter() - start) / self.timer.side_by_side
        saved_seconds = max(entry.seconds / side_by_side - fetching, 0) if entry.reused else None
        self.timer.count_entry(self.stage, key, saved_seconds, self.sharded)
        return value

    def put(self, key: str, value: object, seconds: float) -> None:
        stored = value, self.timer.side_by_side
        self.cache.put(self.stage, key, stored, seconds, sharded=self.sharded)
        self.timer.count_entry(self.stage, key, None, self.sharded)

    def peek(self, key: str) -> Any:
        """The stored result, or None."""
        entry = self.cache.peek(self.stage, key, sharded=self.sharded)
        return None if entry is None else entry.value[0]

    def __contains__(self, key: str) -> bool:
        """The entry is not read, so a damaged one counts."""
        return self.cache.holds(self.stage, key, sharded=self.sharded)


Item = TypeVar("Item")


class Scope(NamedTuple):
    """The owner of some cache entries. All but `method` goes into each unshared key.

    Attributes:
        code: stands for the method's code.
        params: its parameters, as JSON.
        training_set: stands for what it is fitted on.
        method: the instance that all this describes.
    """

    code: str
    params: object = None
    training_set: str = ""
    method: object = None


class Workspace:
    """The services of one task. Each method in the task sees them under its own `Scope`.

    Args:
        cache: the default is the user's.
        threads: the task's whole core budget.
        code: stands for the code of whoever uses it outside any method.
        settings: what bears on every method's results, such as the seed.
        report: is told of progress.
        device: PyTorch's name for the device. With "cpu", searches need no PyTorch.
    """

    def __init__(
        self,
        cache: Cache | None = None,
        *,
        threads: int = 1,
        code: str = "",
        settings: object = None,
        report: Progress | None = None,
        device: str = "cpu",
    ) -> None:
        self.cache = cache or Cache()
        self.threads = threads
        self.device = device
        self.scope = Scope(code)
        self.choices: dict[str, Any] = {}
        """Settings chosen inside the training fold; they are stored with the fold's result."""
        self._settings = settings
        self._timer = Timer(threads, report)

    @property
    def code(self) -> str:
        """Stands for the method's code, for use in a shared key."""
        return self.scope.code

    @property
    def times(self) -> dict[str, PhaseTime]:
        return dict(self._timer.times)

    def within(self, scope: Scope, choices: dict[str, Any] | None = None) -> Self:
        """The same services under another scope. With `choices`, choices are recorded there."""
        scoped = copy.copy(self)
        scoped.scope = scope
        if choices is not None:
            scoped.choices = choices
        return scoped

    def phase(self, name: str) -> AbstractContextManager[None]:
        """Time a block of work, and show its name as progress.

        Args:
            name: any short text.

        Returns:
            A context manager.
        """
        return self._timer.phase(name)

    def report(self, title: str, done: int, total: int) -> None:
        """Show the progress of a loop of your own.

        Args:
            title: the name of the bar.
            done: the steps that are finished. Begin each bar with 0.
            total: the steps in all.
        """
        self._timer.report(title, done, total)

    def map(
        self, stage: str, function: Callable[[Item], Value], items: Sequence[Item]
    ) -> list[Value]:
        """Apply a function on every thread, as a phase with a progress bar.

        Args:
            stage: the name of the phase.
            function: is given one item.
            items: what to apply it to.

        Returns:
            The results, in the order of the items.
        """
        if self._timer.on_helper_thread:
            return [function(item) for item in items]
        with self.phase(stage):
            results = []
            self._timer.report(stage, 0, len(items))
            for result in thread_map(function, items, self.threads):
                results.append(result)
                self._timer.report(stage, len(results), len(items))
            return results

    def stream(self, function: Callable[[Item], Value], items: Iterable[Item]) -> Iterator[Value]:
        """Do as `map` does, but lazily and untimed, for results too large to hold together.

        Args:
            function, items: as for `map`.

        Returns:
            The results one by one, in the order of the items.
        """
        return thread_map(function, items, 1 if self._timer.on_helper_thread else self.threads)

    def cached(
        self, stage: str, key: object, compute: Callable[[], Value], *, shared: bool = False
    ) -> Value:
        """Compute a result, or read it from the cache.

        Args:
            stage: the name of the phase.
            key: a JSON value; `Images.key` stands for a set of images. The method's code,
                parameters, seed and training set are added to it.
            compute: makes the result, which must be one that a model could hold.
            shared: add nothing to the key, so that other methods can reuse the result. The key must
                then hold all that affects it, versions included.

        Returns:
            The result.
        """
        return self.entries(stage, sharded=False).get(self._full_key(key, shared), compute)

    def entries(self, stage: str, *, sharded: bool = True) -> Entries:
        """The stage's part of the cache, for results that are made image by image."""
        return Entries(self.cache, self._timer, stage, sharded)

    def keep(
        self, stage: str, key: object, value: object, *, seconds: float = 0.0, shared: bool = False
    ) -> None:
        """Store what took `seconds` to compute, in place of any earlier result for the key."""
        self.entries(stage, sharded=False).put(self._full_key(key, shared), value, seconds)

    def forget(self, stage: str, key: object, *, shared: bool = False) -> None:
        """Delete a stored result, such as the checkpoint of finished work."""
        self.cache.remove(stage, self._full_key(key, shared))

    def own_key(self, key: object) -> object:
        """For a `shared` key that is this method's alone, but the same in every fold."""
        return [key, self.scope.code, self.scope.params, self._settings]

    def has(self, stage: str, key: object, *, shared: bool = False) -> bool:
        """Whether `cached` would find a stored result."""
        return self.cache.peek(stage, self._full_key(key, shared)) is not None

    def peek(self, stage: str, key: object, *, shared: bool = False) -> Any:
        """The result that `cached` has stored, or None."""
        return self.entries(stage, sharded=False).peek(self._full_key(key, shared))

    def seems_to_have(self, stage: str, key: object, *, shared: bool = False) -> bool:
        """Like `has`, without reading the entry: a damaged one counts."""
        return self.cache.holds(stage, self._full_key(key, shared))

    def _full_key(self, key: object, shared: bool) -> str:
        return digest(key, None) if shared else digest(self.own_key(key), self.scope.training_set)
