"""The Darwin Core archive, and the facts of each sample that go into it."""

import csv
import zipfile
from xml.etree import ElementTree

import pytest
from dwca.read import DwCAReader
from small_survey import page_text

pytestmark = pytest.mark.filterwarnings("ignore::harness.HarnessWarning")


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


def test_other_columns_of_a_survey_are_not_taken_for_a_fraction(with_samples, tmp_path):
    headings = "sample,Datum,Lat (N),Long (W),percent sample shaded,minutes sorted,fraction"
    assert with_samples(f"{headings}\nA,14.05.2024,44.5,123.2,40,90,500").status == 0
    with zipfile.ZipFile(tmp_path / "out/darwin-core.zip") as archive:
        assert archive.read("event.txt").decode().splitlines()[1].split() == [
            *("A", "Event", "2024-05-14", "44.5", "-123.2")
        ]
