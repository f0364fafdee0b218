import pytest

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
    assert found.keys() >= set(others)


def test_what_is_no_whole_date_is_not_read():
    assert read_dates(["", "spring", "202651", "46143", "2026-02-30", "1/5/26"]) == {}
