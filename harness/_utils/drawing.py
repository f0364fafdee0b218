"""Writing a figure to a file, with no display and no markup in its names."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from harness._utils.errors import HarnessError
from harness._utils.files import check_writable, output_file, refuse_to_replace

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUFFIXES = (".png", ".pdf", ".svg")


def check_figure_path(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise HarnessError(f"Cannot draw to {path}. End its name in {', '.join(_SUFFIXES)}.")
    check_writable(path)
    if path.suffix.lower() == ".png":  # it could be a photograph
        refuse_to_replace(path, "a figure", lambda start: b"matplotlib.org" in start)


def save_figure(draw: Callable[["Figure"], None], title: str, path: Path) -> None:
    import matplotlib  # slow to import
    from matplotlib.figure import Figure

    check_figure_path(path)
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a script that the font lacks shows as boxes
        figure = Figure(figsize=(7, 4.2), layout="constrained")
        figure.suptitle(title)
        draw(figure)
        with output_file(path) as file:
            figure.savefig(file, format=path.suffix[1:].lower(), dpi=120)
