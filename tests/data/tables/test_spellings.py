import pytest

import harness
from harness.data.spellings import similar_labels


def rows(labels, specimens):
    named = enumerate(zip(labels, specimens, strict=True))
    return [["path", "label", "specimen"], *([f"{n}.jpg", *names] for n, names in named)]


@pytest.mark.parametrize("other", ["A\xa0b-c", "A  b-c", "A b-c\u200b", "A b\u2011c", "\xadA b-c"])
def test_names_that_look_the_same_are_one_and_that_is_said(read, other):
    manifest = read(rows(["A b-c", other], [other, "A b-c"]))
    assert {(sample.label, sample.specimen) for sample in manifest.samples} == {("A b-c", "A b-c")}
    assert [doubt.kind for doubt in manifest.doubts] == ["unseen differences"] * 2


@pytest.mark.parametrize(
    ("other", "shown"),
    [("Perl\u0430", "Perl<U+0430>"), ("PERLA", "PERLA"), ("Perla.", "Perla.")],
)
def test_labels_that_may_be_one_stay_apart_and_that_is_said(read, other, shown):
    [doubt] = similar_labels(read(rows(["Perla", "Perla", other], "123")).samples)
    assert f"'Perla' and '{shown}'" in doubt.message
    assert [file.name for file in doubt.files] == ["2.jpg"]


def test_loading_warns_of_similar_labels_in_folders_too(lab):
    (lab / "syn02").rename(lab / "syn01\u200b")
    with pytest.warns(harness.HarnessWarning, match="U\\+200B.*count as different classes"):
        harness.load_benchmark(lab)


@pytest.mark.parametrize(
    ("specimens", "said"),
    [
        (["007", "7"], "'007' and '7' are one number"),
        (["12", "12.0"], "'12' and '12.0' are one number"),
        (["02-Jan", "x"], "are dates: 02-Jan"),
        (["1/2/2024", "x"], "are dates: 1/2/2024"),
        (["4.1", "4.9", "4.11"], "no specimen 4.10"),
        (["1234567890123450", "1234567890123460"], "keeps only 15 digits"),
        (["NA", "NA"], "count as one animal"),
    ],
)
def test_ids_that_a_spreadsheet_may_have_changed_are_named(read, specimens, said):
    manifest = read(rows("A" * len(specimens), specimens))
    assert [sample.specimen for sample in manifest.samples] == specimens
    [doubt] = manifest.doubts
    assert said in doubt.message


def test_ordinary_ids_raise_no_doubt(read):
    specimens = ["4.1", "4.9", "4.10", "12E3", "1-2", "1234567890123456", "NA", "07", "7"]
    assert read(rows("AAAAAAAAB", specimens)).doubts == []


@pytest.mark.parametrize("rounded", ["5.90123E+12", "5,9E+12"])
def test_an_id_that_has_lost_its_digits_is_refused(read, rounded):
    with pytest.raises(harness.HarnessError, match=r"line 2 .* rounded"):
        read(rows("A", [rounded]))


def test_a_site_is_one_group_however_its_space_is_typed(lab):
    lines = ["path,label,specimen,site"]
    for number, path in enumerate(sorted(lab.rglob("*.jpg"))):
        site = ["Mill", path.parent.name[-1]]
        cells = [str(path), path.parts[-3], path.parent.name, " \xa0"[number % 2].join(site)]
        lines.append(",".join(cells))
    (lab / "list.csv").write_text("\n".join(lines), "utf-8")
    benchmark = harness.load_benchmark(lab / "list.csv", group_by="site")
    assert [len(fold.test) for fold in benchmark.folds] == [12, 12, 12]
