"""Ranking runs, like with like."""

from collections import Counter
from collections import defaultdict
from collections.abc import Iterable
from collections.abc import Mapping
from collections.abc import Sequence
from dataclasses import dataclass
from dataclasses import field
from dataclasses import replace
from harness.digests import digest
from harness.methods.dataset import Published
from harness.methods.registry import Registry
from harness.stats.uncertainty import intervals
from harness.stats.uncertainty import tied_with_best
from harness.store.records import Board
from harness.store.records import Run
from harness.store.tallying import tally_seeds
from harness_leaderboard.labels import swapped_stages
from harness_leaderboard.published import Papers
from harness_leaderboard.rows import Row as Row
from harness_leaderboard.rows import by_setting
from harness_leaderboard.versions import outdated_ids
from harness.stats.paired import tied_with_best
from harness.store.records import tally_seeds

UNLISTED_MARKS = {"split by image", "study"}


@dataclass(frozen=True)
class Ranking:
    """The rows of one board, best first."""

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
    """Rank runs within their boards. Runs of studies, and those split by image, are left out.

    Args:
        runs: runs of any boards.
        versions: the current version of some methods, in place of the registry's.
        registry: gives the published figures and the methods' current versions.

    Returns:
        A ranking for each board.
    """
    listed = [run for run in runs if UNLISTED_MARKS.isdisjoint(run.spec.marks)]
    outdated, papers = outdated_ids(listed, versions or {}, registry), Papers(registry)
    groups: dict[tuple[str, str, str, str], list[Run]] = defaultdict(list)
    for run in listed:
        groups[run.board.dataset, run.board.copy, run.board.id, run.spec.metric].append(run)
    installed = [method.name for method in registry.methods] if registry else []
    ranked = []
    for key in sorted(groups):
        rows = ranked_rows(_rows(groups[key], outdated, papers, registry))
        ranking = Ranking(groups[key][0].board, key[-1], rows)
        ranked.append(replace(ranking, not_run=_not_run(ranking, installed, papers)))
    return ranked


def _rows(
    runs: list[Run], outdated: set[str], papers: Papers, registry: Registry | None
) -> list[Row]:
    request = {run.id: (_request(run), run.spec.seed) for run in runs}
    rerun = {request[run.id] for run in runs if run.status == "complete" and run.id not in outdated}
    tried = Counter({request[run.id][0]: run.spec.method for run in runs if run.folds}.values())
    standing = [run for run in runs if not (run.id in outdated and request[run.id] in rerun)]
    return [
        Row(
            run,
            run.id in outdated,
            settings_tried=tried[run.spec.method],
            counterpart=papers.counterpart(run, *repeats),
            repeats=repeats,
            swapped=swapped_stages(run, registry),
        )
        for run, *repeats in by_setting(standing)
    ]


def ranked_rows(rows: Sequence[Row]) -> list[Row]:
    """One board's rows in order, with their ranks, intervals and ties among themselves."""
    score_of = {row.run.id: round(row.score or 0.0, 12) for row in rows}
    rows = sorted(rows, key=lambda row: (-score_of[row.run.id], row.run.spec.method, row.run.id))
    complete = [row for row in rows if row.run.status == "complete"]
    if not complete:
        return rows
    counted = tally_seeds([row.runs for row in complete])
    ties = tied_with_best(counted.earned, counted.spreads)
    rank_of: dict[float, int] = {}
    ranked: list[Row] = []
    for row, (low, high), tied in zip(complete, intervals(counted), ties, strict=True):
        rank = rank_of.setdefault(score_of[row.run.id], len(ranked) + 1)
        ranked.append(replace(row, rank=rank, ci_low=low, ci_high=high, tied_with_best=tied))
    return ranked + [row for row in rows if row.run.status != "complete"]


def _not_run(ranking: Ranking, installed: list[str], papers: Papers) -> dict[str, Published | None]:
    board = ranking.board
    protocols = ranking.protocols if board.copy == "full" else []
    figures = {f.method: f for name in protocols for f in papers.figures(board.dataset, name)}
    absent = {*installed, *figures} - {row.family for row in ranking.rows}
    return {method: figures.get(method) for method in sorted(absent)}


def _request(run: Run) -> str:
    """What the user asked for, less the seed. Defaults are left out, since they may change."""
    spec = run.spec
    if "external" in spec.marks:  # its settings are unknown, so each import is another attempt
        return spec.id
    return digest(spec.method, spec.protocol, {n: spec.params[n] for n in spec.changed})
