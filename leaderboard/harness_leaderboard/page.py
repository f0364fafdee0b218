"""The leaderboard as one HTML file that needs no network."""

import base64
import io
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from harness import HarnessError, Problem, format_value
from harness.data import read_image
from harness.output import fill_page
from harness.text import printable
from harness_leaderboard import cells, overview, tables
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
    Confused,
    calibration,
    confusion_matrix,
    most_confused,
    row_metrics,
    telling_metrics,
    tests_of,
)
from harness_leaderboard.ranking import Ranking, Row
from harness_leaderboard.results import Results
from harness_leaderboard.tables import REFERENCE_TIMES, Column

_TEMPLATE = Path(__file__).with_name("assets") / "page.html"
_THUMBNAIL_SIDE = 400
_THUMBNAILS_PER_PAIR = 4
_ROWS_WITH_THUMBNAILS = 25
"""Only so many of a board's first rows get pictures, which bounds the page's size."""
_Metrics = Mapping[str, float | None]


def page(board: Leaderboard, *, images: bool = False, data: Sequence[Path] = ()) -> str:
    thumbnails = _mistake_thumbnails(board, data) if images else {}
    measured = {row.run.id: row_metrics(row, board.results) for row in board.rows}
    pieces = fill_page(
        _TEMPLATE,
        scripts=("drawings", "page"),
        styles=("page",),
        board=board,
        measured=measured,
        payload=[_board_payload(r, measured, thumbnails, board.results) for r in board.rankings],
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
    low, high = min(values, default=0), max(values, default=100)
    step = next((size for size in (1, 2, 5, 10) if high - low <= 6 * size), 20)
    first = math.floor(low / step)
    return Axis([step * n for n in range(first, max(math.ceil(high / step), first + 1) + 1)])


@dataclass(frozen=True)
class _Thumbnails:
    """`examples` has image numbers, by run id and pair; `sources` has each image's data URI."""

    examples: dict[tuple[str, Confused], list[int]] = field(default_factory=dict)
    sources: dict[int, str] = field(default_factory=dict)


def _mistake_thumbnails(board: Leaderboard, data: Sequence[Path]) -> dict[str, _Thumbnails]:
    """By board id. The boards that only come with the reference runs may go without."""
    for path in data:
        if not path.expanduser().exists():
            raise HarnessError(f"{path} does not exist. Give --data a dataset's folder.")
    roots = [ranking.board.images_root(data, board.registry) for ranking in board.rankings]
    found: dict[str, _Thumbnails] = {}
    for ranking, root in zip(board.rankings, roots, strict=True):
        on = ranking.board
        if root:
            _add_thumbnails(found.setdefault(on.id, _Thumbnails()), ranking, root)
            continue
        cause = f"--images cannot find the pictures of {on.dataset} ({on.copy})."
        remedy = f"Give --data the folder that has {on.paths[0]} and the others"
        if not any(roots) or not all(row.reference for row in ranking.rows):
            raise HarnessError(f"{cause} {remedy}, or choose other boards with --dataset.")
        Problem("thumbnails", cause, f"{remedy}.").report()
    return found


def _add_thumbnails(thumbnails: _Thumbnails, ranking: Ranking, root: Path) -> None:
    board, unreadable = ranking.board, {}
    for row in ranking.rows[:_ROWS_WITH_THUMBNAILS]:
        images, predicted = tests_of(row.run)
        for pair in most_confused(confusion_matrix(row.run)):
            wrong = np.unique(
                images[(board.labels[images] == pair.truth) & (predicted == pair.predicted)]
            )
            one_view_each = wrong[np.unique(board.specimens[wrong], return_index=True)[1]]
            chosen = one_view_each[:_THUMBNAILS_PER_PAIR].tolist()
            for number in chosen:
                if number not in thumbnails.sources and number not in unreadable:
                    try:
                        thumbnails.sources[number] = _data_uri(root / board.paths[number])
                    except HarnessError as error:
                        unreadable[number] = error
            thumbnails.examples[row.run.id, pair] = [n for n in chosen if n not in unreadable]
    if unreadable:
        first = next(iter(unreadable.values()))
        Problem("thumbnails", f"Thumbnails left out: {len(unreadable)}. {first}").report()


def _data_uri(path: Path) -> str:
    file = io.BytesIO()
    picture = Image.fromarray(read_image(path, max_side=_THUMBNAIL_SIDE))
    picture.save(file, "JPEG", quality=65, optimize=True)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def _board_payload(
    ranking: Ranking,
    measured: Mapping[str, _Metrics],
    thumbnails: Mapping[str, _Thumbnails],
    results: Results,
) -> dict[str, Any]:
    """What the page's script draws from, as JSON: the plot's points and each run's details."""
    board = ranking.board
    pictures = thumbnails.get(board.id, _Thumbnails())
    return {
        "title": cells.title(board),
        "metric": METRIC_NAMES[ranking.metric],
        "classes": [printable(name) for name in board.classes],
        "ticks": score_axis(ranking).ticks,
        "images": {
            number: {"path": printable(board.paths[number]), "source": source}
            for number, source in pictures.sources.items()
        },
        "runs": [
            _run_payload(row, measured[row.run.id], pictures, results) for row in ranking.rows
        ],
    }


def _run_payload(
    row: Row, measured: _Metrics, pictures: _Thumbnails, results: Results
) -> dict[str, Any]:
    run, spec = row.run, row.run.spec
    matrix = confusion_matrix(run)
    interval = cells.interval(row.ci_low, row.ci_high)
    verdict, command = cells.verdict(row.counterpart), repeat_command(*row.runs)
    calibrated = calibration(run, results)
    return {
        "id": run.id,
        "ids": [each.id for each in row.runs],
        "label": printable(row.label),
        "protocol": spec.protocol,
        "ranked": row.rank is not None,
        "tied": bool(row.tied_with_best),
        "score": 100 * (row.score or 0),
        "interval": [100 * (row.ci_low or 0), 100 * (row.ci_high or 0)],
        "seconds": row.seconds,
        "time": cells.time(row),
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
