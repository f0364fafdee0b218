"""The streaming SVM beside the one on a Gram matrix: python -m benchmarks.streaming DATASET

Both learn from the same vectors of each training fold, and each chooses its own C.
"""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import typer

import harness
from benchmarks.common import timed
from harness import Benchmark, Images, TrainingImages, vision
from harness.arrays import Floats
from harness_methods._search import LocalSearch
from harness_methods._training_index import index_training
from harness_methods.bag_of_words import Llc
from harness_methods.classifiers import fit_svm


def main(dataset: str, data: Path | None = None, threads: int = os.cpu_count() or 1) -> None:
    benchmark = harness.load_benchmark(dataset, data=data)
    print("| Fold | Vectors | Gram, s | Streaming, s | Gram, % | Streaming, % |")
    print("|---" * 6 + "|")
    for fold in range(len(benchmark.folds)):
        train, test = harness.fold_views(benchmark, fold, threads=threads)
        truth = benchmark.samples.labels[benchmark.scoring_order(benchmark.folds[fold].test)]
        for name, seen, unseen, cost in _vectors(benchmark, train, test):
            fits = [
                timed(partial(fit_svm, train, each, cost or "auto"))
                for each in (seen, vision.RowBlocks.of(seen))
            ]
            right = [np.mean(svm.scores(unseen).argmax(axis=1) == truth) for _, svm in fits]
            cells = [*(f"{s:.1f}" for s, _ in fits), *(f"{100 * share:.2f}" for share in right)]
            print(f"| {fold} | {name} | {' | '.join(cells)} |", flush=True)


def _vectors(
    benchmark: Benchmark, train: TrainingImages, test: Images
) -> Iterator[tuple[str, Floats, Floats, float | None]]:
    dictionary = {"words": benchmark.protocol.defaults.get("words", 1024)}
    llc = Llc(**dictionary)
    llc.learn(train)
    yield "llc", llc.features(train), llc.features(test), Llc.C
    search = LocalSearch(10, 16, (1, 2, 4))
    seen, unseen = search.pool_training(train, 0.5), search.pool(test, index_training(train, 0.5))
    yield "ldc", vision.unit_length(seen), vision.unit_length(unseen), None


if __name__ == "__main__":
    typer.run(main)
