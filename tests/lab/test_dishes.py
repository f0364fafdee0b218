"""From photographs of dishes to a report: boxes, sizes, the expert's changes and dry mass."""

import base64
import io
import json
import re
import shutil
import warnings

import numpy as np
import pytest
from PIL import Image

import harness

pytestmark = pytest.mark.filterwarnings("ignore::harness.HarnessWarning")
SETTINGS = {"step": 8, "class_size": 0}


@pytest.fixture(scope="module")
def made(dishes, tmp_path_factory):
    """A model of the dishes, two mixed dishes of four larvae, and its predictions for them."""
    folder = tmp_path_factory.mktemp("dishes")
    sizes = {"taxa": 2, "specimens": 8, "dishes": 2, "size": (1200, 1100)}
    batch = harness.write_synthetic(folder / "batch", mixed=True, **sizes)
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
        patch.setenv("HARNESS_HOME", str(folder / "home"))
        harness.train("local-nbnn", dishes, folder / "m.model", specimen="dish", settings=SETTINGS)
        harness.predict(folder / "m.model", batch, output=folder / "names.csv", pixels_per_mm=10)
    return folder


@pytest.fixture
def reported(made, tmp_path, rows_of):
    """Reports with these corrections, beside which every other animal is called syn01."""

    def report(*lines, table=made / "names.csv", **options):
        said = {line.split(",")[0] for line in lines}
        rest = [f"{r['specimen']},syn01" for r in rows_of(table) if r["specimen"] not in said]
        (tmp_path / "said.csv").write_text("\n".join(["specimen,label", *lines, *rest]))
        harness.report(table, tmp_path / "out", corrections=tmp_path / "said.csv", **options)
        return lambda name: rows_of(tmp_path / "out" / name)

    return report


def payload_of(page):
    text = re.search(r'id="payload"[^>]*>(.*?)</script>', page.read_text("utf-8"), re.DOTALL)
    return json.loads(text[1])


def test_each_animal_has_a_row_with_its_box_and_its_size(made, rows_of):
    rows = rows_of(made / "names.csv")
    assert [row["sample"] for row in rows] == ["sample-1"] * 4 + ["sample-2"] * 4
    assert [row["specimen"] for row in rows[:4]] == [f"sample-1.jpg#{n}" for n in (1, 2, 3, 4)]
    for drawn in json.loads((made / "batch/SYNTHETIC.json").read_text())["animals"]:
        boxes = [[int(row[name]) for name in ("x", "y", "width", "height")] for row in rows]
        row = rows[np.abs(np.subtract(boxes, drawn["box"])).sum(axis=1).argmin()]
        assert row["path"] == drawn["path"]
        assert float(row["length_mm"]) == pytest.approx(drawn["length_px"] / 10, rel=0.1)
        assert float(row["area_mm2"]) == pytest.approx(int(row["area_px"]) / 100, abs=0.01)


def test_a_box_is_in_the_upright_pixels_of_a_large_turned_photograph(made, tmp_path):
    photo = Image.open(made / "batch/sample-1.jpg")
    tags = Image.Exif()
    tags[274] = 6
    photo.resize((4800, 4400)).rotate(90, expand=True).save(
        tmp_path / "a.jpg", exif=tags, dpi=(9, 9)
    )
    small, large = (
        harness.predict(made / "m.model", each) for each in (photo.filename, tmp_path / "a.jpg")
    )
    for one, other in zip(small, large, strict=True):
        assert np.allclose([other.x, other.y], [4 * one.x, 4 * one.y], atol=30)
        assert other.length_px == pytest.approx(4 * one.length_px, rel=0.06)
        assert (other.sample, other.length_mm) == ("a", None)


def test_a_folder_or_a_table_gives_the_sample_and_the_scale(cli, made, tmp_path):
    shutil.copytree(made / "batch", tmp_path / "in/Mill")
    assert {row.sample for row in harness.predict(made / "m.model", tmp_path / "in")} == {"Mill"}
    lines = ["path;Pixels-per-mm", "Mill/sample-1.jpg;12,5", "Mill/sample-2.jpg;"]
    (table := tmp_path / "in/list.csv").write_text("\n".join(lines))
    first, *_, last = harness.predict(made / "m.model", table)
    assert (first.sample, last.length_mm) == ("Mill/sample-1", None)
    assert first.length_mm == pytest.approx(first.length_px / 12.5, abs=0.01)
    assert cli("predict --pixels-per-mm 9", made / "m.model", table).refused("12.5 pixels per mm")
    assert cli("predict --pixels-per-mm 0", made / "m.model", table).refused("above 0")


