"""Filling the page's template."""

import base64
import hashlib
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from harness_leaderboard import cells, overview, tables
from harness_leaderboard.leaderboard import Leaderboard
from harness_leaderboard.measures import METRIC_NAMES, metrics, telling_metrics
from harness_leaderboard.page.axis import score_axis
from harness_leaderboard.page.payload import board_payload
from harness_leaderboard.page.thumbnails import mistake_thumbnails

_ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = ("elements", "plot", "matrix", "details", "controls")
_STYLES = ("page", "board", "details")


def page(board: Leaderboard, *, images: bool = False, data: Sequence[Path] = ()) -> str:
    thumbnails = mistake_thumbnails(board, data) if images else {}
    measured = {row.run.id: metrics(row.run, board.results) for row in board.rows}
    script = "".join(['"use strict";\n', *(_asset(f"{name}.js") for name in _SCRIPTS)])
    environment = Environment(
        loader=FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: cells.printable(value) if type(value) is str else value,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("page.html").render(
        board=board,
        measured=measured,
        payload=[board_payload(ranking, measured, thumbnails) for ranking in board.rankings],
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=Markup("".join(_asset(f"{name}.css") for name in _STYLES)),
        cells=cells,
        overview=overview,
        tables=tables,
        metric_names=METRIC_NAMES,
        score_axis=score_axis,
        telling_metrics=telling_metrics,
    )


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")
