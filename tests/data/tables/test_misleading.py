"""Tables that would lose rows, and advice that would lead nowhere."""

import pytest

import harness
from harness.data.tables import read_table

ROLES = {"path": ["path"], "label": ["label"]}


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


def test_a_table_of_mixed_encodings_shows_a_garbled_cell(tmp_path):
    data = "path,label\na.jpg,Köcher\n".encode("cp1252") + "b.jpg,Köcher\n".encode()
    (tmp_path / "list.csv").write_bytes(data)
    with pytest.warns(harness.HarnessWarning, match="KÃ¶cher"):
        read_table(tmp_path / "list.csv", ROLES, ["path"])


def test_advice_in_a_run_file_names_its_keys(cli, tmp_path):
    (tmp_path / "list.csv").write_bytes("path,class,species\na.jpg,Ä,b\n".encode("cp1252"))
    (tmp_path / "runs.toml").write_text('[[run]]\nmethod = "majority"\ndataset = "list.csv"\n')
    outcome = cli("run --file", tmp_path / "runs.toml")
    assert outcome.refused("the key label-column", "the key encoding")
