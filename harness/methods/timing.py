"""What a task's work costs, phase by phase, with cached work counted at what it first cost."""

import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import psutil

from harness.state.cache import Cache

Progress = Callable[[str, int, int | None], None]
"""Called with a phase's name, its steps done and its steps in all, if those are known."""
BY_IMAGE = "by image"
"""Stands for the work that is cached for each image, which all the folds of a run share."""
_MEMORY = "memory"
_MOST_PIECES = 1000
Value = TypeVar("Value")
Part = tuple[str, str, float, float]
"""An entry that another of its kind was made from: its stage, its key and its own two times."""


def held_bytes() -> int:
    """This process's memory, less mapped files."""
    memory = psutil.Process().memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))


@dataclass(frozen=True)
class Seconds:
    """On the wall, and on the CPU. Other work on the machine lengthens only the first."""

    wall: float = 0.0
    cpu: float = 0.0

    @classmethod
    def now(cls) -> "Seconds":
        """The CPU's are those of all this process's threads, and of its finished children."""
        times = os.times()
        children = times.children_user + times.children_system
        return cls(time.perf_counter(), time.process_time() + children)

    def __add__(self, other: "Seconds") -> "Seconds":
        return Seconds(self.wall + other.wall, self.cpu + other.cpu)

    def __sub__(self, other: "Seconds") -> "Seconds":
        return Seconds(self.wall - other.wall, self.cpu - other.cpu)

    def at_least_zero(self) -> "Seconds":
        return Seconds(max(self.wall, 0.0), max(self.cpu, 0.0))


@dataclass
class PhaseTime:
    spent: Seconds = Seconds()
    """Less the time in the phases inside it."""
    saved: Seconds = Seconds()
    """What the entries that it found in the cache first cost, less the time to fetch them."""
    reused: int = 0
    computed: int = 0
    by_image: bool = False

    @property
    def cached(self) -> bool:
        return self.reused > 0 and self.computed == 0


@dataclass
class _Making:
    """An entry that is being made. Its cost must not depend on what the cache held meanwhile."""

    by_image: bool
    correction: Seconds = Seconds()
    cost: Seconds = Seconds()
    added_bytes: int = 0
    parts: list[Part] = field(default_factory=list)


class Timer:
    """Times the phases of one task, and reports their progress."""

    def __init__(self, threads: int, report: Progress | None) -> None:
        self.times: dict[str, PhaseTime] = defaultdict(PhaseTime)
        self.report = report or (lambda *_: None)
        self.peak_bytes: Callable[[], int] = lambda: 0
        """The most memory that this process has held so far, where that is watched."""
        self.cached_peak_bytes = 0
        """The most that it would have held, had it made the entries that it found in the cache."""
        self.measured_loops: set[str] = set()
        self.peers = 1
        """The processes that share each second on the wall, as helpers of one task do."""
        self._threads = threads
        self._main_thread = threading.get_ident()
        self._open: dict[int, list[str]] = defaultdict(list)
        self._making: dict[int, list[_Making]] = defaultdict(list)
        self._counted: dict[str, set[int]] = defaultdict(set)
        self._pieces: dict[str, Part] = {}
        self._is_counting = self._is_adopting = False
        self._lock = threading.Lock()

    @property
    def on_helper_thread(self) -> bool:
        return threading.get_ident() != self._main_thread

    def now(self) -> Seconds:
        """The calling thread's clock. Helper threads share each second on the wall."""
        if self.on_helper_thread:
            return Seconds(time.perf_counter() / self._threads / self.peers, time.thread_time())
        now = Seconds.now()
        return Seconds(now.wall / self.peers, now.cpu)

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        own, outer = self._open[threading.get_ident()], self._innermost(self._open)
        with self._lock:
            record = self.times[name]
        own.append(name)
        self._announce([name])
        start = self.now()
        try:
            yield
        finally:
            spent = self.now() - start
            own.pop()
            with self._lock:
                record.spent += spent
                for enclosing in outer:
                    self.times[enclosing].spent -= spent
            self._announce(outer)

    @contextmanager
    def counting(self) -> Iterator[None]:
        """While a loop reports its steps, the phases inside each step do not displace its bar."""
        was_counting, self._is_counting = self._is_counting, True
        try:
            yield
        finally:
            self._is_counting = was_counting

    @contextmanager
    def adopting(self) -> Iterator[None]:
        """Count the entries that are found meanwhile as made by this task: its helpers did so."""
        self._is_adopting = True
        try:
            yield
        finally:
            self._is_adopting = False

    @contextmanager
    def making(self, by_image: bool) -> Iterator[_Making]:
        """Measure the making of an entry."""
        own, entry = self._making[threading.get_ident()], _Making(by_image)
        own.append(entry)
        added_bytes = None if by_image else self.watch_memory()
        start = self.now()
        try:
            yield entry
        finally:
            own.pop()
        entry.cost = (self.now() - start + entry.correction).at_least_zero()
        entry.added_bytes = added_bytes() if added_bytes else 0

    def watch_memory(self) -> Callable[[], int]:
        """A function that says how much memory the work from now on has needed."""
        held, earlier_peak = held_bytes(), self.peak_bytes()
        # A peak that it did not raise is that of other work.
        return lambda: max(peak - held, 0) if (peak := self.peak_bytes()) > earlier_peak else 0

    def count_cached_memory(self, added_bytes: int) -> None:
        if added_bytes:
            self.cached_peak_bytes = max(self.cached_peak_bytes, held_bytes() + added_bytes)

    def correct_enclosing(
        self, correction: Seconds, parts: Sequence[Part] = (), by_image: bool = True
    ) -> None:
        """Tell the entry that is being made what another, which it asked for, does to its cost."""
        with self._lock:
            for outer in self._innermost(self._making):
                outer.correction += correction
                outer.parts += parts if outer.by_image == by_image else ()

    def count_entry(self, phase: str, key: str, saved: Seconds | None, by_image: bool) -> bool:
        """Count a cache entry, unless it is counted already. None says that it was computed."""
        with self._lock:
            counted, short_key = self._counted[phase], hash(key)  # there may be millions
            if short_key in counted:
                return False
            counted.add(short_key)
            record = self.times[phase]
            record.by_image |= by_image
            if saved is None or self._is_adopting:
                record.computed += 1
                record.spent += saved or Seconds()
            else:
                record.reused += 1
                record.saved += saved
            return True

    def count_pieces(self, whole: Part, inner: Sequence[Part]) -> list[Part]:
        """Divide an entry's cost between itself and the entries that it was made from."""
        stage, key, wall, cpu = whole
        wall, cpu = wall - sum(each[2] for each in inner), cpu - sum(each[3] for each in inner)
        pieces = [*inner, (stage, key, max(wall, 0.0), max(cpu, 0.0))]
        with self._lock:
            self._pieces.update((piece[1], piece) for piece in pieces)
        return pieces

    def shared_work(self) -> dict[str, object]:
        """What other folds may have used too: the phases by image, and the costliest entries."""
        work = {name: BY_IMAGE for name, spent in self.times.items() if spent.by_image}
        others = (piece for piece in self._pieces.values() if piece[0] not in work)
        costliest = sorted(others, key=lambda piece: -piece[3])[:_MOST_PIECES]
        pieces = {key[:12]: [round(wall, 3), round(cpu, 3)] for _, key, wall, cpu in costliest}
        return {"work": work, "pieces": pieces}

    def _innermost(self, by_thread: dict[int, list[Value]]) -> list[Value]:
        """A helper thread works within what the main thread has open."""
        return by_thread[threading.get_ident()][-1:] or by_thread[self._main_thread][-1:]

    def _announce(self, phases: list[str]) -> None:
        if phases and not (self.on_helper_thread or self._is_counting):
            self.report(phases[-1], 0, None)


