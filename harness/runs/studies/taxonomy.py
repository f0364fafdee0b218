"""Near and far relatives: Lin's Figures 4.5 to 4.7, and the appendix's confusion dendrogram."""

import itertools
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from harness.arrays import Floats, Ints
from harness.data.folds import SpecimenFolds
from harness.data.loading import Benchmark
from harness.data.tables import RANKS
from harness.data.taxonomy import Taxonomy
from harness.data.taxonomy_tables import HELP, dataset_entries
from harness.errors import HarnessError
from harness.methods.samples import Samples
from harness.output import COLOURS
from harness.runs.studies.bench import DICTIONARY_SIZES, Bench, Finding, Findings, curves, scored
from harness.stats.metrics import confusion
from harness.store.records import Run
from harness.text import some

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PAIRS = 2
_FOLDS = 3


@dataclass(frozen=True)
class ClassTree:
    """`ranks` goes upwards. `lineages` has the taxon at each, for the classes that are known."""

    ranks: list[str]
    lineages: dict[str, tuple[str, ...]]

    def taxon(self, label: str, level: int) -> tuple[str, ...]:
        """A class's taxon at a rank, with those above it, since two orders may use one name."""
        return self.lineages[label][level:]

    def distance(self, one: str, other: str) -> int:
        """Steps through the tree: 2 within a taxon of the lowest rank, 4 within the next."""
        levels = range(len(self.ranks) + 1)
        return 2 + 2 * next(n for n in levels if self.taxon(one, n) == self.taxon(other, n))


def class_tree(benchmark: Benchmark, file: Path | None = None) -> ClassTree:
    classes, entries = benchmark.samples.classes, dataset_entries(benchmark, file)
    taxonomy = Taxonomy(entries, classes)
    known = {name: taxonomy[name].lineage for name in classes if entries and taxonomy[name].parent}
    if len(known) < 2:
        raise HarnessError(f"No taxonomy is known for the classes {some(list(classes))}. {HELP}")

    def tells_something(rank: str) -> bool:
        """A low rank may only name the classes again, and a high one may hold them all."""
        names = [own[rank] for own in known.values() if rank in own]
        if RANKS.index(rank) <= RANKS.index("genus"):
            return len(set(names)) < len(names)
        return len(set(names)) > (RANKS.index(rank) > RANKS.index("order"))

    ranks = list(filter(tells_something, RANKS))
    # A class with no name at a rank stands alone there.
    return ClassTree(
        ranks, {c: tuple(own.get(rank, f"({c})") for rank in ranks) for c, own in known.items()}
    )


def taxonomy_study(bench: Bench) -> Findings:
    taxonomy = class_tree(bench.benchmark, Path(bench.taxonomy) if bench.taxonomy else None)
    samples, size = bench.benchmark.samples, bench.size_parameter()
    members = {
        name: np.unique(samples.specimens[samples.labels == label])
        for label, name in enumerate(samples.classes)
    }
    pairs = choose_pairs(taxonomy, {name: len(own) for name, own in members.items()})
    each = min((len(members[name]) for _, pair in pairs for name in pair), default=0)
    rows: list[Finding] = []
    for distance, pair in pairs:
        chosen = _images(samples, np.concatenate([members[name][:each] for name in pair]))
        on = bench.benchmark.derived(chosen, SpecimenFolds(_FOLDS))
        for run in bench.run(on, **{size: DICTIONARY_SIZES}):
            method = bench.label(run, size)
            named = {"method": method, "distance": distance, "pair": " / ".join(pair)}
            rows.append({**named, "words": run.spec.params[size], **scored(run)})
    whole = [run for run in bench.run() if run.status == "complete"]
    ranks = [{"method": bench.label(run), **row} for run in whole for row in by_rank(run, taxonomy)]
    merges = confusion_linkage(whole[0]) if whole else None
    notes = [f"Each class of a pair has {each} specimens, in {_FOLDS} folds."] if pairs else []
    if unplaced := sorted(members.keys() - taxonomy.lineages.keys()):
        notes.append(
            f"These classes have no taxonomy, and stand alone at each rank: {some(unplaced)}."
        )
    if lacking := {2, 4, 6} - {distance for distance, _ in pairs}:
        notes.append(
            f"No pair with enough specimens lies at distance {some(sorted(map(str, lacking)))}."
        )
    tables = {
        "Pairs": rows,
        "Accuracy at each rank": ranks,
        "Most confused first": _joins(merges, samples),
    }
    return Findings(tables, partial(_draw, rows, merges, samples.classes, taxonomy), notes)


