"""Files that each release wrote. They are never written again: a new format adds its own."""

import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile

import harness
from harness.state import saving
from harness_methods._shared_search import IndexedPart, PartedIndex

FILES = Path(__file__).with_name("files")
MODELS = sorted(FILES.glob("*.bin"))
FITTED_SCORES = {
    name: scores
    for file in sorted(FILES.glob("fitted-1-*scores.json"))
    for name, scores in json.loads(file.read_text("utf-8")).items()
}
MORE_ANSWERS = json.loads((FILES / "model-3-more-answers.json").read_text("utf-8"))


def opened(name, tmp_path):
    if name.endswith(".db"):
        return harness.Store(shutil.copy(FILES / name, tmp_path))
    store = harness.Store()
    harness.import_runs(store, FILES / name)
    return store


def small_views(floats):
    benchmark = harness.load_benchmark("demo", data=FILES / "larvae")
    vars(benchmark.extraction).update(patches=(32,), step=12, frame=160, descriptor="sift")
    signed = ("signed", lambda found: harness.vision.Descriptors(found.values - 40.0, found.xy))
    return [each.mapped([signed]) if floats else each for each in harness.fold_views(benchmark, 0)]


@pytest.mark.parametrize("name", ["database-0001.db", "export-1.json"])
def test_the_first_formats_open_whole(name, tmp_path):
    store = opened(name, tmp_path)
    runs = {run.spec.method: run for run in store.runs()}
    assert {method: run.status for method, run in runs.items()} == {
        "bow": "complete",
        "majority": "complete",
        "llc": "failed",
    }
    bow = runs["bow"]
    assert (bow.spec.params["words"], bow.spec.marks, bow.spec.options) == (10, [], {})
    assert runs["majority"].score() == 0.5
    assert "cannot be learned" in runs["llc"].errors[0]
    for fold in bow.folds:
        assert store.scores(bow.id, fold.fold).values.argmax(1).tolist() == fold.predicted.tolist()
        assert "dictionary" in [stage.name for stage in fold.stages]


# scikit-learn cannot use a newer version's estimator, and one rounded pixel can change a leaf.
FRAGILE = dict.fromkeys(["estimator", "clustering-forest"], pytest.mark.recent_libraries)


@pytest.mark.parametrize(
    "method", [pytest.param(m, marks=FRAGILE.get(m, ())) for m in FITTED_SCORES]
)
def test_a_fitted_method_of_the_first_format_gives_its_scores(method):
    images = small_views(floats=method == "floats")[1]
    scores = harness.load_fitted(FILES / f"fitted-1-{method}.bin").scores(images)
    assert scores == pytest.approx(np.array(FITTED_SCORES[method]), abs=0.02)


@pytest.mark.parametrize("name", ["database-0002.db", "database-0003.db", "export-2.json"])
def test_the_second_formats_keep_marks_and_options(name, tmp_path):
    [run] = opened(name, tmp_path).runs()
    assert (run.status, run.spec.marks, run.spec.options["tune"]) == ("complete", ["tuned"], True)
    assert run.spec.params["words"] == {"tune": [4, 10]}
    assert all(fold.choices["words"] in (4, 10) for fold in run.folds)


def test_the_third_export_keeps_the_count_of_copies_and_an_imported_seed(tmp_path):
    [run] = opened("export-3.json", tmp_path).runs()
    assert (run.status, run.spec.seed, run.board.crossing_copies) == ("complete", 2, 1)


@pytest.mark.filterwarnings("ignore::harness.HarnessWarning")
@pytest.mark.parametrize("model", ["model-1", "model-2", "model-3", "model-4"])
def test_a_model_of_each_format_gives_its_answers(model):
    expected = json.loads((FILES / f"{model}-answers.json").read_text("utf-8"))
    rows = harness.predict(FILES / f"{model}.bin", FILES / "larvae", specimen="^(.+?)-specimen")
    assert [(row.specimen, row.label) for row in rows] == [tuple(row[:2]) for row in expected]
    assert [row.confidence for row in rows] == pytest.approx([row[2] for row in expected], abs=0.05)


@pytest.mark.filterwarnings("ignore::harness.HarnessWarning")
def test_a_model_of_the_third_format_keeps_its_novelty_and_its_taxonomy():
    expected = json.loads((FILES / "model-3-answers.json").read_text("utf-8"))
    rows = harness.predict(FILES / "model-3.bin", FILES / "larvae", specimen="^(.+?)-specimen")
    assert [(row.rank, row.second) for row in rows] == [("family", row[3]) for row in expected]
    assert [row.novelty for row in rows] == pytest.approx([row[4] for row in expected], abs=1)


