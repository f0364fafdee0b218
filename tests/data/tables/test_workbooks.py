from datetime import datetime

import openpyxl
import pytest

from harness import HarnessError
from harness.data.rows import shown_number


def book(*specimens):
    """Each specimen is a value and its format."""
    made = openpyxl.Workbook()
    made.active.append(["path", "label", "specimen"])
    for line, (value, code) in enumerate(specimens, 2):
        made.active.append([f"{line}.jpg", "A", value])
        made.active.cell(line, 3).number_format = code
    return made


@pytest.mark.parametrize(
    ("value", "code", "shown"),
    [
        (2.5, "0.00", "2.50"),
        (2.5, "0", "3"),
        (0.5, "#.##", ".5"),
        (0.1 + 0.2, "General", "0.3"),
        (42, '"EPT-"0000', "EPT-0042"),
        (123456, r"00\-00", "1234-56"),
        (7, '"S"General', "S7"),
        (1234567, "#,##0", "1,234,567"),
        (1234567, "0.0,,", "1.2"),
        (0.125, "0.0%", "12.5%"),
        (-3, "0.0_);[Red](0.0)", "(3.0)"),
        (-3, "00", "-03"),
        (0, '0;-0;"none"', "none"),
        (5901234123457, "0.00E+00", "5901234123457"),
        (12, "@", "12"),
        (12, "G/標準", "12"),
    ],
)
def test_a_number_is_shown_as_its_format_says(value, code, shown):
    assert shown_number(value, code) == shown


def test_cells_are_what_the_sheet_shows(read):
    cells = {
        "3.2": (3.2, "General"),
        "3.20": (3.2, "0.00"),
        "TRUE": (True, "General"),
        "S-x": ("x", '"S-"@'),
        "2023-04-05": (datetime(2023, 4, 5, 9, 30), "dd/mm/yyyy"),
        "2023-04-05 09:31": (datetime(2023, 4, 5, 9, 31), "dd/mm/yyyy hh:mm"),
    }
    assert [sample.specimen for sample in read(book(*cells.values())).samples] == list(cells)


def test_a_merged_cell_holds_for_each_of_its_rows(read):
    made = book(*[(name, "@") for name in "wxyz"])
    made.active["B4"] = "B"
    for cells in ("B2:B3", "B4:B9", "C2:C3"):
        made.active.merge_cells(cells)
    made.active["XFD1000000"].number_format = "0"
    found = [sample.label + sample.specimen for sample in read(made).samples]
    assert found == ["Aw", "Aw", "By", "Bz"]


def test_a_hidden_sheet_gives_way_and_hidden_rows_are_named(read):
    made = book(("old", "@"))
    shown = made.copy_worksheet(made.active)
    shown["C2"], shown.row_dimensions[2].hidden = "new", True
    made.worksheets[0].sheet_state, made.active = "hidden", 1
    assert read(made).samples[0].specimen == "new"
    assert "which are read too: 2" in read.warnings[-1]


@pytest.mark.parametrize(
    ("specimens", "cause"),
    [
        ([(1.11, "0.0"), (1.12, "0.0")], "shows the specimen 1.1 and holds 1.12.*holds 1.11"),
        ([(1.23456789012345e17, "0")], "a spreadsheet has rounded"),
        ([("=A2", "General")], "line 2 has a formula that was never calculated"),
    ],
)
def test_what_the_sheet_cannot_tell_is_refused(read, specimens, cause):
    with pytest.raises(HarnessError, match=cause):
        read(book(*specimens))
