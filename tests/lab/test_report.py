import csv
import math
import zipfile
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from bs4 import BeautifulSoup
from dwca.read import DwCAReader

import harness
from harness.errors import Conflicts
from harness.lab.record import open_record
from harness.models.prediction_files import Companion

pytestmark = pytest.mark.filterwarnings("ignore::harness.HarnessWarning")

BY_HAND = """sample,specimen,label,status
A,1,Baetis rhodani,ok
A,2,Baetis rhodani,ok
A,3,Baetidae,ok
A,4,Elmis aenea,ok
A,5,Elmis aenea,needs review
A,6,Elmis aenea,unknown
B,1,Perlidae,ok
B,007,Elmis aenea,ok
"""
TAXONOMY = """label,genus,family,order,tolerance
Baetis rhodani,Baetis,Baetidae,Ephemeroptera,"4,5"
Elmis aenea,Elmis,Elmidae,Coleoptera,6
Dinocras cephalotes,Dinocras,Perlidae,Plecoptera,
"""


@pytest.fixture
def by_hand(cli, tmp_path):
    def report(corrections="specimen,label\n", *more, predictions=BY_HAND, taxonomy=TAXONOMY):
        texts = {"names": predictions, "fixed": corrections, "taxonomy": taxonomy}
        for name, text in texts.items():
            (tmp_path / f"{name}.csv").write_text(text, "utf-8")
        return cli(
            *("report", tmp_path / "names.csv", "--corrections", tmp_path / "fixed.csv"),
            *("--taxonomy", tmp_path / "taxonomy.csv", "--output", tmp_path / "out", *more),
        )

    return report


def page_text(folder):
    return BeautifulSoup((folder / "report.html").read_text("utf-8"), "html.parser").main.text


def test_counts_and_indices_follow_their_definitions(by_hand, rows_of, tmp_path):
    outcome = by_hand("specimen;label\n5;baetis rhodani\n6;Debris\n")
    assert outcome.status == 0 and "no names.details" in outcome.err
    counts = rows_of(tmp_path / "out/counts.csv")
    assert [
        (r["taxon"], r["count"], r["by_person"], r["rank"], r["estimate"]) for r in counts[:3]
    ] == [
        ("Baetidae", "1", "0", "family", ""),
        ("Baetis rhodani", "3", "1", "species", ""),
        ("Elmis aenea", "1", "0", "species", ""),
    ]
    assert (tmp_path / "out/matrix.csv").read_text().splitlines() == [
        "sample,Baetidae,Baetis rhodani,Elmis aenea,Perlidae",
        "A,1,3,1,0",
        "B,0,0,1,1",
    ]
    a, b = (
        [float(v) for v in list(row.values())[1:9]] for row in rows_of(tmp_path / "out/indices.csv")
    )
    shannon = -(0.75 * math.log(0.75) + 0.25 * math.log(0.25))  # without the family
    assert a == pytest.approx([5, 2, 1, 80, shannon, (3 * 4.5 + 6) / 4, 0, 1], abs=1e-4)
    assert b == pytest.approx([2, 2, 1, 50, math.log(2), 6, 0, 0], abs=1e-4)


def indices(rows_of, tmp_path, *columns):
    return [[row[name] for name in columns] for row in rows_of(tmp_path / "out/indices.csv")]


@pytest.mark.parametrize(
    ("name", "row", "ept"),
    [
        ("Gammarus", "", ""),
        ("Gammarus", "Gammarus,Gammarus,Gammaridae,Amphipoda,", "2"),
        ("Leuctra", "Leuctra,Leuctra,Leuctridae,,", ""),
        ("Leuctra", "Leuctra,,,,", ""),
        ("Oligochaeta", "Oligochaeta,,,,", "2"),
        ("Ostracoda", "", "2"),
        ("Plecoptera", "", "3"),
    ],
)
def test_ept_is_given_only_if_every_name_is_placed(by_hand, rows_of, tmp_path, name, row, ept):
    by_hand(f"specimen,label\n5,Baetis muticus\n6,{name}\n2,Baetis sp.\n", taxonomy=TAXONOMY + row)
    assert indices(rows_of, tmp_path, "richness", "ept_richness") == [["4", ept], ["2", "1"]]
    assert (f"no order for {name}" in page_text(tmp_path / "out")) == (not ept)


