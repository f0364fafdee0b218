"""One stage's part of the cache, with the time that it takes and saves."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from harness.methods.timing import Timer
from harness.state.cache import Cache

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
        with self.timer.phase(self.stage):
            entry = self.cache.get(
                self.stage, key, lambda: (compute(), self.timer.side_by_side), sharded=self.sharded
            )
        value, side_by_side = entry.value
        saved_seconds = entry.seconds / side_by_side if entry.reused else None
        self.timer.count_entry(self.stage, key, saved_seconds)
        return value

    def put(self, key: str, value: object, seconds: float) -> None:
        stored = value, self.timer.side_by_side
        self.cache.put(self.stage, key, stored, seconds, sharded=self.sharded)
        self.timer.count_entry(self.stage, key, None)

    def peek(self, key: str) -> Any:
        """The stored result, or None."""
        entry = self.cache.peek(self.stage, key, sharded=self.sharded)
        return None if entry is None else entry.value[0]

    def __contains__(self, key: str) -> bool:
        """The entry is not read, so a damaged one counts."""
        return self.cache.holds(self.stage, key, sharded=self.sharded)
