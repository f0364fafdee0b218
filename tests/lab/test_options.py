"""An option of the lab's commands acts, or is an error."""

import shutil
from pathlib import Path

import pytest

import harness

OLD_MODEL = Path(__file__).parents[1] / "compatibility/files/model-2.bin"


@pytest.fixture
def here(identified, names, tmp_path, monkeypatch):
    for name in ("larvae.model", "taxonomy.csv"):
        shutil.copy(identified / name, tmp_path)
    shutil.copy(OLD_MODEL, tmp_path / "old.model")
    (tmp_path / "empty").mkdir()
    (tmp_path / "bare.csv").write_text("label,colour\nsyn01,brown\n")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("command", "phrase"),
    [
        ("predict old.model empty --unknown-share 0.2", "--unknown-share"),
        ("predict larvae.model empty --taxonomy bare.csv", "has no ranks"),
        ("predict larvae.model names.csv --output names.csv", "another --output"),
        ("review names.csv --output page.pdf", "page.html"),
        ("review names.csv --output page.html --images empty", "--images"),
        ("review names.csv --output page.html --jobs 0", "--jobs"),
        ("report names.csv --output out.xlsx", "a folder"),
        ("report names.csv --output out --images empty", "--images"),
        ("report names.csv --output out --encoding cp1250", "--encoding"),
        ("report names.csv --output out --label-column genus", "--taxonomy"),
        ("report names.csv --output out --label-column x --taxonomy taxonomy.csv", "no column x"),
        ("suspects 0 --data empty", "--data"),
        ("show larvae.model --reference", "--reference"),
        ("show larvae.model --db other.db", "--db"),
        ("cache prune --keep nan", "--keep"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(cli, here, tmp_path, command, phrase):
    before = set(tmp_path.glob("*.*"))
    assert cli(command).refused(phrase)
    assert set(tmp_path.glob("*.*")) == before


def test_a_page_with_no_picture_is_not_written(cli, names, tmp_path):
    names.with_suffix(".details").unlink()
    assert cli("review", names, "--output", tmp_path / "page.html").refused("--images")
    assert not (tmp_path / "page.html").exists()


def test_a_run_without_suspects_has_its_page_and_is_exported_as_asked(cli, write_colours, tmp_path):
    photos, loading = write_colours(tmp_path / "a", 4), {"protocol": "whole-image"}
    [run] = harness.evaluate("background", photos, specimen="image", **loading)
    outcome = cli("suspects", run.id, "--data", photos, "--output", tmp_path / "page.html")
    assert "for 0 of 12" in outcome.err and "/9j/" in (tmp_path / "page.html").read_text()
    for command in ("suspects", "show"):
        assert cli(command, run.id, "--reference").refused("--reference")
    [other] = harness.evaluate("majority", write_colours(tmp_path / "b", 3), specimen="image")
    export = ["results export --dataset a", tmp_path / "out.json", "--run", run.id]
    assert cli(*export, "--run", other.id).refused(other.id[:8], "--dataset")