@pytest.mark.parametrize(("order", "percent"), [("PLECOPTERA.", 50), ("Mecoptera", 0)])
def test_an_ept_order_in_another_spelling(by_hand, rows_of, tmp_path, order, percent):
    by_hand(taxonomy=TAXONOMY.replace("Plecoptera", order))
    assert float(rows_of(tmp_path / "out/indices.csv")[1]["percent_ept"]) == percent


def test_predictions_that_were_saved_in_an_old_encoding_are_not_misspelt(cli, tmp_path):
    (tmp_path / "names.csv").write_text("specimen,taxon\nBečva 1,Baetis\n", "cp1250")
    outcome = cli("report", tmp_path / "names.csv", "--output", tmp_path / "out")
    assert outcome.refused("Bečva", "Save it as UTF-8") and "--encoding" not in outcome.err


def test_a_mistyped_ept_order_is_refused(by_hand):
    outcome = by_hand(taxonomy=TAXONOMY.replace("Plecoptera", "Plectoptera"))
    assert outcome.refused("Plectoptera", "Write Plecoptera")


def test_a_sample_has_no_indices_while_a_specimen_waits(by_hand, rows_of, tmp_path):
    columns = "total", "richness", "percent_ept", "shannon", "hilsenhoff", "unnamed"
    by_hand("specimen,label\n5,Perlidae\n")
    assert indices(rows_of, tmp_path, *columns) == [
        ["5", "", "", "", "", "1"],
        ["2", "2", "50.0000", "0.6931", "6.0000", "0"],
    ]
    assert "wait for review: 1 of 8" in page_text(tmp_path / "out")
    by_hand("specimen,label\n5,Perlidae\n6,unknown\n")
    assert indices(rows_of, tmp_path, "richness", "percent_ept")[0] == ["3", "80.0000"]


def test_a_taxon_takes_the_nearest_tolerance_above_it(by_hand, rows_of, tmp_path):
    rated = f"{TAXONOMY}Perlidae,,Perlidae,Plecoptera,1\nPlecoptera,,,Plecoptera,9\n"
    by_hand("sample,specimen,label\nB,1,Dinocras cephalotes\n", taxonomy=rated)
    assert indices(rows_of, tmp_path, "hilsenhoff")[1] == ["3.5000"]


@pytest.mark.parametrize(
    ("names", "meant"),
    [
        (["Beatis rhodani"], "Baetis rhodani"),
        (["Baetis rodani"], "Baetis rhodani"),
        (["Perlidea"], "Perlidae"),
        (["debirs"], "debris"),
        (["Gammarus", "Gamarus"], "Gamarus"),
    ],
)
def test_a_name_that_is_nearly_another_is_refused_until_it_is_listed(by_hand, names, meant):
    typed = "specimen,label\n" + "".join(f"{5 + n},{name}\n" for n, name in enumerate(names))
    assert by_hand(typed).refused(f"is nearly {meant}", "--taxonomy")
    listed = TAXONOMY + "".join(f"{name},,,,\n" for name in names)
    assert by_hand(typed, taxonomy=listed).status == 0


def test_other_new_names_count_and_detritus_does_not(by_hand, rows_of, tmp_path):
    names = "Perla", "Elmis sp. 1", "Elmis sp. 2", "Detritus"
    by_hand("specimen,label\n" + "".join(f"{3 + n},{name}\n" for n, name in enumerate(names)))
    assert indices(rows_of, tmp_path, "richness", "debris")[0] == ["4", "1"]


def test_an_unclear_date_of_a_correction_is_refused(by_hand, rows_of, tmp_path):
    dated = "specimen,label,determined_on\n2,Perla,{}\n3,Perla,4 May 2026\n".format
    assert by_hand(dated("46146")).refused("line 2", "46146")
    by_hand(dated("NA"))
    rows = rows_of(tmp_path / "out/specimens.csv")
    assert [row["determined_on"] for row in rows[1:3]] == ["", "2026-05-04"]


