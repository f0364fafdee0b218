"""Ranking runs, like with like."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from harness._utils.hashing import digest
from harness.contracts.dataset import Published
from harness.discovery.registry import Registry
from harness.stats.paired import tied_with_best
from harness.stats.uncertainty import intervals
from harness.store.records import Board, Run
from harness.store.tallying import tally
from harness_leaderboard.published import Counterpart, Papers
from harness_leaderboard.versions import outdated_ids

UNLISTED_MARKS = {"split by image", "study"}


@dataclass(frozen=True)
class Row:
    """Only a complete run has a rank, an interval and a tie mark."""

    run: Run
    outdated: bool
    rank: int | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    tied_with_best: bool | None = None
    settings_tried: int = 1
    """How many settings, seeds and protocols of its method have seen this board's test images."""
    reference: bool = False
    """Whether it shipped with the package."""
    counterpart: Counterpart | None = None

    def summary(self) -> dict[str, Any]:
        own = {name: v for name, v in vars(self).items() if name not in ("run", "counterpart")}
        against = self.counterpart
        return {
            **self.run.summary(),
            **own,
            "published": (
                dict(vars(against.figure))
                if against and against.match != "not comparable"
                else None
            ),
            "published_match": against.match if against else None,
            "published_caveats": against.caveats if against else [],
            "published_difference": against.difference if against else None,
        }


@dataclass(frozen=True)
class Ranking:
    board: Board
    metric: str
    rows: list[Row]
    not_run: dict[str, Published | None] = field(default_factory=dict)
    """The installed or published methods that have no row, each with its figure."""

    @property
    def protocols(self) -> list[str]:
        return sorted({row.run.spec.protocol for row in self.rows})


def rankings(
    runs: Iterable[Run],
    versions: Mapping[str, str] | None = None,
    *,
    registry: Registry | None = None,
) -> list[Ranking]:
    """A ranking for each board. Runs of studies, and those split by image, are left out.

    `registry` gives the published figures and the methods' current versions. `versions` overrides
    the latter, by method.
    """
    listed = [run for run in runs if UNLISTED_MARKS.isdisjoint(run.spec.marks)]
    outdated, papers = outdated_ids(listed, versions or {}, registry), Papers(registry)
    groups: dict[tuple[str, str, str, str], list[Run]] = defaultdict(list)
    for run in listed:
        groups[run.board.dataset, run.board.copy, run.board.id, run.spec.metric].append(run)
    installed = [method.name for method in registry.methods] if registry else []
    ranked = []
    for key in sorted(groups):
        rows = _ranked(_rows(groups[key], outdated, papers))
        ranking = Ranking(groups[key][0].board, key[-1], rows)
        ranked.append(replace(ranking, not_run=_not_run(ranking, installed, papers)))
    return ranked


def _rows(runs: list[Run], outdated: set[str], papers: Papers) -> list[Row]:
    request = {run.id: _request(run) for run in runs}
    rerun = {request[run.id] for run in runs if run.status == "complete" and run.id not in outdated}
    tried = Counter({request[run.id]: run.spec.method for run in runs if run.folds}.values())
    return [
        Row(
            run,
            run.id in outdated,
            settings_tried=tried[run.spec.method],
            counterpart=papers.counterpart(run),
        )
        for run in runs
        if not (run.id in outdated and request[run.id] in rerun)
    ]


def _ranked(rows: list[Row]) -> list[Row]:
    score_of = {row.run.id: round(row.run.score() or 0.0, 12) for row in rows}
    rows = sorted(rows, key=lambda row: (-score_of[row.run.id], row.run.spec.method, row.run.id))
    complete = [row for row in rows if row.run.status == "complete"]
    if not complete:
        return rows
    counted = tally([row.run for row in complete])
    verdicts = zip(complete, intervals(counted), tied_with_best(counted.earned), strict=True)
    rank_of: dict[float, int] = {}
    ranked = []
    for place, (row, (low, high), tied) in enumerate(verdicts, 1):
        rank = rank_of.setdefault(score_of[row.run.id], place)
        ranked.append(replace(row, rank=rank, ci_low=low, ci_high=high, tied_with_best=tied))
    return ranked + [row for row in rows if row.run.status != "complete"]


def _not_run(ranking: Ranking, installed: list[str], papers: Papers) -> dict[str, Published | None]:
    board = ranking.board
    protocols = ranking.protocols if board.copy == "full" else []
    figures = {f.method: f for name in protocols for f in papers.figures(board.dataset, name)}
    absent = {*installed, *figures} - {row.run.spec.method for row in ranking.rows}
    return {method: figures.get(method) for method in sorted(absent)}


def _request(run: Run) -> str:
    """What the user asked for. Defaults are left out, because a new version may change them."""
    spec = run.spec
    if "external" in spec.marks:  # its settings are unknown, so each import is another attempt
        return spec.id
    return digest(spec.method, spec.protocol, spec.seed, {n: spec.params[n] for n in spec.changed})
