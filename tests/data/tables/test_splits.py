"""A manifest's own split."""

import pytest

import harness
from harness import HarnessError

SIDES = {"T": "train", "V": "validation", "X": "test"}


def rows(**columns):
    cells = enumerate(zip(*columns.values(), strict=True))
    return [["path", "label", "specimen", *columns], *([f"{n}.jpg", "A", n, *c] for n, c in cells)]


def roles(manifest):
    return [sample.roles for sample in manifest.samples]


@pytest.mark.parametrize(
    ("heading", "cells", "expected"),
    [
        ("split", ["train", "val", "test"], "TVX"),
        ("Split ", ["TRAIN", " Valid", "Test"], "TVX"),
        ("data_split", ["Training", "validation", "Validation"], "TXX"),
        ("set", ["training set", "dev", "hold-out"], "TVX"),
        ("Datensatz", ["train", "train", "test"], "TTX"),
        ("fold", ["train", "test", "test"], "TXX"),
    ],
)
def test_a_split_is_read_as_people_write_it(read, heading, cells, expected):
    manifest = read(rows(**{heading: cells}))
    assert roles(manifest) == [(SIDES[letter],) for letter in expected]
    assert f"the split from {heading.strip()}" in manifest.layout


@pytest.mark.parametrize(
    "columns",
    [
        {"split": ["train", "Train", "train"]},
        {"split": ["", "", ""]},
        {"status": ["valid", "valid", "invalid"]},
        {"site": ["Test", "Itchen", "Avon"]},
        {"set": ["1", "2", "3"]},
        {"notes": ["test", "", ""]},
    ],
)
def test_other_columns_are_no_split(read, columns):
    assert roles(read(rows(**columns))) == [()] * 3


def test_numbered_columns_are_a_split_each_and_equal_ones_are_one(read):
    one, other = ["train", "test"], ["test", "train"]
    assert roles(read(rows(split1=one, split2=other))) == [("train", "test"), ("test", "train")]
    assert roles(read(rows(split=one, subset=one, fold="00"))) == [("train",), ("test",)]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"split": ["train", "test", ""]}, "line 4 has '' in the column split"),
        ({"group": ["train", "test", "tset"]}, "line 4 has 'tset'"),
        ({"split": "012"}, "If it numbers folds, call it fold"),
        ({"is_test": "001"}, "Write train, val or test"),
        ({"split": ["train", "test"], "fold": "01"}, "columns split and fold"),
        ({"split": ["train", "test"], "set": ["test", "train"]}, "columns split and set"),
    ],
)
def test_a_split_that_is_unclear_is_refused(read, columns, cause):
    with pytest.raises(HarnessError, match=cause):
        read(rows(**columns))


def manifest(lab, side_of):
    lines = ["path,label,specimen,site,split"]
    for path in sorted(lab.rglob("*.jpg")):
        number = path.parent.name[-1]
        lines.append(f"{path},{path.parts[-3]},{path.parent.name},{number},{side_of(number, path)}")
    (lab / "list.csv").write_text("\n".join(lines), "utf-8")
    return lab / "list.csv"


def test_the_split_is_the_one_fold(lab):
    file = manifest(lab, lambda number, _: {"5": "val", "6": "test"}.get(number, "train"))
    benchmark = harness.load_benchmark(file)
    used = {(row.fold, row.specimen[-1], row.role) for row in benchmark.assignments()}
    assert used == {(0, "5", "validation"), (0, "6", "test"), *((0, n, "train") for n in "1234")}
    assert "a given split (24 to train on, 6 for --tune, 6 to test on)" in benchmark.layout
    with pytest.raises(HarnessError, match="Leave out --group-by"):
        harness.load_benchmark(file, group_by="site")
    with pytest.raises(HarnessError, match="no test images"):
        harness.load_benchmark(file, exclude="*_6")


def test_a_split_that_divides_a_specimen_is_refused(lab):
    file = manifest(lab, lambda _, path: "test" if "i002" in path.name else "train")
    with pytest.raises(HarnessError, match="on both sides"):
        harness.load_benchmark(file)
    with pytest.raises(HarnessError, match="no train images"):
        harness.load_benchmark(manifest(lab, lambda *_: "test"))


def in_folders(*folders, **columns):
    table = rows(**{"note": [""] * len(folders), **columns})
    for row, folder in zip(table[1:], folders, strict=True):
        row[0] = f"test/{folder}/{row[0]}"
    return table


def test_the_folders_of_a_split_are_followed_unless_a_column_overrules_them(read):
    assert roles(read(in_folders("Train/A", "valid/A"))) == [("train",), ("test",)]
    assert roles(read(in_folders("train", "test", split=["test", "train"])))[0] == ("test",)
    for columns in ({"split": ["train"] * 2}, {"fold": "01"}):
        assert roles(read(in_folders("train", "test", **columns))) == [(), ()]
    assert roles(read(in_folders("train", "other"))) == [(), ()]
    with pytest.raises(HarnessError, match="line 4 names a file in none of the folders"):
        read(in_folders("train", "test", "other"))
