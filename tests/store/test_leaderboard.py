from dataclasses import replace

import numpy as np
import pytest

from harness import Store
from harness_leaderboard import rankings

SPECIMEN = np.arange(180) // 3


def test_only_complete_runs_on_one_board_are_ranked_together(make_run):
    runs = [
        make_run("poor", SPECIMEN % 3 == 0),
        make_run("best", SPECIMEN % 10 > 0),
        make_run("same", SPECIMEN % 10 < 9),
        make_run("close", (SPECIMEN % 10 > 0) & (SPECIMEN != 7)),
        make_run("partial", True, folds=[0]),
        make_run("elsewhere", True, board="other"),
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


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy"])
def test_the_interval_counts_specimens_not_their_views(make_run, metric):
    [row] = rankings([make_run("m", SPECIMEN % 4 < 2, metric=metric)])[0].rows
    half_width = 1.96 * np.sqrt(0.25 / 60)
    assert (row.ci_low, row.ci_high) == pytest.approx(
        (0.5 - half_width, 0.5 + half_width), abs=0.015
    )


def test_the_table_shows_the_copy_and_keeps_names_as_text(cli, make_run, add, tmp_path):
    add(Store(), make_run("[bold]m", SPECIMEN % 3 > 0))
    table = cli("leaderboard").out
    for text in ("bugs (subset)", "60 specimens", "[bold]m", "66.7 ± 0.0"):
        assert text in table
    assert cli("leaderboard --output", tmp_path / "board.txt").out == ""
    assert (tmp_path / "board.txt").read_text(encoding="utf-8") == table
    [row] = cli("leaderboard --format json").json
    assert row["ci_low"] < row["accuracy"] < row["ci_high"]


def test_without_its_plugin_a_methods_latest_version_is_current(make_run):
    old, new = make_run("m", True), make_run("m", False)
    later = [replace(fold, finished="now, later") for fold in new.folds]
    new = replace(new, spec=replace(new.spec, id="new", method_version="2", seed=1), folds=later)
    assert [row.outdated for row in rankings([new, old])[0].rows] == [True, False]


def test_an_empty_store_says_what_to_run(cli, home):
    outcome = cli("leaderboard --format json")
    assert (outcome.status, outcome.json) == (0, [])
    assert "harness run --method ldc --dataset demo" in outcome.err
    assert not (home / "results.db").exists()
