"""Writing a figure to a file, with no display and no markup in its names."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from harness._utils.errors import HarnessError
from harness._utils.files import OutputKind, check_output, output_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_MARKERS = "os^Dv<P"
# Publishers refuse the Type 3 fonts that a PDF would otherwise have.
_STYLE: dict[Any, Any] = {"text.parse_math": False, "pdf.fonttype": 42}
_SUFFIXES = (".png", ".pdf", ".svg")
_SEARCHED_BYTES = 1 << 16


def _is_figure(file: IO[bytes]) -> bool:
    """Matplotlib signs a PNG or an SVG near its start, and a PDF near its end."""
    start = file.read(_SEARCHED_BYTES)
    file.seek(max(0, file.seek(0, os.SEEK_END) - _SEARCHED_BYTES))
    return b"matplotlib.org" in start + file.read()


_FIGURE = OutputKind("a figure", _is_figure)


def series_style(place: int) -> dict[str, Any]:
    return {"color": COLOURS[place % len(COLOURS)], "marker": _MARKERS[place % len(_MARKERS)]}


def check_figure_path(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise HarnessError(f"Cannot draw to {path}. End its name in {', '.join(_SUFFIXES)}.")
    check_output(path, _FIGURE)


def save_figure(draw: Callable[["Figure"], None], title: str, path: Path) -> None:
    import matplotlib  # slow to import
    from matplotlib.figure import Figure

    check_figure_path(path)
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a script that the font lacks shows as boxes
        figure = Figure(figsize=(7, 4.2), layout="constrained")
        if title:
            figure.suptitle(title)
        draw(figure)
        with output_file(path, _FIGURE) as file:
            figure.savefig(file, format=path.suffix[1:].lower(), dpi=120)