@pytest.mark.parametrize(
    ("corrections", "phrases"),
    [
        ("specimen,label\n99,Perla", ["line 2", "specimen 99", "not in names.csv"]),
        ("specimen,label\n7,Perla", ["made it of 007"]),
        ("specimen,label\n1,Perla", ["has it in A, B"]),
        ("sample,specimen,label\nB,2,Perla", ["in the sample B", "has it in A"]),
        ("specimen,label\n2,Perla\n3,x\n2,Leuctra", ["line 4", "Leuctra", "line 2", "Perla"]),
        ("specimen,label,name\n2,,Perla", ["no name in its column label"]),
        ("specimen,name\n2,Perla", ["columns specimen and label"]),
        ("specimen,label,second_confidence\n2,Perla,1", ["the model's predictions"]),
        ("specimen,taxon,model_label\n2,Perla,Perla", ["the model's predictions"]),
    ],
)
def test_a_correction_that_cannot_be_placed_is_refused(by_hand, corrections, phrases, tmp_path):
    assert by_hand(corrections).refused(*phrases)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("row", "phrase"), [("A,1,Perla,ok", "repeats the specimen 1"), ("A,9,Perla,sure", "'sure'")]
)
def test_faulty_predictions_are_refused(by_hand, row, phrase):
    assert by_hand(predictions=BY_HAND + row).refused("line 10", phrase)


def test_an_error_rate_needs_the_whole_random_sample(by_hand, tmp_path):
    sure = "specimen,label\n" + "".join(f"{n},Baetis rhodani\n" for n in range(40))
    by_hand(predictions=sure)
    record = open_record(tmp_path / "names.csv", Conflicts())
    drawn = [each.specimen.specimen for each in record.in_random_order]

    def page(*labels):
        rows = [f"{n},{label},quality control,4" for n, label in zip(drawn, labels, strict=False)]
        by_hand("\n".join(["specimen,label,queue,drawn", *rows]), predictions=sure)
        return page_text(tmp_path / "out").partition("Quality control")[2].partition("Indices")[0]

    assert "%" not in page("Elmis aenea") and "%" not in page("Elmis aenea", "Baetis", "Baetis")
    found = page(
        "Elmis aenea", "Baetis rhodani tauricus", "BAETIS RHODANI", "Baetis rhodani", "Perla"
    )
    assert (
        "sample of 4 of the 40" in found
        and "25.0%, with a 95% interval from 0.6% to 80.6%" in found
    )
    found = page("Elmis aenea", "Baetidae", "cannot tell", "Baetis rhodani", "Perla")
    assert "found 1 wrong. For 2 more" in found and "to 99.4%" in found


def test_the_archive_is_read_by_another_reader_and_names_stay_text(by_hand, rows_of, tmp_path):
    (tmp_path / "samples.csv").write_text(
        "sample;Date;Lat;lng;country code\nA;31/05/2026;-60,125;9;fi"
    )
    odd = "<script>\"&'</script>"
    quoted = odd.replace('"', '""')
    outcome = by_hand(
        f'specimen,label,determined_by,determined_on\n5,"{quoted}",=Ann,2.6.2026\n6,@x,,\n',
        *("--samples", tmp_path / "samples.csv", "--title", odd, "--licence", "CC0"),
    )
    assert "Samples with no date: B" in outcome.err and "Give --organisation." in outcome.err
    with DwCAReader(str(tmp_path / "out/darwin-core.zip")) as archive:
        [event] = list(archive)
        records = [{t.split("/")[-1]: v for t, v in row.data.items()} for row in event.extensions]
        assert archive.metadata.findtext("dataset/title") == odd
    said = {term.split("/")[-1]: value for term, value in event.data.items() if value}
    assert said == {
        "eventID": "A",
        "type": "Event",
        "eventDate": "2026-05-31",
        "countryCode": "FI",
        "decimalLatitude": "-60.125",
        "decimalLongitude": "9",
    }
    terms = "scientificName", "organismQuantity", "identifiedBy", "identificationVerificationStatus"
    assert [tuple(record[term] for term in terms) for record in records[:4]] == [
        (odd, "1", "=Ann", "ValidatedByHuman"),
        ("@x", "1", "", "ValidatedByHuman"),
        ("Baetidae", "1", "a harness model", "PredictedByMachine"),
        ("Baetis rhodani", "2", "a harness model", "PredictedByMachine"),
    ]
    assert len({record["occurrenceID"] for record in records}) == len(records) == 5
    assert records[0]["dateIdentified"] == "2026-06-02"
    assert page_text(tmp_path / "out").count(odd) >= 2
    assert "'@x" in rows_of(tmp_path / "out/matrix.csv")[0]


