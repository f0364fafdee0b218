"""The leaderboard as one HTML file that needs no network."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from harness import format_value
from harness.output import fill_page
from harness.text import printable
from harness_leaderboard import cells, overview, tables
from harness_leaderboard.costs import Cost, frontier
from harness_leaderboard.details import (
    calibration_sentence,
    fold_columns,
    mark_sentences,
    placeholders,
    provenance,
    repeat_command,
    stage_columns,
)
from harness_leaderboard.leaderboard import Leaderboard
from harness_leaderboard.measures import (
    METRIC_NAMES,
    calibration,
    confusion_matrix,
    most_confused,
    row_metrics,
    telling_metrics,
)
from harness_leaderboard.overall import Overall
from harness_leaderboard.ranking import Ranking, Row
from harness_leaderboard.results import Results
from harness_leaderboard.tables import REFERENCE_TIMES, Column
from harness_leaderboard.thumbnails import MOST_THUMBNAILS, Thumbnails, mistake_thumbnails

_TEMPLATE = Path(__file__).with_name("assets") / "page.html"
_FEW_PICTURES = (
    f"Some pictures are left out, since the rows above have used the {MOST_THUMBNAILS} that a "
    "board may have. To see all of this row's, choose it with --row."
)
_Metrics = Mapping[str, float | None]


def page(board: Leaderboard, *, images: bool = False, data: Sequence[Path] = ()) -> str:
    thumbnails = mistake_thumbnails(board, data) if images else {}
    measured = {row.run.id: row_metrics(row, board.results) for row in board.rows}
    overall = board.overall() if len(board.rankings) > 1 else None
    payload = {
        "boards": [_board_payload(r, measured, thumbnails, board.results) for r in board.rankings],
        "overall": overall and _overall_plot(overall),
    }
    pieces = fill_page(
        _TEMPLATE,
        scripts=("drawings", "details", "controls", "address"),
        styles=("page",),
        board=board,
        measured=measured,
        payload=payload,
        overall=overall,
        anchor=_anchor,
        cells=cells,
        overview=overview,
        tables=tables,
        metric_names=METRIC_NAMES,
        score_axis=score_axis,
        telling_metrics=telling_metrics,
    )
    return "".join(pieces)


def _anchor(ranking: Ranking) -> str:
    """The same whichever other boards the page has."""
    metric = "" if ranking.metric == "accuracy" else "-class-mean"
    return f"board-{ranking.board.id[:8]}{metric}"


@dataclass(frozen=True)
class Axis:
    """The range of scores that a board's drawings span, in percent."""

    ticks: list[int]

    def place(self, percent: float) -> float:
        """From 0 at the first tick to 100 at the last."""
        low, high = self.ticks[0], self.ticks[-1]
        return round(100 * (min(max(percent, low), high) - low) / (high - low), 2)

    def spans(self, percent: float) -> bool:
        return self.ticks[0] <= percent <= self.ticks[-1]


def score_axis(ranking: Ranking) -> Axis:
    """A run with under a quarter of the best score is left off, or it would squash the rest."""
    ranked = [row for row in ranking.rows if row.rank is not None]
    best = (ranked[0].score or 0) if ranked else 0
    values = []
    for row in ranked:
        if row.tied_with_best or (row.score or 0) >= best / 4:
            values += [100 * (row.ci_low or 0), 100 * (row.ci_high or 0)]
            if row.counterpart and row.counterpart.match != "not comparable":
                values.append(row.counterpart.figure.score)
    return _axis_over(values)


def _axis_over(values: Sequence[float]) -> Axis:
    low, high = min(values, default=0), max(values, default=100)
    step = next((size for size in (1, 2, 5, 10) if high - low <= 6 * size), 20)
    first = math.floor(low / step)
    return Axis([step * n for n in range(first, max(math.ceil(high / step), first + 1) + 1)])


def _overall_plot(overall: Overall) -> dict[str, Any]:
    """As a board's: its points are the methods."""
    best = max((point.score for point in overall.points), default=0)
    scores = [100 * point.score for point in overall.points if point.score >= best / 4]
    return {
        "metric": "Mean score",
        "ticks": _axis_over(scores).ticks,
        "frontier": overall.unbeaten,
        "runs": [
            {
                "id": point.standing.method,
                "label": printable(point.standing.method),
                "ranked": True,
                "tied": point.standing.tied_with_best,
                **_place(point.score, point.cost),
            }
            for point in overall.points
        ],
    }


