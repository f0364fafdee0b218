import pytest

from harness import HarnessError

RANKS = {
    "class": ["Insecta", "Insecta", "Gastropoda"],
    "family": ["Baetidae", "Perlidae", "Physidae"],
    "genus": ["Baetis", "Perla", "Physa"],
    "species": ["Baetis niger", "Perla grandis", "Physa acuta"],
}


def table(**columns):
    rows = zip("abc", "123", *columns.values(), strict=True)
    return [["path", "specimen", *columns], *rows]


def labels(manifest):
    return [sample.label for sample in manifest.samples]


@pytest.mark.parametrize(
    ("columns", "taken"),
    [
        ({**RANKS, "taxon": "xyz", "label": "uvw"}, "label"),
        ({**RANKS, "Taxon": "xyz"}, "Taxon"),
        ({rank: RANKS[rank] for rank in ("family", "genus", "species")}, "species"),
        ({"class": "xyz", "family": "ppq"}, "class"),
        ({"scientificName": "xyz", "family": "ppq"}, "scientificName"),
    ],
)
def test_the_labels_column_is_named(read, columns, taken):
    manifest = read(table(**columns))
    assert labels(manifest) == list(columns[taken])
    assert f"labels from the column {taken}" in manifest.layout


@pytest.mark.parametrize(
    "columns",
    [
        RANKS,
        {"class": "xyz", "species": "uvw"},
        {"class": RANKS["class"], "family": RANKS["family"]},
        {"genus": RANKS["genus"], "species": ["sp.", "sp.", "acuta"]},
        {"family": RANKS["family"]},
        {"Art": "xyz"},
    ],
)
def test_where_it_is_in_doubt_it_is_asked_for(read, columns):
    with pytest.raises(HarnessError, match="--label-column") as refusal:
        read(table(**columns))
    for name, cells in columns.items():
        assert name in str(refusal.value)
        assert labels(read(table(**columns), label_column=name.upper())) == list(cells)


def test_a_chosen_column_wins_and_must_exist(read):
    rows = table(label="xyz", **RANKS)
    assert labels(read(rows, label_column="genus")) == RANKS["genus"]
    with pytest.raises(HarnessError, match="Did you mean genus"):
        read(rows, label_column="gnus")


def test_an_ecotaxa_export(read):
    manifest = read(
        "object_id\tobject_annotation_status\tobject_annotation_category\timg_file_name\n"
        "[t]\t[t]\t[t]\t[t]\n"
        "o1\tvalidated\tCopepoda\t1.png\n"
        "o2\tpredicted\tdetritus\t2.png\n"
    )
    found = [(sample.path.name, sample.label, sample.specimen) for sample in manifest.samples]
    assert found == [("1.png", "Copepoda", "o1")]
    [doubt] = manifest.doubts
    assert (doubt.kind, [file.name for file in doubt.files]) == ("unconfirmed labels", ["2.png"])


def test_a_taxonomist_table_with_its_images_in_specimens_folders(read, tmp_path, write_image):
    files = [write_image(tmp_path / "Images" / name / "0.png") for name in ("i1", "i2")]
    manifest = read("individual,taxon,species,img,0\ni1,A,a,0.png,train\ni2,B,b,0.png,test\n")
    assert [sample.path for sample in manifest.samples] == files
    assert "specimens from individual, the split from 0" in manifest.layout


@pytest.mark.parametrize(
    "text",
    [
        "Photo, taxon\n\nFile.Name;Taxon;Specimen_ID;fold\na.jpg;A;1;0\nb.jpg;B;2;1,0\n",
        "path,label,specimen,fold\na.jpg,A,1,0E+00\n\ufeffpath,label,specimen,fold\nb.jpg,B,2,set1",
    ],
)
def test_titles_and_repeated_headers_are_no_rows(read, text):
    found = [(sample.label, sample.specimen, sample.fold) for sample in read(text).samples]
    assert found == [("A", "1", 0), ("B", "2", 1)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.jpg,A,1\npath,label,specimen\nz.jpg,B,2", "line 1 names a.jpg above the header"),
        ("path,taxon,specimen,Taxon\na.jpg,A,1,B", "two taxon columns"),
        ("path,label,specimen\na.jpg,#N/A,1", "line 2 has the spreadsheet's error #N/A"),
        ("path,label,specimen\na.jpg,\u200b,1", "line 2 has no label"),
    ],
)
def test_what_would_lose_a_row_or_make_a_class_is_refused(read, text, cause):
    with pytest.raises(HarnessError, match=cause):
        read(text)
