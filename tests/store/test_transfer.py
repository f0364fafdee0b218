from pathlib import Path

import numpy as np
import pytest

import harness
from harness import Store

SHIPPED = sorted((Path(__file__).parents[2] / "leaderboard/results").glob("*.json"))


@pytest.fixture
def exported(cli, make_run, add, tmp_path):
    add(Store(), make_run("good", np.arange(180) % 4 > 0))
    half = make_run("half", True, folds=[0])
    add(Store(), half)
    Store().add_failure(half.spec, half.board, 1, "it broke")
    assert cli("results export", tmp_path / "runs.json").status == 0
    return tmp_path / "runs.json"


def test_runs_move_without_loss_or_duplicates(cli, exported, tmp_path):
    other = Store(tmp_path / "other.db")
    assert "3 folds added, 0 already" in cli("results import", exported, "--db", other.path).out
    assert "0 folds added, 3 already" in cli("results import", exported, "--db", other.path).out
    assert [run.details() for run in other.runs()] == [run.details() for run in Store().runs()]
    cli("results export", tmp_path / "again.json", "--db", other.path)
    assert (tmp_path / "again.json").read_bytes() == exported.read_bytes()


def test_import_completes_a_run_and_overwrites_nothing(cli, exported, make_run, add, tmp_path):
    other = Store(tmp_path / "other.db")
    add(other, make_run("half", False, folds=[1]))
    add(other, make_run("good", False, folds=[0]))
    assert "other predictions" in cli("results import", exported, "--db", other.path).err
    good, half = other.runs()
    assert (half.status, half.fold_scores(), good.fold_scores()[0]) == ("complete", [1, 0], 0)


@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        (lambda text: text[:-200], "damaged"),
        (lambda text: text.replace('"scores": "e', '"scores": "A'), "damaged"),
        (lambda text: text.replace('"fold": 1', '"fold": 7'), "damaged"),
        (lambda text: text.replace('"format": 3', '"format": 99'), "newer"),
        (lambda text: text.replace('"provenance": {}', '"provenance": {"pieces": [1]}'), "damaged"),
        (lambda text: "[1, 2]", "not a file that"),
    ],
)
def test_a_bad_file_imports_nothing(cli, exported, tmp_path, change, phrase):
    exported.write_text(change(exported.read_text()))
    assert cli("results import", exported, "--db", tmp_path / "other.db").refused(phrase)
    assert Store(tmp_path / "other.db").runs() == []


def test_export_never_overwrites_another_kind_of_file(cli, exported):
    assert cli("results export", Store().path).refused("Name it results.json")
    exported.write_text("[]")
    assert cli("results export", exported).refused("not an export")
    assert cli("results export", exported.with_suffix(".csv")).refused("Name it runs.json")
    assert len(Store().runs()) == 2


def test_the_projects_own_results_import_whole():
    for path in SHIPPED:
        assert harness.import_runs(Store(), path).added > 0
    runs = Store().runs()
    assert {run.board.dataset for run in runs} == {path.stem for path in SHIPPED}
    assert len(SHIPPED) == 4
    for run in runs:
        assert run.status == "complete"
        scores = Store().scores(run.id, 0)
        assert np.array_equal(scores.classes[scores.values.argmax(axis=1)], run.folds[0].predicted)
