"""Small pictures of the images that runs got wrong."""

import base64
import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from harness.data.board_images import images_root
from harness.data.imaging.reading import read_image
from harness.errors import FileError, HarnessError, HarnessWarning
from harness_leaderboard.leaderboard import Leaderboard
from harness_leaderboard.measures import Confused, confusion_matrix, most_confused, tests_of
from harness_leaderboard.ranking import Ranking

_SIDE = 400
_PER_PAIR = 4
_ROWS = 25
"""Only so many of a board's first rows get pictures, which bounds the page's size."""


@dataclass(frozen=True)
class Thumbnails:
    """`examples` has image numbers, by run id and pair; `sources` has each image's data URI."""

    examples: dict[tuple[str, Confused], list[int]] = field(default_factory=dict)
    sources: dict[int, str] = field(default_factory=dict)


def mistake_thumbnails(board: Leaderboard, data: Sequence[Path]) -> dict[str, Thumbnails]:
    """By board id. A board whose images are not at hand gets a warning instead."""
    for path in data:
        if not path.expanduser().exists():
            raise HarnessError(f"{path} does not exist. Give --data a dataset's folder.")
    found: dict[str, Thumbnails] = {}
    for ranking in board.rankings:
        if root := images_root(ranking.board, data, board.registry):
            _add(found.setdefault(ranking.board.id, Thumbnails()), ranking, root)
        else:
            _warn(
                f"The images of {ranking.board.dataset} ({ranking.board.copy}) were not found, so "
                "it has no thumbnails. Give --data the folder that has "
                f"{ranking.board.paths[0]} and the others."
            )
    return found


def _add(thumbnails: Thumbnails, ranking: Ranking, root: Path) -> None:
    board, unreadable = ranking.board, {}
    for row in ranking.rows[:_ROWS]:
        images, predicted = tests_of(row.run)
        for pair in most_confused(confusion_matrix(row.run)):
            wrong = np.unique(
                images[(board.labels[images] == pair.truth) & (predicted == pair.predicted)]
            )
            one_view_each = wrong[np.unique(board.specimens[wrong], return_index=True)[1]]
            chosen = one_view_each[:_PER_PAIR].tolist()
            for number in chosen:
                if number not in thumbnails.sources and number not in unreadable:
                    try:
                        thumbnails.sources[number] = _data_uri(root / board.paths[number])
                    except FileError as error:
                        unreadable[number] = error
            thumbnails.examples[row.run.id, pair] = [n for n in chosen if n not in unreadable]
    if unreadable:
        _warn(f"Thumbnails left out: {len(unreadable)}. {next(iter(unreadable.values()))}")


def _data_uri(path: Path) -> str:
    file = io.BytesIO()
    picture = Image.fromarray(read_image(path, max_side=_SIDE))
    picture.save(file, "JPEG", quality=65, optimize=True)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def _warn(message: str) -> None:
    warnings.warn(message, HarnessWarning, stacklevel=3)
