import openpyxl
import pytest

from harness import HarnessError
from harness.spreadsheets import TableKind

TABLE = TableKind("table of counts", ["name", "share", "count"], decimals=2)
NAMES = ["007", "Bäche, Süd", "=1+1", "#N/A", "1E5", "tile_x0100_y2", " @a", "a\x1b\udcff"]
ROWS = [[name, -1 / 3, None] for name in NAMES]


def test_csv_is_utf_8_without_a_mark_and_runs_nothing(tmp_path):
    TABLE.write(ROWS, tmp_path / "t.csv")
    names = ["007", '"Bäche, Süd"', "'=1+1", *NAMES[3:6], "' @a", r"a\x1b\udcff"]
    lines = ["name,share,count\n", *(f"{name},-0.33,\n" for name in names)]
    assert (tmp_path / "t.csv").read_bytes() == "".join(lines).encode()


def test_a_workbook_keeps_text_as_text_and_numbers_as_numbers(tmp_path):
    TABLE.write(ROWS, tmp_path / "t.XLSX")
    with (tmp_path / "t.XLSX").open("rb") as file:
        names, shares, _ = openpyxl.load_workbook(file).active.iter_cols(min_row=2)
    assert [cell.value for cell in names] == [*NAMES[:-1], r"a\x1b\udcff"]
    assert {(cell.data_type, cell.number_format) for cell in names} == {("s", "@")}
    assert {cell.value for cell in shares} == {-0.33}


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.xlsx"])
def test_a_table_replaces_its_own_kind_and_no_other(tmp_path, name):
    for rows in (ROWS, [], [["x", 1e-30, True]], ROWS):
        TABLE.write(rows, tmp_path / name)
    before = (tmp_path / name).read_bytes()
    with pytest.raises(HarnessError, match="is not an unedited table of folds"):
        TableKind("table of folds", ["name", "share"]).write([], tmp_path / name)
    assert (tmp_path / name).read_bytes() == before


def test_a_workbook_with_a_corrected_cell_is_kept(tmp_path):
    TABLE.write(ROWS, tmp_path / "t.xlsx")
    book = openpyxl.load_workbook(tmp_path / "t.xlsx")
    book.active["A2"] = "008"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(HarnessError, match="unedited"):
        TABLE.check(tmp_path / "t.xlsx")


@pytest.mark.parametrize(
    ("name", "mark"),
    [("t.tsv", "\t"), ("t.TSV", "\t"), ("t.txt", ","), ("t", ","), ("t.2026-05-04", ",")],
)
def test_the_suffix_chooses_the_separator(tmp_path, name, mark):
    TABLE.write([["a\tb", 0.5, 2]], tmp_path / name)
    assert (tmp_path / name).read_text() == "name,share,count\na\\tb,0.50,2\n".replace(",", mark)


@pytest.mark.parametrize("name", ["t.ods", "t.xls", "t.json", "t.parquet", "t.csv.gz", "t.md"])
def test_a_table_never_passes_for_another_format(tmp_path, name):
    for attempt in (TABLE.check, lambda path: TABLE.write(ROWS, path)):
        with pytest.raises(HarnessError, match=r"Name it t\S*\.csv or t\S*\.tsv or t\S*\.xlsx"):
            attempt(tmp_path / name)
    assert not list(tmp_path.iterdir())
