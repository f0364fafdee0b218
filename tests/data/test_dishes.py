"""Dishes as a dataset: each animal is a specimen, and each dish stays whole."""

import itertools
import json
import shutil

import numpy as np
import pytest
from PIL import Image

import harness
from harness.data.contents import read_sample

FINDER = """
import numpy as np, harness
from harness import vision

@harness.stage("finder", pretrained=True)
def squares(pixels, *, count: int = 2):
    return [vision.Animal(np.ones((40, 50), bool), 300 + 100 * n, 400) for n in range(count)]

@harness.stage("finder")
def wrong(pixels):
    return [pixels]

@harness.hookimpl
def provide_stages(): return [squares, wrong]
"""


@pytest.fixture
def own(dishes, tmp_path):
    return shutil.copytree(dishes, tmp_path / "dishes")


def test_each_animal_is_a_specimen_with_its_box_its_length_and_its_dishs_label(dishes):
    benchmark = harness.load_benchmark(dishes, specimen="dish")
    assert (benchmark.samples.n_specimens, benchmark.copy) == (30, "synthetic")
    for drawn in json.loads((dishes / "SYNTHETIC.json").read_text())["animals"]:
        in_dish = (each for each in benchmark.samples.items if each.lot == drawn["path"])
        [found] = [each for each in in_dish if np.allclose(each.region, drawn["box"], atol=12)]
        assert found.label == drawn["label"]
        assert found.outline.length == pytest.approx(drawn["length_px"], rel=0.1)


def test_no_fold_parts_a_dish_and_the_order_of_scoring_does_not_give_it_away(dishes):
    benchmark = harness.load_benchmark(dishes, specimen="dish")
    for number, fold in enumerate(benchmark.folds):
        trained, tested = (
            {s.path for s in benchmark.samples.at(r)} for r in (fold.train, fold.test)
        )
        assert (len(trained), len(tested), trained & tested) == (4, 2, set())
        assert np.bincount(harness.fold_views(benchmark, number)[0].specimens).tolist() == [5] * 4
    order = [sample.path for sample in benchmark.unseen(np.arange(30))]
    assert sum(one != other for one, other in itertools.pairwise(order)) > 15


def test_the_animals_of_a_taxons_only_training_dish_can_be_held_out(own):
    (own / "syn02/dish-3.jpg").unlink()
    with pytest.warns(harness.HarnessWarning, match="fewer than 3 dishes"):
        benchmark = harness.load_benchmark(own, specimen="dish")
    views = [harness.fold_views(benchmark, number)[0] for number in range(3)]
    assert sorted(len(set(each.specimens[each.labels == 1])) for each in views) == [2, 5, 5]


def test_a_method_sees_an_animal_without_its_neighbours(tmp_path):
    pixels = np.full((600, 800, 3), 230, np.uint8)
    y, x = np.ogrid[:600, :800]
    for top, colour in ((280, (160, 40, 30)), (312, (60, 110, 20))):
        pixels[((x - 400) / 50) ** 2 + ((y - top) / 10) ** 2 < 1] = colour
    for number in range(4):
        (path := tmp_path / f"in/{number % 2}/{number}.png").parent.mkdir(
            parents=True, exist_ok=True
        )
        Image.fromarray(np.roll(pixels, 60 * number, axis=1)).save(path)
    with pytest.warns(harness.HarnessWarning, match="fewer than 3 dishes"):
        samples = harness.load_benchmark(tmp_path / "in", specimen="dish").samples.items
    for sample in samples:
        red, green, _ = read_sample(sample).astype(int).transpose(2, 0, 1)
        is_red = sample.specimen.endswith("#1")
        assert ((red > green + 20).any(), (green > red + 20).any()) == (is_red, not is_red)


def test_names_and_places_do_not_change_the_board(dishes, own):
    (own / "syn01/dish-1.jpg").rename(own / "syn01/zzz.jpg")
    rows = [f"{path.relative_to(own)},{path.parent.name}" for path in own.rglob("*.jpg")]
    (own / "list.csv").write_text("\n".join(["path,label", *rows]))
    places = dishes, own, own / "list.csv"
    assert len({harness.load_benchmark(each, specimen="dish").board_id for each in places}) == 1


def test_one_dish_of_each_taxon_and_a_copied_dish_are_refused(cli, own):
    Image.open(own / "syn01/dish-1.jpg").save(own / "syn01/again.jpg", quality=80)
    command = "run --method majority --specimen dish --dataset"
    assert cli(command, own).refused("show one dish", "again.jpg")
    (own / "syn03").mkdir()
    (own / "syn01/dish-2.jpg").rename(own / "syn03/dish-1.jpg")
    others = "--exclude", "again.jpg", "--exclude", "dish-[23].jpg"
    assert cli(command, own, *others).refused("only one dish of syn01, syn02, syn03")


def test_check_names_crowded_and_empty_dishes_and_a_run_refuses_the_crowded(cli, own, write_image):
    noise = np.random.default_rng(0).integers(256, size=(60, 80, 3), dtype=np.uint8)
    Image.fromarray(noise).resize((800, 600), Image.Resampling.NEAREST).save(own / "syn01/full.png")
    Image.fromarray(np.uint8(np.indices((600, 800))[1] / 80 + 220)).save(own / "syn02/bare.png")
    audit = cli("data check --specimen dish --json", own).json
    assert (audit["n_specimens"], audit["classes"]["syn01"]["specimens"]) == (30, 15)
    problems = (each for each in audit["problems"] if each["kind"] != "doubtful animals")
    assert {(each["kind"], *each["files"]) for each in problems} == {
        ("cannot be counted", "syn01/full.png"),
        ("empty dish", "syn02/bare.png"),
    }
    outcome = cli("run --method majority --specimen dish --dataset", own)
    assert outcome.refused("syn01/full.png: It is too crowded", "--exclude")


def test_a_plugin_brings_a_finder(cli, dishes, tmp_path):
    (plugin := tmp_path / "finders.py").write_text(FINDER)
    command = f"run --method majority --dataset {dishes} --specimen dish --plugin {plugin} --finder"
    assert cli(command, "squares,count=3").status == 0
    [run] = harness.Store().runs()
    assert (len(run.board.labels), run.board.region(0)[1:]) == (18, (400, 50, 40))
    assert (run.spec.marks, run.spec.options["finder"]) == (["pretrained"], "squares,count=3")
    assert cli(command, "wrong").refused("must return a list of vision.Animal", "finders.py")
    assert cli(command, "smalest=0.01").refused("Did you mean smallest")
    assert cli("data check --specimen image --finder contrast", dishes).refused("--specimen dish")


def test_scores_from_elsewhere_name_an_animal_by_its_box(cli, dishes, tmp_path):
    header, *rows = cli("data folds --specimen dish", dishes).out.splitlines()
    scored = [
        f"{row},{int('syn01' in row)},{int('syn02' in row)}" for row in rows if row.endswith("test")
    ]
    (table := tmp_path / "scores.csv").write_text("\n".join([f"{header},syn01,syn02", *scored]))
    assert ".jpg#xywh=" in rows[0]
    assert (
        cli("results import-scores --name mine --specimen dish --dataset", dishes, table).status
        == 0
    )
    assert harness.Store().runs()[0].score() == 1


def test_the_preview_draws_the_dishes(cli, dishes, tmp_path):
    command = "data preview --specimen dish --count 2 --set detectors=grid --output"
    assert cli(command, tmp_path / "sheet.svg", dishes).status == 0
    assert (tmp_path / "sheet.svg").read_text("utf-8").count(".jpg: 5 animals") == 2