def test_a_model_warns_once_a_routine_under_its_answers_has_changed():
    with pytest.warns(harness.HarnessWarning) as caught:  # its segmentation has been corrected
        harness.predict(FILES / "model-1.bin", FILES / "larvae", specimen="^(.+?)-specimen")
    assert any("has changed since" in str(each.message) for each in caught)


@pytest.mark.filterwarnings("ignore::harness.HarnessWarning", "error:.*has changed since")
@pytest.mark.parametrize("kind", MORE_ANSWERS)
def test_a_model_of_a_network_an_ensemble_or_a_control_gives_its_answers(kind, monkeypatch):
    for module in ("torch", "timm", "transformers") * (kind != "background"):
        pytest.importorskip(module)
    if kind in ("finetune", "ensemble"):  # their files name the weights as that release does
        pytest.importorskip("transformers", minversion="5")
    monkeypatch.chdir(FILES)  # where the folder that the models name lies
    rows = harness.predict(f"model-3-{kind}.bin", "larvae", specimen="^(.+?)-specimen")
    answers, scores = MORE_ANSWERS[kind]["answers"], MORE_ANSWERS[kind]["scores"]
    assert [[row.label, row.second] for row in rows] == [each[:2] for each in answers]
    assert [row.novelty for row in rows] == pytest.approx([each[2] for each in answers], abs=0.2)
    if scores:  # `load_fitted` gives a method without its own descriptors
        images = harness.fold_views(harness.load_benchmark("demo", data="larvae"), 0)[1]
        fitted = harness.load_fitted(f"model-3-{kind}.bin")
        assert fitted.scores(images) == pytest.approx(np.array(scores), abs=0.01)


@pytest.mark.filterwarnings("ignore:Some images fill under")
def test_a_model_of_deep_images_keeps_its_scale(tmp_path):
    """On a scale of its own, this dark image would be a light one."""
    tifffile.imwrite(tmp_path / "a.tif", np.uint16(np.arange(1024).reshape(32, 32) % 200 + 705))
    model = harness.load_model(FILES / "model-3-deep.bin")
    assert model.training["scales"] == {"uint16": [0, 4095]}
    assert [row.label for row in model.predict([tmp_path / "a.tif"])] == ["dark"]


def test_the_runs_of_earlier_releases_are_outdated(tmp_path):
    registry = harness.Registry()
    for run in opened("database-0001.db", tmp_path).runs():
        assert registry.current_version(run.spec.method, run.spec.params) != run.spec.method_version


@pytest.mark.filterwarnings("ignore::harness.HarnessWarning")
@pytest.mark.parametrize("table", ["predictions-1.csv", "predictions-2.csv"])
def test_a_companion_of_each_format_gives_estimates_and_pictures(table, tmp_path):
    harness.report(FILES / table, tmp_path)
    with (tmp_path / "counts.csv").open(encoding="utf-8") as file:
        assert sum(float(row["estimate"]) for row in csv.DictReader(file)) == pytest.approx(6, 0.02)
    assert harness.review(FILES / table, tmp_path / "page.html") == {"quality control": 6}
    assert (tmp_path / "page.html").read_text("utf-8").count("/9j/") == 6 + 2  # JPEG, in base64


@pytest.mark.filterwarnings("ignore::harness.HarnessWarning")
def test_a_companion_of_the_third_format_keeps_its_dish_and_its_outlines(tmp_path):
    harness.review(FILES / "predictions-3.csv", tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text("utf-8").count('"outline":"M') == 2
    (tmp_path / "added.csv").write_text("specimen,label\na.jpg#9x9+300+9,Perla")
    harness.report(
        FILES / "predictions-3.csv", tmp_path / "out", corrections=tmp_path / "added.csv"
    )
    assert "a,Perla,1," in (tmp_path / "out/counts.csv").read_text("utf-8")


def test_every_built_in_saved_class_is_in_a_file_and_is_saved_under_no_module_path():
    harness.Registry()
    named = set(re.findall(rb'"object": \["([^"]+)', b"".join(map(Path.read_bytes, MODELS))))
    held = {saving._saved_class(name.decode()) for name in named}
    declared = {cls for cls in saving._name_by_class if cls.__module__.startswith("harness_m")}
    in_vision = {getattr(harness.vision, name) for name in saving._VISION_CLASSES}
    in_no_model = {harness.vision.Descriptors, IndexedPart, PartedIndex}  # only in the cache
    assert (declared | in_vision) - held == in_no_model
    assert [cls for cls in held if cls.__module__ in saving._saved_name(cls)] == []
