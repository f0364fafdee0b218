"""Running tasks on Dask workers. Each starts the same worker process that a local run does."""

import itertools
import math
import threading
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from harness.errors import HarnessError
from harness.runs.executor import Event, execute
from harness.runs.task import Task
from harness.state.cache import Cache

_CONNECT_SECONDS = 15
_FEWEST_IMAGES_IN_A_PART, _MOST_IMAGES_IN_A_PART = 16, 2000
_one_at_a_time = threading.Lock()
"""A task takes all of its worker's threads, also when several commands share the cluster."""


def execute_on_cluster(
    address: str,
    tasks: Iterable[tuple[int, Task]],
    count: int,
    extractions: Sequence[Task],
    jobs: int | None,
    timeout: float | None,
) -> Generator[Event[int], None, None]:
    """As `execute`, for at most `count` tasks. `jobs` caps the threads on each worker."""
    if not find_spec("distributed"):
        raise HarnessError("--scheduler needs Dask: run `pip install 'dask[distributed]'`.")
    from distributed import Client

    place = {"scheduler_file" if address.endswith(".json") else "address": address}
    try:
        if "scheduler_file" in place and not Path(address).is_file():
            raise OSError("there is no such file")
        client = Client(**place, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise HarnessError(
            f"Cannot reach the Dask scheduler at {address}: {error}. Start it with `dask "
            "scheduler`, and give the address that it prints."
        ) from error
    with client:
        sharer, workers = _Sharer(client, address, jobs, timeout), len(_workers(client))
        parts = [part for task in extractions for part in _parts(task, workers)]
        for event in sharer.share_out(enumerate(parts), len(parts)):
            # Any other failure will recur in the folds, which report it.
            if event.kind in ("warning", "refused"):
                yield event
        yield from sharer.share_out(tasks, count)


def _parts(task: Task, workers: int) -> list[Task]:
    """One for each worker, and more of a large set, for the workers that are still to come."""
    samples = task.test
    count = min(workers, len(samples) // _FEWEST_IMAGES_IN_A_PART)
    count = max(count, math.ceil(len(samples) / _MOST_IMAGES_IN_A_PART))
    return [replace(task, test=samples[n::count]) for n in range(count)]


class _Sharer:
    """Gives a task to each idle worker. If its worker dies, Dask gives it to another."""

    def __init__(self, client: Any, address: str, jobs: int | None, timeout: float | None) -> None:
        self._client, self._address, self._jobs, self._timeout = client, address, jobs, timeout
        self._demand = Demand(client, work)
        self._running: dict[Any, tuple[int, str]] = {}
        self._had_workers = False
        self._alone_since: float | None = None

    def share_out(self, tasks: Iterable[tuple[int, Task]], count: int) -> Iterator[Event[int]]:
        waiting = iter(tasks)
        while self._running or count:
            threads = _workers(self._client)
            yield from self._finished()
            yield from self._watch(threads)
            if self._has_waited_too_long():
                yield from self._give_up(waiting)
                break
            for worker in sorted(set(threads) - {busy for _, busy in self._running.values()}):
                if (item := next(waiting, None)) is None:
                    count = 0
                    break
                count = max(count - 1, 0)
                self._running[self._submit(item[1], worker)] = item[0], worker
                yield Event(item[0], "started")
            begun = len(self._running)
            self._demand.want((count + begun) * max(threads.values(), default=1) - begun)
            time.sleep(0.1)
        self._demand.want(0)

    def _submit(self, task: Task, worker: str) -> Any:
        arguments = task.to_bytes(), self._jobs, self._timeout
        return self._client.submit(
            work, *arguments, pure=False, workers=[worker], allow_other_workers=True
        )

    def _finished(self) -> Iterator[Event[int]]:
        for future in [future for future in self._running if future.done()]:
            key, worker = self._running.pop(future)
            try:
                outcome = future.result()
            except Exception as error:
                _workers(self._client)
                outcome = [("failed", f"The Dask worker {worker} could not run it: {error!r}")]
            yield from (Event(key, *each) for each in outcome)

    def _watch(self, threads: dict[str, int]) -> Iterator[Event[int]]:
        if threads:
            self._had_workers, self._alone_since = True, None
        elif self._alone_since is None:
            self._alone_since = time.monotonic()
            state = "has lost its last worker" if self._had_workers else "has no workers yet"
            limit = "--timeout sets a limit"
            if self._timeout is not None:
                limit = f"The folds fail after {self._timeout:g} seconds"
            yield Event(-1, "warning", f"{self._address} {state}. Waiting for one. {limit}.")

    def _has_waited_too_long(self) -> bool:
        if self._alone_since is None or self._timeout is None:
            return False
        return time.monotonic() - self._alone_since > self._timeout

    def _give_up(self, waiting: Iterator[tuple[int, Task]]) -> Iterator[Event[int]]:
        begun = [key for key, _ in self._running.values()]
        self._running.clear()
        reason = (
            f"{self._address} had no worker for --timeout {self._timeout:g} seconds. "
            "Start one, and the same command resumes."
        )
        for key in itertools.chain(begun, (key for key, _ in waiting)):
            yield Event(key, "failed", reason)


def _workers(client: Any) -> dict[str, int]:
    """Each one's threads, by its address."""
    with suppress(Exception):  # Dask raises many kinds for a lost connection
        if client.status == "running":
            return dict(client.nthreads())
    raise HarnessError(
        "The Dask scheduler has gone. Finished folds are kept: the same command resumes."
    )


def work(packed: bytes, jobs: int | None, timeout: float | None) -> list[tuple[str, Any]]:
    """On a Dask worker: a task's warnings, and then how it ended."""
    from distributed import get_worker

    worker, task, told = get_worker(), Task.from_bytes(packed), []
    key = worker.get_current_task()

    def is_wanted() -> bool:
        state = worker.state.tasks.get(key)
        return state is not None and state.state != "cancelled"

    if not Path(task.cache_folder).is_dir():
        task = replace(task, cache_folder=str(Cache().folder))
        warning = f"The worker {worker.address} cannot see this cache, so it shares no stages."
        told.append(("warning", f"{warning} Put HARNESS_HOME on a disk that all workers share."))
    threads = min(jobs or worker.state.nthreads, worker.state.nthreads)
    events = execute([(0, task)], workers=1, threads=threads, timeout=timeout, is_wanted=is_wanted)
    with _one_at_a_time, closing(events):
        for event in events:
            if event.kind in ("failed", "refused"):
                told.append((event.kind, f"On the worker {worker.address}: {event.content}"))
            elif event.kind in ("warning", "done"):
                told.append((event.kind, event.content))
    return told


_MOST_TOKENS = 2000
_NO_WORKER = "harness-waiting-fold"


class Demand:
    """Dask sizes a cluster by its tasks, at one thread each, but a fold takes a whole worker.

    So each thread that is wanted has a token: a task that waits for a worker that never comes.
    Tokens are named after `function`, so that Dask expects them to take as long as it does.
    """

    def __init__(self, client: Any, function: Any) -> None:
        self._client, self._function = client, function
        self._tokens: list[Any] = []

    def want(self, threads: int) -> None:
        del self._tokens[max(threads, 0) :]  # Dask forgets a task with its last future
        if (missing := min(threads, _MOST_TOKENS) - len(self._tokens)) > 0:
            self._tokens += self._client.map(
                self._function, range(missing), pure=False, workers=[_NO_WORKER]
            )
