"""Ranking runs, like with like. A row holds the runs of one setting, over their seeds."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from statistics import fmean, stdev
from typing import Any

from harness import Metric, Published, Registry, Run, digest
from harness.stats import USUAL_METRICS, Tally, intervals, tied_with_best
from harness.store import Board, tally
from harness_leaderboard.costs import Cost
from harness_leaderboard.published import Counterpart, Papers, swapped_stages
from harness_leaderboard.scoring import AnswersOf, Scoring

UNLISTED_MARKS = {"split by image", "study"}
_LEAST_ID = 4


@dataclass(frozen=True)
class Row:
    """Only complete runs that its metric applies to have a rank, an interval and a tie mark.

    Attributes:
        run: the one with the lowest seed.
        settings_tried: how many settings, protocols and edits of its method have seen the test
            images.
        reference: whether it shipped with the package.
        repeats: the same with other seeds.
        swapped: the settings that swap one of the method's stages.
        name: what the user calls it.
        files: stands for the content of its files, if another row names them with other content.
        replaced: the ids of the earlier runs whose place it has taken.
        method_name: what the user calls the same method at its defaults.
        scoring: by the metric that its board is ranked by. The default is the run's own.
    """

    run: Run
    outdated: bool
    rank: int | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    tied_with_best: bool | None = None
    settings_tried: int = 1
    reference: bool = False
    counterpart: Counterpart | None = None
    repeats: Sequence[Run] = ()
    swapped: Sequence[str] = ()
    name: str | None = None
    files: str = ""
    replaced: Sequence[str] = ()
    method_name: str | None = None
    scoring: Scoring | None = field(default=None, compare=False, repr=False)

    @property
    def runs(self) -> list[Run]:
        return [self.run, *self.repeats]

    @property
    def seeds(self) -> list[int]:
        return [run.spec.seed for run in self.runs]

    @property
    def changes(self) -> list[str]:
        return self.run.changes(*self.repeats)

    @property
    def what_ran(self) -> str:
        return " ".join([self.run.spec.method, *self.changes])

    @property
    def label(self) -> str:
        return self.name or self.what_ran

    @property
    def family(self) -> str:
        """What it stands for in the overview."""
        inputs = (f"+{name}" for name in self.run.input_columns)
        usual = " ".join([self.run.spec.method, *self.swapped, *inputs])
        return self.name or self.method_name or usual

    @property
    def metric(self) -> Metric:
        return self.scoring.metric if self.scoring else USUAL_METRICS[self.run.spec.metric]

    @cached_property
    def _fold_scores(self) -> list[list[float]]:
        """For each seed."""
        return [self.scoring(run).folds if self.scoring else run.fold_scores() for run in self.runs]

    @property
    def seed_scores(self) -> list[float]:
        """Each seed's mean over folds. It is empty if the metric does not apply."""
        return [fmean(own) for own in self._fold_scores if own]

    @cached_property
    def score(self) -> float | None:
        """By its metric, as a mean over folds and seeds."""
        return mean(self.seed_scores)

    @property
    def merit(self) -> float:
        """The score, with its sign turned where lower is better."""
        return self.metric.sign * (self.score or 0.0)

    @property
    def deviation(self) -> float | None:
        """Over folds, as a mean over seeds."""
        return mean(stdev(own) for own in self._fold_scores if len(own) > 1)

    @property
    def seed_sd(self) -> float | None:
        return stdev(self.seed_scores) if len(self.seed_scores) > 1 else None

    @property
    def seconds(self) -> float | None:
        """Of one seed."""
        return mean(run.seconds for run in self.runs)

    @property
    def cpu_seconds(self) -> float | None:
        return mean(run.cpu_seconds for run in self.runs)

    @cached_property
    def cost(self) -> Cost | None:
        return Cost.mean([Cost.of(run) for run in self.runs])

    @property
    def peak_bytes(self) -> int | None:
        return self.run.peak_bytes and max(run.peak_bytes or 0 for run in self.runs)

    @property
    def is_control(self) -> bool:
        """Whether it sees nothing of the subject, and so is no rival of the others."""
        return "background only" in self.run.spec.marks

    def is_called(self, given: str) -> bool:
        """By its name, by its method with its settings, or by the start of an id."""
        is_id = len(given) >= _LEAST_ID and any(run.id.startswith(given) for run in self.runs)
        return is_id or given == self.name or set(given.split()) == set(self.what_ran.split())

    def summary(self) -> dict[str, Any]:
        plain = (
            *("outdated", "rank", "ci_low", "ci_high", "tied_with_best", "settings_tried"),
            *("reference", "label", "seeds", "seed_sd", "deviation", "peak_bytes"),
            *("seconds", "cpu_seconds", "score"),
        )
        against, seeds = self.counterpart, [run.summary() for run in self.runs]
        is_shown = against is not None and against.match != "not comparable"
        return {
            **seeds[0],
            **{name: getattr(self, name) for name in plain},
            **{
                name: mean(own[name] for own in seeds) for name in USUAL_METRICS if name in seeds[0]
            },
            "metric": self.metric.name,
            "ids": [run.id for run in self.runs],
            "published": dict(vars(against.figure)) if against and is_shown else None,
            "published_match": against.match if against else None,
            "published_caveats": against.caveats if against else [],
            "published_difference": against.difference if against else None,
        }


