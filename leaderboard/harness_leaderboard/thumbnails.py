"""Pictures of the images that runs have mistaken, for the page."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from harness import HarnessError, Problem
from harness.data import read_image
from harness_leaderboard.leaderboard import Leaderboard
from harness_leaderboard.measures import Confused, confusion_matrix, most_confused, tests_of
from harness_leaderboard.ranking import Ranking

_SIDE = 400
_PER_PAIR = 4
MOST_THUMBNAILS = 800
"""For one board, which bounds the page's size."""


@dataclass(frozen=True)
class Thumbnails:
    """One board's.

    Attributes:
        examples: image numbers, by run id and pair.
        sources: each image's data URI.
        short: the ids of the runs that lack some, because the board has its most.
    """

    examples: dict[tuple[str, Confused], list[int]] = field(default_factory=dict)
    sources: dict[int, str] = field(default_factory=dict)
    short: set[str] = field(default_factory=set)


def mistake_thumbnails(board: Leaderboard, data: Sequence[Path]) -> dict[str, Thumbnails]:
    """By board id. The boards that only come with the reference runs may go without."""
    for path in data:
        if not path.expanduser().exists():
            raise HarnessError(f"{path} does not exist. Give --data a dataset's folder.")
    roots = [ranking.board.images_root(data, board.registry) for ranking in board.rankings]
    found: dict[str, Thumbnails] = {}
    for ranking, root in zip(board.rankings, roots, strict=True):
        on = ranking.board
        if root:
            _add_thumbnails(found.setdefault(on.id, Thumbnails()), ranking, root)
            continue
        cause = f"--images cannot find the pictures of {on.tested_on or on.dataset} ({on.copy})."
        remedy = f"Give --data the folder that has {on.shown_paths[0]} and the others"
        if not any(roots) or not all(row.reference for row in ranking.rows):
            raise HarnessError(f"{cause} {remedy}, or choose other boards with --dataset.")
        Problem("thumbnails", cause, f"{remedy}.").report()
    return found


def _add_thumbnails(thumbnails: Thumbnails, ranking: Ranking, root: Path) -> None:
    """Runs make many of the same mistakes, so each first takes the pictures that the page has."""
    board, sources, unreadable = ranking.board, thumbnails.sources, dict[int, HarnessError]()
    for row in ranking.rows:
        images, predicted = tests_of(row.run)
        truth = board.labels[images]
        for pair in most_confused(confusion_matrix(row.run)):
            wrong = np.unique(
                images[(truth == pair.truth) & (predicted == pair.predicted)]
            ).tolist()
            by_specimen: dict[int, int] = {}
            for number in sorted(wrong, key=lambda each: each not in sources):
                by_specimen.setdefault(board.specimens[number], number)
            chosen = list(by_specimen.values())[:_PER_PAIR]
            for number in (n for n in chosen if n not in sources and n not in unreadable):
                if len(sources) >= MOST_THUMBNAILS:
                    thumbnails.short.add(row.run.id)
                    break
                try:
                    sources[number] = _data_uri(root / board.paths[number], board.region(number))
                except HarnessError as error:
                    unreadable[number] = error
            thumbnails.examples[row.run.id, pair] = [n for n in chosen if n in sources]
    if unreadable:
        first = next(iter(unreadable.values()))
        Problem("thumbnails", f"Thumbnails left out: {len(unreadable)}. {first}").report()


def _data_uri(path: Path, region: tuple[int, int, int, int] | None) -> str:
    file = io.BytesIO()
    picture = Image.fromarray(read_image(path, max_side=_SIDE, region=region))
    picture.save(file, "JPEG", quality=65, optimize=True)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