def test_an_empty_dish_has_a_row_and_a_place_on_the_page(made, tmp_path, reported):
    Image.fromarray(np.uint8(np.indices((600, 800))[1] / 80 + 220)).save(tmp_path / "bare.png")
    [row] = harness.predict(made / "m.model", tmp_path / "bare.png", output=tmp_path / "a.csv")
    assert (row.status, row.note) == ("error", "No animal was found in the dish.")
    harness.review(tmp_path / "a.csv", tmp_path / "page.html")
    assert [dish["size"] for dish in payload_of(tmp_path / "page.html")["dishes"]] == [[800, 600]]
    read = reported("bare.png,debris", "bare.png#9x9+5+5,Perla", table=tmp_path / "a.csv")
    assert [(row["total"], row["richness"]) for row in read("indices.csv")] == [("1", "1")]


def test_a_single_animal_is_measured_in_its_photographs_own_pixels(identified, tmp_path):
    y, x = np.ogrid[:900, :1200]
    views = []
    for half in (200, 300):
        body = ((x - 600) / half) ** 2 + ((y - 450) / 70) ** 2 < 1
        pixels = np.where(body[..., None], [150, 100, 50], [80, 135, 240]).astype(np.uint8)
        views.append(harness.Sample("", specimen="a", pixels=pixels, pixels_per_mm=100))
    [row] = harness.load_model(identified / "larvae.model").predict(views)
    assert (row.length_mm, row.area_px) == pytest.approx((6, np.pi * 300 * 70), rel=0.04)
    assert row.x is None


def test_the_counts_follow_a_rejected_box_and_an_added_animal(reported, tmp_path):
    read = reported("sample-1.jpg#2,debris", "sample-2.jpg#50x40+300+200,syn02")
    counts = [(row["sample"], row["taxon"], row["count"]) for row in read("counts.csv")]
    assert counts == [
        ("sample-1", "syn01", "3"),
        ("sample-2", "syn01", "4"),
        ("sample-2", "syn02", "1"),
    ]
    assert (len(read("decisions.csv")), len(read("reviewed.csv"))) == (9, 7)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["sample-9.jpg#50x40+300+200,syn02"], "no such dish"),
        (["sample-1.jpg#50x40+1190+200,syn02"], "outside sample-1.jpg"),
        (["sample-1.jpg#50x40+30+20,syn02", "sample-1.jpg#48x42+33+20,syn02"], "same place"),
    ],
)
def test_an_added_animal_needs_a_place_of_its_own_in_a_dish(reported, lines, cause):
    with pytest.raises(harness.HarnessError, match=cause):
        reported(*lines)


def test_a_box_around_a_found_animal_counts_only_in_its_place(made, reported, rows_of):
    row = rows_of(made / "names.csv")[0]
    x, y, width, height = (int(row[name]) for name in ("x", "y", "width", "height"))
    added = f"sample-1.jpg#{width + 30}x{height + 30}+{x - 15}+{y - 15},syn02"
    with pytest.raises(harness.HarnessError, match="#1 had been found"):
        reported(added)
    assert reported(added, "sample-1.jpg#1,debris")("indices.csv")[0]["total"] == "4"


def test_a_copy_of_a_dish_is_not_counted_unseen(made, tmp_path):
    shutil.copytree(made / "batch", tmp_path / "in")
    Image.open(made / "batch/sample-1.jpg").save(tmp_path / "in/sample-3.jpg", quality=80)
    copied = [r for r in harness.predict(made / "m.model", tmp_path / "in") if "a copy" in r.note]
    assert [(row.path, row.status != "ok") for row in copied] == [("sample-3.jpg", True)] * 4


def test_a_dishs_name_on_the_page_has_no_private_path(made, tmp_path, reported):
    (table := tmp_path / "list.csv").write_text(f"path\n{made / 'batch/sample-1.jpg'}")
    harness.predict(made / "m.model", table, output=tmp_path / "a.csv")
    harness.review(tmp_path / "a.csv", tmp_path / "page.html")
    assert str(made) not in (tmp_path / "page.html").read_text("utf-8")
    read = reported("sample-1.jpg#9x9+5+5,Perla", table=tmp_path / "a.csv")
    assert read("indices.csv")[0]["total"] == "5"


