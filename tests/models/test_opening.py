"""New photographs are read as a model's training images were."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from PIL import Image

import harness
from harness import Sample
from harness.features.preparing import prepare
from harness.methods.extraction import Extraction

Y, X = np.mgrid[:48, :64]
BODY = ((X - 24) / 16) ** 2 + ((Y - 20) / 8) ** 2 < 1


def save(path, highest, pages=1, shift=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.roll(np.where(BODY, highest // 4, highest), shift, axis=1)
    tifffile.imwrite(path, np.uint16([pixels] * pages))
    return Sample(path, specimen=path.name)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deep")
    for n in range(6):
        save(folder / "photos" / "ab"[n % 2] / f"{n}.tif", 4000 + n, shift=4 * n)
    options = {"specimen": "image", "protocol": "whole-image"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARNESS_HOME", str(folder))
        return harness.train("majority", folder / "photos", folder / "a.model", **options)


def seen(photo, model, bit_depth=None, subject="image"):
    """What a method is given of the photograph, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        [row] = model.identify([photo], photo.path.parent, harness.Workspace(), bit_depth=bit_depth)
        image = prepare(row.views[0], Extraction(subject=subject))
    return image, " ".join(str(each.message) for each in caught)


def test_a_new_dark_image_is_scaled_as_the_training_images_were(model, tmp_path):
    assert model.training["scales"] == {"uint16": [0, 4095]}
    image, warned = seen(save(tmp_path / "dark.tif", 1000), model)
    assert (image.pixels.max(), warned) == (62, "")
    assert seen(save(tmp_path / "dark.tif", 1000), model, bit_depth=10)[0].pixels.max() == 249


def test_a_model_that_records_no_scale_gets_the_batchs_own_with_a_warning(model, tmp_path):
    old = replace(model, training={k: v for k, v in model.training.items() if k != "scales"})
    values = np.uint16(np.where(BODY, 1000, 4000))
    values[0, 0] = 65535
    tifffile.imwrite(tmp_path / "hot.tif", values)
    image, warned = seen(Sample(tmp_path / "hot.tif"), old)
    assert image.pixels[-1, -1, 0] == 249
    assert "records no scale" in warned
    Image.fromarray(np.uint8(BODY) * 200).save(tmp_path / "plain.jpg")
    assert seen(Sample(tmp_path / "plain.jpg"), old)[1] == ""


@pytest.mark.parametrize(("bit_depth", "status"), [(None, "needs review"), (12, "ok")])
def test_an_answer_on_a_guessed_scale_needs_review(model, tmp_path, monkeypatch, bit_depth, status):
    monkeypatch.setattr("harness.models.model.USUAL_CONFIDENCE", 0)
    old = replace(model, training={**model.training, "scales": {}}, unknown_share=0)
    photo = save(tmp_path / "dark.tif", 1000)
    with warnings.catch_warnings(action="ignore"):
        [row] = old.identify([photo], tmp_path, harness.Workspace(), bit_depth=bit_depth)
    assert (row.status, "no scale" in row.note) == (status, bit_depth is None)


def test_a_mask_of_another_shape_gives_way_to_segmentation(model, tmp_path):
    photo = replace(save(tmp_path / "a.tif", 4000), mask=tmp_path / "a.seg.png")
    Image.fromarray(np.ones((64, 64), bool)).save(photo.mask)
    image, warned = seen(photo, model, subject="specimen")
    assert image.mask.sum() == pytest.approx(BODY.sum(), rel=0.2)
    assert "(64x64 for 64x48)" in warned and "a.seg.png" in warned


def test_predict_warns_once_and_notes_each_doubtful_specimen(model, tmp_path):
    for n in range(8):
        save(tmp_path / "batch" / f"{n}.tif", 3000 + n, pages=2 if n else 1)
    with pytest.warns(harness.HarnessWarning) as caught:
        rows = harness.predict(model.path, tmp_path / "batch")
    assert sum("Files (7): 1.tif" in str(each.message) for each in caught) == 1
    assert ["several pages" in row.note for row in rows] == [False] + [True] * 7
