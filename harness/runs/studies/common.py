"""What every study takes and gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from harness.data.loading import Benchmark
from harness.errors import HarnessError
from harness.methods.method import parameters_with
from harness.methods.registry import Registry
from harness.runs.evaluation import Observer, carry_out
from harness.runs.plan import Plan, find_methods, make_plan
from harness.runs.resources import Resources
from harness.runs.settings import Setting
from harness.store.records import Run
from harness.store.results import Store
from harness.text import plain_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Row = dict[str, Any]
DICTIONARY_SIZES = [100, 300, 1000, 3000, 10_000]


@dataclass(frozen=True)
class Findings:
    """Named tables, what a reader must know of them, and how to draw them."""

    tables: dict[str, list[Row]]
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
    runs: list[Run] = field(default_factory=list)

    def plan(self, on: Benchmark | None = None, **sweeps: list[Any]) -> Plan:
        given = {plain_name(setting.key) for setting in self.settings}
        own = [
            Setting(None, k, values) for k, values in sweeps.items() if plain_name(k) not in given
        ]
        return make_plan(
            self.methods,
            on or self.benchmark,
            settings=[*self.settings, *own],
            seed=self.seed,
            plugins=self.registry,
            resources=self.resources,
        )

    def run(self, on: Benchmark | None = None, **sweeps: list[Any]) -> list[Run]:
        runs = carry_out(self.plan(on, **sweeps), self.store, observer=self.observer)
        self.runs += runs
        return runs

    def size_parameter(self) -> str:
        """The parameter that sets the size of each method's dictionary."""
        methods = find_methods(self.methods, self.registry)
        chosen = {setting.key: setting.values[0] for setting in self.settings}
        declared = [
            parameters_with(m.cls, self.registry.slots(m.cls.slots, chosen)) for m in methods
        ]
        sizes = self.registry.conventions.dictionary_sizes
        for name in sizes:
            if all(name in each for each in declared):
                return name
        raise HarnessError(
            f"This study varies a dictionary's size, and {', '.join(m.name for m in methods)} "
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
