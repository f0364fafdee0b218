import pytest

from harness import HarnessWarning
from harness.contracts.dataset import Reading
from harness.identify.listed_batch import read_listed


@pytest.fixture
def listed(tmp_path):
    def read(text, saved_as="utf-8", **reading):
        (tmp_path / "june.csv").write_text(text, saved_as)
        return read_listed(tmp_path / "june.csv", Reading(**reading))

    return read


def test_a_batch_needs_no_label_and_takes_an_exports_headings(listed):
    text = "img_file_name,object_id,sample_id,class,species\n[t],[t],[t],[t],[t]\na.png,7,Řeka,I,x"
    [row] = listed(text, "cp1250", encoding="cp1250")
    assert (row.name, row.specimen, row.sample, row.label) == ("a.png", "7", "Řeka", "")
    assert listed(text, label_column="species")[0].label == "x"


def test_a_title_is_not_taken_for_the_header(listed):
    [row] = listed("Photo\n\npath;specimen\na.png;7\n")
    assert (row.name, row.specimen, row.sample) == ("a.png", "7", "june")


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