def by_setting(runs: Iterable[Run]) -> list[list[Run]]:
    """One board's runs, with the complete ones that differ only in their seed together."""
    alike = defaultdict(list)
    for run in sorted(runs, key=lambda run: run.spec.seed):
        spec = run.spec
        code = spec.method, spec.method_version
        setting = *code, spec.protocol, spec.params, spec.marks, run.input_columns
        alike[digest(setting if run.status == "complete" else run.id)].append(run)
    groups = []
    for own in alike.values():
        contents = dict.fromkeys(run.files for run in own)  # an older record gives none
        is_one = len(contents.keys() - {""}) < 2 and len({r.spec.seed for r in own}) == len(own)
        groups += [own] if is_one else [[r for r in own if r.files == c] for c in contents]
    return groups


def mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


@dataclass(frozen=True)
class Ranking:
    """The rows of one board, best first."""

    board: Board
    metric: str
    rows: list[Row]
    not_run: dict[str, Published | None] = field(default_factory=dict)
    """The installed or published methods that have no row, each with its figure."""

    @property
    def measure(self) -> Metric:
        """The metric that `metric` names."""
        return self.rows[0].metric

    def by(self, metric: Metric, answers_of: AnswersOf) -> "Ranking | None":
        """The same rows ranked by another metric, or None if it applies to none of them."""
        if metric.name == self.metric:
            return self
        unranked: dict[str, Any] = dict.fromkeys(("rank", "ci_low", "ci_high", "tied_with_best"))
        scoring = Scoring(metric, answers_of)
        # The papers' figures are of the protocol's metric.
        rows = [replace(row, **unranked, counterpart=None, scoring=scoring) for row in self.rows]
        if all(row.score is None for row in rows):
            return None
        return Ranking(self.board, metric.name, ranked_rows(rows), dict.fromkeys(self.not_run))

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
    # A run that joins views stands with the others of its board, which are ranked per image.
    usual = {run.board.id: run.spec.metric for run in listed if not run.joins_views}
    for run in listed:
        metric = usual.get(run.board.id, run.spec.metric) if run.joins_views else run.spec.metric
        groups[run.board.dataset, run.board.copy, run.board.id, metric].append(run)
    methods = registry.methods if registry else []
    ranked = []
    for key in sorted(groups):
        scoring = Scoring(USUAL_METRICS[key[-1]])
        rows = _rows(groups[key], outdated, papers, registry)
        board = max((run.board for run in groups[key]), key=_known_of)
        ranking = Ranking(board, key[-1], ranked_rows([replace(r, scoring=scoring) for r in rows]))
        installed = [each.name for each in methods if board.has_views or not each.cls.joins_views]
        ranked.append(replace(ranking, not_run=_not_run(ranking, installed, papers)))
    return ranked


def _known_of(board: Board) -> tuple[int, bool, bool]:
    """The records of one board differ in these, if some were stored before they were known."""
    return board.crossing_copies, bool(board.lineages), board.lots is not None


def _rows(
    runs: list[Run], outdated: set[str], papers: Papers, registry: Registry | None
) -> list[Row]:
    request = {run.id: (_request(run), run.spec.seed) for run in runs}
    rerun = {request[run.id] for run in runs if run.status == "complete" and run.id not in outdated}
    replaced = {run.id for run in runs if run.id in outdated and request[run.id] in rerun}
    imports = [run for run in runs if "external" in run.spec.marks]
    imports.sort(key=lambda run: (run.status == "complete", run.finished))
    latest = {request[run.id]: run for run in imports}
    replaced |= {run.id for run in imports if latest[request[run.id]] is not run}
    tried, groups = tries(runs), by_setting(run for run in runs if run.id not in replaced)
    earlier = defaultdict(list)
    for run_id in sorted(replaced):
        earlier[request[run_id]].append(run_id)
    namesakes = Counter(_request(run) for run, *_ in groups)
    return [
        Row(
            run,
            run.id in outdated,
            settings_tried=tried[run.board.id, run.spec.method],
            counterpart=papers.counterpart(run, *repeats),
            repeats=repeats,
            swapped=swapped_stages(run, registry),
            files=run.files if namesakes[_request(run)] > 1 else "",
            replaced=[old for each in (run, *repeats) for old in earlier.pop(request[each.id], ())],
        )
        for run, *repeats in groups
    ]


