import pytest

import harness
from harness.data.spellings import similar_labels


def rows(labels, specimens):
    named = enumerate(zip(labels, specimens, strict=True))
    return [["path", "label", "specimen"], *([f"{n}.jpg", *names] for n, names in named)]


@pytest.mark.parametrize("other", ["A\xa0b-c", "A  b-c", "A b-c\u200b", "A b\u2011c", "\xadA b-c"])
def test_names_that_look_the_same_are_one(read, other):
    manifest = read(rows(["A b-c", other], [other, "A b-c"]))
    assert {(sample.label, sample.specimen) for sample in manifest.samples} == {("A b-c", "A b-c")}


@pytest.mark.parametrize(
    ("other", "shown"),
    [("Perl\u0430", "Perl<U+0430>"), ("PERLA", "PERLA"), ("Perla.", "Perla.")],
)
def test_labels_that_may_be_one_stop_the_command(read, other, shown):
    [doubt] = similar_labels(read(rows(["Perla", "Perla", other], "123")).samples)
    assert f"'Perla' and '{shown}'" in doubt.message and doubt.stops
    assert [file.name for file in doubt.files] == ["2.jpg"]


def test_similar_labels_are_refused_in_folders_too(lab):
    (lab / "syn02").rename(lab / "syn01\u200b")
    with pytest.raises(harness.HarnessError, match=r"U\+200B.*differ only in how they are typed"):
        harness.load_benchmark(lab)


TYPED_TWICE = [
    ("A1", "a1"),
    ("Cal_7", "cal 007"),
    ("Cal-7", "Cal7"),
    ("7", "007"),
    ("7", "7.0"),
    ("1-12", "1_12"),
    ("Bé1", "Be\u03011"),
    ("A1", "\uff21\uff11"),
    ("A-1", "\u0410\u20131"),
]


@pytest.mark.parametrize(("usual", "other"), TYPED_TWICE)
def test_an_id_that_is_typed_in_two_ways_is_one_specimen(read, usual, other):
    manifest = read(rows("AAAA", [other, usual, usual, "9"]))
    assert [sample.specimen for sample in manifest.samples] == [usual, usual, usual, "9"]


@pytest.mark.parametrize(("usual", "other"), TYPED_TWICE)
@pytest.mark.parametrize(
    ("pattern", "rule"),
    [("{}/{}.png", None), ("{}-specimen-{}.png", None), ("{}@{}.png", "(.+)@")],
)
def test_so_it_is_in_the_names_of_folders_and_files(
    tmp_path, write_image, pattern, rule, usual, other
):
    for taxon, ids in {"Alba": [usual, other, "41", "42"], "Bruna": ["51", "52", "53"]}.items():
        for view, name in zip("abcd", ids, strict=False):
            write_image(tmp_path / "photos" / taxon / pattern.format(name, view))
    found = harness.load_benchmark(tmp_path / "photos", specimen=rule, protocol="whole-image")
    assert (len(found.samples), found.samples.n_specimens) == (7, 6)


@pytest.mark.parametrize(
    "ids",
    [
        ["1-12", "11-2", "1 1 2", "112"],
        ["4.1", "4.9", "4.10", "4.11", "4.01"],
        ["00a1", "0a01", "01a0", "1a00"],
        ["5\u2640", "5\u2642", "5", "50", "5+", "-5", "5-"],
        ["12E3", "MAR-12", "1234567890123456", "NA"],
        ["4.1", "4.9", "4.11"],
    ],
)
def test_different_ids_stay_apart(read, ids):
    assert [sample.specimen for sample in read(rows("A" * len(ids), ids)).samples] == ids


@pytest.mark.parametrize(
    ("specimens", "said"),
    [
        (["1.5", "1.50"], "1.5 and 1.50 are one number"),
        (["02-Jan", "x"], "are dates: 02-Jan"),
        (["1/2/2024", "x"], "are dates: 1/2/2024"),
        (["4.1", "4.9", "4.1", "4.11"], "no specimen 4.10"),
        (["1234567890123450", "1234567890123460"], "keeps only 15 digits"),
        (["NA", "n/a"], "Give each animal a name"),
    ],
)
def test_ids_that_a_spreadsheet_may_have_changed_are_refused(read, specimens, said):
    with pytest.raises(harness.HarnessError, match=said):
        read(rows("A" * len(specimens), specimens))


def test_between_classes_only_leading_zeros_tell_two_specimens(read):
    manifest = read(rows("ABAB", ["07", "7", "S8", "s8"]))
    assert [sample.specimen for sample in manifest.samples] == ["07", "7", "S8", "S8"]


@pytest.mark.parametrize("rounded", ["5.90123E+12", "5,9E+12"])
def test_an_id_that_has_lost_its_digits_is_refused(read, rounded):
    with pytest.raises(harness.HarnessError, match=r"line 2 .* rounded"):
        read(rows("A", [rounded]))


@pytest.mark.parametrize("other", ["Mill\xa0", "mill", "MILL-0"])
def test_a_site_is_one_group_however_it_is_typed(lab, other):
    lines = ["path,label,specimen,site"]
    for number, path in enumerate(sorted(lab.rglob("*.jpg"))):
        site = ["Mill ", other][number % 2] + path.parent.name[-1]
        cells = [str(path), path.parts[-3], path.parent.name, site]
        lines.append(",".join(cells))
    (lab / "list.csv").write_text("\n".join(lines), "utf-8")
    benchmark = harness.load_benchmark(lab / "list.csv", group_by="site")
    assert [len(fold.test) for fold in benchmark.folds] == [12, 12, 12]


def test_one_id_at_two_sites_is_not_taken_for_one_animal(read):
    text = "path,label,specimen,site,sample_id\na,A,1,Mill,1\nb,A,1,mill,2\nc,A,{},Lake,3\n"
    assert [sample.specimen for sample in read(text.format(2)).samples] == ["1", "1", "2"]
    with pytest.raises(harness.HarnessError, match="line 4 gives the specimen 1 the site Lake"):
        read(text.format(1))
