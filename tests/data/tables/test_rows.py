"""Encodings, separators, quotes and workbooks."""

from datetime import datetime

import openpyxl
import pytest

import harness
from harness import HarnessError
from harness.data.rows import shown_number
from harness.data.tables import read_table


def text(label):
    return f"path,label,specimen\r\na.jpg,{label},1\r\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("label", ["№5", "Ø", "蜉蝣", "Ã©"])
def test_unicode_is_read_as_it_is_and_without_a_word(read, encoding, label):
    assert read(text(label).encode(encoding)).samples[0].label == label
    assert read.warnings == []


def test_a_file_that_is_not_unicode_shows_a_cell_and_names_the_option(read):
    assert read(text("Bäche").encode("cp1252")).samples[0].label == "Bäche"
    [warning] = read.warnings
    assert "'Bäche'" in warning
    assert "--encoding" in warning


@pytest.mark.parametrize(
    ("encoding", "label", "readings"),
    [
        ("cp1250", "Dvořák", "'Dvoøák' in cp1252, or 'Dvořák' in cp1250"),
        ("cp1250", "Wisła", "'Wis³a' in cp1252, or 'Wisła' in cp1250"),
        ("cp1252", "Bjørn", "'Bjørn' in cp1252, or 'Bjřrn' in cp1250"),
    ],
)
def test_letters_with_two_readings_are_shown_in_both(read, encoding, label, readings):
    with pytest.raises(HarnessError, match=f"{readings}.*--encoding"):
        read(text(label).encode(encoding))
    assert read(text(label).encode(encoding), encoding=encoding).samples[0].label == label


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_is_not_garbled_by_the_encoding_of_another_table(read, encoding):
    assert read(text("Bjørn").encode(encoding), encoding="cp1252").samples[0].label == "Bjørn"


@pytest.mark.parametrize(
    ("encoding", "label"),
    [("cp1250", "Šídlo ř"), ("cp1251", "Ручейник"), ("mac-roman", "Éphémère"), ("utf-16-le", "ä")],
)
def test_a_named_encoding_is_used(read, encoding, label):
    assert read(text(label).encode(encoding), encoding=encoding).samples[0].label == label
    assert read.warnings == []


@pytest.mark.parametrize(
    ("data", "encoding", "cause"),
    [
        (text("Éphémère").encode("mac-roman"), None, "not text in UTF-8.*--encoding"),
        (text("a").encode("utf-16-le"), None, "not text in UTF-8.*--encoding"),
        (text("Ручейник").encode("cp1251"), None, "gives 'Ðó÷åéíèê'.*--encoding"),
        (text("a").encode("utf-32"), None, "not text in UTF-8.*--encoding"),
        (text("Bäche").encode("cp1252"), "utf-8", "line 2 has the byte 0xE4"),
        (text("a").encode(), "klingon", "no text encoding 'klingon'"),
        (text("a").encode(), "base64", "no text encoding 'base64'"),
        (b"\xef\xbb\xbf", None, "is empty"),
    ],
)
def test_other_bytes_are_refused(read, data, encoding, cause):
    with pytest.raises(HarnessError, match=cause):
        read(data, encoding=encoding)


ROLES = {"path": ["path"], "label": ["label"]}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_down_the_file_decides_its_encoding(read, encoding):
    rows = "".join(f"{n}.jpg,A,{n},{'x' * 30_000}\n" for n in range(10))
    manifest = read(f"path,label,specimen,note\n{rows}z.jpg,Bäche,z,".encode(encoding))
    assert manifest.samples[-1].label == "Bäche"


def test_a_control_character_does_not_hide_its_line(read):
    with pytest.raises(HarnessError, match="line 2 has a control character"):
        read(text("Bäche\0"))


@pytest.mark.parametrize("separator", ";\t|")
def test_commas_in_a_title_and_in_cells_are_no_separators(read, separator):
    title = "Site: Mill Creek, upper\nDate: May 4, 2026\n\n"
    rows = "path;label;specimen\nMay 4, 2026/a.jpg;Baetis, small;1,5\n".replace(";", separator)
    [sample] = read(title + rows).samples
    assert (sample.label, sample.specimen) == ("Baetis, small", "1,5")


