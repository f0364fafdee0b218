"""The studies that deal the same images into other folds: leakage, and the learning curve."""

from dataclasses import replace
from statistics import fmean

import numpy as np

from harness.arrays import Ints
from harness.data.folds import held_out_in_turn
from harness.data.loading import Benchmark
from harness.errors import HarnessError
from harness.methods.samples import Fold, Samples
from harness.runs.studies.bench import Bench, Finding, Findings, curves, dots, scored
from harness.stats.dealing import deal_specimens, shuffled
from harness.stats.uncertainty import RESAMPLES
from harness.store.records import Run, tally


def leakage_study(bench: Bench) -> Findings:
    """How much a split by image flatters a method, beside a split by specimen of the same size."""
    benchmark = replace(
        bench.benchmark, protocol=replace(bench.benchmark.protocol, metric="accuracy")
    )
    samples, k = benchmark.samples, 2 if len(benchmark.folds) == 2 else 3
    if samples.n_specimens == len(samples):
        raise HarnessError(
            f"Every specimen of {benchmark.dataset} has one image, so no split can leak one. "
            "Give a dataset with several views of a specimen."
        )
    fold_of = deal_specimens(samples.labels, samples.specimens, k, seed=1)

    def by_image(_: Samples) -> list[Fold]:
        """The same fold numbers, shuffled within each class: every fold keeps its class sizes."""
        shuffled = fold_of.copy()
        for label in range(len(samples.classes)):
            members = np.flatnonzero(samples.labels == label)
            shuffled[sorted(members, key=samples.digests.__getitem__)] = fold_of[members]
        return held_out_in_turn(shuffled)

    everything = range(len(samples))
    fair = bench.run(benchmark.derived(everything, lambda _: held_out_in_turn(fold_of)))
    leaky = bench.run(benchmark.derived(everything, by_image, "split by image"))
    rows, gains = list[Finding](), list[Finding]()
    for pair in zip(fair, leaky, strict=True):
        method = bench.label(pair[0])
        for split, run in zip(("by specimen", "by image"), pair, strict=True):
            rows.append({"method": method, "split": split, **scored(run)})
        if all(run.status == "complete" for run in pair):
            gains.append({"method": method, **_gain(*pair)})
    note = (
        f"Both splits are random, with {k} folds of the same sizes. The difference is in accuracy, "
        "by image less by specimen, with a 95% interval from a paired bootstrap over specimens."
    )
    tables = {"Splits": rows, "What leakage adds": gains}
    return Findings(tables, lambda f: dots(f.subplots(), rows, "split", "method"), [note])


def _gain(fair: Run, leaky: Run) -> dict[str, float]:
    gains = tally([leaky]).earned[0] - tally([fair]).earned[0]
    views, random = np.bincount(fair.board.specimens), np.random.default_rng(0)
    draws = (random.integers(len(views), size=len(views)) for _ in range(RESAMPLES))
    resampled = [gains[drawn].sum() / views[drawn].sum() * views.sum() for drawn in draws]
    low, high = np.quantile(resampled, (0.025, 0.975)).tolist()
    return {"difference": float(gains.sum()), "ci_low": low, "ci_high": high}


_NOTE = (
    "Specimens is the most that each class trains on, and a class with fewer gives all it has. "
    "Each subset holds the smaller ones, and the test images are always the same. If the score "
    "still rises at the end, more specimens will help."
)


def learning_curve_study(bench: Bench) -> Findings:
    """The score against the number of training specimens of each class."""
    whole = bench.benchmark
    places = [_places_in_class(whole, fold.train) for fold in whole.folds]
    largest = max(int(own.max()) for own in places) + 1
    wanted = bench.sizes or [2**n for n in range(1, largest.bit_length())]
    if not (sizes := sorted({size for size in wanted if size < largest})):
        raise HarnessError(
            f"The largest class has {largest} training specimens in a fold, which leaves nothing "
            "to vary. Give --sizes smaller numbers, or add specimens."
        )
    rows: list[Finding] = []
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
