import csv
import math
from dataclasses import replace

import pytest
from small_survey import BY_HAND, TAXONOMY, page_text

import harness
from harness.errors import Conflicts
from harness.lab.record import open_record
from harness.models.prediction_files import Companion

pytestmark = pytest.mark.filterwarnings("ignore::harness.HarnessWarning")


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
