"""The leaderboard as one HTML file that needs no network."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from harness import HarnessError, Metric, Problem, format_value
from harness.output import fill_page
from harness.stats import USUAL_METRICS
from harness.store import DamagedScoresError
from harness.text import printable
from harness_leaderboard import cells, overview, tables
from harness_leaderboard.axes import axis_over, near_the_best, score_axis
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
    calibration,
    confusion_matrix,
    most_confused,
    row_metrics,
    telling_metrics,
)
from harness_leaderboard.overall import Overall
from harness_leaderboard.ranking import Ranking, Row
from harness_leaderboard.scoring import with_scores
from harness_leaderboard.tables import REFERENCE_TIMES, Column
from harness_leaderboard.thumbnails import MOST_THUMBNAILS, Thumbnails, mistake_thumbnails

_TEMPLATE = Path(__file__).with_name("assets") / "page.html"
_FEW_PICTURES = (
    f"Some pictures are left out, since the rows above have used the {MOST_THUMBNAILS} that a "
    "board may have. To see all of this row's, choose it with --row."
)
_Metrics = Mapping[str, float | None]
_MOST_RANKED_ANEW, _MOST_SCORES_HELD = 100, 50_000_000


@dataclass(frozen=True)
class Card:
    """One board on the page.

    Attributes:
        by_others: by the name of each other metric that applies, the same rows ranked by that.
        is_too_large: for those to be worked out.
        measured: by its id, each row's metrics.
        shown: the metrics that tell something of it.
    """

    ranking: Ranking
    by_others: dict[str, Ranking]
    is_too_large: bool
    measured: Mapping[str, _Metrics]
    shown: list[Metric]


def page(board: Leaderboard, *, images: bool = False, data: Sequence[Path] = ()) -> str:
    thumbnails = mistake_thumbnails(board, data) if images else {}
    cards = [_card(ranking, board) for ranking in board.rankings]
    overall = board.overall() if len(board.rankings) > 1 else None
    payload = {
        "boards": [_board_payload(card, thumbnails, board) for card in cards],
        "overall": overall and _overall_plot(overall),
    }
    offered = {
        name for card in cards if card.by_others for name in (card.ranking.metric, *card.by_others)
    }
    pieces = fill_page(
        _TEMPLATE,
        scripts=("drawings", "details", "controls", "address"),
        styles=("page",),
        board=board,
        cards=cards,
        offered=[metric for metric in board.registry.metrics if metric.name in offered],
        payload=payload,
        overall=overall,
        anchor=_anchor,
        cells=cells,
        overview=overview,
        tables=tables,
        usual_metrics=USUAL_METRICS,
        score_axis=score_axis,
    )
    return "".join(pieces)


def _card(ranking: Ranking, board: Leaderboard) -> Card:
    on, known = ranking.board, board.registry.metrics
    runs = [run for row in ranking.rows for run in row.runs]
    n_scores = len(runs) * sum(len(roles["test"]) for roles in on.folds) * len(on.classes)
    is_too_large = len(runs) > _MOST_RANKED_ANEW or n_scores > _MOST_SCORES_HELD
    by_others = {} if is_too_large else _by_other_metrics(ranking, board)
    measured = {row.run.id: row_metrics(row, board.results) for row in ranking.rows}
    for name, other in by_others.items():
        for row in other.rows:
            measured[row.run.id] |= {name: row.score, f"{name}_deviation": row.deviation}
    telling = telling_metrics(on, known, measured[ranking.rows[0].run.id])
    needed = {ranking.metric, *tables.always_shown(ranking)}
    shown = [metric for metric in known if metric in telling or metric.name in needed]
    return Card(ranking, by_others, is_too_large, measured, shown)


def _by_other_metrics(ranking: Ranking, board: Leaderboard) -> dict[str, Ranking]:
    """Each run's class scores are read once for them all."""
    read, known = with_scores(board.results, ranking.board), board.registry.metrics
    answers = {run.id: read(run) for row in ranking.rows for run in row.runs}
    telling = telling_metrics(ranking.board, known, (metric.name for metric in known))
    found = {}
    for metric in known:
        if metric.name != ranking.metric and (
            metric in telling or metric.name in tables.always_shown(ranking)
        ):
            try:
                found[metric.name] = ranking.by(metric, lambda run: answers[run.id])
            except DamagedScoresError:
                continue  # the run's own metrics report it
            except HarnessError as error:
                Problem("metric", str(error), "The page cannot rank by it.").report()
    return {name: other for name, other in found.items() if other}