def test_semicolons_in_every_row_of_a_table_with_commas_are_no_separators(tmp_path):
    rows = [[f"{number}.jpg", "Insecta;Ephemeroptera;Baetidae;Baetis"] for number in range(30)]
    (file := tmp_path / "a.csv").write_text("\n".join(map(",".join, [["path", "taxon"], *rows])))
    assert [row.cells for row in read_table(file, {"path": ["path"]}, ["path"]).rows] == rows


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "rows",
    [
        ["a.jpg,A,wet", 'b.jpg,A,"', 'c.jpg,A,"', "d.jpg,B,"],
        ["a.jpg,A,wet", 'b.jpg,",dry', 'c.jpg,",dry'],
        ["a.jpg,A,wet", 'b.jpg,A,"long one', 'c.jpg,B,about 2"'],
    ],
)
def test_quotes_that_join_rows_are_refused(tmp_path, rows, separator):
    text = "\r\n".join(["path,label,note", *rows]).replace(",", separator)
    (tmp_path / "list.csv").write_bytes(text.encode())
    with pytest.raises(harness.HarnessError, match="lines 3 to 4 look like rows"):
        read_table(tmp_path / "list.csv", ROLES, ["path"])


def test_a_note_of_several_lines_is_one_cell(tmp_path):
    (tmp_path / "list.csv").write_text(
        'path,label,note\na.jpg,A,"wet, torn\nold, dark"\nb.jpg,B,\n'
    )
    assert len(read_table(tmp_path / "list.csv", ROLES, ["path"]).rows) == 2


def test_a_table_of_mixed_encodings_is_refused_with_a_garbled_cell(tmp_path):
    data = "path,label\na.jpg,Köcher\n".encode("cp1252") + "b.jpg,Köcher\n".encode()
    (tmp_path / "list.csv").write_bytes(data)
    with pytest.raises(HarnessError, match="KÃ¶cher"):
        read_table(tmp_path / "list.csv", ROLES, ["path"])


def test_advice_in_a_run_file_names_its_keys(cli, tmp_path):
    (tmp_path / "list.csv").write_bytes("path,class,species\na.jpg,Ä,b\n".encode("cp1252"))
    (tmp_path / "runs.toml").write_text('[[run]]\nmethod = "majority"\ndataset = "list.csv"\n')
    outcome = cli("run --file", tmp_path / "runs.toml")
    assert outcome.refused("the key label-column", "the key encoding")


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


def test_cells_are_what_the_sheet_shows(tmp_path):
    cells = {
        "3.2": (3.2, "General"),
        "3.20": (3.2, "0.00"),
        "TRUE": (True, "General"),
        "S-x": ("x", '"S-"@'),
        "2023-04-05": (datetime(2023, 4, 5, 9, 30), "dd/mm/yyyy"),
        "2023-04-05 09:31": (datetime(2023, 4, 5, 9, 31), "dd/mm/yyyy hh:mm"),
    }
    book(*cells.values()).save(tmp_path / "list.xlsx")
    table = read_table(tmp_path / "list.xlsx", {"specimen": ["specimen"]}, ["specimen"])
    assert [table.cell(row, "specimen") for row in table.rows] == list(cells)


def test_a_merged_cell_holds_for_each_of_its_rows(read):
    made = book(*[(name, "@") for name in "wxyz"])
    made.active["B4"] = "B"
    for cells in ("B2:B3", "B4:B9", "C2:C3"):
        made.active.merge_cells(cells)
    made.active["XFD1000000"].number_format = "0"
    found = [sample.label + sample.specimen for sample in read(made).samples]
    assert found == ["Aw", "Aw", "By", "Bz"]


def test_a_merged_area_hides_what_its_other_cells_hold(read):
    made = book(("w", "@"), ("x", "@"))
    made.active["D2"] = "under the area"
    made.active.merged_cells.add("C2:D3")  # as LibreOffice does, which keeps those cells
    assert [sample.specimen for sample in read(made).samples] == ["w", "w"]


def test_hidden_rows_are_read_and_named(read):
    made = book(("a", "@"), ("b", "@"))
    made.active.row_dimensions[2].hidden = True
    assert [sample.specimen for sample in read(made).samples] == ["a", "b"]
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
