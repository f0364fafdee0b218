"""Everything that a leaderboard shows, gathered once for any format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness import HarnessError, Metric, Problem, Registry, Run
from harness.data import COMMON_PROTOCOLS, own_name
from harness.text import plain_name, some, suggestion
from harness_leaderboard.measures import row_metrics
from harness_leaderboard.overall import Overall, overall
from harness_leaderboard.overview import AcrossDatasets, across_datasets, special_question
from harness_leaderboard.published import Papers, PaperTable
from harness_leaderboard.ranking import Ranking, Row, ranked_rows, rankings, tries
from harness_leaderboard.results import Results
from harness_leaderboard.scoring import with_scores

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Leaderboard:
    """The rankings that were asked for, and what is shown beside them.

    Attributes:
        published_only: the papers' figures that no run on a full copy stands beside.
        dataset: its name, if just one was asked for.
        scope: where runs were looked for, in words.
        folders: the datasets that were given as paths. The page looks for pictures in them.
    """

    rankings: list[Ranking]
    published_only: list[PaperTable]
    results: Results
    registry: Registry
    dataset: str | None = None
    scope: str = ""
    folders: Sequence[Path] = ()

    @property
    def rows(self) -> list[Row]:
        return [row for ranking in self.rankings for row in ranking.rows]

    def records(self, *, all_metrics: bool = False) -> list[dict[str, Any]]:
        """Each row as JSON, with the usual metrics or with all that apply."""
        further = self.registry.metrics if all_metrics else ()
        rows = ((row.summary(), row_metrics(row, self.results, further)) for row in self.rows)
        # A plugin's metric may be called like one of the row's own keys.
        return [own | {n: v for n, v in measured.items() if n not in own} for own, measured in rows]

    def to_frame(self) -> "DataFrame":
        """`records` as a pandas table."""
        try:
            from pandas import DataFrame
        except ImportError as error:
            raise HarnessError("to_frame needs pandas: run `pip install pandas`.") from error
        return DataFrame(self.records())

    def across_datasets(self) -> AcrossDatasets | None:
        """The methods' mean ranks and their test, if several have run on several datasets."""
        return across_datasets(self.rankings)

    def overall(self) -> Overall:
        """The methods by the share of their rivals that they beat, with their ties and costs."""
        return overall(self.rankings, self.registry)

    def _repr_html_(self) -> str:
        # By name, since the tables are made from this class.
        return str(import_module("harness_leaderboard.markup").board_html(self))

    def first_steps(self) -> list[str]:
        """The commands that would put something on an empty board."""
        shown = f" --dataset {self.dataset}" if self.dataset else ""
        steps = [f"harness run --method ldc --dataset {self.dataset or 'demo'}"]
        if self.results.reference_runs(self.dataset):
            steps.append(f"harness leaderboard --reference{shown}")
        return steps


def load_leaderboard(
    dataset: str | Sequence[str] | None = None,
    *,
    protocol: str | Sequence[str] | None = None,
    specimen: str | None = None,
    metric: str | None = None,
    own: bool = True,
    reference: bool = False,
    names: Mapping[str, str] | None = None,
    rows: Sequence[str] = (),
    results: Results | None = None,
    registry: Registry | None = None,
) -> Leaderboard:
    """Do what `harness leaderboard` does.

    Args:
        dataset: only this dataset, or these in this order.
        protocol: only this protocol, or one for each dataset.
        specimen: only the runs that were given this rule.
        metric: rank by this one in place of each protocol's. Boards that it cannot measure are
            left out.
        own, reference: whether to show the user's runs, and those that ship with the package.
        names: new names for rows, by their method with its settings or by the start of an id.
        rows: only these rows, which are told in the same way or by their new names.
        results: where the runs are. The default is the user's database.
        registry: the plugins, which tell the current versions and the published figures.

    Returns:
        A ranking for each board.

    Examples:
        >>> board = harness_leaderboard.load_leaderboard("flowers17", own=False, reference=True)
        >>> board.rankings[0].rows[0].run.spec.method
        'dinov2'
    """
    results, registry = results or Results(), registry or Registry()
    measure = None if metric is None else registry.metric(metric)
    given = [dataset] if isinstance(dataset, str) else dataset or ()
    datasets: list[str | None] = [_dataset_name(name, results, registry, own=own) for name in given]
    datasets = datasets or [None]
    protocols = [protocol] if isinstance(protocol, str) else list(protocol or ())
    if len(protocols) not in (0, 1, len(datasets)):
        raise HarnessError(
            f"There are {len(datasets)} of --dataset and {len(protocols)} of --protocol. Give "
            "--protocol once for each dataset, in the same order, or once for all."
        )
    every, runs, scopes = dict[str, Run](), dict[str, Run](), []
    for name, asked in zip(datasets, cycle(protocols or [""]), strict=False):
        found = _runs_on(name, results, own=own, reference=reference)
        wanted = _protocol_name(asked, name, found, registry) if asked else None
        scopes.append((name, wanted))
        every |= {run.id: run for run in found}
        runs |= {
            run.id: run
            for run in found
            if wanted in (None, run.spec.protocol)
            and specimen in (None, run.spec.options.get("specimen"))
        }
    if specimen is not None and every and not runs:
        rules = {str(run.spec.options.get("specimen") or "") for run in every.values()} - {""}
        raise HarnessError(
            f"None of these runs was given --specimen {specimen}. The rules that were given: "
            f"{some(sorted(rules)) or 'none'}."
        )
    tried = tries(every.values())  # choosing one protocol must not hide the others

    def shown(row: Row) -> Row:
        count = tried[row.run.board.id, row.run.spec.method]
        return replace(row, reference=results.is_reference(row.run), settings_tried=count)

    named = _named(rankings(runs.values(), registry=registry), names or {})
    ranked = [replace(each, rows=list(map(shown, each.rows))) for each in named]
    place = {name: number for number, name in enumerate(datasets)}
    ranked.sort(
        key=lambda r: (
            place.get(r.board.dataset, 0),
            r.board.dataset,
            r.board.copy,
            special_question(r),
            r.protocols,
        )
    )
    published_only = [
        table
        for table in Papers(registry).unmeasured(row.run for r in ranked for row in r.rows)
        if any(d in (None, table.dataset) and p in (None, table.protocol) for d, p in scopes)
    ]
    limits = {"on": list(filter(None, datasets)), "under": protocols}
    scope = [f"{word} {', '.join(items)}" for word, items in limits.items() if items]
    scope.append(f"in {results.store.path}" if own else "among the reference runs")
    ranked = _only(ranked, rows) if rows else ranked
    return Leaderboard(
        _ranked_by(measure, ranked, results) if measure else ranked,
        [] if rows or measure else published_only,
        results,
        registry,
        dataset=datasets[0] if len(datasets) == 1 else None,
        scope=" ".join(scope),
        folders=[Path(name) for name in given if Path(name).exists()],
    )