def choose_pairs(
    taxonomy: ClassTree, specimens: dict[str, int]
) -> list[tuple[int, tuple[str, str]]]:
    """Two at each distance: those with the most specimens, sharing no class if they can."""
    usable = [name for name in taxonomy.lineages if specimens[name] >= _FOLDS]
    at = defaultdict(list)
    for pair in itertools.combinations(usable, 2):
        at[taxonomy.distance(*pair)].append(pair)
    chosen = []
    for distance, pairs in sorted(at.items()):
        used: set[str] = set()
        for _ in range(min(_PAIRS, len(pairs))):
            best = max(
                pairs, key=lambda p: (used.isdisjoint(p), min(specimens[name] for name in p))
            )
            pairs.remove(best)
            used.update(best)
            chosen.append((distance, best))
    return chosen


def by_rank(run: Run, taxonomy: ClassTree) -> list[Finding]:
    """How often the predicted class lies in the true class's taxon."""
    classes = run.board.classes
    groupings: dict[str, list[object]] = {"class": list(classes)}
    for level, rank in enumerate(taxonomy.ranks):
        groupings[rank] = [
            taxonomy.taxon(c, level) if c in taxonomy.lineages else c for c in classes
        ]
    rows = []
    for rank, taxa in groupings.items():
        number = np.array([taxa.index(taxon) for taxon in taxa])
        right = [np.mean(number[f.predicted] == number[run.board.truth(f.fold)]) for f in run.folds]
        deviation = float(np.std(right, ddof=1)) if len(right) > 1 else None
        figures = {"score": fmean(right), "deviation": deviation, "run": run.id}
        rows.append({"rank": rank, "taxa": len(set(taxa)), **figures})
    return rows


def confusion_linkage(run: Run) -> Floats:
    """Average linkage, at a distance of 1 less the mean of two classes' rates of confusion."""
    board, size = run.board, len(run.board.classes)
    counts = np.sum([confusion(board.truth(f.fold), f.predicted, size) for f in run.folds], axis=0)
    rates = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return np.asarray(
        hierarchy.linkage(squareform(1 - (rates + rates.T) / 2, checks=False), "average")
    )


def _images(samples: Samples, specimens: Ints) -> list[int]:
    return list(np.flatnonzero(np.isin(samples.specimens, specimens)).tolist())


def _joins(merges: Floats | None, samples: Samples) -> list[Finding]:
    groups, rows = [[name] for name in samples.classes], []
    for left, right, distance, _ in [] if merges is None else merges.tolist():
        sides = groups[int(left)], groups[int(right)]
        groups.append(sides[0] + sides[1])
        rows.append({"joins": sides[0], "with": sides[1], "confusion": 1 - distance})
    return rows


def _draw(
    rows: list[Finding],
    merges: Floats | None,
    classes: tuple[str, ...],
    taxonomy: ClassTree,
    figure: "Figure",
) -> None:
    distances = sorted({row["distance"] for row in rows})
    figure.set_size_inches(max(11, 0.18 * len(classes)), 8.5)
    grid = figure.add_gridspec(2, max(len(distances), 1))
    several = len({row["method"] for row in rows}) > 1
    for place, distance in enumerate(distances):
        axes = figure.add_subplot(grid[0, place], sharey=figure.axes[0] if place else None)
        own = [
            r | {"pair": f"{r['method']}: " * several + r["pair"]}
            for r in rows
            if r["distance"] == distance
        ]
        curves(axes, own, "words", "pair")
        axes.set_title(f"Tree distance {distance}")
    if merges is not None:
        axes = figure.add_subplot(grid[1, :])
        labels = [
            " ".join([name, *(f"· {t}" for t in taxonomy.lineages.get(name, ())[:1])])
            for name in classes
        ]
        look = {"leaf_rotation": 90 * (len(classes) > 7), "leaf_font_size": 9, "color_threshold": 0}
        hierarchy.dendrogram(
            merges, ax=axes, labels=labels, above_threshold_color=COLOURS[0], **look
        )
        axes.set_ylim(merges[0, 2] - 0.15 * (1 - merges[0, 2]) - 0.005, 1.002)
        axes.set(title="Classes that are confused join low", ylabel="1 - rate of confusion")
        axes.spines[["top", "right"]].set_visible(False)