def test_an_ambiguous_date_is_named_and_not_guessed(by_hand, tmp_path):
    dated = "sample,specimen,label,date\nA,1,Elmis aenea,{}\n".format
    by_hand(predictions=dated("2026-05-01"))
    with zipfile.ZipFile(tmp_path / "out/darwin-core.zip") as archive:
        assert ElementTree.fromstring(archive.read("eml.xml")).find("dataset/contact") is not None
    assert by_hand(predictions=dated("01/05/2026")).refused("01/05/2026, which is unclear")


@pytest.fixture
def with_samples(by_hand, tmp_path):
    def report(text):
        (tmp_path / "samples.csv").write_text(text)
        return by_hand("specimen,label\n", "--samples", tmp_path / "samples.csv")

    return report


@pytest.mark.parametrize("day", ["2024-05-01/2024-05-14", "2024-05", "1998"])
def test_a_date_keeps_its_precision_and_a_missing_one_is_on_the_page(with_samples, tmp_path, day):
    assert with_samples(f"sample,date,lat,country code\nA,{day},NA,NA\nB,NA,,").status == 0
    with DwCAReader(str(tmp_path / "out/darwin-core.zip")) as archive:
        [event] = list(archive)
    assert list(filter(None, event.data.values())) == ["A", "Event", day, "NA"]
    assert "Samples with no date: B" in page_text(tmp_path / "out")


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("sample,date\nA,05/14/2024\nB,13/05/2024", "05/14/2024"),
        ("sample,date\nA,2924-05-14", "yet to come"),
        ("sample,date\nA,2024-05-14/2024-05-01", "ends before it starts"),
        ("sample,date\nA,2024-05-14\nA,2024-09-14", "2024-05-14, 2024-09-14"),
        ("sample,lat,east\nA,61,25", "east may be the other"),
        ("sample,fraction\nA,4-Jan", "fraction 4-Jan"),
        ("sample,fraction\nA,25", "fraction 25"),
        ("sample,percent sorted\nA,0.5", "percent sorted 0.5"),
        ("sample,date,grids picked\nA,2024,4", "grids picked"),
        ("sample,date,lat\nA,2024-05-14,61 15 N", "61 15 N"),
        ("sample,date,lat\nA,2024-05-14,161.2", "161.2"),
        ("sample,date\nA,2024-05-14\nb,2024-05-14", "b for the sample B"),
        ("sample,when\nA,2024-05-14", "no column such as date"),
    ],
)
def test_a_samples_fact_that_would_be_lost_is_refused(with_samples, text, phrase):
    assert with_samples(text).refused(phrase)


@pytest.mark.parametrize(("cells", "size"), [("1,250;61.5", "1250"), ("1,250;61,5", "1.25")])
def test_the_other_numbers_tell_thousands_in_a_samples_size(with_samples, tmp_path, cells, size):
    with_samples(f"sample;date;sample size;lat;lon\nA;2024-05-14;{cells};9")
    with zipfile.ZipFile(tmp_path / "out/darwin-core.zip") as archive:
        assert f"\t{size}\t" in archive.read("event.txt").decode()


def test_a_size_that_may_have_thousands_is_refused(by_hand, with_samples):
    assert with_samples("sample;date;sample size\nA;2024-05-14;1,250").refused("1.25 or 1250")
    listed = "specimen;label;date;sample size\n1;Elmis aenea;2024-05-14;1,250"
    assert by_hand(predictions=listed).refused("1.25 or 1250")


