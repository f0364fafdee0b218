"""The plots that studies share. Colour is never the only thing that tells series apart."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from harness.output import COLOURS as COLOURS
from harness.output import series_style
from harness.runs.studies.common import Row

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def curves(axes: "Axes", rows: list[Row], x: str, by: str, label: str = "") -> None:
    """The score against `x`, on a log scale, with the deviation over folds."""
    for place, name, own in _series(rows, by):
        style = series_style(place)
        axes.errorbar([row[x] for row in own], *_percent(own), label=name, capsize=3, **style)
    ticks = sorted({row[x] for row in rows})
    axes.set_xscale("log")
    axes.set_xticks(ticks, list(map(str, ticks)))
    axes.minorticks_off()
    _finish(axes, label or x)


def dots(axes: "Axes", rows: list[Row], x: str, by: str) -> None:
    """The score for each value of `x`, side by side."""
    names, series = list(dict.fromkeys(row[x] for row in rows)), list(_series(rows, by))
    for place, name, own in series:
        shift = 0.15 * (place - (len(series) - 1) / 2)
        axes.errorbar(
            [names.index(row[x]) + shift for row in own],
            *_percent(own),
            label=name,
            capsize=3,
            linestyle="",
            **series_style(place),
        )
    axes.set_xticks(range(len(names)), names)
    axes.set_xlim(-0.5, len(names) - 0.5)
    _finish(axes, x)


def _series(rows: list[Row], by: str) -> Iterator[tuple[int, str, list[Row]]]:
    for place, name in enumerate(dict.fromkeys(row[by] for row in rows)):
        yield place, name, [row for row in rows if row[by] == name and row["score"] is not None]


def _percent(rows: list[Row]) -> tuple[list[float], list[float]]:
    return [100 * row["score"] for row in rows], [100 * (row["deviation"] or 0) for row in rows]


def _finish(axes: "Axes", x: str) -> None:
    axes.set(xlabel=x.capitalize(), ylabel="Score, % (± deviation over folds)")
    axes.grid(axis="y", alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    if axes.get_ylim()[1] > 100:
        axes.set_ylim(top=100 + 0.02 * (100 - axes.get_ylim()[0]), auto=None)
    axes.legend(framealpha=0.9)
