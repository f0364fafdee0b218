import csv
import io

import openpyxl
import pytest

from harness_leaderboard import load_leaderboard, render, write_leaderboard


@pytest.mark.parametrize("boards", [0, 1, 2])
def test_a_leaderboard_replaces_one_in_any_format(make_run, make_board, add, tmp_path, boards):
    add(*[make_run("m", board=make_board(name, name)) for name in ("*bugs*", "more")[:boards]])
    board = load_leaderboard()
    for format in ("table", "md", "latex", "json", "csv", "html", "table"):
        write_leaderboard(board, tmp_path / "board", format)
        assert (tmp_path / "board").read_text("utf-8") == render(board, format)


@pytest.mark.parametrize(
    "text", ["### Overview\n\nMy notes", "[1, 2]", "<!doctype html><title>Me</title>", "path\ta"]
)
def test_other_text_is_kept(cli, tmp_path, text):
    (tmp_path / "mine.md").write_text(text)
    assert cli("leaderboard --output", tmp_path / "mine.md").refused("is not a leaderboard")
    assert (tmp_path / "mine.md").read_text() == text


def test_a_workbook_has_the_columns_of_the_csv(cli, make_run, add, tmp_path):
    add(make_run("=m"))
    for _ in range(2):
        assert cli("leaderboard --output", tmp_path / "board.xlsx").status == 0
    row = dict(zip(*openpyxl.load_workbook(tmp_path / "board.xlsx").active.values, strict=True))
    [line] = csv.DictReader(io.StringIO(cli("leaderboard --format csv").out))
    assert (list(row), row["method"], row["n_images"]) == (list(line), "=m", int(line["n_images"]))
    assert row["score"] == pytest.approx(float(line["score"]))
    assert cli("leaderboard --format md --output", tmp_path / "board.xlsx").refused("board.md")
