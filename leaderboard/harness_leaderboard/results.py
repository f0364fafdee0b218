"""Where runs come from: the user's database, and the reference runs that ship with the package."""

from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from harness import HarnessError, Run, Store
from harness.store import ClassScores, ExportedRun, measure_fold, read_export
from harness.text import plain_name


def reference_files() -> list[Path]:
    """A wheel has them inside the package; a clone, beside it."""
    package = Path(__file__).parent
    folder = package / "results" if (package / "results").is_dir() else package.parent / "results"
    files = sorted(folder.glob("*.json"))
    if not files:
        raise HarnessError(f"The reference runs are not in {folder}. Install the package again.")
    return files


def reference_runs() -> list[Run]:
    """List the runs that ship with the package.

    Returns:
        The project's own measured runs. To read their scores too, as `metrics` does, take them
        from `Results.reference_runs` and pass that `Results` along.
    """
    return Results().reference_runs()


class Results:
    """Reads a database and the reference runs, and writes to neither.

    `reference` names other export files to stand for the shipped ones.
    """

    def __init__(
        self, db: Path | str | None = None, *, reference: Iterable[Path | str] | None = None
    ) -> None:
        self.store = Store(db)
        self._files = None if reference is None else [Path(file) for file in reference]
        # These are told apart by object, because a user's rerun has the same run id.
        self._exported: dict[int, ExportedRun] = {}
        self._measured: dict[int, tuple[Run, list[dict[str, Any]]]] = {}

    def reference_runs(self, dataset: str | None = None) -> list[Run]:
        return [
            run
            for run in self._reference.values()
            if dataset is None or plain_name(run.board.dataset) == plain_name(dataset)
        ]

    def all_runs(self, dataset: str | None = None) -> list[Run]:
        """Both kinds. The user's own copy of a reference run stands for it once it is complete."""
        runs = {run.id: run for run in self.reference_runs(dataset)}
        for run in self.store.runs(dataset):
            if run.status == "complete" or run.id not in runs:
                runs[run.id] = run
        return list(runs.values())

    def is_reference(self, run: Run) -> bool:
        return id(run) in self._exported

    def find(self, id_start: str, *, reference: bool = False) -> Run:
        """The one run whose id starts so: the user's if there is one, unless `reference`."""
        searches = [self.store.starting_with, self._reference_starting_with]
        first, second = reversed(searches) if reference else searches
        return self.store.only(id_start, first(id_start) or second(id_start))

    def scores(self, run: Run) -> list[ClassScores]:
        """For each of `run.folds`."""
        if self.is_reference(run):
            return self._exported[id(run)].scores()
        stored = self.store.fold_scores(run.id) if self.store.path.exists() else {}
        if any(fold.fold not in stored for fold in run.folds):
            raise HarnessError(
                f"The scores of the run {run.id} are not in {self.store.path}. "
                "Get the run from the same `Results`, with `find`."
            )
        return [stored[fold.fold] for fold in run.folds]

    def measures(self, run: Run) -> list[dict[str, Any]]:
        """For each of `run.folds`. An export has none, nor have the folds that 0.2 stored."""
        if all(fold.measures for fold in run.folds):
            return [fold.measures for fold in run.folds]
        if id(run) not in self._measured:
            pairs = zip(run.folds, self.scores(run), strict=True)
            self._measured[id(run)] = run, [measure_fold(run.board, *pair) for pair in pairs]
        return self._measured[id(run)][1]

    def _reference_starting_with(self, id_start: str) -> list[Run]:
        return [run for run in self._reference.values() if run.id.startswith(id_start)]

    @cached_property
    def _reference(self) -> dict[str, Run]:
        entries = _shipped() if self._files is None else _read(self._files)
        self._exported = {id(each.run): each for each in entries}
        return {each.run.id: each.run for each in entries}


@cache
def _shipped() -> list[ExportedRun]:
    """Read once in a process, since checking every score takes over a second."""
    return _read(reference_files())


def _read(files: list[Path]) -> list[ExportedRun]:
    return [each for file in files for each in read_export(file)]
