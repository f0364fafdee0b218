"""Dates and paths. Numbers are tested with the tables of scores."""

import pytest

from harness import HarnessError
from harness.data.cells import read_dates


@pytest.mark.parametrize(
    "cell",
    ["2026-05-01", "2026/5/1", "20260501", "1.5.2026", "1 May 2026", "01-May-26", "May 1, 2026"],
)
@pytest.mark.parametrize("time", ["", " 9:30", "T09:30:00Z"])
def test_a_day_is_read_in_its_usual_spellings(cell, time):
    assert str(read_dates([cell + time])[cell + time]) == "2026-05-01"


@pytest.mark.parametrize(
    ("others", "day"),
    [
        ([], None),
        (["2026-05-31", "05/05/2026"], None),
        (["31/05/2026"], "2026-05-01"),
        (["05/31/2026"], "2026-01-05"),
        (["05/31/2026", "31/05/2026"], None),
    ],
)
def test_the_other_cells_tell_whether_the_day_comes_first(others, day):
    found = read_dates(["01/05/2026", *others])
    assert (str(found["01/05/2026"]) if "01/05/2026" in found else None) == day


def test_a_column_has_one_order_of_day_and_month():
    def days(*cells):
        return sorted(map(str, read_dates(cells).values()))

    assert days("04.05.2024") == ["2024-05-04"]
    assert days("05.14.2024", "05.04.2024") == ["2024-05-04", "2024-05-14"]
    assert days("13/05/2024", "05/14/2024", "14-May-65") == ["1965-05-14"]


def test_what_is_no_whole_date_is_not_read():
    assert read_dates(["", "spring", "May 2026", "202651", "46143", "2026-02-30", "1/5/26"]) == {}


@pytest.fixture
def find(read, tmp_path):
    def files(*cells):
        rows = [["path", "label", "specimen"], *([cell, "A", "1"] for cell in cells)]
        return [sample.path for sample in read(rows, missing_ok=False).samples]

    return files


@pytest.mark.parametrize(
    "cell",
    [
        "Bäche/Süd.PNG",
        ".\\Bäche\\Süd.PNG",
        "BÄCHE/süd.png",
        "D:\\survey\\Bäche\\Süd.PNG",
        '"D:\\survey\\Bäche\\Süd.PNG"',
        "\\\\server\\share\\Bäche\\Süd.PNG",
        "/Users/ann/survey/Bäche/Süd.PNG",
        "file:///D:/my%20survey/B%C3%A4che/S%C3%BCd.PNG",
    ],
)
def test_a_path_from_another_system_is_found(find, tmp_path, write_image, cell):
    image = write_image(tmp_path / "Bäche" / "Su\u0308d.PNG")
    [found] = find(cell)
    assert found.samefile(image)


def test_a_match_elsewhere_is_said_once(find, read, tmp_path, write_image):
    images = [write_image(tmp_path / name) for name in ("a/1.png", "b/1.png")]
    assert find("D:\\x\\a\\1.png", "D:\\x\\b\\1.png") == images
    [warning] = read.warnings
    assert f"D:\\x\\a\\1.png is read as {images[0]}" in warning


def test_a_missing_image_is_not_matched_to_another_of_its_name(find, tmp_path, write_image):
    for name in ("a/1.png", "a/2.png", "3.png"):
        write_image(tmp_path / name)
    with pytest.raises(HarnessError, match=r"line 4 .* a path of another computer"):
        find(*(f"D:\\x\\a\\{n}.png" for n in "123"))


def test_a_file_that_is_simply_missing_is_not_looked_for_elsewhere(find, tmp_path, write_image):
    for name in ("1.png", "masks/A/2.png", "old/9.png"):
        write_image(tmp_path / name)
    for cells in (["1.png", "2.png"], [tmp_path / "old/1.png"]):
        with pytest.raises(HarnessError, match=r"does not exist\. Correct"):
            find(*cells)


def test_two_files_that_differ_only_by_case_are_not_chosen_between(find, tmp_path, write_image):
    lower, upper = write_image(tmp_path / "ab.png"), write_image(tmp_path / "AB.png")
    if lower.samefile(upper):
        pytest.skip("needs a disk that tells case apart")
    assert find("AB.png", "ab.png") == [upper, lower]
    with pytest.raises(HarnessError, match=r"could be .*AB\.png or .*ab\.png"):
        find("Ab.png")


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("a/1.jpg", "Its folder has 1.png"),
        ("a/1", "Its folder has 1.png"),
        ("b/1.png", "There is no folder"),
        ("x" * 300, "does not exist"),
        (".", "does not exist"),
    ],
)
def test_why_a_file_is_not_found_is_named(find, tmp_path, write_image, cell, cause):
    write_image(tmp_path / "a/1.png")
    with pytest.raises(HarnessError, match=cause):
        find(cell)
