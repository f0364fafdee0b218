from dataclasses import replace

import numpy as np
import pytest

from harness import Store
from harness.store.board import Board, ClassScores
from harness.store.records import FoldResult, Phase, Run, RunSpec


@pytest.fixture
def make_board():
    """180 images: 60 specimens of 3 views, in 2 folds unless `one_fold`."""

    def make(id="board", dataset="bugs", copy="subset", classes=("a", "b"), one_fold=False):
        images = np.arange(180)
        first, second = np.split(images, 2)
        folds = [{"train": second, "test": first}, {"train": first, "test": second}]
        return Board(
            id,
            dataset,
            copy,
            list(classes),
            labels=images // 3 % len(classes),
            specimens=images // 3,
            specimen_names=[f"s{n}" for n in range(60)],
            paths=[f"photos/{n}.png" for n in images],
            folds=folds[:1] if one_fold else folds,
        )

    return make


@pytest.fixture
def make_run(make_board):
    """A run that is right wherever `correct` says, and elsewhere answers the next class."""

    def make(method, correct=True, *, board=None, folds=None, errors=None, seconds=2.0, **spec):
        board = board or make_board()
        params = spec.pop("set", {})
        usual = RunSpec(
            f"{method}-{board.id}", method, "1", "p", "accuracy", {}, [], False, 0, None
        )
        spec = replace(usual, params={"k": 1, **params}, changed=list(params), **spec)
        answers = (board.labels + np.logical_not(correct)) % len(board.classes)
        stages = [Phase("search", 1.5, True, 7.0)]
        results = [
            FoldResult(n, answers[board.folds[n]["test"]], seconds, 10**9, stages, {}, {}, "now")
            for n in (range(len(board.folds)) if folds is None else folds)
        ]
        return Run(spec, board, results, errors or {})

    return make


@pytest.fixture
def add():
    def add_runs(*runs, store=None):
        store = store or Store()
        for run in runs:
            classes = np.arange(len(run.board.classes))
            for fold in run.folds:
                scores = ClassScores(classes, np.eye(len(classes))[fold.predicted])
                store.add_fold(run.spec, run.board, fold, scores)
            for number, error in run.errors.items():
                store.add_failure(run.spec, run.board, number, error)

    return add_runs


@pytest.fixture
def every_kind(make_run, make_board, add):
    """A store with a run in each state, on two boards."""
    specimen = np.arange(180) // 3
    add(
        make_run("best", specimen % 10 > 0, seconds=50),
        make_run("close", (specimen % 10 > 0) & (specimen != 7), seconds=5, marks=["pretrained"]),
        make_run("poor", specimen % 2 > 0, seconds=200),
        make_run("poor", specimen % 5 > 2, seconds=1, id="poor-k", set={"k": 3}),
        make_run("ldc", specimen % 3 > 0, seconds=20, method_version="0"),
        make_run("imported", specimen % 4 > 0, seconds=0, marks=["external"]),
        make_run("halfway", folds=[0]),
        make_run("broken", folds=[], errors={0: "Traceback\nValueError: no"}),
        make_run("leaky", marks=["split by image"]),
        make_run("studied", marks=["study"]),
        make_run("best", specimen % 7 > 0, board=make_board("made", "drawn", "synthetic")),
    )


@pytest.fixture
def awkward_names(make_run, make_board, add):
    """Names that mean something in some format, as methods, classes, a dataset and a setting."""
    names = [
        "</script><script>document.title='x'</script>",
        '"><img src=x>',
        "a|b\\|c",
        "_x_ *y* `z` [t](u) &amp;",
        "100% #1 $x^2$ {~} \\end{table}",
        "[bold]m[/]",
        "=1+1",
        "-2--3",
        "@SUM(A1)",
    ]
    board = make_board(dataset="<b>|_%[red]", classes=names)
    for number, name in enumerate(names):
        correct = np.arange(180) % (number + 2) > 0
        settings = {"set": {"k": name}, "protocol": names[3]} if number == 0 else {}
        add(make_run(name, correct, board=board, id=f"run{number}", **settings))
    return names
