"""Drawings of one run."""

from typing import TYPE_CHECKING

import numpy as np

from harness.output import COLOURS
from harness.store.records import Run
from harness.text import printable
from harness_leaderboard import cells
from harness_leaderboard.measures import calibration, confusion_matrix
from harness_leaderboard.results import Results

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_WITH_COUNTS = 30
_MOST_WITH_NAMES = 150


def confusion(figure: "Figure", run: Run, results: Results) -> None:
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


def reliability(figure: "Figure", run: Run, results: Results) -> None:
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
