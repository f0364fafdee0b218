"""What every study takes and gives: its bench, its findings, and the plots that studies share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.data.loading import Benchmark
from harness.errors import HarnessError
from harness.methods.registry import Registry
from harness.output import series_style
from harness.runs.evaluation import Observer, carry_out
from harness.runs.plan import Plan, make_plan
from harness.runs.resources import Resources, refuse_idle_device
from harness.runs.settings import Setting
from harness.store.records import Run
from harness.store.results import Store
from harness.text import plain_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Finding = dict[str, Any]
"""A row of one of a study's tables."""
DICTIONARY_SIZES = [100, 300, 1000, 3000, 10_000]


@dataclass(frozen=True)
class Findings:
    """Named tables, what a reader must know of them, and how to draw them."""

    tables: dict[str, list[Finding]]
    draw: Callable[["Figure"], None]
    notes: list[str] = field(default_factory=list)


@dataclass
class Bench:
    """Runs a study's methods. The user's settings win over the study's."""

    benchmark: Benchmark
    methods: Sequence[str]
    settings: list[Setting]
    registry: Registry
    store: Store
    resources: Resources
    observer: Observer
    seed: int = 0
    sizes: Sequence[int] = ()
    taxonomy: Path | str | None = None
    force: bool = False
    runs: list[Run] = field(default_factory=list)

    def plan(self, on: Benchmark | None = None, **sweeps: list[Any]) -> Plan:
        given = {plain_name(setting.key) for setting in self.settings}
        own = [Setting(None, key, values) for key, values in sweeps.items()]
        return make_plan(
            self.methods,
            on or self.benchmark,
            settings=[*self.settings, *(s for s in own if plain_name(s.key) not in given)],
            shared=own,  # for the methods that the user's setting does not name
            seed=self.seed,
            plugins=self.registry,
            resources=self.resources,
        )

    def run(self, on: Benchmark | None = None, **sweeps: list[Any]) -> list[Run]:
        plan = self.plan(on, **sweeps)
        refuse_idle_device(self.resources.device, plan.recipes.values(), self.registry)
        runs = carry_out(plan, self.store, force=self.force, observer=self.observer)
        self.runs += runs
        return runs

    def size_parameter(self) -> str:
        """The parameter that sets the size of each method's dictionary."""
        runs = self.plan().runs
        sizes = self.registry.conventions.dictionary_sizes
        for name in sizes:
            if all(name in run.params for run in runs):
                return name
        names = ", ".join(dict.fromkeys(run.method for run in runs))
        raise HarnessError(
            f"This study varies a dictionary's size, and {names} "
            f"has none, or none in common. Give a --method that has one of: {', '.join(sizes)}."
        )

    def label(self, run: Run, *varied: str) -> str:
        """The method, with the settings that the user sweeps beside those that the study does."""
        swept = {plain_name(s.key) for s in self.settings if len(s.values) > 1}
        names = [n for n in run.spec.params if plain_name(n) in swept and n not in varied]
        return " ".join([run.spec.method, *(f"{n}={run.spec.params[n]}" for n in names)])


def scored(run: Run) -> Mapping[str, Any]:
    """A row's last columns. A run with folds missing has no score."""
    whole = run.status == "complete"
    score, deviation = (run.score(), run.deviation) if whole else (None, None)
    return {"score": score, "deviation": deviation, "run": run.id}


def curves(axes: "Axes", rows: list[Finding], x: str, by: str, label: str = "") -> None:
    """The score against `x`, on a log scale, with the deviation over folds."""
    for place, name, own in _series(rows, by):
        style = series_style(place)
        axes.errorbar([row[x] for row in own], *_percent(own), label=name, capsize=3, **style)
    ticks = sorted({row[x] for row in rows})
    axes.set_xscale("log")
    axes.set_xticks(ticks, list(map(str, ticks)))
    axes.minorticks_off()
    _finish(axes, label or x)


def dots(axes: "Axes", rows: list[Finding], x: str, by: str) -> None:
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


def _series(rows: list[Finding], by: str) -> Iterator[tuple[int, str, list[Finding]]]:
    for place, name in enumerate(dict.fromkeys(row[by] for row in rows)):
        yield place, name, [row for row in rows if row[by] == name and row["score"] is not None]


def _percent(rows: list[Finding]) -> tuple[list[float], list[float]]:
    return [100 * row["score"] for row in rows], [100 * (row["deviation"] or 0) for row in rows]


def _finish(axes: "Axes", x: str) -> None:
    axes.set(xlabel=x.capitalize(), ylabel="Score, % (± deviation over folds)")
    axes.grid(axis="y", alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    if axes.get_ylim()[1] > 100:
        axes.set_ylim(top=100 + 0.02 * (100 - axes.get_ylim()[0]), auto=None)
    axes.legend(framealpha=0.9)
