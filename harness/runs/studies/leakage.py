"""How much a split by image flatters a method, beside a split by specimen of the same size."""

from dataclasses import replace

import numpy as np

from harness.data.folds import held_out_in_turn
from harness.errors import HarnessError
from harness.methods.samples import Fold, Samples
from harness.runs.studies.common import Bench, Findings, Row, scored
from harness.runs.studies.figures import dots
from harness.stats.dealing import deal_specimens
from harness.stats.uncertainty import RESAMPLES
from harness.store.records import Run
from harness.store.tallying import tally


def study(bench: Bench) -> Findings:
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
    rows, gains = list[Row](), list[Row]()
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
