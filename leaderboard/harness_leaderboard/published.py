"""The papers' figures, and how far each can be set against a run."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from harness import Protocol, Published, Registry, Run, format_value

Match = Literal["same", "indicative", "not comparable"]


@dataclass(frozen=True)
class Counterpart:
    """The figure for a run's method on its dataset. `caveats` say why `match` is not "same"."""

    figure: Published
    match: Match
    caveats: list[str]
    difference: float | None = None
    """The run's score less the figure, in points. Only where `match` is "same"."""


@dataclass(frozen=True)
class PaperTable:
    """The figures that were published under one protocol."""

    dataset: str
    protocol: str
    metric: str
    figures: list[Published]


class Papers:
    """The figures of the installed datasets. Without a registry, only those stored with runs."""

    def __init__(self, registry: Registry | None = None) -> None:
        self._registry, datasets = registry, registry.datasets if registry else []
        self._protocols = {entry.name: list(entry.cls.protocols) for entry in datasets}

    def figures(self, dataset: str, protocol: str) -> list[Published]:
        protocols = self._protocols.get(dataset, [])
        return [figure for p in protocols if p.name == protocol for figure in p.published]

    def counterpart(self, run: Run, *repeats: Run) -> Counterpart | None:
        """`repeats` are the same run with other seeds."""
        spec, board = run.spec, run.board
        figure = _of_method(spec.method, self.figures(board.dataset, spec.protocol))
        figure = figure or (Published(**spec.published) if spec.published else None)
        protocols = self._protocols.get(board.dataset, [])
        nearest = figure or _of_method(spec.method, (f for p in protocols for f in p.published))
        if nearest is None:
            return None
        obstacles = _holding(
            {
                board.copy: board.copy != "full",
                "other protocol": figure is None,
                "other test images": bool(board.tested_on),
                "input columns": bool(run.input_columns),
                "other descriptors": spec.overrides_descriptors,
                "other stages": bool(swapped_stages(run, self._registry)),
                **{mark: mark in spec.marks for mark in ("external", "split by image", "study")},
            }
        )
        if obstacles:
            return Counterpart(nearest, "not comparable", obstacles)
        home = self._home(board.dataset, nearest)
        borrowed = home is not None and home.name != spec.protocol
        one_fold = len(board.folds) == 1 and (borrowed or nearest.deviation is not None)
        caveats = _holding(
            {
                "one draw": one_fold,
                "other folds": borrowed and not one_fold,
                "other settings": bool(spec.changed),
                "skipped images": "skipped images" in spec.marks,
                "unfinished": run.status != "complete",
            }
        )
        if caveats:
            return Counterpart(nearest, "indicative", caveats)
        score = fmean(each.score() or 0 for each in (run, *repeats))
        return Counterpart(nearest, "same", [], 100 * score - nearest.score)

    def unmeasured(self, runs: Iterable[Run]) -> Iterator[PaperTable]:
        """The tables whose protocol none of `runs` follows on a full copy."""
        on_full = (run for run in runs if run.board.copy == "full" and not run.board.tested_on)
        used = {(run.board.dataset, run.spec.protocol) for run in on_full}
        for dataset, protocols in sorted(self._protocols.items()):
            met = {figure for d, name in used if d == dataset for figure in self.figures(d, name)}
            for protocol in protocols:
                own = [f for f in protocol.published if self._home(dataset, f) is protocol]
                if left := sorted((f for f in own if f not in met), key=lambda f: -f.score):
                    yield PaperTable(dataset, protocol.name, protocol.metric, left)

    def _home(self, dataset: str, figure: Published) -> Protocol | None:
        """A figure belongs to the first protocol that lists it. Later ones are shortened forms."""
        return next((p for p in self._protocols.get(dataset, []) if figure in p.published), None)


def _of_method(method: str, figures: Iterable[Published]) -> Published | None:
    return next((figure for figure in figures if figure.method == method), None)


def _holding(conditions: dict[str, bool]) -> list[str]:
    return [name for name, holds in conditions.items() if holds]


def swapped_stages(run: Run, registry: Registry | None) -> list[str]:
    """The settings that make it another method than the one it was run as, such as a coder."""
    spec, methods = run.spec, registry.methods if registry else []
    kinds = {kind for each in methods if each.name == spec.method for kind in each.cls.slots}
    return [f"{name}={format_value(spec.params[name])}" for name in spec.changed if name in kinds]
