"""One flipped bit in the database."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import harness


def flip_a_bit(table, column, where="fold = 1"):
    with closing(sqlite3.connect(harness.Store().path)) as connection, connection:
        [(value,)] = connection.execute(f"SELECT {column} FROM {table} WHERE {where}")
        if isinstance(value, str):
            changed = "z" + value[1:]
        else:
            changed = bytearray(value)
            changed[len(value) // 2] ^= 4
        connection.execute(f"UPDATE {table} SET {column} = ? WHERE {where}", [changed])


@pytest.fixture
def run_again(cli, larvae):
    def command():
        [run] = json.loads(cli("run --method majority --dataset demo --json --data", larvae).out)
        return run

    command()
    return command


def board(cli):
    shown = cli("leaderboard --format json")
    assert shown.status == 0
    return json.loads(shown.out), " ".join(shown.err.split())


def test_damaged_scores_are_named_and_the_rest_is_shown(cli, run_again, tmp_path):
    [before], _ = board(cli)
    flip_a_bit("folds", "scores")
    assert board(cli)[0] == [before]  # its metrics were stored with it
    with closing(sqlite3.connect(harness.Store().path)) as connection, connection:
        connection.execute("DELETE FROM measures")  # as in a fold that release 0.2 stored
    [row], said = board(cli)
    assert said.count(f"Fold 1 of the run {row['id'][:8]} is damaged") == 1
    assert (row["accuracy"], row["specimen_accuracy"]) == (before["accuracy"], None)
    page = f"leaderboard --format html --output {tmp_path / 'page.html'}"
    for command in (page, f"show {row['id']}", f"show {row['id']} --json"):
        assert cli(command).status == 0
    assert cli("suspects", row["id"]).refused("Fold 1", "damaged")


@pytest.mark.parametrize("column", ["scores", "predicted"])
def test_the_same_command_redoes_the_damaged_fold_alone(run_again, column):
    before = run_again()
    scores = harness.Store().scores(before["id"], 1).values
    flip_a_bit("folds", column)
    after = run_again()
    assert (after["cached"], after["status"]) == (False, "complete")
    assert after["folds"][0] == before["folds"][0]
    assert np.array_equal(harness.Store().scores(before["id"], 1).values, scores)


@pytest.mark.parametrize("column", ["scores", "predicted"])
def test_an_export_names_the_damage_and_an_import_mends_it(cli, run_again, tmp_path, column):
    good, bad, other = tmp_path / "good.json", tmp_path / "bad.json", tmp_path / "other.db"
    cli("results export", good)
    flip_a_bit("folds", column)
    assert "Fold 1 of the run" in cli("results export", bad).err
    assert cli("results import", bad, "--db", other).status == 0
    [copied] = harness.Store(other).runs()
    assert list(copied.errors) == [1] and 0 in [fold.fold for fold in copied.folds]
    assert "1 folds added" in cli("results import", good).out
    assert run_again()["cached"]


def test_a_damaged_board_is_named_and_a_run_mends_it(cli, run_again):
    [before], _ = board(cli)
    flip_a_bit("boards", "samples", "1")
    assert "is damaged" in " ".join(cli("leaderboard").err.split())
    run_again()
    [row], said = board(cli)
    assert (row["accuracy"], said) == (before["accuracy"], "")


def test_a_damaged_record_gets_a_message(cli, run_again):
    flip_a_bit("folds", "provenance")
    assert cli("leaderboard").refused("damaged")
