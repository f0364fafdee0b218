import pytest

from harness import HarnessError, HarnessWarning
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


@pytest.mark.parametrize(
    ("second", "said"),
    [
        ("07,Mill", "are one number"),
        ("7,mill", "'Mill' and 'mill'"),
        ("7,", "line 3 has no sample"),
    ],
)
def test_what_would_count_an_animal_twice_is_named(listed, second, said):
    with pytest.warns(HarnessWarning, match=said):
        listed(f"path,specimen,sample\na.png,7,Mill\nb.png,{second}\n")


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


def test_what_might_merge_two_animals_is_named(listed):
    with pytest.warns(HarnessWarning, match="images of 1 have several dates"):
        listed("path,specimen,date\na.png,1,2026-05-01\nb.png,1,2026-08-01\n")
    with pytest.raises(HarnessError, match="line 3 has no date"):
        listed("path,specimen,site,date\na.png,1,Mill,2026-05-01\nb.png,1,Mill,\n")


def test_without_specimens_each_image_is_one_and_is_listed_once(listed):
    [row] = listed("path,Mesh Size,fold\na.png,fine,x\n")
    assert (row.specimen, row.columns) == ("a.png", {"Mesh Size": "fine", "fold": "x"})
    with pytest.raises(HarnessError, match=r"line 3 repeats a\.png"):
        listed("path\na.png\na.png\n")
