"""Running tasks on Dask workers. Each starts the same worker process that a local run does."""

import itertools
import threading
import time
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from harness._utils.errors import HarnessError
from harness.state.cache import Cache
from harness.workers.executor import Event, execute
from harness.workers.task import Task

_CONNECT_SECONDS = 15
_IMAGES_PER_PART = 16
_one_at_a_time = threading.Lock()
"""A task takes all of its worker's threads, also when several commands share the cluster."""


def execute_on_cluster(
    address: str,
    tasks: Iterable[tuple[int, Task]],
    extractions: Sequence[Task],
    jobs: int | None,
    timeout: float | None,
) -> Generator[Event[int], None, None]:
    """As `execute`. `jobs` caps the threads on each worker."""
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
        if not client.nthreads():
            yield Event(-1, "warning", f"{address} has no workers yet. Waiting for one.")
            client.wait_for_workers(1)
        parts = [part for task in extractions for part in _parts(task, len(client.nthreads()))]
        for event in _share_out(client, enumerate(parts), jobs, timeout):
            if event.kind in ("warning", "refused"):  # the folds will meet any other failure again
                yield event
        yield from _share_out(client, tasks, jobs, timeout)


def _parts(task: Task, workers: int) -> list[Task]:
    files = task.data.test
    count = max(1, min(workers, len(files) // _IMAGES_PER_PART))
    return [replace(task, data=replace(task.data, test=files[n::count])) for n in range(count)]


def _share_out(
    client: Any, tasks: Iterable[tuple[int, Task]], jobs: int | None, timeout: float | None
) -> Generator[Event[int], None, None]:
    """A task to each idle worker. If its worker dies, Dask gives it to another."""
    waiting, running, more = iter(tasks), dict[Any, tuple[int, str]](), True
    while running or more:
        idle = sorted(_workers(client) - {worker for _, worker in running.values()})
        for worker in idle if more else ():
            if (item := next(waiting, None)) is None:
                more = False
                break
            arguments = item[1].to_json(), jobs, timeout
            future = client.submit(
                work, *arguments, pure=False, workers=[worker], allow_other_workers=True
            )
            running[future] = item[0], worker
            yield Event(item[0], "started")
        for future in [future for future in running if future.done()]:
            key, worker = running.pop(future)
            try:
                outcome = future.result()
            except Exception as error:
                _workers(client)
                outcome = [("failed", f"The Dask worker {worker} could not run it: {error!r}")]
            yield from itertools.starmap(Event, ((key, *each) for each in outcome))
        time.sleep(0.1)


def _workers(client: Any) -> set[str]:
    with suppress(Exception):  # Dask raises many kinds for a lost connection
        if client.status == "running":
            return set(client.nthreads())
    raise HarnessError(
        "The Dask scheduler has gone. Finished folds are kept: the same command resumes."
    )


def work(text: str, jobs: int | None, timeout: float | None) -> list[tuple[str, Any]]:
    """On a Dask worker: a task's warnings, and then how it ended."""
    from distributed import get_worker

    worker, task, told = get_worker(), Task.from_json(text), []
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
