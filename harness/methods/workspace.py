"""What a running method may use: threads, the device, the cache, timers and progress.

Where an argument is called `stage`, it is the name of a phase: any short text, under which the
work is timed, shown and kept in the cache.
"""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Self, TypeVar

from harness.digests import digest
from harness.methods.timing import Entries, Progress, Seconds, Timer
from harness.parallel import thread_map
from harness.state.cache import Cache

Value = TypeVar("Value")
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
        self.timer = Timer(threads, report)

    @property
    def code(self) -> str:
        """Stands for the method's code, for use in a shared key."""
        return self.scope.code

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
        return self.timer.phase(name)

    def report(self, title: str, done: int, total: int) -> None:
        """Show the progress of a loop of your own.

        Args:
            title: the name of the bar.
            done: the steps that are finished. Begin each bar with 0.
            total: the steps in all.
        """
        self.timer.report(title, done, total)

    def map(
        self,
        stage: str,
        function: Callable[[Item], Value],
        items: Sequence[Item],
        *,
        then: Callable[[Value], Value] = lambda result: result,
    ) -> list[Value]:
        """Apply a function on every thread, as a phase with a progress bar.

        Args:
            stage: the name of the phase.
            function: is given one item.
            items: what to apply it to.
            then: finishes each result in turn, on the calling thread.

        Returns:
            The results, in the order of the items.
        """
        if self.timer.on_helper_thread:
            return [then(function(item)) for item in items]
        with self.phase(stage), self.timer.counting():
            results = []
            self.timer.report(stage, 0, len(items))
            # A lone item stays on this thread, where it can share out its own work.
            for result in thread_map(function, items, self.threads if len(items) > 1 else 1):
                results.append(then(result))
                self.timer.report(stage, len(results), len(items))
            return results

    def stream(self, function: Callable[[Item], Value], items: Iterable[Item]) -> Iterator[Value]:
        """Do as `map` does, but lazily and untimed, for results too large to hold together.

        Args:
            function, items: as for `map`.

        Returns:
            The results one by one, in the order of the items.
        """
        return thread_map(function, items, 1 if self.timer.on_helper_thread else self.threads)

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
        return Entries(self.cache, self.timer, stage, by_image=sharded)

    def keep(
        self,
        stage: str,
        key: object,
        value: object,
        *,
        seconds: float = 0.0,
        cpu_seconds: float | None = None,
        shared: bool = False,
    ) -> None:
        """Store what took so long to compute, in place of any earlier result for the key."""
        cost = Seconds(seconds, seconds if cpu_seconds is None else cpu_seconds)
        self.entries(stage, sharded=False).put(self._full_key(key, shared), value, cost)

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