def test_reviewed_specimens_outlast_another_report(cli, names, tmp_path):
    (fixed := tmp_path / "fixed.csv").write_text("sample,specimen,label\nMill,000,Perla\n")
    command = ["report", names, "--output", tmp_path / "out"]
    assert cli(*command, "--corrections", fixed).status == 0
    assert cli(*command, "--corrections", fixed).status == 0
    kept = (tmp_path / "out/reviewed.csv").read_bytes()
    assert cli(*command).refused("a person's names for 000")
    (other := tmp_path / "autumn.csv").write_text(
        "path,specimen,label,sample\na.jpg,000,Perla,Mill"
    )
    assert cli("report", other, *command[2:], "--corrections", fixed).refused("other photographs")
    assert (tmp_path / "out/reviewed.csv").read_bytes() == kept


def test_no_edited_file_of_a_report_is_replaced(by_hand, tmp_path):
    assert by_hand().status == by_hand("specimen,label\n5,Perlidae").status == 0
    counts = (tmp_path / "out/counts.csv").read_text()
    (tmp_path / "out/matrix.csv").write_text("signed")
    assert by_hand().refused("matrix.csv", "unedited")
    assert (tmp_path / "out/counts.csv").read_text() == counts


def test_a_companion_adds_estimates_and_the_model_and_tells_edits(names, rows_of, tmp_path):
    first = next(row for row in rows_of(names) if row["status"] == "ok")
    names.write_text(names.read_text().replace(f",{first['label']},", ",Perla,", 1))
    with pytest.warns(harness.HarnessWarning, match="changed in names.csv"):
        harness.report(names, tmp_path / "out")
    counts = rows_of(tmp_path / "out/counts.csv")
    assert all(float(r["low"]) <= float(r["estimate"]) <= float(r["high"]) for r in counts)
    assert sum(int(row["count"]) for row in counts) == 11
    assert sum(float(row["estimate"]) for row in counts) == pytest.approx(11, abs=0.3)
    certain = {
        r["taxon"]: (r["low"], r["by_person"]) for r in counts if r["taxon"] in ("Perla", "error")
    }
    assert certain == {"Perla": ("1", "1"), "error": ("1", "0")}
    assert "larvae.model (llc" in page_text(tmp_path / "out")
    assert (tmp_path / "out/darwin-core.zip").is_file()


def test_a_damaged_companion_is_named(cli, names, tmp_path):
    companion = names.with_suffix(".details")
    companion.write_bytes(companion.read_bytes()[:-9])
    assert cli("report", names, "--output", tmp_path / "out").refused("names.details", "remove")


def test_a_taxons_name_stands_for_its_code_and_slips_are_refused(by_hand, rows_of, tmp_path):
    coded = "specimen,label\n1,cal\n2,cal\n3,cal\n4,hes\n"
    taxonomy = (
        "label,genus,order,tolerance\ncal,Calineuria,Plecoptera,2\nhes,Hesperoperla,Plecoptera,\n"
    )
    corrections = "specimen,label\n1,calineuria\n2,N/A\n3,hess\n"
    assert by_hand(corrections, predictions=coded, taxonomy=taxonomy).refused("hess is nearly hes")
    by_hand(corrections.replace("hess", "hes"), predictions=coded, taxonomy=taxonomy)
    named = [row["taxon"] for row in rows_of(tmp_path / "out/specimens.csv")]
    assert named == ["Calineuria", "Calineuria", "Hesperoperla", "Hesperoperla"]
    assert [row["classes"] for row in rows_of(tmp_path / "out/counts.csv")] == ["cal", "hes"]
    assert "index leaves out Hesperoperla," in page_text(tmp_path / "out")


def test_a_second_file_that_agrees_takes_nothing_away(by_hand, rows_of, tmp_path):
    (tmp_path / "again.csv").write_text("specimen,label\n3,Baetidae\n")
    signed = "specimen,label,determined_by,queue\n3,Baetidae,Ann,quality control\n"
    by_hand(signed, "--corrections", tmp_path / "again.csv")
    assert rows_of(tmp_path / "out/specimens.csv")[2]["determined_by"] == "Ann"


