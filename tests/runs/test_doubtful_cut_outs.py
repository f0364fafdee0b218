"""Doubtful cut-outs are named by `data check`, `run`, `predict` and `data preview`."""

import warnings

import numpy as np
import pytest
from PIL import Image, ImageDraw

import harness
from harness.features.preparing import Preparer

SEVERAL, FURNITURE = ["b/4.png", "b/5.png"], ["a/4.png"]


def vignette(seed, animals=1, size=25):
    """Grey animals with legs on white, above the scale bar that every vignette has."""
    random, image = np.random.default_rng(seed), Image.new("L", (220, 200), 255)
    pen = ImageDraw.Draw(image)
    pen.rectangle((12, 184, 110, 187), fill=0)
    pen.text((12, 170), "2 mm", fill=0)
    for x, y in [(70, 60), (160, 115)][:animals]:
        a, b = random.integers(size // 2, size, 2)
        pen.ellipse((x - a, y - b, x + a, y + b), fill=int(random.integers(110, 180)))
        for foot in random.integers(-size - 6, size + 6, (5, 2)) + np.array([x, y]):
            pen.line((x, y, *foot.tolist()), fill=130)
    return image


@pytest.fixture
def photos(tmp_path):
    for seed, name in enumerate(f"{label}/{n}.png" for label in "ab" for n in range(6)):
        (tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        animals = 2 if name in SEVERAL else 0 if name in FURNITURE else 1
        vignette(seed, animals).save(tmp_path / "photos" / name)
    return tmp_path / "photos"


def told(function, *arguments, **options):
    """The function's result, and its warnings of cut-outs."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = function(*arguments, **options)
    return result, [text for text in (str(each.message) for each in caught) if "cut out" in text]


def test_the_check_names_them_unless_whole_images_are_used(photos):
    problems = harness.check_dataset(photos, specimen="image").problems
    assert [(p.kind, p.files) for p in problems] == [
        ("doubtful cut-out", SEVERAL),
        ("doubtful cut-out", FURNITURE),
    ]
    assert not harness.check_dataset(photos, specimen="image", protocol="whole-image").problems


def test_a_given_mask_settles_the_doubt(photos):
    mask = Image.new("L", (220, 200))
    ImageDraw.Draw(mask).ellipse((50, 40, 90, 80), fill=255)
    mask.save(photos / "b/4.seg.png")
    problems = harness.check_dataset(photos, specimen="image").problems
    assert [p.files for p in problems if p.kind == "doubtful cut-out"] == [["b/5.png"], FURNITURE]


def test_flaws_are_remembered_without_the_files(photos):
    benchmark = harness.load_benchmark(photos, specimen="image")
    samples, preparer = benchmark.samples.items, Preparer(benchmark.extraction, harness.Workspace())
    assert preparer.known_flaws(samples) == {}
    flaws = preparer.flaws(samples)
    expected = {photos / "a/4.png": "furniture"} | {photos / n: "several" for n in SEVERAL}
    assert {sample.path: flaw for sample, flaw in flaws.items()} == expected
    photos.rename(photos.with_name("moved"))
    for _ in range(2):  # from each mask's entry, and then from the entry of the whole set
        assert preparer.known_flaws(samples) == flaws
    assert preparer.flaws(samples) == flaws


def test_runs_and_predictions_name_them_once_also_from_the_cache(photos, tmp_path):
    options = {"specimen": "image", "settings": {"words": 8, "step": 8}, "jobs": 1}
    model, trained = told(harness.train, "bow", photos, tmp_path / "own.model", **options)
    assert len(trained) == 2
    assert "Files (2): b/4.png, b/5.png." in trained[0]
    assert "Files (1): a/4.png." in trained[1]
    [run], repeated = told(harness.evaluate, "bow", photos, **options)
    assert run.cached
    assert repeated == trained

    rows, predicted = told(harness.predict, model.path, photos, jobs=1)
    notes = {row.path: row.note.removeprefix("The model was trained on it.") for row in rows}
    assert {path: note.strip() for path, note in notes.items() if note} == {
        "a/4.png": "Doubtful cut-out: only a scale bar or a label was found.",
        "b/4.png": "Doubtful cut-out: several objects in the frame.",
        "b/5.png": "Doubtful cut-out: several objects in the frame.",
    }
    assert len(predicted) == 2
    assert "preview" not in predicted[0]


def test_the_preview_shows_them_first_and_says_why(photos, tmp_path):
    benchmark, sheet = harness.load_benchmark(photos, specimen="image"), tmp_path / "sheet.svg"
    harness.preview(benchmark, sheet, count=4, settings={"detectors": ["grid"]})
    text = sheet.read_text("utf-8")
    assert text.count("Doubtful: several objects") == 2
    assert text.count("Doubtful: only a scale bar") == text.count("as methods see it") == 1
    assert text.rindex("Doubtful") < text.index("as methods see it")


def test_small_animals_that_share_a_scale_bar_are_not_copies_but_a_copy_is(tmp_path):
    for label in "ab":
        (tmp_path / "small" / label).mkdir(parents=True)
    for seed in range(30):
        vignette(seed, size=9).save(tmp_path / "small" / "ab"[seed % 2] / f"{seed}.png")
    vignette(0, size=9).resize((165, 150)).save(tmp_path / "small/b/again.jpg", quality=70)
    audit = harness.check_dataset(tmp_path / "small", specimen="image", protocol="whole-image")
    assert [(p.kind, p.files) for p in audit.problems] == [
        ("near duplicate", ["a/0.png", "b/again.jpg"])
    ]
