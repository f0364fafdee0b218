"""Copies of one picture never lie on both sides of a fold that the harness makes."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw

import harness
from harness.data.copies import find_copies
from harness.data.folds import SpecimenFolds
from harness.runs.plan import make_plan


def save_again(photo, target, scale=1.0, mode="RGB"):
    target.parent.mkdir(parents=True, exist_ok=True)
    with Image.open(photo) as image:
        size = round(image.width * scale), round(image.height * scale)
        image.convert(mode).resize(size, Image.Resampling.LANCZOS).save(target, quality=70)


def specimens_of(benchmark, *photos):
    paths = [sample.path for sample in benchmark.samples.items]
    return {int(benchmark.samples.specimens[paths.index(photo)]) for photo in photos}


@pytest.mark.parametrize(
    ("name", "scale", "mode"),
    [("a.jpg", 1, "RGB"), ("a.jpg", 0.45, "RGB"), ("a.png", 1.7, "RGB"), ("a.jpg", 1, "L")],
)
def test_a_copy_joins_the_specimen_of_its_original(lab, name, scale, mode):
    photo, copy = min(lab.rglob("*.jpg")), lab / "syn01/Syn01_99" / name
    save_again(photo, copy, scale, mode)
    benchmark = harness.load_benchmark(lab)
    assert len(specimens_of(benchmark, photo, copy)) == 1
    assert (len(benchmark.samples), benchmark.samples.n_specimens) == (37, 18)
    assert "which leaves 18 specimens of 19" in benchmark.layout


def test_many_copies_are_one_specimen_whatever_their_names(lab):
    photo = min(lab.rglob("*.jpg"))
    for number in range(12):
        save_again(photo, lab / f"syn01/Z{number}/a.jpg", 0.5 + number / 20)
    before = harness.load_benchmark(lab)
    for number in range(12):
        (lab / f"syn01/Z{number}").rename(lab / f"syn01/A{99 - number}")
    assert before.samples.n_specimens == 18
    assert harness.load_benchmark(lab).board_id == before.board_id


def test_an_identical_file_is_found_after_the_others_were_cached(lab):
    photo = min(lab.rglob("*.jpg"))
    harness.load_benchmark(lab)
    shutil.copytree(photo.parent, lab / "syn01/Syn01_99")
    assert harness.load_benchmark(lab).samples.n_specimens == 18


def test_a_picture_under_two_labels_stops_a_users_own_dataset(cli, lab):
    save_again(min(lab.rglob("*.jpg")), lab / "syn02/Syn02_99/a.jpg")
    assert cli("data folds", lab).refused("in the classes syn01 and syn02", "syn02/Syn02_99/a.jpg")


def test_a_users_split_that_a_copy_crosses_is_refused(cli, lab):
    photos = sorted(lab.rglob("*.jpg"))
    save_again(photos[0], lab / "again.jpg", 0.8)
    rows = [f"{p},{p.parents[1].name},{p.parent.name},{n // 2 % 2}" for n, p in enumerate(photos)]
    table, head = lab / "list.csv", ["path,label,specimen,fold", *rows]
    table.write_text("\n".join([*head, "again.jpg,syn01,Again,1"]))
    assert cli("data folds", table).refused("both sides of the given split", "again.jpg")
    table.write_text("\n".join([*head, "again.jpg,syn01,Again,0"]))
    assert harness.load_benchmark(table).samples.n_specimens == 18


def test_published_folds_stay_and_count_their_copies(own_larvae, load, tmp_path):
    photo = own_larvae / "images/syn01/set0/Syn01_1-specimen-i001-s000.jpg"
    copy = own_larvae / "images/syn01/set1/Copy-specimen.jpg"
    save_again(photo, copy, 0.8)
    published = load("demo", data=own_larvae)
    assert (published.crossing_copies, len(specimens_of(published, photo, copy))) == (2, 2)
    dealt = published.derived(range(37), SpecimenFolds(3))
    assert (dealt.crossing_copies, len(specimens_of(dealt, photo, copy))) == (0, 1)
    assert harness.train("majority", published, tmp_path / "model").validation["n_specimens"] == 18


def test_inner_folds_keep_copies_together_under_published_folds(own_larvae, load):
    photo = own_larvae / "images/syn01/set0/Syn01_1-specimen-i001-s000.jpg"
    save_again(photo, own_larvae / "images/syn01/set0/Copy-specimen.jpg", 0.8)
    save_again(photo, own_larvae / "images/syn02/set0/Misfiled-specimen.jpg", 0.7)
    published = load("demo", data=own_larvae)
    assert published.samples.n_specimens == 20
    plan = make_plan("majority", published)
    joined = []
    for number, fold in enumerate(published.folds):
        train, _ = harness.fold_views(published, number)
        given = plan.task(plan.runs[0], number).train
        assert len(train) == len(given) == len(fold.train)
        assert len({sample.specimen for sample in given}) == train.specimens.max() + 1
        joined.append(len(set(published.samples.specimens[fold.train])) - len(set(train.specimens)))
    assert sorted(joined) == [0, 1, 1]
    apart = make_plan("majority", replace(published, unjoined_copies=()))
    assert apart.runs[0].id != plan.runs[0].id


def test_faint_animals_on_one_plain_background_are_not_copies(tmp_path):
    """They differ from it in colour alone, and a scale bar outweighs them."""
    for number in range(12):
        image = Image.new("RGB", (128, 96), (90, 140, 240))
        draw, x = ImageDraw.Draw(image), 8 + 8 * number
        draw.rectangle((80, 84, 120, 88), "black")
        draw.line((x, 30, x + 14, 34), (170, 125, 110), 3)
        (tmp_path / "photos" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        image.save(tmp_path / "photos" / "ab"[number % 2] / f"{number}.png")
    samples = harness.load_benchmark(tmp_path / "photos", specimen="image").samples
    assert np.bincount(samples.specimens).tolist() == [1] * 12


def test_the_copies_of_flowers17(real_data):
    benchmark = harness.load_benchmark("flowers17", data=real_data("flowers17"))
    assert len(find_copies(benchmark.samples.items, harness.Workspace())) == 67
    assert benchmark.crossing_copies == 58
