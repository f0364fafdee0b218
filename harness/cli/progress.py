"""Progress of a run: live bars on a terminal, plain lines in a log."""

import time
from collections.abc import Mapping
from typing import Self

from rich.progress import BarColumn, Progress, TaskID, TextColumn

from harness.cli.output import messages, notify
from harness.data.loading import Benchmark
from harness.runs.evaluation import Observer
from harness.store.records import Run, RunSpec
from harness.text import format_seconds

_LOG_EVERY_SECONDS = 30
_LOG_AFTER_SECONDS = 5
"""A phase that ends sooner is not logged: its estimate would be taken for that of the next one."""


class RunProgress(Observer):
    def __init__(self) -> None:
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=24),
            TextColumn("{task.fields[estimate]}"),
            console=messages,
            transient=True,
            redirect_stdout=False,
            disable=not messages.is_terminal,
        )
        self._overall = self._bars.add_task("Reading the dataset", total=None, estimate="")
        self._folds: dict[tuple[str, int], TaskID] = {}
        self._first_counts: dict[tuple[tuple[str, int], str], tuple[float, int]] = {}
        self._total = self._done = 0
        self._layout = ""
        self.has_failed = False
        self._started = self._last_line = self._last_fold = time.monotonic()

    def __enter__(self) -> Self:
        if messages.is_terminal:
            self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if messages.is_terminal:
            self._bars.stop()

    def planned(self, benchmark: Benchmark, n_tasks: int) -> None:
        if benchmark.layout and benchmark.layout != self._layout:
            self._layout = benchmark.layout
            notify(f"Found {benchmark.layout}.")
        self._total, self._done, self._started = n_tasks, 0, time.monotonic()
        self._update_overall()

    def progress(self, spec: RunSpec, fold: int, stage: str, done: int, total: int | None) -> None:
        self._show((spec.id, fold), f"{spec.method} fold {fold}: {stage}", done, total)
        self._update_overall()

    def estimated(
        self, seconds: Mapping[str, float], last_fit: float, budget: float | None
    ) -> None:
        each = ", ".join(f"{name} {_roughly(cost)}" for name, cost in seconds.items())
        limit = (
            "--budget MINUTES sets a limit" if budget is None else f"The budget is {budget:g} min"
        )
        total = _roughly(sum(seconds.values()))
        notify(
            f"Comparing {len(seconds)} methods should take roughly {total} ({each}), "
            f"and fitting the best up to {_roughly(last_fit)}. {limit}."
        )

    def left_out(self, spec: RunSpec, reason: str) -> None:
        self._line(f"Leaving out {spec.method}: {reason}.")

    def training(self, stage: str, done: int, total: int | None) -> None:
        self.working(f"Fitting on all the images: {stage}", done, total)

    def working(self, stage: str, done: int, total: int | None) -> None:
        """Work that is no fold of a run."""
        self._bars.update(self._overall, visible=False)
        self._show(("", 0), stage, done, total)

    def _show(self, key: tuple[str, int], description: str, done: int, total: int | None) -> None:
        now = time.monotonic()
        if done == 0 and key in self._folds:
            self._bars.remove_task(self._folds.pop(key))
        if key not in self._folds:
            self._folds[key] = self._bars.add_task("", total=total, estimate="")
        estimate = self._time_left((key, description), done, total) if total else ""
        self._bars.update(
            self._folds[key], description=description, completed=done, estimate=estimate
        )
        if not messages.is_terminal and estimate and now - self._last_line > _LOG_EVERY_SECONDS:
            started, _ = self._first_counts[key, description]
            if now - started > _LOG_AFTER_SECONDS:
                self._line(f"{description} {estimate}")

    def _time_left(self, phase: tuple[tuple[str, int], str], done: int, total: int) -> str:
        """At the phase's own pace so far, whatever other phases have run inside it."""
        now = time.monotonic()
        if done == 0 or done >= total:
            self._first_counts.pop(phase, None)
        if done >= total:
            return ""
        start, first = self._first_counts.setdefault(phase, (now, done))
        if done <= first:
            return ""
        left = (now - start) * (total - done) / (done - first)
        return f"{100 * done // total}%, about {format_seconds(left)} left"

    def finished(self, run: Run) -> None:
        [result] = run.folds
        self._done += 1
        self._last_fold = time.monotonic()
        self._close(run.spec, result.fold)
        outcome = f"{run.score():.1%} in {format_seconds(result.seconds)}"
        rest = f" ({self._estimate()})" if self._done < self._total else ""
        self._line(f"{run.label} fold {result.fold}: {outcome}{rest}")

    def failed(self, spec: RunSpec, fold: int, error: str) -> None:
        self.has_failed = True
        self.skipped(spec, fold)
        self._line(f"{spec.method} fold {fold} failed. {error}", "red")

    def skipped(self, spec: RunSpec, fold: int) -> None:
        self._total -= 1
        self._close(spec, fold)

    def _close(self, spec: RunSpec, fold: int) -> None:
        if (bar := self._folds.pop((spec.id, fold), None)) is not None:
            self._bars.remove_task(bar)
        self._update_overall()

    def _estimate(self) -> str:
        counted = f"{self._done} of {self._total} done"
        if not self._done:
            return counted
        per_fold = (self._last_fold - self._started) / self._done
        left = per_fold * (self._total - self._done) - (time.monotonic() - self._last_fold)
        return f"{counted}, about {format_seconds(left)} left" if left > 0 else counted

    def _update_overall(self) -> None:
        self._bars.update(
            self._overall,
            description="Folds",
            total=self._total,
            completed=self._done,
            estimate=self._estimate(),
        )

    def _line(self, text: str, style: str = "") -> None:
        self._last_line = time.monotonic()
        notify(text, style)


def _roughly(seconds: float) -> str:
    if seconds < 55:
        return f"{5 * round(seconds / 5)} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else format_seconds(seconds)
