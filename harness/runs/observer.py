"""How a caller follows a run."""

from collections.abc import Mapping

from harness.data.loading import Benchmark
from harness.store.records import Run, RunSpec


class Observer:
    """Ignores everything. Override what you want to hear of."""

    def planned(self, benchmark: Benchmark, n_tasks: int) -> None:
        """The data is checked, and `n_tasks` folds have to be run."""

    def progress(self, spec: RunSpec, fold: int, stage: str, done: int, total: int | None) -> None:
        """A fold has done so many steps of a stage."""

    def finished(self, run: Run) -> None:
        """A fold is stored. `run` holds that fold alone."""

    def failed(self, spec: RunSpec, fold: int, error: str) -> None:
        """A fold's failure is stored."""

    def skipped(self, spec: RunSpec, fold: int) -> None:
        """A fold is not run, because another of its run has failed or the time is up."""

    def estimated(
        self, seconds: Mapping[str, float], last_fit: float, budget: float | None
    ) -> None:
        """`train` expects each method, and at most the last fit, to take about so many seconds."""

    def left_out(self, spec: RunSpec, reason: str) -> None:
        """`train` will not choose this method."""

    def training(self, stage: str, done: int, total: int | None) -> None:
        """The fit on all the images, which `train` saves, has done so many steps of a stage."""
