"""Figures for a paper. Colour is never the only thing that tells series apart."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from harness import HarnessError, Run, format_value, tuned_values
from harness.output import COLOURS, save_figure, series_style
from harness.text import printable, suggestion
from harness_leaderboard import cells
from harness_leaderboard.axes import score_axis
from harness_leaderboard.costs import frontier
from harness_leaderboard.leaderboard import Leaderboard
from harness_leaderboard.measures import calibration, confusion_matrix
from harness_leaderboard.ranking import Ranking, Row
from harness_leaderboard.results import Results

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Drawing = TypeVar("Drawing", bound=Callable[..., Any])
Series = dict[str, list[Row]]
_MOST_WITH_COUNTS = 30
_MOST_WITH_NAMES = 150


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
    title = printable(f"{run.label} on {run.board.dataset} ({run.board.copy})")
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


def _confusion(figure: "Figure", run: Run, results: Results) -> None:
    counts, names = confusion_matrix(run), list(map(printable, run.board.classes))
    shares = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side, size = np.clip(3.5 + 0.17 * len(names), 5, 16), 8 if len(names) < 25 else 6
    figure.set_size_inches(side + 1, side)
    axes = figure.subplots()
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=100, interpolation="none")
    figure.colorbar(image, label="Share of the true class, %", shrink=0.7)
    axes.set(xlabel="Answer", ylabel="True class")
    if len(names) <= _MOST_WITH_NAMES:
        axes.set_xticks(range(len(names)), names, rotation=90, fontsize=size)
        axes.set_yticks(range(len(names)), names, fontsize=size)
    for row, column in np.argwhere(counts) if len(names) <= _MOST_WITH_COUNTS else ():
        ink = "white" if shares[row, column] > 55 else "black"
        axes.text(column, row, counts[row, column], c=ink, size=size, ha="center", va="center")


def _reliability(figure: "Figure", run: Run, results: Results) -> None:
    results.scores(run)  # damaged ones are refused by name
    measured = calibration(run, results)
    assert measured is not None
    confidence, accuracy, tests = np.array([list(each.values()) for each in measured["bins"]]).T
    figure.set_size_inches(5, 5.6)
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[4, 1])
    top.plot([0, 100], [0, 100], ":", color="grey", label="Perfectly calibrated")
    error = f"Calibration error {cells.percent(measured['error'])} points"
    top.plot(100 * confidence, 100 * accuracy, "o-", color=COLOURS[0], label=error, clip_on=False)
    top.set(xlim=(0, 100), ylim=(0, 100), ylabel="Accuracy, %")
    top.legend(loc="upper left")
    bottom.bar(np.minimum(confidence // 0.1, 9) * 10 + 5, tests, 9, color=COLOURS[0])
    source = "softmax with a fitted temperature" if measured["is_fitted"] else "the method's own"
    bottom.set(xlabel=f"Confidence, % ({source})", ylabel="Tests")
    for axes in (top, bottom):
        axes.spines[["top", "right"]].set_visible(False)


def _time(figure: "Figure", board: Leaderboard) -> None:
    """As on the page, a run that is far below the rest is left out."""
    from matplotlib.ticker import LogLocator  # slow to import

    panels = []
    for ranking in board.rankings:
        axis, timed = score_axis(ranking), [row for row in ranking.rows if row.rank and row.cost]
        if rows := [row for row in timed if axis.spans(cells.scaled(row.metric, row.score))]:
            panels.append((ranking, rows))
    if not panels:
        raise HarnessError("No complete run here has a time to draw. Run one, or add --reference.")
    for axes, (ranking, rows) in zip(_stacked(figure, len(panels)), panels, strict=True):
        for place, row in enumerate(rows):
            several = f" ({row.run.spec.protocol})" if len(ranking.protocols) > 1 else ""
            _plot(axes, [_seconds(row)], [row], row.label + several, place, linestyle="")
        seconds, leaders = sorted(map(_seconds, rows)), frontier(rows)
        steps = [*map(_seconds, leaders), seconds[-1]]
        best = [cells.scaled(row.metric, row.score) for row in (*leaders, leaders[-1])]
        unbeaten = f"Nothing faster scores {'higher' if ranking.measure.sign > 0 else 'lower'}"
        axes.step(steps, best, "--", where="post", c="grey", label=unbeaten)
        clocks = " or ".join(sorted({row.cost.clock for row in rows if row.cost}))
        axes.set(xscale="log", xlabel=f"Seconds {clocks}, over all folds")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_major_locator(
            LogLocator(subs=(1, 2, 5) if seconds[-1] < 300 * seconds[0] else (1,))
        )
        axes.xaxis.set_minor_formatter("{x:g}" if seconds[-1] < 2 * seconds[0] else "")
        _finish(figure, axes, ranking)


def _seconds(row: Row) -> float:
    """A logarithmic axis has no place for 0."""
    return max(row.cost.seconds if row.cost else 0, 0.01)


def _sweep(figure: "Figure", board: Leaderboard) -> None:
    panels = [(each, *swept) for each in board.rankings for swept in _sweeps(each)]
    if not panels:
        raise HarnessError(
            "No two complete runs here differ in just one setting. Sweep one, as in "
            "`harness run --set KEY=1,2,4`."
        )
    for axes, (ranking, name, series) in zip(_stacked(figure, len(panels)), panels, strict=True):
        values = [row.run.spec.params[name] for rows in series.values() for row in rows]
        places = _places(axes, values)
        for number, (label, rows) in enumerate(series.items()):
            place = {row.run.id: places[format_value(row.run.spec.params[name])] for row in rows}
            rows = sorted(rows, key=lambda row: place[row.run.id])
            line = "-" if all(map(_is_number, values)) else ""
            _plot(axes, sorted(place.values()), rows, label, number, linestyle=line)
        axes.set_xlabel(printable(name))
        _finish(figure, axes, ranking)


def _ranks(figure: "Figure", board: Leaderboard) -> None:
    """Demšar's diagram: a bar joins the methods that Nemenyi's test cannot tell apart."""
    if (across := board.across_datasets()) is None:
        raise HarnessError(
            "Mean ranks need two methods that are complete on all of two or more datasets. "
            "Choose those with --dataset, which may be repeated."
        )
    names, means = list(across.mean_ranks), np.array(list(across.mean_ranks.values()))
    differ = across.has_enough_datasets and across.is_significant
    reach = across.critical_difference if differ else len(names)
    lasts = np.searchsorted(means, means + reach, side="right") - 1
    groups = [(n, last) for n, last in enumerate(lasts) if last > max(n, *lasts[:n], 0)]
    half, top = (len(names) + 1) // 2, 0.5 + 0.3 * len(groups)
    figure.set_size_inches(8, 1.7 + 0.27 * (top + half))
    axes = figure.subplots()
    for n, (name, mean) in enumerate(zip(names, means, strict=True)):
        depth, end = (top + n, 0.9) if n < half else (top + len(names) - 1 - n, len(names) + 0.1)
        axes.plot([mean, mean, end], [0, depth, depth], color="black", linewidth=0.8, clip_on=False)
        text, side = printable(f" {name} ({mean:.2f}) "), "right" if n < half else "left"
        axes.text(end, depth, text, ha=side, va="center")
    for n, (first, last) in enumerate(groups):
        ends = means[first] - 0.03, means[last] + 0.03
        axes.plot(ends, [0.35 + 0.3 * n] * 2, color="black", linewidth=3.5, clip_on=False)
    axes.set(xlim=(1, len(names)), ylim=(top + half - 0.5, 0), yticks=[])
    axes.set_xticks(range(1, len(names) + 1))
    axes.xaxis.tick_top()
    axes.spines[["left", "right", "bottom"]].set_visible(False)
    critical = f"; critical difference {across.critical_difference:.2f}" if differ else ""
    axes.set_title(f"Mean rank over {len(across.boards)} datasets{critical}", pad=8)
    figure.supxlabel(across.verdict.replace(". ", ".\n"), fontsize=9)


def _sweeps(ranking: Ranking) -> Iterator[tuple[str, Series]]:
    """Each setting, with the groups of rows that differ in it alone."""
    rows = [row for row in ranking.rows if row.rank]
    for name in sorted({name for row in rows for name in row.run.spec.changed}):
        series = defaultdict(list)
        for row in rows:
            spec = row.run.spec
            if name in spec.params and not tuned_values(spec.params[name]):
                others = [f"{n}={format_value(spec.params[n])}" for n in spec.changed if n != name]
                protocol = [f"({spec.protocol})"] if len(ranking.protocols) > 1 else []
                series[" ".join([spec.method, *others, *protocol])].append(row)
        if swept := {
            label: own
            for label, own in series.items()
            if len({format_value(row.run.spec.params[name]) for row in own}) > 1
        }:
            yield name, swept


def _places(axes: "Axes", values: Sequence[Any]) -> dict[str, float]:
    """Where each value lies along the axis, which gets a tick for each."""
    if all(map(_is_number, values)):
        places = {format_value(value): float(value) for value in values}
        axes.set_xscale("log" if 0 < 8 * min(values) <= max(values) else "linear")
    else:
        in_order = sorted(values, key=lambda v: (0, v, "") if _is_number(v) else (1, 0, str(v)))
        texts = dict.fromkeys(map(format_value, in_order))
        places = {text: float(n) for n, text in enumerate(texts)}
        axes.set_xlim(-0.5, len(places) - 0.5)
    axes.set_xticks(list(places.values()), list(map(printable, places)))
    axes.minorticks_off()
    return places


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _stacked(figure: "Figure", count: int) -> list["Axes"]:
    figure.set_size_inches(7, 4.2 * count)
    return list(figure.subplots(count, squeeze=False)[:, 0])


def _plot(
    axes: "Axes", x: Sequence[Any], rows: Sequence[Row], label: str, place: int, **style: Any
) -> None:
    ends = np.array([(row.score, row.ci_low, row.ci_high) for row in rows])
    scores, low, high = cells.scaled(rows[0].metric, 1) * ends.T
    errors, style = np.abs([scores - low, high - scores]), series_style(place) | style
    # Matplotlib leaves a label that starts with an underscore out of the legend.
    axes.errorbar(x, scores, errors, label=f" {printable(label)}", elinewidth=0.7, **style)


def _finish(figure: "Figure", axes: "Axes", ranking: Ranking) -> None:
    board, metric = ranking.board, ranking.measure
    axes.set_title(printable(f"{board.dataset} ({board.copy}), {', '.join(ranking.protocols)}"))
    axes.set_ylabel(printable(f"{metric.title}{', %' * metric.is_share} (95% interval)"))
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    labels = axes.get_legend_handles_labels()[1]
    across = int(np.clip(110 // (max(map(len, labels)) + 8), 1, 5))
    place: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.17)}
    axes.legend(**place, ncols=across, fontsize=7, frameon=False)
    figure.set_figheight(figure.get_figheight() + 0.15 * len(labels) / across)


_OF_A_RUN = {"confusion": _confusion, "reliability": _reliability}
_OF_A_BOARD = {"time": _time, "sweep": _sweep, "ranks": _ranks}
