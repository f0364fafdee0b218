from dataclasses import replace

import numpy as np
import pytest

PICTURE = "data:image/jpeg"


@pytest.fixture
def photos(make_board, write_image, tmp_path):
    for path in make_board().paths:
        write_image(tmp_path / "data" / "bugs" / path)
    return tmp_path / "data" / "bugs"


def test_images_are_embedded_only_on_request(cli, make_run, add, photos, monkeypatch):
    add(make_run("m", np.arange(180) > 5))
    monkeypatch.setenv("HARNESS_DATA", str(photos.parent))
    assert PICTURE not in cli("leaderboard --format html").out
    assert cli("leaderboard --images").out.count(PICTURE) == 2


def test_absent_images_are_refused_and_a_damaged_one_is_left_out(cli, make_run, add, photos):
    add(make_run("m", np.arange(180) > 5))
    assert cli("leaderboard --images").refused(
        "--images", "--data the folder that has photos/0.png"
    )
    (photos / "photos/0.png").write_text("not an image")
    damaged = cli("leaderboard --images --data", photos)
    assert (damaged.status, damaged.out.count(PICTURE)) == (0, 1)
    assert "0.png" in damaged.err


def test_no_file_outside_the_folder_is_embedded(cli, make_run, make_board, add, photos):
    board = make_board()
    add(make_run("m", False, board=replace(board, paths=[f"../{path}" for path in board.paths])))
    (photos / "inner").mkdir()
    assert cli("leaderboard --images --data", photos / "inner").refused("cannot find")
