"""Where a task's time goes, by phase: a named part of its work, such as "descriptors"."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

Report = Callable[[str, int, int | None], None]
"""Called with a phase's name, its steps done and its steps in all."""


@dataclass
class PhaseTime:
    """Wall seconds in a phase, less those in the phases inside it."""

    seconds: float = 0.0
    saved_seconds: float = 0.0
    """What the entries that it found in the cache first cost."""
    reused: int = 0
    computed: int = 0

    @property
    def cached(self) -> bool:
        return self.reused > 0 and self.computed == 0


class Timer:
    """Times the phases of one task, and reports their progress."""

    def __init__(self, threads: int, report: Report | None) -> None:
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

    def count_entry(self, phase: str, key: str, saved_seconds: float | None) -> None:
        """Count a cache entry once, however often it is read. None says that it was computed."""
        with self._lock:
            counted, short_key = self._counted[phase], hash(key)  # there may be millions
            if short_key in counted:
                return
            counted.add(short_key)
            record = self.times[phase]
            if saved_seconds is None:
                record.computed += 1
            else:
                record.reused += 1
                record.saved_seconds += saved_seconds

    def _announce(self, phases: list[str]) -> None:
        if phases and not self.on_helper_thread:
            self.report(phases[-1], 0, None)