def _anchor(ranking: Ranking) -> str:
    """The same whichever other boards the page has, and whichever metric ranks them."""
    by_class = any(row.run.spec.metric == "balanced_accuracy" for row in ranking.rows)
    return f"board-{ranking.board.id[:8]}{'-class-mean' * by_class}"


def _overall_plot(overall: Overall) -> dict[str, Any]:
    """As a board's: its points are the methods."""
    metric, points = overall.columns[0].measure, overall.points
    near = near_the_best([point.score for point in points], metric)
    scores = [
        cells.scaled(metric, p.score) for p, is_near in zip(points, near, strict=True) if is_near
    ]
    return {
        "metric": "Mean score",
        "ticks": axis_over(scores, metric).ticks,
        "frontier": overall.unbeaten,
        "runs": [
            {
                "id": point.standing.method,
                "label": printable(point.standing.method),
                "ranked": True,
                "tied": point.standing.tied_with_best,
                **_score(metric, point.score),
                **_time(point.cost),
            }
            for point in points
        ],
    }


def _score(metric: Metric, score: float | None) -> dict[str, Any]:
    text = cells.measured(metric, score) + "%" * metric.is_share
    return {"score": cells.scaled(metric, score), "text": text}


def _time(cost: Cost | None) -> dict[str, Any]:
    return {"seconds": cost and cost.seconds, "time": cells.time(cost)}


def _plot(ranking: Ranking) -> dict[str, Any]:
    """The part of a board's plot that depends on the metric, but for its points."""
    return {
        "metric": printable(ranking.measure.title),
        "ticks": score_axis(ranking).ticks,
        "frontier": [row.run.id for row in frontier([row for row in ranking.rows if row.rank])],
    }


def _point(row: Row) -> dict[str, Any]:
    return {
        "ranked": row.rank is not None,
        "tied": bool(row.tied_with_best),
        **_score(row.metric, row.score),
        "interval": [cells.scaled(row.metric, end) for end in (row.ci_low, row.ci_high)],
    }


def _board_payload(
    card: Card, thumbnails: Mapping[str, Thumbnails], board: Leaderboard
) -> dict[str, Any]:
    """What the page's script draws from, as JSON: the plot's points and each run's details."""
    ranking, on = card.ranking, card.ranking.board
    pictures = thumbnails.get(on.id, Thumbnails())
    return {
        "title": cells.title(on),
        **_plot(ranking),
        "classes": [printable(name) for name in on.classes],
        "images": {
            number: {"path": printable(on.paths[number]), "source": source}
            for number, source in pictures.sources.items()
        },
        "runs": [_run_payload(row, card, pictures, board) for row in ranking.rows],
        "byOthers": {
            name: _plot(other) | {"points": {row.run.id: _point(row) for row in other.rows}}
            for name, other in card.by_others.items()
        },
    }


def _run_payload(row: Row, card: Card, pictures: Thumbnails, board: Leaderboard) -> dict[str, Any]:
    run, spec, measured = row.run, row.run.spec, card.measured[row.run.id]
    matrix = confusion_matrix(run)
    interval = cells.interval(row.metric, row.ci_low, row.ci_high)
    verdict, command = cells.verdict(row.counterpart), repeat_command(*row.runs)
    calibrated = calibration(run, board.results)
    return {
        "id": run.id,
        "ids": [each.id for each in row.runs],
        "replaced": row.replaced,
        "label": printable(row.label),
        "protocol": spec.protocol,
        **_point(row),
        **_time(row.cost),
        "memory": cells.memory(row.peak_bytes),
        "remarks": [
            *_what_ran(row),
            *mark_sentences(run),
            *([f"Published: {verdict}"] if verdict else []),
            *(["Outdated. The code that made it has changed since."] if row.outdated else []),
            *[f"Not ranked ({note})." for note in cells.notes(run)[: run.status != "complete"]],
        ],
        "metrics": [
            {
                "name": printable(metric.title),
                "value": cells.measured(
                    metric, measured[metric.name], measured[f"{metric.name}_deviation"]
                ),
                "interval": interval * (metric is row.metric),
            }
            for metric in sorted(card.shown, key=lambda metric: metric is not row.metric)
            if measured.get(metric.name) is not None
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
    if row.seed_sd is not None:
        scores = ", ".join(cells.measured(row.metric, score) for score in row.seed_scores)
        yield (
            f"The scores are means over the seeds {', '.join(map(str, row.seeds))}, which gave "
            f"{scores}. All that follows is of seed {row.seeds[0]}."
        )


def _grid(columns: list[Column]) -> list[list[str]]:
    """Rows of text, the headings first."""
    texts = ([column.heading, *(cell.text for cell in column.cells)] for column in columns)
    return [list(row) for row in zip(*texts, strict=True)]