def test_renamed_samples_keep_their_estimates(names, rows_of, tmp_path):
    harness.report(names, tmp_path / "before")
    names.write_text(names.read_text().replace("Mill", "Mill Creek").replace(",00", ","))
    harness.report(names, tmp_path / "after")
    before, after = (rows_of(tmp_path / name / "counts.csv") for name in ("before", "after"))
    assert [row["estimate"] for row in before] == [row["estimate"] for row in after]


def test_rows_that_were_passed_removed_or_added_are_told(names, rows_of, tmp_path):
    header, _broken, first, _, *others = names.read_text().replace(",unknown,", ",ok,").splitlines()
    added = first.replace(".jpg,000,", ".png,extra,")
    names.write_text("\n".join([header, first, added, *others]))
    harness.report(names, tmp_path / "out")
    stone = next(r for r in rows_of(tmp_path / "out/specimens.csv") if r["specimen"] == "'=1+1")
    assert (stone["source"], stone["model_status"]) == ("person", "unknown")
    assert "rows have been removed: 1." in page_text(tmp_path / "out")
    assert {
        r["estimate"] for r in rows_of(tmp_path / "out/counts.csv") if r["sample"] == "Mill"
    } == {""}


def test_other_files_are_not_taken_for_predictions(cli, identified, tmp_path):
    (tmp_path / "fixed.csv").write_text("specimen,label,determined_by\n1,Perla,Ann\n")
    for file in (
        identified / "names-counts.csv",
        identified / "names.details",
        tmp_path / "fixed.csv",
    ):
        assert cli("report", file, "--output", tmp_path / "out").refused("Give th")


def save(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])


def test_another_batchs_answers_do_not_pass_for_a_persons(cli, names, rows_of, tmp_path):
    rows, command = rows_of(names), ["report", names, "--output", tmp_path / "out"]
    seen = [row for row in rows if row["label"]]
    ids = ("path", "specimen", "sample")
    pairs = zip(seen, [*seen[3:], *seen[:3]], strict=True)
    save(names, [other | {name: own[name] for name in ids} for own, other in pairs])
    assert cli(*command).refused("names.details was not written with")
    save(names, [{name: row[name] for name in ids} | {"label": "Perla"} for row in seen])
    assert cli(*command).refused("names.details was not written with")
    numbers = "confidence", "second_confidence", "third_confidence", "novelty"
    save(names, [row | {n: f"{float(row[n]):.2f}" for n in numbers if row[n]} for row in rows])
    assert cli(*command).status == 0
    assert {row["source"] for row in rows_of(tmp_path / "out/specimens.csv")} == {"model"}


def change_companion(names, change):
    path = names.with_suffix(".details")
    companion = Companion.read(path)
    specimens = [own | change(own) for own in companion.specimens]
    path.write_bytes(replace(companion, specimens=specimens).content())


def test_samples_that_a_spreadsheet_has_merged_are_refused(cli, names, rows_of, tmp_path):
    change_companion(names, lambda own: {"sample": "1.1" if "Mill" in own["sample"] else "1.10"})
    rows = [row | {"sample": "1.1", "specimen": n} for n, row in enumerate(rows_of(names))]
    save(names, rows)
    assert cli("report", names, "--output", tmp_path / "out").refused("1.1 and 1.10")


def test_a_batch_unlike_training_has_no_estimates(names, rows_of, tmp_path):
    change_companion(names, lambda own: {"is_in_odd_batch": True})
    harness.report(names, tmp_path / "out")
    assert {row["estimate"] for row in rows_of(tmp_path / "out/counts.csv")} == {""}
    assert "unlike the model's training images" in page_text(tmp_path / "out")


