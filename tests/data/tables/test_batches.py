import pytest

from harness import HarnessError
from harness.data.manifest import list_table
from harness.methods.dataset import Reading


@pytest.fixture
def listed(tmp_path):
    def read(text, saved_as="utf-8", **reading):
        (tmp_path / "june.csv").write_text(text, saved_as)
        listing = list_table(tmp_path / "june.csv", Reading(**reading))
        for doubt in listing.doubts:
            doubt.report()
        return listing.samples

    return read


def test_a_batch_needs_no_label_and_takes_an_exports_headings(listed):
    text = "img_file_name,object_id,sample_id,class,species\n[t],[t],[t],[t],[t]\na.png,7,Řeka,I,x"
    [row] = listed(text, "cp1250", encoding="cp1250")
    assert (row.path.name, row.specimen, row.lot, row.label) == ("a.png", "7", "Řeka", "")
    assert listed(text, label_column="species")[0].label == "x"


def test_a_title_is_not_taken_for_the_header(listed):
    [row] = listed("Photo\n\npath;specimen\na.png;7\n")
    assert (row.path.name, row.specimen, row.lot) == ("a.png", "7", "june")


@pytest.mark.parametrize("column", ["sample", "site"])
def test_an_animal_is_counted_once_however_it_and_its_sample_are_typed(listed, column):
    rows = listed(f"path,specimen,{column}\na.png,7,Mill\nb.png,07,mill\nc.png,7,Mill\nd.png,07,Ax")
    assert [(row.lot, row.specimen) for row in rows] == [("Mill", "7")] * 3 + [("Ax", "07")]
    with pytest.raises(HarnessError, match=f"line 3 has no {column}"):
        listed(f"path,specimen,{column}\na.png,7,Mill\nb.png,7,")
    assert listed(f"path,specimen,{column}\na.png,7,")[0].lot == "june"


@pytest.mark.parametrize(
    ("columns", "second", "samples"),
    [
        ("site,date", "Mill,1.8.2026", ["Mill 2026-05-01", "Mill 2026-08-01"]),
        ("site,date", "Mill,1.5.2026 14:10", ["Mill", "Mill"]),
        ("site,sample_id", "Mill,b", ["2026-05-01", "b"]),
    ],
)
def test_each_visit_to_a_site_is_a_sample(listed, columns, second, samples):
    rows = listed(f"path,specimen,{columns}\na.png,1,Mill,2026-05-01\nb.png,1,{second}\n")
    assert [row.lot for row in rows] == samples


def test_what_might_merge_two_animals_is_refused(listed):
    with pytest.raises(HarnessError, match="line 3 gives the specimen 1 the date 2026-08-01"):
        listed("path,specimen,date\na.png,1,2026-05-01\nb.png,1,2026-08-01\n")
    with pytest.raises(HarnessError, match="line 3 has no date"):
        listed("path,specimen,site,date\na.png,1,Mill,2026-05-01\nb.png,1,Mill,\n")


def test_without_specimens_each_image_is_one_and_is_listed_once(listed):
    [row] = listed("path,Mesh Size,fold\na.png,fine,x\n")
    assert (row.specimen, row.columns) == ("a.png", {"Mesh Size": "fine", "fold": "x"})
    with pytest.raises(HarnessError, match=r"line 3 repeats a\.png"):
        listed("path\na.png\na.png\n")


def test_a_visit_is_one_sample_however_its_unclear_date_is_typed(listed):
    rows = listed("path,site,date\na.png,Mill,04/05/2026\nb.png,Mill,4/5/2026")
    assert [row.lot for row in rows] == ["Mill", "Mill"]
