"""Finding swapped labels: python -m benchmarks.suspects DATASET METHOD [--data FOLDER]"""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

import harness
from harness.data.folds import SpecimenFolds
from harness.methods.samples import Samples

_SWAPPED = 0.05


def main(dataset: str, method: str, data: Path | None = None, jobs: int | None = None) -> None:
    warnings.simplefilter("ignore", harness.HarnessWarning)
    benchmark, rng = harness.load_benchmark(dataset, data=data), np.random.default_rng(0)
    samples = benchmark.samples
    names = sorted(set(benchmark.specimen_names))
    shifts = {
        name: int(rng.integers(1, len(samples.classes)))
        for name in rng.choice(names, round(_SWAPPED * len(names)), replace=False)
    }
    items = [
        replace(item, label=samples.classes[(label + shifts.get(name, 0)) % len(samples.classes)])
        for item, label, name in zip(
            samples.items, samples.labels, benchmark.specimen_names, strict=True
        )
    ]
    spoiled = replace(benchmark, samples=Samples(items))
    [run] = harness.evaluate(
        method, spoiled.derived(range(len(items)), SpecimenFolds(3)), jobs=jobs
    )
    ranked = harness.suspects(run)
    found = sum(each.specimen in shifts for each in ranked[: len(ranked) // 10])
    print(f"{dataset}, {method}: {found} of {len(shifts)} swapped labels are in the first tenth")


if __name__ == "__main__":
    typer.run(main)