def _place(score: float | None, cost: Cost | None) -> dict[str, Any]:
    return {"score": 100 * (score or 0), "seconds": cost and cost.seconds, "time": cells.time(cost)}


def _board_payload(
    ranking: Ranking,
    measured: Mapping[str, _Metrics],
    thumbnails: Mapping[str, Thumbnails],
    results: Results,
) -> dict[str, Any]:
    """What the page's script draws from, as JSON: the plot's points and each run's details."""
    board = ranking.board
    pictures = thumbnails.get(board.id, Thumbnails())
    return {
        "title": cells.title(board),
        "metric": METRIC_NAMES[ranking.metric],
        "classes": [printable(name) for name in board.classes],
        "ticks": score_axis(ranking).ticks,
        "frontier": [row.run.id for row in frontier([row for row in ranking.rows if row.rank])],
        "images": {
            number: {"path": printable(board.paths[number]), "source": source}
            for number, source in pictures.sources.items()
        },
        "runs": [
            _run_payload(row, measured[row.run.id], pictures, results) for row in ranking.rows
        ],
    }


def _run_payload(
    row: Row, measured: _Metrics, pictures: Thumbnails, results: Results
) -> dict[str, Any]:
    run, spec = row.run, row.run.spec
    matrix = confusion_matrix(run)
    interval = cells.interval(row.ci_low, row.ci_high)
    verdict, command = cells.verdict(row.counterpart), repeat_command(*row.runs)
    calibrated = calibration(run, results)
    return {
        "id": run.id,
        "ids": [each.id for each in row.runs],
        "replaced": row.replaced,
        "label": printable(row.label),
        "protocol": spec.protocol,
        "ranked": row.rank is not None,
        "tied": bool(row.tied_with_best),
        **_place(row.score, row.cost),
        "interval": [100 * (row.ci_low or 0), 100 * (row.ci_high or 0)],
        "memory": cells.memory(row.peak_bytes),
        "remarks": [
            *_what_ran(row),
            *mark_sentences(run),
            *([f"Published: {verdict}"] if verdict else []),
            *(["Outdated. The code that made it has changed since."] if row.outdated else []),
            *[f"Not ranked ({note})." for note in cells.notes(run)[: row.rank is None]],
        ],
        "metrics": [
            {
                "name": METRIC_NAMES[name],
                "value": cells.percent(measured[name], measured[f"{name}_deviation"]),
                "interval": interval * (name == spec.metric),
            }
            for name in sorted(telling_metrics(run.board), key=lambda name: name != spec.metric)
            if run.folds
        ],
        # Truth, prediction and count of each cell that is not 0, one after another.
        "confusion": np.column_stack([np.argwhere(matrix), matrix[matrix > 0]]).ravel().tolist(),
        "confused": [
            {**pair._asdict(), "images": pictures.examples.get((run.id, pair), [])}
            for pair in most_confused(matrix)
        ],
        "picturesNote": _FEW_PICTURES * (run.id in pictures.short),
        "params": [
            *([name, format_value(v), name in spec.changed] for name, v in spec.params.items()),
            ["seed", str(spec.seed), spec.seed != 0],
        ],
        "folds": _grid(fold_columns(run)),
        "stages": _grid(stage_columns(run)),
        "timesNote": REFERENCE_TIMES * row.reference,
        "provenance": list(provenance(run).items()),
        "calibration": calibrated and calibrated | {"note": calibration_sentence(calibrated)},
        "command": command,
        "placeholders": placeholders(command),
        "errors": [f"Fold {fold}: {error}" for fold, error in run.errors.items()],
    }


def _what_ran(row: Row) -> Iterator[str]:
    if row.name:
        yield printable(f"It is {row.what_ran}.")
    if row.repeats:
        scores = ", ".join(cells.percent(run.score()) for run in row.runs)
        yield (
            f"The scores are means over the seeds {', '.join(map(str, row.seeds))}, which gave "
            f"{scores}. All that follows is of seed {row.seeds[0]}."
        )


def _grid(columns: list[Column]) -> list[list[str]]:
    """Rows of text, the headings first."""
    texts = ([column.heading, *(cell.text for cell in column.cells)] for column in columns)
    return [list(row) for row in zip(*texts, strict=True)]