@dataclass(frozen=True)
class Entries:
    """A stage's entries and their costs. A key is the `digest` of all that affects its value."""

    cache: Cache
    timer: Timer
    stage: str
    by_image: bool

    def get(self, key: str, compute: Callable[[], Value]) -> Value:
        """`compute()`, or its stored result."""
        timer, correction = self.timer, Seconds()

        def with_cost() -> tuple[Any, ...]:
            nonlocal correction
            with timer.making(self.by_image) as made:
                value = compute()
            correction = made.correction
            return value, made.cost.wall, made.cost.cpu, made.added_bytes, *made.parts

        start = timer.now()
        with timer.phase(self.stage):
            entry = self.cache.get(self.stage, key, with_cost, sharded=self.by_image)
        value: Value
        value, wall, cpu, added_bytes, *parts = entry.value
        spent = timer.now() - start  # this includes any wait for another fold that was making it
        saved = (Seconds(wall, cpu) - spent).at_least_zero() if entry.reused else None
        is_first = timer.count_entry(self.stage, key, saved, self.by_image)
        if is_first and saved:
            correction = saved
            for stage, part, *seconds in parts if self.by_image else ():
                timer.count_entry(stage, part, Seconds(*seconds), by_image=True)
            timer.count_cached_memory(added_bytes)
        if self.by_image:  # it counts once in a run, so it is no part of another entry's cost
            timer.correct_enclosing(Seconds() - spent, [(self.stage, key, wall, cpu), *parts])
        else:
            pieces = timer.count_pieces((self.stage, key, wall, cpu), parts) if is_first else []
            timer.correct_enclosing(correction, pieces, by_image=False)
        return value

    def fill(self, keys: Sequence[str], compute: Callable[[], Any]) -> None:
        """Store the values by image that one call makes together. They share its cost."""
        start = self.timer.now()
        with self.timer.making(self.by_image) as made:
            values = compute()
        each = Seconds(made.cost.wall / len(keys), made.cost.cpu / len(keys))
        for key, value in zip(keys, values, strict=True):
            self.put(key, value, each, made.parts if key == keys[0] else ())
        self.timer.correct_enclosing(start - self.timer.now())

    @contextmanager
    def measuring_loop(self, key: str) -> Iterator[None]:
        """Keep the memory that a loop over images needs, for runs that find its results cached.

        Only a task's first such loop counts: later ones start with its network already loaded.
        """
        timer = self.timer
        if key in timer.measured_loops:
            yield
            return
        timer.measured_loops.add(key)
        known = entry.value if (entry := self.cache.peek(_MEMORY, key)) else 0
        timer.count_cached_memory(known)
        added_bytes = timer.watch_memory()
        yield
        if (added := added_bytes()) > known:
            self.cache.put(_MEMORY, key, added)

    def put(self, key: str, value: object, cost: Seconds, parts: Sequence[Part] = ()) -> None:
        stored = value, cost.wall, cost.cpu, 0, *parts
        self.cache.put(self.stage, key, stored, sharded=self.by_image)
        self.timer.count_entry(self.stage, key, None, self.by_image)

    def peek(self, key: str) -> Any:
        """The stored result, or None."""
        entry = self.cache.peek(self.stage, key, sharded=self.by_image)
        return None if entry is None else entry.value[0]

    def __contains__(self, key: str) -> bool:
        """The entry is not read, so a damaged one counts."""
        return self.cache.holds(self.stage, key, sharded=self.by_image)
