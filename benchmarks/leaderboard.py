"""How the leaderboard's time grows with the store: `python -m benchmarks.leaderboard`."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from harness import Store
from harness.store.board import Board, ClassScores
from harness.store.records import FoldResult, Phase, RunSpec
from harness_leaderboard import Results, load_leaderboard, render

FOLDS = 3


def make_board(images: int, classes: int, views: int) -> Board:
    numbers = np.arange(images)
    specimens = numbers // views
    fold_of = specimens // classes % FOLDS
    return Board(
        id="benchmark",
        dataset="random",
        copy="synthetic",
        classes=[f"class {n}" for n in range(classes)],
        labels=specimens % classes,
        specimens=specimens,
        specimen_names=[str(n) for n in np.unique(specimens)],
        paths=[f"{n}.jpg" for n in numbers],
        folds=[
            {"train": numbers[fold_of != n], "test": numbers[fold_of == n]} for n in range(FOLDS)
        ],
    )


def add_run(store: Store, board: Board, number: int) -> None:
    """Random scores that lean towards the true class, each run by its own amount."""
    random, classes = np.random.default_rng(number), np.arange(len(board.classes))
    method, lean = f"method-{number % 20}", random.uniform(1, 3)
    spec = RunSpec(
        f"{number:08}", method, "1", "p", "accuracy", {"k": number}, ["k"], False, 0, None
    )
    stages = [Phase(name, 1.0, False, 0.0) for name in ("descriptors", "coding", "svm")]
    for fold in range(FOLDS):
        truth = board.truth(fold)
        scores = random.normal(size=(len(truth), len(classes))) + lean * (classes == truth[:, None])
        seconds = random.uniform(1, 100)
        result = FoldResult(fold, scores.argmax(axis=1), seconds, 10**9, stages, {}, {}, "")
        store.add_fold(spec, board, result, ClassScores(classes, scores))


def cpu_seconds(store: Store, format: str) -> float:
    """From opening the database to the finished text."""
    start = time.process_time()
    render(load_leaderboard(results=Results(store.path)), format)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, nargs="+", default=[100, 250, 500, 1000])
    parser.add_argument("--images", type=int, default=10_000)
    parser.add_argument("--classes", type=int, default=10)
    parser.add_argument("--views", type=int, default=4, help="images of each specimen")
    parser.add_argument("--formats", nargs="+", default=["table", "md", "json", "html"])
    options = parser.parse_args()
    board, stored = make_board(options.images, options.classes, options.views), 0
    print(f"CPU seconds, for runs of {options.images} images in {options.classes} classes\n")
    print(f"| Runs | {' | '.join(options.formats)} |\n|{'---|' * (len(options.formats) + 1)}")
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder) / "results.db")
        render(load_leaderboard(results=Results(store.path)), "html")  # imports are not timed
        for runs in sorted(options.runs):
            for number in range(stored, runs):
                add_run(store, board, number)
            stored = runs
            seconds = (f"{cpu_seconds(store, format):.1f}" for format in options.formats)
            print(f"| {runs} | {' | '.join(seconds)} |", flush=True)


if __name__ == "__main__":
    main()