def tries(runs: Iterable[Run]) -> Counter[tuple[str, str]]:
    """By board id and method, how often it has been scored, apart from seeds and new releases.

    An edit of a plugin's code, or of a file that a setting names, is another try.
    """
    alike = defaultdict(list)
    for run in runs:
        if run.folds and UNLISTED_MARKS.isdisjoint(run.spec.marks):
            source_hashes = re.findall(r"\+\w+", run.spec.method_version)
            alike[run.board.id, run.spec.method, _request(run), *source_hashes].append(run)
    counts = Counter[tuple[str, str]]()
    for (board, method, *_), own in alike.items():
        imports = Counter(run.spec.seed for run in own if "external" in run.spec.marks)
        counts[board, method] += max(1, len({run.files for run in own} - {""}), *imports.values())
    return counts


def ranked_rows(rows: Sequence[Row]) -> list[Row]:
    """One board's rows in order, with their ranks, intervals and ties among themselves."""
    score_of = {row.run.id: round(row.merit, 12) for row in rows}
    rows = sorted(rows, key=lambda row: (-score_of[row.run.id], row.run.spec.method, row.run.id))
    complete = [row for row in rows if row.run.status == "complete" and row.score is not None]
    if not complete:
        return rows
    counted = tally_of(complete)
    ties = tied_with_best(complete[0].metric.sign * counted.earned, counted.spreads)
    rank_of: dict[float, int] = {}
    ranked: list[Row] = []
    for row, (low, high), tied in zip(complete, intervals(counted), ties, strict=True):
        rank = rank_of.setdefault(score_of[row.run.id], len(ranked) + 1)
        ranked.append(replace(row, rank=rank, ci_low=low, ci_high=high, tied_with_best=tied))
    return ranked + [row for row in rows if row.run.status != "complete" or row.score is None]


def tally_of(rows: Sequence[Row]) -> Tally:
    """Of rows that can be ranked together, by their metric."""
    scoring = rows[0].scoring
    return tally([row.runs for row in rows], scoring.tally if scoring else None)


def _not_run(ranking: Ranking, installed: list[str], papers: Papers) -> dict[str, Published | None]:
    board = ranking.board
    protocols = ranking.protocols if board.copy == "full" and not board.tested_on else []
    figures = {f.method: f for name in protocols for f in papers.figures(board.dataset, name)}
    absent = {*installed, *figures} - {row.family for row in ranking.rows}
    return {method: figures.get(method) for method in sorted(absent)}


def _request(run: Run) -> str:
    """What the user asked for, less the seed. Defaults are left out, since they may change."""
    spec = run.spec
    changed = {name: spec.params[name] for name in spec.changed}
    return digest(spec.method, spec.protocol, changed, run.input_columns)


def outdated_ids(
    runs: Sequence[Run], versions: Mapping[str, str], registry: Registry | None
) -> set[str]:
    """For code that is not installed, the version that ran last stands for the current one."""

    @cache
    def installed(method: str, params: str, like: str) -> str | None:
        return registry.current_version(method, json.loads(params), like) if registry else None

    own = [run for run in runs if "external" not in run.spec.marks]
    own.sort(key=lambda run: run.finished)
    latest = {_code(run): run.spec.method_version for run in own}

    def current(run: Run) -> str:
        spec = run.spec
        return (
            versions.get(spec.method)
            or installed(spec.method, json.dumps(spec.params, sort_keys=True), spec.method_version)
            or latest[_code(run)]
        )

    return {
        run.id
        for run in own
        if run.spec.method_version != current(run) or "misread images" in run.spec.marks
    }


def _code(run: Run) -> tuple[str, ...]:
    """A parameter that is a name may choose a stage plugin, which has a version of its own."""
    spec = run.spec
    names = [name for name in sorted(spec.changed) if isinstance(spec.params[name], str)]
    added = str((run.board.withholds_taxa, bool(run.input_columns)))  # the harness's own code
    return (spec.method, added, *(f"{name}={spec.params[name]}" for name in names))
