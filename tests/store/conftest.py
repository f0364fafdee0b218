import numpy as np
import pytest

from harness.store.board import Board, ClassScores
from harness.store.records import FoldResult, Phase, Run, RunSpec


@pytest.fixture
def make_run():
    """A run on 60 specimens of 3 views in 2 folds, right wherever `correct` (180,) says."""

    def make(method, correct, folds=(0, 1), board="board", metric="accuracy"):
        specimens = np.arange(180) // 3
        labels, halves = specimens % 2, [np.arange(90), np.arange(90, 180)]
        roles = [{"train": halves[1 - n], "test": halves[n]} for n in (0, 1)]
        names = [f"s{n}" for n in range(180)]
        on = Board(board, "bugs", "subset", ["a", "b"], labels, specimens, names[:60], names, roles)
        spec = RunSpec(
            f"{method}-{board}", method, "1", "p", metric, {"k": [1]}, [], False, 0, None
        )
        predicted = np.where(correct, labels, 1 - labels)
        stages = [Phase("search", 1.5, True, 7.0)]
        results = [
            FoldResult(n, predicted[halves[n]], 2.0, 10**10, stages, {"C": 1}, {}, "now")
            for n in folds
        ]
        return Run(spec, on, results)

    return make


@pytest.fixture
def add():
    def add_run(store, run):
        for result in run.folds:
            scores = ClassScores(np.arange(2), np.eye(2)[result.predicted])
            store.add_fold(run.spec, run.board, result, scores)

    return add_run
