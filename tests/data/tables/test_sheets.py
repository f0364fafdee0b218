"""Which sheet of a workbook is the table."""

import openpyxl
import pytest

from harness import HarnessError
from harness.data.manifest import list_table, load_manifest
from harness.data.taxonomy_tables import taxonomy_table
from harness.lab.predictions import read_predictions
from harness.methods.dataset import Reading

PHOTOS = ["path,label,specimen", "a.jpg,A,1", "b.jpg,B,2"]
TAXA = ["label,family,order", "A,F,O", "B,G,O"]
NOTES = {
    "empty": [],
    "prose": ["Spring survey", "Photographed by the lab", "The first picture is a.jpg"],
    "columns": ["path,the file,a.jpg", "label,the taxon,A", "specimen,the animal,1"],
    "template": ["path,label,specimen"],
    "legend": ["path,label,specimen,family", "the file,the taxon,the animal,its family"],
    "summary": ["label,count", "A,1", "B,1"],
    "remarks": ["a.jpg,blurred", "b.jpg,a leg is missing"],
}
READERS = {
    "manifest": (
        PHOTOS,
        lambda file: load_manifest(file, None, Reading(), missing_ok=True).samples,
    ),
    "batch": (PHOTOS, lambda file: list_table(file, Reading()).samples),
    "taxonomy": (TAXA, lambda file: taxonomy_table(file, {}).rows),
    "predictions": (PHOTOS, lambda file: read_predictions(file, None).rows),
}


@pytest.fixture
def workbook(tmp_path):
    def write(*sheets, last="visible"):
        book = openpyxl.Workbook(write_only=True)
        for number, lines in enumerate(sheets):
            sheet = book.create_sheet(f"S{number}")
            for line in lines:
                sheet.append(line.split(","))
        sheet.sheet_state = last
        book.save(tmp_path / "list.xlsx")
        return tmp_path / "list.xlsx"

    return write


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("notes", NOTES)
@pytest.mark.parametrize("reader", READERS)
def test_notes_before_or_after_the_table_change_nothing(workbook, reader, notes):
    table, read = READERS[reader]
    expected = read(workbook(table))
    assert len(expected) == 2
    assert read(workbook(NOTES[notes], table, NOTES[notes])) == expected


@pytest.mark.parametrize("reader", READERS)
def test_a_second_sheet_of_data_stops_every_reader(workbook, reader):
    table, read = READERS[reader]
    with pytest.raises(HarnessError, match="data on the sheets S0, S2, and"):
        read(workbook(table, NOTES["prose"], table))
    with pytest.raises(HarnessError, match=r"S0, S1 \(hidden\)"):
        read(workbook(table, table, last="hidden"))


@pytest.mark.parametrize(
    "more",
    [
        ["c.jpg,A,3"],
        ["Tier,Art,Datei", "3,A,c.jpg"],
        ["Autumn", "by the lab", "specimen,taxon,file", "3,A,c.jpg"],
    ],
)
@pytest.mark.parametrize("reader", ["manifest", "batch"])
def test_more_images_count_under_any_headings_or_none(workbook, reader, more):
    with pytest.raises(HarnessError, match="data on the sheets S0, S1"):
        READERS[reader][1](workbook(more, PHOTOS))


def test_a_bare_list_of_images_is_a_batch_too(workbook):
    paths = ["Spring", "by the lab", "path", "a.jpg"]
    [sample] = list_table(workbook(NOTES["columns"], paths), Reading()).samples
    assert sample.path.name == "a.jpg"
    with pytest.raises(HarnessError, match="data on the sheets"):
        list_table(workbook(PHOTOS, paths), Reading())


def test_one_workbook_can_hold_the_manifest_and_the_taxonomy(workbook):
    file = workbook(PHOTOS, TAXA)
    assert [sample.specimen for sample in READERS["manifest"][1](file)] == ["1", "2"]
    assert [row.cells[1] for row in READERS["taxonomy"][1](file)] == ["F", "G"]
