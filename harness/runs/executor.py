"""Running tasks in spawned workers, within a budget of cores.

Each task gets a new process: a crash fails that task alone, and its peak memory is its own.
A pool such as loky's cannot stop a running task, and fails all of its tasks when one crashes.
"""

import io
import os
import queue
import secrets
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any, Generic, Literal, TypeVar

import numpy as np
import psutil

from harness.runs.task import Task
from harness.state.saving import read_state, write_state

Key = TypeVar("Key", bound=Hashable)
Kind = Literal["started", "progress", "warning", "done", "failed", "refused"]

_THREADS_PER_WORKER = 8
_TOKEN = "HARNESS_WORKER"
# Libraries get one thread each: the harness runs its own, so results never depend on --jobs.
_SINGLE_THREADED = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "NUMBA_NUM_THREADS",
        "NUMEXPR_NUM_THREADS",
        "LOKY_MAX_CPU_COUNT",
        "OPENCV_FOR_THREADS_NUM",
    ),
    "1",
)
# glibc would give each large image's memory back, and have it cleared again for the next. These
# are the highest values that it ever chooses by itself.
_KEEPING_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}


@dataclass(frozen=True)
class Event(Generic[Key]):
    """A task ends with "done", "failed" (the method's fault) or "refused" (the input's)."""

    key: Key
    kind: Kind
    content: Any = None


def share_cores(jobs: int, n_tasks: int) -> tuple[int, int]:
    """(workers, threads each). Threads come first: they share one copy of a fold's memory."""
    workers = max(1, min(n_tasks, jobs // _THREADS_PER_WORKER))
    return workers, jobs // workers


def execute(
    tasks: Iterable[tuple[Key, Task]],
    *,
    workers: int,
    threads: int,
    timeout: float | None = None,
    is_wanted: Callable[[], bool] = lambda: True,
) -> Generator[Event[Key], None, None]:
    """Events as they happen. A task is taken from `tasks` only when a worker is free."""
    events: queue.SimpleQueue[Event[Key]] = queue.SimpleQueue()
    running: dict[Key, _Worker[Key]] = {}
    waiting = iter(tasks)
    try:
        while True:
            while len(running) < workers and (item := next(waiting, None)):
                running[item[0]] = _Worker(*item, threads, events)
                yield Event(item[0], "started")
            if not running or not is_wanted():
                return
            for worker in running.values():
                worker.enforce(timeout)
            try:
                event = events.get(timeout=0.2)
            except queue.Empty:
                continue
            if event.kind in ("done", "failed", "refused"):
                running.pop(event.key).stop()
            yield event
    finally:
        for worker in running.values():
            worker.stop()


def order_for(task: Task, threads: int) -> dict[str, Any]:
    """The task goes as an array, since the text of a message has a limit."""
    packed = np.frombuffer(task.to_bytes(), np.uint8)
    return {"task": packed, "threads": threads, "command_id": os.getpid()}


class _Worker(Generic[Key]):
    def __init__(
        self, key: Key, task: Task, threads: int, events: "queue.SimpleQueue[Event[Key]]"
    ) -> None:
        self._started = time.monotonic()
        self._reason: str | None = None
        self._token, self._stopped = secrets.token_hex(8), False
        environment = {
            **_KEEPING_MEMORY,
            **os.environ,
            **_SINGLE_THREADED,
            _TOKEN: self._token,
            "PYTHONHASHSEED": "0",
            "PYTHONUNBUFFERED": "1",
            "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
        }
        # Not multiprocessing: its children import the caller's script again.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "harness.runs.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
        )
        order = order_for(task, threads)
        threading.Thread(target=self._converse, args=(key, order, events), daemon=True).start()

    def enforce(self, timeout: float | None) -> None:
        if timeout is not None and not self._reason and time.monotonic() - self._started > timeout:
            self._reason = f"It was stopped after --timeout {timeout:g} seconds."
            self.stop()
        # A child process that outlives the worker could hold its pipe open.
        if self._process.poll() is not None:
            self.stop()

    def stop(self) -> None:
        """End it and all that it started. A crash orphans those, but they inherited its token."""
        if self._stopped:
            return
        self._stopped, started = True, []
        with suppress(psutil.Error):
            if self._process.poll() is None:
                started = psutil.Process(self._process.pid).children(recursive=True)
        self._process.kill()
        self._process.wait()
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if process in started or process.environ().get(_TOKEN) == self._token:
                    process.kill()

    def _converse(self, key: Key, order: object, events: "queue.SimpleQueue[Event[Key]]") -> None:
        orders, answers = self._process.stdin, self._process.stdout
        assert orders is not None and answers is not None
        with suppress(OSError), orders:  # a worker that died at once is reported below
            send(orders, "task", order)
        with answers:
            for kind, content in receive(answers):
                events.put(Event(key, kind, content))  # type: ignore[arg-type]
                if kind not in ("progress", "warning"):
                    return
        status = self._process.wait()
        events.put(Event(key, "failed", self._reason or _cause_of_death(status)))


def _cause_of_death(status: int) -> str:
    if status >= 0:
        return f"The worker exited with status {status} before it gave a result."
    hint = " That usually means that memory ran out." if status == -9 else ""
    return f"The worker was ended by signal {-status} ({signal.strsignal(-status)}).{hint}"


def send(stream: IO[bytes], kind: str, content: object) -> None:
    body = io.BytesIO()
    write_state((kind, content), body)
    stream.write(len(body.getbuffer()).to_bytes(8) + body.getvalue())
    stream.flush()


def receive(stream: IO[bytes]) -> Iterator[tuple[str, Any]]:
    """Each (kind, content), until the stream ends or breaks off."""
    while len(header := stream.read(8)) == 8:
        body = stream.read(int.from_bytes(header))
        if len(body) < int.from_bytes(header):
            return
        yield read_state(io.BytesIO(body))