def _ranked_by(metric: Metric, ranked: Sequence[Ranking], results: Results) -> list[Ranking]:
    anew = [each.by(metric, with_scores(results, each.board)) for each in ranked]
    lacking = [
        f"{old.board.dataset} ({', '.join(old.protocols)})"
        for old, new in zip(ranked, anew, strict=True)
        if not new
    ]
    if lacking:
        needs = f"It needs {metric.needs or 'a run that it applies to'}."
        message = f"The metric {metric.name} cannot rank {some(lacking)}. {needs}"
        if not any(anew):
            raise HarnessError(f"{message} `harness metrics` lists the others.")
        Problem("metric", message, "Those boards are left out.").report()
    return list(filter(None, anew))


def _runs_on(dataset: str | None, results: Results, *, own: bool, reference: bool) -> list[Run]:
    if own:
        return results.all_runs(dataset) if reference else results.store.runs(dataset)
    return results.reference_runs(dataset) if reference else []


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
    known += [each.name for each in COMMON_PROTOCOLS]
    return _matching([given], known) or _refuse("protocol", given, known)


def _matching(spellings: list[str], known: list[str]) -> str | None:
    return next((k for name in spellings for k in known if plain_name(k) == plain_name(name)), None)


def _refuse(kind: str, given: str, known: list[str]) -> str:
    names = sorted(set(known))
    raise HarnessError(
        f"There is no {kind} {given!r}.{suggestion(given, names)} "
        f"The {kind}s are: {', '.join(names)}."
    )


def _named(ranked: Sequence[Ranking], names: Mapping[str, str]) -> list[Ranking]:
    """`names` has the new name for each of some rows, as `Row.is_called` knows them."""

    def renamed(row: Row) -> Row:
        name = next((new for key, new in names.items() if row.is_called(key)), None)
        method = (new for key, new in names.items() if set(key.split()) == set(row.family.split()))
        return replace(row, name=name, method_name=next(method, None))

    for key in names:
        if not any(row.is_called(key) for each in ranked for row in each.rows):
            raise _no_such_row(key, ranked)
    boards = [replace(each, rows=list(map(renamed, each.rows))) for each in ranked]
    for rows in (each.rows for each in boards):
        for name in names.values():
            if len(rivals := sorted({row.what_ran for row in rows if row.label == name})) > 1:
                raise HarnessError(f"{some(rivals)} would all be called {name}. Name them apart.")
    return boards


def _only(ranked: Sequence[Ranking], wanted: Sequence[str]) -> list[Ranking]:
    """The wanted rows, ranked among themselves. A method's name stands for all its settings.

    It stands for the defaults alone if those have been given a name.
    """

    def matches(row: Row, key: str) -> bool:
        return row.is_called(key) or (row.family == key and not row.method_name)

    for key in wanted:
        if not any(matches(row, key) for each in ranked for row in each.rows):
            raise _no_such_row(key, ranked)
    kept = [[r for r in each.rows if any(matches(r, key) for key in wanted)] for each in ranked]
    return [
        replace(each, rows=ranked_rows(rows), not_run={})
        for each, rows in zip(ranked, kept, strict=True)
        if rows
    ]


def _no_such_row(key: str, ranked: Sequence[Ranking]) -> HarnessError:
    known = {row.label for each in ranked for row in each.rows}
    return HarnessError(
        f"There is no row {key!r}.{suggestion(key, known)} Give a row's method and settings as "
        "the leaderboard shows them, or the start of its run's id."
    )
