"""Unknown specimens, safe ranks, and what `predict` notes."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import harness
from harness.features.novelty import Novelty, Strangeness, limit, unlike_training
from harness.models.calibration import Calibration
from harness.models.identification import note_disagreement
from harness.stats.dealing import OutOfFold

TAXONOMY = {
    name: {"genus": name, "family": family, "order": "Plecoptera"}
    for name, family in (("Perla", "Perlidae"), ("Dinocras", "Perlidae"), ("Leuctra", "Leuctridae"))
}


def answer(shares, **settings):
    """From a model whose probabilities are these, and that needs 0.9 for any target."""
    calibration = Calibration(np.array([0, 1]), np.full(99, 0.9), np.ones(99, bool))
    model = harness.Model(
        Path(), None, "", "", {}, list(TAXONOMY), {}, {}, calibration, calibration, None
    )
    model = replace(model, **{"taxonomy": TAXONOMY} | settings)
    [row] = model.identifications([harness.Sample("a")], Path(), np.log([shares]), [])
    return row.label, row.rank, row.status, round(row.confidence, 2), row.second


@pytest.mark.parametrize(
    ("shares", "target", "expected"),
    [
        ([0.85, 0.14, 0.01], None, ("Perla", "genus", "ok", 0.85, "Dinocras")),
        ([0.44, 0.55, 0.01], None, ("Perlidae", "family", "ok", 0.99, "Dinocras")),
        ([0.55, 0.01, 0.44], None, ("Perla", "genus", "needs review", 0.55, "Leuctra")),
        ([0.92, 0.07, 0.01], 0.95, ("Perla", "genus", "ok", 0.92, "Dinocras")),
        ([0.85, 0.14, 0.01], 0.95, ("Perlidae", "family", "ok", 0.99, "Perla")),
        ([0.50, 0.42, 0.08], 0.95, ("Perla", "genus", "needs review", 0.5, "Dinocras")),
    ],
)
def test_an_answer_rises_to_the_rank_that_is_safe(shares, target, expected):
    assert answer(shares, target_precision=target) == expected


def test_without_a_taxonomy_there_is_no_rank():
    assert answer([0.44, 0.55, 0.01], taxonomy={}) == (
        "Dinocras",
        "",
        "needs review",
        0.55,
        "Perla",
    )


def clusters(rng, labels):
    """The vectors, the scores for three classes and the specimens of two views of each."""
    points = 5 * np.eye(8)[labels] + rng.normal(size=(len(labels), 8))
    vectors = (points.repeat(2, axis=0) + rng.normal(0, 0.3, (2 * len(labels), 8))).astype("f4")
    return vectors, vectors[:, :3], np.arange(len(labels)).repeat(2)


def test_new_taxa_are_unknown_and_about_the_share_of_the_trained_ones():
    rng, labels = np.random.default_rng(0), np.arange(600) % 3
    vectors, scores, specimens = clusters(rng, labels)
    held_out = OutOfFold(np.arange(len(scores)), scores)
    novelty = Novelty.learned([vectors], labels.repeat(2), specimens, held_out)

    def judged(labels, share=0.1, alone=False):
        vectors, scores, specimens = clusters(rng, labels)
        return novelty.judge(
            scores, [vectors], np.arange(len(scores)) if alone else specimens, share
        )

    for alone in (False, True):
        assert 0.04 < judged(np.arange(3000) % 3, alone=alone).is_unknown.mean() < 0.11
    new = judged(np.full(200, 5))
    assert new.is_unknown.mean() > 0.95
    assert np.array_equal(new.is_unknown, new.novelty > 1)
    assert not judged(np.full(200, 5), share=0).is_unknown.any()


def test_the_limit_holds_nine_times_in_ten():
    rng = np.random.default_rng(0)
    assert 0.88 < np.mean([limit(rng.random(150), 0.1) >= 0.9 for _ in range(1000)]) < 0.97


def test_another_camera_is_warned_of_and_its_rows_keep_their_labels(write_colours, tmp_path):
    loading = {"specimen": "image", "protocol": "whole-image"}
    photos = write_colours(tmp_path / "photos", 10)
    model = harness.train("background", photos, tmp_path / "model", **loading)
    same = harness.predict(model.path, write_colours(tmp_path / "same", 4))
    assert sum(row.status == "ok" for row in same) >= 10
    for path in (tmp_path / "same").rglob("*.png"):
        Image.open(path).point(lambda value: value * 0.6).save(path)
    with pytest.warns(harness.HarnessWarning, match="looks unlike the training images"):
        rows = harness.predict(model.path, tmp_path / "same")
    assert {(row.status, row.label in model.classes, row.novelty > 1) for row in rows} == {
        ("unknown", True, True)
    }
    odd = replace(model.novelty, weights=np.eye(2)[0])  # so that looks alone make none unknown
    with pytest.warns(harness.HarnessWarning, match="looks unlike the training images"):
        rows = replace(model, novelty=odd).predict(sorted((tmp_path / "same").rglob("*.png")))
    assert "needs review" in {row.status for row in rows} <= {"needs review", "unknown"}
    assert all(row.is_in_odd_batch for row in rows)
    shutil.copy(photos / "red/1.png", tmp_path / "same/copy.png")
    with pytest.warns(harness.HarnessWarning) as caught:
        rows = harness.predict(model.path, tmp_path / "same", unknown_share=0)
    assert any("was trained on copy.png" in str(each.message) for each in caught)
    assert [row.path for row in rows if "trained on it" in row.note] == ["copy.png"]
    assert {row.status for row in rows} == {"ok"}


@pytest.mark.parametrize(("split", "warns"), [(1, False), (4, True)])
def test_disagreement_is_weighed_against_all_specimens_with_several_views(split, warns, recwarn):
    rows = [harness.Identification("", f"{n}", "a", 1, "ok", "s", images=2) for n in range(9)]
    rows = [replace(row, is_split=n < split) for n, row in enumerate(rows)]
    statuses = [row.status for row in note_disagreement(rows, "name each animal")]
    assert statuses == ["needs review"] * split + ["ok"] * (9 - split)
    assert bool(recwarn) == warns


def test_one_sample_from_another_camera_is_noticed_in_a_usual_batch():
    odd = np.array([*[True] * 9, False, *[True] * 3, *[False] * 32])
    lots = ["new"] * 10 + ["small"] * 5 + ["usual"] * 30
    with pytest.warns(harness.HarnessWarning, match="The sample new looks unlike"):
        found = unlike_training(Strangeness(*[odd] * 4), lots)
    assert found.tolist() == [lot == "new" for lot in lots]