def test_errors_beyond_the_confidences_take_the_estimates_away(names, rows_of, tmp_path):
    sure = [row for row in rows_of(names) if row["status"] == "ok"]
    rows = [f"{row['sample']},{row['specimen']},Perla" for row in sure]
    (tmp_path / "fixed.csv").write_text("\n".join(["sample,specimen,label", *rows]))
    harness.report(names, tmp_path / "out", corrections=tmp_path / "fixed.csv")
    assert {row["estimate"] for row in rows_of(tmp_path / "out/counts.csv")} == {""}
    assert "more errors than the model's confidences allow" in page_text(tmp_path / "out")


def test_many_unknowns_take_the_estimates_away_unless_they_are_debris(names, rows_of, tmp_path):
    change_companion(names, lambda own: {"status": "unknown"} if own["sample"] == "Mill" else {})
    save(names, [r | {"status": "unknown"} if r["sample"] == "Mill" else r for r in rows_of(names)])
    harness.report(names, tmp_path / "out")
    assert "More specimens are unknown" in page_text(tmp_path / "out")
    rows = [f"Mill,{n:03},debris" for n in range(5)]
    (tmp_path / "fixed.csv").write_text("\n".join(["sample,specimen,label", *rows]))
    harness.report(names, tmp_path / "out", corrections=tmp_path / "fixed.csv")
    assert all(row["estimate"] for row in rows_of(tmp_path / "out/counts.csv"))


def occurrences(folder, *terms):
    with zipfile.ZipFile(folder / "darwin-core.zip") as archive:
        lines = archive.read("occurrence.txt").decode().splitlines()
    rows = csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
    return [tuple(row[term] for term in terms) for row in rows]


@pytest.mark.parametrize(
    "text",
    [
        "subsample fraction,sample size,sample size unit\nA,2024,0.25,0.5,square metre",
        "Sorted (%),Area (cm²),note\nA,2024,25,5000,",
        "fraction,area_m2,note\nA,2024,1/4,.5,",
        "Proportion of sample processed,area,date sorted\nA,2024,6 of 24,0.5 m²,6/20/2024",
        "split,area (sq m),subsample\nA,2024,¼,0.5,2",
    ],
)
def test_a_sorted_part_gives_abundance_and_density(with_samples, rows_of, tmp_path, text):
    assert with_samples(f"sample,date,{text}\nB,2024,NA,,").status == 0
    found = [
        (r["count"], r["abundance"], r["density"]) for r in rows_of(tmp_path / "out/counts.csv")
    ]
    assert (found[1], found[-1]) == (("2", "8.00", "16.00"), ("1", "", ""))
    assert occurrences(tmp_path / "out", "scientificName", "organismQuantity")[1] == (
        *("Baetis rhodani", "8"),
    )
    assert "not known how much of B was sorted" in page_text(tmp_path / "out")


def test_the_archive_has_plain_names_with_their_ranks_stages_and_doubts(by_hand, tmp_path):
    labels = (
        "Elmis larva",
        "elmis sp. (adult)",
        "Baetis cf. niger",
        "Baetis sp. 2",
        "x17",
        "exuviae",
    )
    taxonomy = "label,family,kingdom\nElmis,Elmidae,Animalia\nx17,Perlidae,Animalia\n"
    rows = "".join(f"{n},{label},2024\n" for n, label in enumerate(labels))
    by_hand(predictions=f"specimen,label,date\n{rows}", taxonomy=taxonomy)
    terms = "scientificName", "taxonRank", "lifeStage", "identificationQualifier", "kingdom"
    assert occurrences(tmp_path / "out", *terms) == [
        ("Baetis niger", "species", "", "cf. niger", ""),
        ("Baetis", "", "", "sp. 2", ""),
        ("Elmis", "", "adult", "", "Animalia"),
        ("Elmis", "", "larva", "", "Animalia"),
        ("Perlidae", "family", "", "", "Animalia"),
    ]
    assert "no samplingProtocol for any sample" in page_text(tmp_path / "out")


