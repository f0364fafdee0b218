"""What the page's script draws from: the plot's points and each run's details, as JSON."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from harness.methods.parameters import format_value
from harness.store.repeating import placeholders, repeat_command
from harness_leaderboard import cells, facts
from harness_leaderboard.meanings import REFERENCE_TIMES
from harness_leaderboard.measures import (
    METRIC_NAMES,
    calibration,
    confusion_matrix,
    most_confused,
    telling_metrics,
)
from harness_leaderboard.page.axis import score_axis
from harness_leaderboard.page.thumbnails import Thumbnails
from harness_leaderboard.ranking import Ranking
from harness_leaderboard.results import Results
from harness_leaderboard.rows import Row
from harness_leaderboard.tables import Column

Metrics = Mapping[str, float | None]


def board_payload(
    ranking: Ranking,
    measured: Mapping[str, Metrics],
    thumbnails: Mapping[str, Thumbnails],
    results: Results,
) -> dict[str, Any]:
    board = ranking.board
    pictures = thumbnails.get(board.id, Thumbnails())
    return {
        "title": cells.title(board),
        "metric": METRIC_NAMES[ranking.metric],
        "classes": [cells.printable(name) for name in board.classes],
        "ticks": score_axis(ranking).ticks,
        "images": {
            number: {"path": cells.printable(board.paths[number]), "source": source}
            for number, source in pictures.sources.items()
        },
        "runs": [_run(row, measured[row.run.id], pictures, results) for row in ranking.rows],
    }


def _run(row: Row, measured: Metrics, pictures: Thumbnails, results: Results) -> dict[str, Any]:
    run, spec = row.run, row.run.spec
    matrix = confusion_matrix(run)
    interval = cells.interval(row.ci_low, row.ci_high)
    verdict, command = cells.verdict(row.counterpart), repeat_command(*row.runs)
    calibrated = calibration(run, results)
    return {
        "id": run.id,
        "ids": [each.id for each in row.runs],
        "label": cells.printable(row.label),
        "protocol": spec.protocol,
        "ranked": row.rank is not None,
        "tied": bool(row.tied_with_best),
        "score": 100 * (row.score or 0),
        "interval": [100 * (row.ci_low or 0), 100 * (row.ci_high or 0)],
        "seconds": row.seconds,
        "time": cells.time(row),
        "remarks": [
            *_what_ran(row),
            *facts.mark_sentences(run),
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
        "folds": _grid(facts.fold_columns(run)),
        "stages": _grid(facts.stage_columns(run)),
        "timesNote": REFERENCE_TIMES * row.reference,
        "provenance": list(facts.provenance(run).items()),
        "calibration": calibrated and calibrated | {"note": facts.calibration_sentence(calibrated)},
        "command": command,
        "placeholders": placeholders(command),
        "errors": [f"Fold {fold}: {error}" for fold, error in run.errors.items()],
    }


def _what_ran(row: Row) -> Iterator[str]:
    if row.name:
        yield cells.printable(f"It is {row.what_ran}.")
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
