"""The worker process: reads one task on standard input, and answers on standard output."""

import faulthandler
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psutil

from harness.errors import FileError, HarnessError, HarnessWarning, MethodError, with_traceback
from harness.methods.timing import held_bytes
from harness.runs.executor import receive, send
from harness.runs.task import Task

Tell = Callable[[str, object], None]


class _Watch(threading.Thread):
    """Samples this process's memory, and ends it if the command that started it has died."""

    def __init__(self, command_id: int) -> None:
        super().__init__(daemon=True)
        self.peak_bytes = 0
        self._process, self._command = psutil.Process(), psutil.Process(command_id)

    def sample(self) -> int:
        """The peak so far."""
        self.peak_bytes = max(self.peak_bytes, held_bytes())
        return self.peak_bytes

    def run(self) -> None:
        try:
            while self._command.is_running() and self._command.status() != psutil.STATUS_ZOMBIE:
                self.sample()
                time.sleep(0.05)
        finally:
            with suppress(psutil.Error):
                for child in self._process.children(recursive=True):
                    child.kill()
            os._exit(1)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the command decides what Ctrl-C does
    faulthandler.enable()
    answers, lock = os.fdopen(os.dup(1), "wb"), threading.Lock()
    os.dup2(2, 1)  # whatever a plugin prints goes to standard error

    def tell(kind: str, content: object) -> None:
        with lock:
            send(answers, kind, content)

    for _, order in receive(sys.stdin.buffer):
        tell(*_work(order, tell))


def _work(order: dict[str, Any], tell: Tell) -> tuple[str, object]:
    watch = _Watch(order["command_id"])
    watch.start()
    return outcome_of(order["task"].tobytes(), order["threads"], tell, watch.sample)


def outcome_of(
    task: bytes, threads: int, tell: Tell, peak_bytes: Callable[[], int]
) -> tuple[str, object]:
    """Do a task, telling of its progress and warnings. Returns how it ended, and with what."""
    _forward_warnings(tell)
    try:
        from harness.runs.fitting import do_task

        result = do_task(Task.from_bytes(task), threads, _reporter(tell), peak_bytes)
    except FileError as error:
        return "refused", str(error)
    except (MethodError, HarnessError) as error:
        return "failed", str(error)
    except BaseException as error:
        return "failed", with_traceback(error)
    return "done", result


def _reporter(tell: Tell) -> Callable[[str, int, int | None], None]:
    last = 0.0

    def report(stage: str, done: int, total: int | None) -> None:
        nonlocal last
        if (total and done in (0, total)) or time.monotonic() - last > 0.1:
            last = time.monotonic()
            tell("progress", (stage, done, total))

    return report


def _forward_warnings(tell: Tell) -> None:
    show_others = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *args: Any, **kwargs: Any) -> None:
        if issubclass(category, HarnessWarning):
            tell("warning", str(message))
        else:
            show_others(message, category, *args, **kwargs)

    warnings.showwarning = show


if __name__ == "__main__":
    main()
