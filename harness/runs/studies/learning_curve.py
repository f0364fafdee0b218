"""The score against the number of training specimens of each class."""

from dataclasses import replace
from statistics import fmean

import numpy as np

from harness.arrays import Ints
from harness.data.loading import Benchmark
from harness.errors import HarnessError
from harness.runs.studies.common import Bench, Findings, Row, scored
from harness.runs.studies.figures import curves
from harness.stats.dealing import shuffled

_NOTE = (
    "Specimens is the most that each class trains on, and a class with fewer gives all it has. "
    "Each subset holds the smaller ones, and the test images are always the same. If the score "
    "still rises at the end, more specimens will help."
)


def study(bench: Bench) -> Findings:
    whole = bench.benchmark
    places = [_places_in_class(whole, fold.train) for fold in whole.folds]
    largest = max(int(own.max()) for own in places) + 1
    wanted = bench.sizes or [2**n for n in range(1, largest.bit_length())]
    if not (sizes := sorted({size for size in wanted if size < largest})):
        raise HarnessError(
            f"The largest class has {largest} training specimens in a fold, which leaves nothing "
            "to vary. Give --sizes smaller numbers, or add specimens."
        )
    rows: list[Row] = []
    for size in [*sizes, largest]:
        part = whole if size == largest else _limited(whole, places, size)
        images = round(fmean(len(fold.train) for fold in part.folds))
        rows += [
            {"method": bench.label(run), "specimens": size, "images": images, **scored(run)}
            for run in bench.run(part)
        ]
    rows.sort(key=lambda row: row["method"])
    tables, label = {"Learning curve": rows}, "Training specimens of each class, at most"
    return Findings(
        tables, lambda f: curves(f.subplots(), rows, "specimens", "method", label), [_NOTE]
    )


def _places_in_class(benchmark: Benchmark, rows: Ints) -> Ints:
    """For each of these images, its specimen's place in a fixed, random order of its class."""
    labels, specimens = benchmark.samples.labels[rows], benchmark.samples.specimens[rows]
    places = np.zeros(benchmark.samples.n_specimens, np.int64)
    for label in np.unique(labels):
        members = np.unique(specimens[labels == label])
        places[shuffled(members, f"learning curve {label}")] = np.arange(len(members))
    return places[specimens]


def _limited(whole: Benchmark, places: list[Ints], size: int) -> Benchmark:
    folds = [
        replace(fold, train=fold.train[own < size])
        for fold, own in zip(whole.folds, places, strict=True)
    ]
    told = replace(whole, derived_options={"study": "learning-curve", "sizes": size})
    return told.derived(range(len(whole.samples)), lambda _: folds)
