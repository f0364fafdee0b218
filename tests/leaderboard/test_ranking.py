from dataclasses import replace

import numpy as np
import pytest

from harness import Registry
from harness_leaderboard import rankings
from harness_leaderboard.overview import board_names, contests

SPECIMEN = np.arange(180) // 3


def test_only_complete_runs_on_one_board_are_ranked_together(make_run, make_board):
    runs = [
        make_run("poor", SPECIMEN % 3 == 0),
        make_run("best", SPECIMEN % 10 > 0),
        make_run("same", SPECIMEN % 10 < 9),
        make_run("close", (SPECIMEN % 10 > 0) & (SPECIMEN != 7)),
        make_run("partial", folds=[0]),
        make_run("elsewhere", board=make_board("other")),
    ]
    first, second = rankings(runs)
    assert [(row.run.spec.method, row.rank, row.tied_with_best) for row in first.rows] == [
        ("best", 1, True),
        ("same", 1, True),
        ("close", 3, True),
        ("poor", 4, False),
        ("partial", None, None),
    ]
    assert [row.rank for row in second.rows] == [1]
    assert len(set(board_names([first, second]))) == 2


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy"])
def test_the_interval_counts_specimens_not_their_views(make_run, metric):
    [row] = rankings([make_run("m", SPECIMEN % 4 < 2, metric=metric)])[0].rows
    half_width = 1.96 * np.sqrt(0.25 / 60)
    assert (row.ci_low, row.ci_high) == pytest.approx(
        (0.5 - half_width, 0.5 + half_width), abs=0.015
    )


def test_repeating_a_split_does_not_narrow_the_interval(make_run, make_board):
    once = make_board(one_fold=True)
    boards = [once, replace(once, id="tenfold", folds=once.folds * 10)]
    first, second = (
        r.rows[0] for r in rankings(make_run("m", SPECIMEN % 3 > 0, board=b) for b in boards)
    )
    assert (first.ci_low, first.ci_high) == pytest.approx((second.ci_low, second.ci_high))


def test_a_faultless_run_is_not_certain(make_run):
    [row] = rankings([make_run("m")])[0].rows
    assert (row.ci_low, row.ci_high) == pytest.approx((60 / (60 + 1.96**2), 1), abs=1e-4)


def test_an_interval_does_not_depend_on_the_other_rows(make_run):
    run = make_run("m", SPECIMEN % 3 > 0)
    alone, among = (rankings(runs)[0].rows[-1] for runs in ([run], [run, make_run("other")]))
    assert (alone.ci_low, alone.ci_high) == (among.ci_low, among.ci_high)


def test_without_its_plugin_a_methods_latest_version_is_current(make_run):
    old, new = make_run("m"), make_run("m", False, id="new", method_version="2", seed=1)
    new = replace(new, folds=[replace(fold, finished="now, later") for fold in new.folds])
    assert [row.outdated for row in rankings([new, old])[0].rows] == [True, False]
    assert [row.outdated for row in rankings([new, old], {"m": "1"})[0].rows] == [False, True]


def test_an_outdated_run_stays_until_its_rerun_is_complete(make_run):
    old = make_run("m")
    for folds, shown in (([0], [old.id, "new"]), ([0, 1], ["new"])):
        new = make_run("m", id="new", method_version="2", folds=folds)
        rows = rankings([old, new], {"m": "2"})[0].rows
        assert [(row.run.id, row.settings_tried) for row in rows] == [(i, 1) for i in shown]


def test_the_current_version_is_asked_once_for_each_set_of_parameters(make_run):
    asked = []

    class Staged(Registry):
        def current_version(self, method, params, like=""):
            asked.append(params["k"])
            return "1" if params["k"] == 1 else "2"

    runs = [make_run("m", id=f"{k}-{n}", seed=n, set={"k": k}) for k in (1, 2) for n in range(3)]
    rows = rankings(runs, registry=Staged())[0].rows
    assert [row.outdated for row in rows] == [False, True]
    assert asked == [1, 2]


def test_external_runs_are_never_outdated_and_each_counts_as_a_try(make_run):
    runs = [make_run("ldc", id=v, method_version=v, marks=["external"]) for v in "xy"]
    rows = rankings(runs, registry=Registry())[0].rows
    assert [(row.outdated, row.settings_tried) for row in rows] == [(False, 2)]
    assert (rows[0].summary()["seconds"], rows[0].summary()["peak_bytes"]) == (None, None)


def test_every_setting_that_saw_test_images_counts_as_tried(make_run):
    runs = [
        make_run("m"),
        make_run("m", id="tuned", set={"k": {"tune": [1, 2, 3]}}, marks=["tuned"]),
        make_run("m", id="peeked", set={"k": 5}, folds=[0]),
        make_run("m", id="crashed", set={"k": 6}, folds=[], errors={0: "no"}),
        make_run("m", id="studied", set={"k": 7}, marks=["study"]),
    ]
    assert [row.settings_tried for row in rankings(runs)[0].rows] == [3] * 4


def test_the_overview_prefers_defaults_to_the_best_setting(make_run, make_board):
    runs = [
        make_run("m", SPECIMEN % 2 > 0),
        make_run("m", id="picked", set={"k": 2}),
        make_run("n", id="only", set={"k": 2}, board=make_board("other")),
    ]
    assert [[row.run.id for row in each.rows] for each in contests(rankings(runs))] == [
        ["m-board"],
        ["only"],
    ]