def test_a_specimen_column_needs_a_word_on_what_the_photographs_are(cli, made, tmp_path):
    (table := tmp_path / "list.csv").write_text(f"path,specimen\n{made / 'batch/sample-1.jpg'},a")
    assert cli("predict", made / "m.model", table).refused("call it sample")
    assert [row.x for row in harness.predict(made / "m.model", table, specimen="image")] == [None]


def test_a_length_or_a_scale_that_the_photograph_denies_is_refused(made, reported, tmp_path):
    (table := tmp_path / "list.csv").write_text(f"path,px/mm\n{made / 'batch/sample-1.jpg'},10")
    first, *_ = harness.predict(made / "m.model", table, output=(names := tmp_path / "a.csv"))
    text, length = names.read_text("utf-8"), f"{first.length_mm:.4f}"
    for old, new, cause in [(length, "950", "photograph gives"), (",10\n", ",20\n", "with 10")]:
        names.write_text(text.replace(old, new), "utf-8")
        with pytest.raises(harness.HarnessError, match=cause):
            reported(table=names)


def test_a_decision_about_one_box_does_not_pass_to_another(made, tmp_path, reported):
    reported("sample-1.jpg#2,debris")
    other = "contrast,smallest=0.055"  # it passes over the smaller larvae, so the numbers move
    rows = harness.predict(
        made / "m.model", made / "batch", finder=other, output=tmp_path / "b.csv"
    )
    assert 0 < len(rows) < 8
    with pytest.raises(harness.HarnessError, match=r"another batch|not in b.csv"):
        harness.report(
            tmp_path / "b.csv", tmp_path / "b", corrections=tmp_path / "out/decisions.csv"
        )


def test_dry_mass_is_inherited_and_its_share_is_given(made, reported, rows_of, tmp_path):
    lines = ["label;family;a;b", "Perlidae;;0,01;2,5", "Perla;Perlidae;;", "syn01;family01;0,002;3"]
    (taxonomy := tmp_path / "taxa.csv").write_text("\n".join(lines))
    (tmp_path / "samples.csv").write_text("sample,area (m2),fraction\nsample-1,0.5,1/4")
    said = "sample-1.jpg#1,Perla", "sample-1.jpg#2,Leuctra", "sample-1.jpg#3,debris"
    read = reported(*said, taxonomy=taxonomy, samples=tmp_path / "samples.csv")
    lengths = [float(row["length_mm"]) for row in rows_of(made / "names.csv")]
    masses = [0.01 * lengths[0] ** 2.5, 0.002 * lengths[3] ** 3]
    by_taxon = [row["dry_mass"] for row in read("counts.csv") if row["sample"] == "sample-1"]
    assert [float(each or 0) for each in by_taxon] == pytest.approx([0, *masses], rel=1e-3)
    whole = [float(read("indices.csv")[0][n]) for n in ("dry_mass", "dry_mass_share", "biomass")]
    assert whole == pytest.approx([sum(masses), 2 / 3, 8 * sum(masses)], rel=1e-3)
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "leaves out Leuctra" in page
    assert "known for 85.7% of the named" in page
    taxonomy.write_text("label,stage,a,b\nsyn01,larva,0.002,3")
    assert reported(taxonomy=taxonomy)("indices.csv")[0]["dry_mass_share"].startswith("1")
    taxonomy.write_text("label,a,b\nsyn01,-5.2,2.7")
    with pytest.raises(harness.HarnessError, match="not its logarithm"):
        reported(taxonomy=taxonomy)


def test_reviewed_animals_are_trained_on_as_the_model_saw_them(
    cli, made, dishes, reported, tmp_path
):
    reported("sample-1.jpg#1,syn02")
    add = tmp_path / "out/reviewed.csv"
    model = harness.train("majority", dishes, tmp_path / "m", specimen="dish", add=[add])
    assert model.training["specimens"] == [15 + 7, 15 + 1]
    twice = harness.train("majority", dishes, tmp_path / "m2", specimen="dish", add=[add, add])
    assert twice.training["specimens"] == model.training["specimens"]
    add.write_text(add.read_text("utf-8").replace("iVBOR", "iVBOX"), "utf-8")
    command = "train --method majority --specimen dish --output", tmp_path / "n", "--add", add
    assert cli(*command, "--dataset", dishes).refused("damaged animal outline")


