"""A model is read once, and answers in this process."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import harness
from harness import Sample

pytestmark = pytest.mark.filterwarnings("ignore:The model was trained on")
SETTINGS = {"words": 32, "step": 8, "masks": "segment", "C": 10}


@pytest.fixture(scope="module")
def path(larvae, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARNESS_HOME", str(folder))
        return harness.train("llc", "demo", folder / "a.model", data=larvae, settings=SETTINGS).path


@pytest.fixture
def photos(larvae):
    """One of each taxon, in an order that is not that of their names."""
    return [
        min((larvae / "images" / taxon).rglob("*.jpg")) for taxon in ("syn03", "syn01", "syn02")
    ]


def pixels(photo):
    return np.asarray(Image.open(photo))


def answers(rows):
    return [(row.label, row.status, pytest.approx(row.confidence, abs=1e-6)) for row in rows]


def test_paths_arrays_and_the_command_give_the_same_answers(path, photos):
    model = harness.load_model(path)
    expected = answers(model.predict(photos))
    assert [label for label, *_ in expected] == ["syn03", "syn01", "syn02"]
    assert answers(model.predict([pixels(photos[0]), str(photos[1]), photos[2]])) == expected
    assert answers(model.predict([pixels(photo) / 255 for photo in photos])) == expected
    assert answers(model.predict(pixels(photos[1]))) == expected[1:2]
    assert answers(harness.predict(path, photos[2])) == expected[2:]
    assert model.predict([]) == []


@pytest.mark.real_workers
def test_it_starts_no_process_and_writes_no_file(path, photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(subprocess, "Popen", None)
    rows = harness.load_model(path).predict([photos[0], pixels(photos[1])])
    assert [row.label for row in rows] == ["syn03", "syn01"]
    assert list(tmp_path.iterdir()) == []  # the home is in there too


def test_a_file_that_is_replaced_changes_no_answer(path, photos, larvae, tmp_path):
    expected = answers(harness.load_model(path).predict(photos))
    own = shutil.copy(path, tmp_path / "own.model")
    other = harness.train("majority", "demo", tmp_path / "other.model", data=larvae).path
    model = harness.load_model(own)

    def replace(*progress):
        shutil.copy(other, own)

    batch = tmp_path / "batch"
    batch.mkdir()
    for number, photo in enumerate(photos):
        shutil.copy(photo, batch / f"{number}.jpg")
    assert answers(harness.predict(own, batch, specimen="image", report=replace)) == expected
    assert harness.load_model(own).method == "majority"
    assert answers(model.predict(photos)) == expected


def test_a_region_of_a_file_is_answered_as_its_pixels_are(path, photos, tmp_path):
    model, (first, second) = harness.load_model(path), map(pixels, photos[:2])
    Image.fromarray(np.hstack([first, second])).save(dish := tmp_path / "dish.png")
    height, width = first.shape[:2]
    animals = [Sample(dish, region=(x, 0, width, height)) for x in (0, width)]
    assert answers(model.predict(animals)) == answers(model.predict([first, second]))
    with pytest.raises(harness.HarnessError, match=r"not within .*dish.png, which is 640x240"):
        model.predict([Sample(dish, region=(width + 1, 0, width, height))])


@pytest.mark.filterwarnings("ignore:Several objects")
def test_a_second_animal_in_the_frame_needs_review(path, photos):
    model, one = replace(harness.load_model(path), unknown_share=0), pixels(photos[1])
    alone, pair = model.predict([one, np.vstack([one, one[::-1]])])
    assert (alone.status, pair.status) == ("ok", "needs review")
    assert "several objects" in pair.note


def test_an_edited_plugin_gives_no_ok(plugin_file, write_colours, tmp_path):
    plugin = plugin_file(
        fit="self.signs_ = np.eye(3)[::-1]",
        scores="return [images.pixels(i).mean((0, 1)) for i in range(len(images))] @ self.signs_",
    )
    photos = write_colours(tmp_path / "photos", 5)
    options = {"specimen": "image", "protocol": "whole-image", "unknown_share": 0}
    model = harness.train("mine", photos, tmp_path / "model", plugins=[plugin], **options)

    def statuses():
        return {row.status for row in harness.predict(model.path, photos, plugins=[plugin])}

    assert statuses() == {"ok"}
    plugin.write_text(plugin.read_text().replace("self.signs_\n", "self.signs_ * 9\n"))
    with pytest.warns(harness.HarnessWarning, match="mine has changed since"):
        assert statuses() == {"needs review"}


def test_samples_of_one_specimen_are_one_row(path, larvae, photos):
    views = sorted(larvae.rglob("Syn02_1-specimen*.jpg"))
    given = [Sample(views[0], specimen="b"), photos[0], Sample(views[1], specimen="b")]
    rows = harness.load_model(path).predict(given)
    assert [(row.label, row.images) for row in rows] == [("syn02", 2), ("syn03", 1)]


def test_an_image_that_cannot_be_used_keeps_its_place(path, photos, tmp_path):
    given = [tmp_path / "absent.jpg", photos[0], np.zeros((40, 40), np.uint8), photos[0]]
    rows = harness.load_model(path).predict(given)
    assert [row.label or row.status for row in rows] == ["error", "syn03", "error", "syn03"]
    assert "absent.jpg" in rows[0].note and "one colour" in rows[2].note


def test_an_estimator_predicts_with_no_process(larvae, photos, monkeypatch):
    paths = sorted(larvae.rglob("*.jpg"))
    fitted = harness.as_estimator("llc", **SETTINGS).fit(paths, [p.parts[-3] for p in paths])
    monkeypatch.setattr(harness.runs.resources, "execute", None)
    assert fitted.predict(list(map(pixels, photos))).tolist() == ["syn03", "syn01", "syn02"]
