"""Everything that a leaderboard shows, gathered once for any format."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness._utils.errors import HarnessError
from harness._utils.names import plain_name, suggestion
from harness.data.locating import own_name
from harness.discovery.registry import Registry
from harness.store.records import Run
from harness_leaderboard.measures import metrics
from harness_leaderboard.published import Papers, PaperTable
from harness_leaderboard.ranking import Ranking, Row, rankings
from harness_leaderboard.results import Results


@dataclass(frozen=True)
class Leaderboard:
    """`published_only` has the papers' figures that no run on a full copy stands beside."""

    rankings: list[Ranking]
    published_only: list[PaperTable]
    results: Results
    registry: Registry
    dataset: str | None = None

    @property
    def rows(self) -> list[Row]:
        return [row for ranking in self.rankings for row in ranking.rows]

    def records(self) -> list[dict[str, Any]]:
        """Each row as JSON, with all its metrics. This reads every stored score."""
        return [row.summary() | metrics(row.run, self.results) for row in self.rows]

    def first_steps(self) -> list[str]:
        """The commands that would put something on an empty board."""
        shown = f" --dataset {self.dataset}" if self.dataset else ""
        steps = [f"harness run --method ldc --dataset {self.dataset or 'demo'}"]
        if self.results.reference_runs(self.dataset):
            steps.append(f"harness leaderboard --reference{shown}")
        return steps


def load_leaderboard(
    dataset: str | None = None,
    *,
    protocol: str | None = None,
    specimen: str | None = None,
    own: bool = True,
    reference: bool = False,
    results: Results | None = None,
    registry: Registry | None = None,
) -> Leaderboard:
    """Do what `harness leaderboard` does, on the user's `own` runs, the `reference` ones or both.

    `dataset`, `protocol` and the `specimen` rule each keep only the runs that were made with it.
    """
    results, registry = results or Results(), registry or Registry()
    if dataset is not None:
        dataset = _dataset_name(dataset, results, registry, own=own)
    if own:
        runs = results.all_runs(dataset) if reference else results.store.runs(dataset)
    else:
        runs = results.reference_runs(dataset) if reference else []
    if protocol is not None:
        protocol = _protocol_name(protocol, dataset, runs, registry)
    runs = [
        run
        for run in runs
        if protocol in (None, run.spec.protocol)
        and specimen in (None, run.spec.options.get("specimen"))
    ]
    ranked = [
        replace(r, rows=[replace(row, reference=results.is_reference(row.run)) for row in r.rows])
        for r in rankings(runs, registry=registry)
    ]
    ranked.sort(key=lambda ranking: (ranking.board.dataset, ranking.board.copy, ranking.protocols))
    published_only = [
        table
        for table in Papers(registry).unmeasured(row.run for r in ranked for row in r.rows)
        if dataset in (None, table.dataset) and protocol in (None, table.protocol)
    ]
    return Leaderboard(ranked, published_only, results, registry, dataset)


def _dataset_name(given: str, results: Results, registry: Registry, *, own: bool) -> str:
    """A folder or a manifest stands for the dataset that is named after it."""
    known = [*(results.store.datasets() if own else []), *(d.name for d in registry.datasets)]
    path = Path(given).expanduser().resolve()
    spellings = [given, path.name, path.stem] if path.exists() else [given]
    if path.exists() and not _matching([given], [d.name for d in registry.datasets]):
        spellings.insert(0, own_name(path, registry))
    if found := _matching(spellings, known):
        return found
    if path.exists():
        raise HarnessError(
            f"There is no board named after {given}. The same images keep the name that they were "
            f"first run under. Your boards are: {', '.join(results.store.datasets()) or 'none'}."
        )
    known += [run.board.dataset for run in results.reference_runs()]
    return _matching(spellings, known) or _refuse("dataset", given, known)


def _protocol_name(given: str, dataset: str | None, runs: list[Run], registry: Registry) -> str:
    installed = [entry.cls for entry in registry.datasets if dataset in (None, entry.name)]
    known = [run.spec.protocol for run in runs] + [p.name for d in installed for p in d.protocols]
    return _matching([given], known) or _refuse("protocol", given, known)


def _matching(spellings: list[str], known: list[str]) -> str | None:
    return next((k for name in spellings for k in known if plain_name(k) == plain_name(name)), None)


def _refuse(kind: str, given: str, known: list[str]) -> str:
    names = sorted(set(known))
    raise HarnessError(
        f"There is no {kind} {given!r}.{suggestion(given, names)} "
        f"The {kind}s are: {', '.join(names)}."
    )