def test_the_page_of_suspects_shows_and_corrects_one_animal(cli, dishes, tmp_path):
    [run] = harness.evaluate("majority", dishes, specimen="dish")
    assert cli("suspects --output", tmp_path / "s.html", "--data", dishes, run.id).status == 0
    case = payload_of(tmp_path / "s.html")["cases"][0]
    (tmp_path / "c.csv").write_text(f"specimen,label,picture\nmoved,debris,{case['picture']}")
    options = {"specimen": "dish", "corrections": [tmp_path / "c.csv"]}
    assert (
        sum(harness.train("majority", dishes, tmp_path / "m", **options).training["specimens"])
        == 29
    )


def test_the_likest_example_of_a_training_animal_is_itself(made, dishes):
    model = harness.load_model(made / "m.model")
    for row in harness.predict(model.path, dishes / "syn02/dish-1.jpg"):
        likest = model.examples["syn02"][row.likes["syn02"][0]]
        assert likest.tobytes() == harness.data.contents.jpeg(row.views[0], 256).tobytes()


def test_the_page_needs_the_same_model_for_its_maps(cli, made, identified, tmp_path):
    model = shutil.copy(made / "m.model", tmp_path / "m.model")
    harness.predict(model, made / "batch", output=tmp_path / "a.csv")
    shutil.copy(identified / "larvae.model", model)
    command = "review --output", (page := tmp_path / "page.html"), tmp_path / "a.csv"
    assert "Give --model" in cli(*command).err
    assert payload_of(page)["cases"][0]["shown"][0]["reasons"] == []
    assert cli(*command, "--model", model).refused("do not say that m.model wrote them")
    assert cli(*command, "--model", made / "m.model").status == 0
    reasons = payload_of(page)["cases"][0]["shown"][0]["reasons"]
    assert Image.open(io.BytesIO(base64.b64decode(reasons[-1]))).size == (64, 64)


def test_an_expert_rejects_a_box_and_adds_an_animal(blank_tab, made, rows_of, tmp_path):
    tab, table = blank_tab, made / "names.csv"
    harness.review(table, tmp_path / "page.html", check=0)
    tab.open(tmp_path / "page.html")
    if not tab.count("#plate svg"):
        tab.click("#dish")
    tab.choose("#which", "0")

    def on_screen(x, y):
        matrix = "document.querySelector('#plate svg').getScreenCTM()"
        point = f"new DOMPoint({x}, {y}).matrixTransform({matrix})"
        return tab.run(f"(at => [at.x, at.y].map(Math.round))({point})")

    x, y, width, height = (int(rows_of(table)[1][name]) for name in ("x", "y", "width", "height"))
    tab.drag(*[on_screen(x + width / 2, y + height / 2)] * 2)
    assert tab.text("#picked").startswith("sample-1.jpg#2")
    tab.drag(on_screen(x - 9, y - 9), on_screen(x + width + 9, y + height + 9))
    assert "counts already" in tab.text("#last")
    tab.click("#debris")
    for left in (20, 120):
        tab.drag(on_screen(left, 20), on_screen(left + 60, 100))
    tab.click("#undo")
    assert tab.text("#tally") == "Animals: 4. Rejected: 1. Added: 1."
    tab.drag(*[on_screen(50, 50)] * 2)
    tab.type("Perla")
    tab.drag(*[on_screen(5, 5)] * 2)  # in place of Enter
    tab.reload()
    saved = tab.save(tmp_path / "saved.csv")
    tab.forget("localStorage")
    tab.upload(saved)
    tab.soon(lambda: "loaded from" in tab.text("#last"))
    assert tab.save(tmp_path / "again.csv").read_text() == saved.read_text()
    harness.report(table, tmp_path / "out", corrections=saved)
    decided = [row for row in rows_of(tmp_path / "out/specimens.csv") if row["source"] == "person"]
    assert [(row["sample"], row["taxon"]) for row in decided] == [
        ("sample-1", "debris"),
        ("sample-1", "Perla"),
    ]


def test_one_key_lays_each_candidates_map_over_the_picture(blank_tab, made, tmp_path):
    harness.review(made / "names.csv", tmp_path / "page.html")
    blank_tab.open(tmp_path / "page.html")
    shown = []
    for _ in range(3):
        blank_tab.type("w")
        shown.append(re.findall(r"spoke for (\w+)", blank_tab.text("#about")))
        assert blank_tab.count("img.reason") == len(shown[-1])
    assert (sorted(shown[0] + shown[1]), shown[2]) == (["syn01", "syn02"], [])
    blank_tab.type("\nWormaldia\n")
    assert "is Wormaldia" in blank_tab.text("#last")