def test_the_same_animals_under_the_same_name_keep_their_id(by_hand, tmp_path):
    def ids(*rows):
        text = "\n".join(["specimen,label,determined_by,determined_on", *rows])
        by_hand(text, predictions="specimen,label,date\n1,Elmis,2024\n2,Elmis,2024\n3,Elmis,2024")
        return {
            n: own for own, n in occurrences(tmp_path / "out", "occurrenceID", "organismQuantity")
        }

    three, two = ids()["3"], ids("1,Elmis,Ann,")["2"]
    assert ids("1,Leuctra,Bob,2024-06-01")["2"] == two != three
    assert ids(*(f"{n},elmis sp.,Ann,2024-06-0{n}" for n in (1, 2, 3))) == {"3": three}


def test_non_target_taxa_are_counted_but_in_no_index(by_hand, rows_of, tmp_path):
    by_hand(taxonomy="label,order,NonTarget\nElmis,Coleoptera,TRUE\nPerlidae,Plecoptera,")
    assert indices(rows_of, tmp_path, "total", "percent_ept", "non_target")[1] == [
        "1",
        "100.0000",
        "1",
    ]
    assert rows_of(tmp_path / "out/counts.csv")[-2]["non_target"] == "True"


def test_a_later_decision_supersedes_and_a_programs_guess_is_none(by_hand, rows_of, tmp_path):
    ends = "category", "status", "person_name", "date"
    rows = [
        "2,Perla,validated,Bob,20240602",
        "2,Leuctra,validated,Ann,20240601",
        "3,Perla,dubious,,",
    ]
    by_hand("\n".join([",".join(["object_id", *(f"object_annotation_{e}" for e in ends)]), *rows]))
    found = [(r["taxon"], r["determined_by"]) for r in rows_of(tmp_path / "out/specimens.csv")]
    assert found[1:3] == [("Perla", "Bob"), ("Baetidae", "")]
    assert [row["stands"] for row in rows_of(tmp_path / "out/decisions.csv")] == ["False", "True"]


def test_every_conflict_is_named_at_once(by_hand, tmp_path):
    by_hand()
    for name in ("counts.csv", "report.html"):
        (tmp_path / "out" / name).write_text("signed")
    (tmp_path / "samples.csv").write_text("sample,date\nA,spring\nB,autumn")
    typed = (
        "specimen,label\n98,Perla\n99,Perla\n2,Beatis niger\n3,Leuctra Stephens\n4,Perla\n4,Elmis"
    )
    outcome = by_hand(typed, "--samples", tmp_path / "samples.csv")
    assert outcome.refused("9 things", "nearly Baetis", "a genus with its author", "autumn", "99")


def test_writing_again_does_not_drop_a_later_persons_decision(by_hand, tmp_path):
    earlier = "specimen,label,determined_by,determined_on\n2,Perla,Ann,2024-06-01\n"
    assert by_hand(earlier + "2,Leuctra,Bob,2024-06-02").status == 0
    assert by_hand(earlier).refused("a person's names for 2")


def test_a_name_for_either_of_two_taxa_adds_none_beside_them(by_hand, rows_of, tmp_path):
    rows = "A,1,Baetis rhodani/niger\nA,2,Baetis niger\nB,1,Baetis/Dinocras\nB,2,Elmis"
    by_hand(predictions=f"sample,specimen,label\n{rows}")
    assert indices(rows_of, tmp_path, "richness") == [["1"], ["2"]]


def test_a_stage_and_a_doubt_may_have_their_own_columns(by_hand, rows_of, tmp_path):
    by_hand("specimen,label,lifeStage,identificationQualifier\n2,Baetis rhodani,Adult,cf.")
    row = rows_of(tmp_path / "out/specimens.csv")[1]
    assert (row["life_stage"], row["qualifier"]) == ("adult", "cf. rhodani")


def test_other_columns_of_a_survey_are_not_taken_for_a_fraction(with_samples, tmp_path):
    headings = "sample,Datum,Lat (N),Long (W),percent sample shaded,minutes sorted,fraction"
    assert with_samples(f"{headings}\nA,14.05.2024,44.5,123.2,40,90,500").status == 0
    with zipfile.ZipFile(tmp_path / "out/darwin-core.zip") as archive:
        assert archive.read("event.txt").decode().splitlines()[1].split() == [
            *("A", "Event", "2024-05-14", "44.5", "-123.2")
        ]
