"""Filling the page's template."""

from collections.abc import Sequence
from pathlib import Path

from harness.output import fill_page
from harness_leaderboard import cells, overview, tables
from harness_leaderboard.labels import settings
from harness_leaderboard.leaderboard import Leaderboard
from harness_leaderboard.measures import METRIC_NAMES, row_metrics, telling_metrics
from harness_leaderboard.page.axis import score_axis
from harness_leaderboard.page.payload import board_payload
from harness_leaderboard.page.thumbnails import mistake_thumbnails
from harness_leaderboard.ranking import Ranking

_ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = ("elements", "plot", "matrix", "reliability", "details", "controls", "address")
_STYLES = ("page", "board", "details")


def page(board: Leaderboard, *, images: bool = False, data: Sequence[Path] = ()) -> str:
    thumbnails = mistake_thumbnails(board, data) if images else {}
    measured = {row.run.id: row_metrics(row, board.results) for row in board.rows}
    pieces = fill_page(
        *(_ASSETS / "page.html", _SCRIPTS, _STYLES),
        board=board,
        measured=measured,
        payload=[board_payload(r, measured, thumbnails, board.results) for r in board.rankings],
        anchor=_anchor,
        settings=settings,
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
