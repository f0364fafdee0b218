"""Descriptor settings compared on the inner folds of one training fold. No test image is scored.

    python -m benchmarks.choosing DATASET DATA PROTOCOL "patches=[32] step=6" "descriptor=colour"

As when a method tunes itself, the dictionary or the index is learned once, and the SVM is fitted
on each inner fold. A descriptor never matches its own specimen.
"""

import sys
import time
from collections.abc import Sequence
from functools import partial

import numpy as np

import harness
from harness import Benchmark, TrainingImages, vision
from harness.arrays import Floats
from harness.methods.tuning import inner_folds
from harness.stats.dealing import gather_scores
from harness_methods._search import LocalSearch
from harness_methods.bag_of_words import Llc
from harness_methods.classifiers import svm_problem

_WORDS = 1024


def inner_accuracy(train: TrainingImages, features: Floats) -> float:
    held_out_scores = partial(svm_problem(train, features).held_out_scores, C=10.0)
    rows, scores = gather_scores(inner_folds(train, 5), held_out_scores)
    return 100 * float(np.mean(scores.argmax(axis=1) == train.labels[rows]))


def compare(benchmark: Benchmark, whole: TrainingImages, settings: Sequence[str]) -> str:
    recipe = harness.make_method("llc", benchmark, settings=[*settings, f"words={_WORDS}"])
    llc, train = recipe.method, recipe.view(whole)
    assert isinstance(llc, Llc)
    llc.learn(train)
    search = LocalSearch(k=10, effort=16, pyramid=llc.params["pyramid"])
    pooled = search.pool_training(train, benchmark.protocol.defaults.get("location_weight", 1.0))
    scores = [inner_accuracy(train, f) for f in (llc.features(train), vision.unit_length(pooled))]
    return f"{train.descriptor_counts().mean():.0f} | {scores[0]:.1f} | {scores[1]:.1f}"


def main(dataset: str, data: str, protocol: str, *candidates: str) -> None:
    benchmark = harness.load_benchmark(dataset, data=data, protocol=protocol)
    train = harness.fold_views(benchmark, 0, threads=2)[0]
    print("| Settings | Descriptors an image | LLC | LDC | Seconds |\n|---|---|---|---|---|")
    for settings in candidates:
        start = time.perf_counter()
        row = compare(benchmark, train, settings.split())
        print(f"| `{settings}` | {row} | {time.perf_counter() - start:.0f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
