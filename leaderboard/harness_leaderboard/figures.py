"""Figures for a paper, as PDF, SVG or PNG."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from harness.errors import HarnessError
from harness.output import save_figure
from harness.store.records import Run
from harness.text import printable, suggestion
from harness_leaderboard import cells
from harness_leaderboard.drawings import boards, runs
from harness_leaderboard.leaderboard import Leaderboard
from harness_leaderboard.results import Results

Drawing = TypeVar("Drawing", bound=Callable[..., Any])
_OF_A_RUN = {"confusion": runs.confusion, "reliability": runs.reliability}
_OF_A_BOARD = {"time": boards.time, "sweep": boards.sweep, "ranks": boards.ranks}


def draw_run(kind: str, run: Run, path: Path | str, results: Results | None = None) -> None:
    """Draw a figure of one run.

    Args:
        kind: "confusion" or "reliability".
        run: a run with at least one finished fold.
        path: a PDF, SVG or PNG file.
        results: where the run is stored. The default is the user's database.
    """
    draw = _drawing(kind, _OF_A_RUN)
    if not run.folds:
        raise HarnessError(f"The run {run.id[:8]} has no finished fold to draw. Run it again.")
    title = printable(f"{cells.label(run)} on {run.board.dataset} ({run.board.copy})")
    save_figure(lambda figure: draw(figure, run, results or Results()), title, Path(path))


def draw_board(kind: str, board: Leaderboard, path: Path | str) -> None:
    """Draw a figure of a leaderboard's ranked rows.

    Args:
        kind: "time" for the score against time, "sweep" for the score against each setting that
            was varied, or "ranks" for the mean ranks over datasets with their critical difference.
        board: what `load_leaderboard` gave.
        path: a PDF, SVG or PNG file.
    """
    draw = _drawing(kind, _OF_A_BOARD)
    save_figure(lambda figure: draw(figure, board), "", Path(path))


def _drawing(kind: str, known: Mapping[str, Drawing]) -> Drawing:
    if kind not in known:
        raise HarnessError(
            f"There is no figure {kind!r}.{suggestion(kind, known)} They are: {', '.join(known)}."
        )
    return known[kind]
