"""Classes with no file, datasets with no files, and scikit-learn."""

import importlib
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import harness
from harness.methods.code_digest import code_digest

SOURCE = """
from __future__ import annotations
from typing import Annotated
import numpy as np, harness

def colour(pixels):
    return pixels.mean(axis=(0, 1)) * WEIGHT

class Colour(harness.Method):
    name = "colour"
    sign: Annotated[int, "-1 is right."] = -1

    def fit(self, train):
        own = np.array([colour(train.pixels(i)) for i in range(len(train))])
        self.means_ = np.array([own[train.labels == c].mean(0) for c in range(len(train.classes))])
        train.workspace.choices["specimens"] = len(set(train.specimens))

    def scores(self, images):
        own = np.array([colour(images.pixels(i)) for i in range(len(images))])
        return self.sign * np.abs(own[:, None] - self.means_).sum(axis=2)
"""
LABELS, SPECIMENS = np.repeat([10, 2], 12), np.arange(24) // 2
NOISE = np.random.default_rng(0).integers(60, size=(24, 20, 20, 3))
IMAGES = (NOISE + 15 * LABELS[:, None, None, None]).astype(np.uint8)


def defined(source=SOURCE, weight=1):
    names = {"__name__": "__main__", "WEIGHT": weight}
    exec(source.replace("from __future__ import annotations", ""), names)
    return names["Colour"]


@pytest.fixture
def arrays():
    return harness.dataset_from_arrays(IMAGES, LABELS, SPECIMENS)


def test_a_class_has_a_version_that_follows_its_code_and_what_that_uses(arrays):
    def run(*args, **more):
        return harness.evaluate(defined(*args, **more), arrays, folds=[0])[0]

    first = run()
    assert (first.score(), first.board.classes) == (1, ["10", "2"])
    assert run("\n# a comment\nunused = 1\n" + SOURCE).cached
    others = [
        run(weight=2),
        run(SOURCE.replace("* WEIGHT", "/ WEIGHT")),
        run(SOURCE.replace("abs", "square")),
    ]
    assert len({each.spec.method_version for each in [first, *others]}) == 4


@pytest.mark.parametrize(
    "attribute",
    [
        "pipeline.make_pipeline(preprocessing.FunctionTransformer(lambda x: x * NUMBER))",
        "dataclasses.make_dataclass('Held', ['n'], slots=True)(NUMBER)",
        "{'a', 'b', NUMBER}",
    ],
)
def test_the_version_sees_inside_a_classs_attributes(attribute):
    def version(number):
        imports = "import dataclasses\nfrom sklearn import pipeline, preprocessing"
        return code_digest(
            defined(f"{imports}{SOURCE}    held = {attribute.replace('NUMBER', number)}")
        )

    assert version("1") == version("1") != version("2")


def test_the_version_follows_a_module_that_a_method_imports(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    cls, versions = defined(f"{SOURCE}    def helper(self):\n        import my_helpers"), set()
    for number in "12":
        (tmp_path / "my_helpers.py").write_text(f"WEIGHT = {number}")
        importlib.invalidate_caches()
        versions.add(code_digest(cls))
    assert len(versions) == 2


def test_a_missing_label_is_refused():
    with pytest.raises(harness.HarnessError, match="Image 12 has the label nan"):
        harness.dataset_from_arrays(IMAGES, np.where(LABELS == 2, np.nan, LABELS))


@pytest.mark.slow
def test_a_class_typed_into_the_interpreter_runs_in_real_workers_and_is_remembered(larvae):
    ending = f"[run] = harness.evaluate(Colour, {str(larvae)!r}, folds=[0], jobs=1)"
    script = f"{SOURCE}\nWEIGHT = 1\n{ending}\nprint(run.errors, run.cached)"
    printed = [
        subprocess.run([sys.executable], input=script, capture_output=True, text=True).stdout
        for _ in range(2)
    ]
    assert printed == ["{} False\n", "{} True\n"]


def test_what_cannot_be_run_is_refused(arrays):
    with pytest.raises(harness.HarnessError, match="cannot be sent to a worker"):
        harness.evaluate(defined(weight=threading.Lock()), arrays)
    with pytest.raises(harness.HarnessError, match="is no method"):
        harness.evaluate(defined()(), arrays)
    with pytest.raises(harness.HarnessError, match="Colour needs a `name`"):
        harness.evaluate(defined(SOURCE.replace('name = "colour"', "")), arrays)


@pytest.mark.parametrize(
    ("images", "phrase"),
    [
        (IMAGES[:5], "5 images, 24 labels"),
        (IMAGES.transpose(0, 3, 1, 2), r"shape \(3, 20, 20\)"),
        (IMAGES.astype(float), "floats from 0 to 1"),
    ],
)
def test_arrays_that_are_no_images_are_refused(images, phrase):
    with pytest.raises(harness.HarnessError, match=phrase):
        harness.dataset_from_arrays(images, LABELS)


def test_floats_paths_and_a_frame_give_the_same_board(arrays):
    assert harness.dataset_from_arrays(IMAGES / 255, LABELS, SPECIMENS).board_id == arrays.board_id
    pandas, items = pytest.importorskip("pandas"), arrays.samples.items
    of_paths = [{"File": s.path, "Taxon": s.label, "specimen": s.specimen} for s in items]
    of_arrays = {"image": list(IMAGES), "label": LABELS, "specimen": SPECIMENS, "mask": None}
    for frame in map(pandas.DataFrame, (of_paths, of_arrays)):
        assert harness.dataset_from_frame(frame).board_id == arrays.board_id


def test_an_estimator_works_in_scikit_learns_tools():
    estimator, folds = harness.as_estimator(defined()), GroupKFold(2)
    inverted = make_pipeline(FunctionTransformer(np.invert), estimator)
    assert cross_val_score(inverted, IMAGES, LABELS, groups=SPECIMENS, cv=folds).tolist() == [1, 1]
    search = GridSearchCV(estimator, {"sign": np.array([1, -1])}, cv=folds)
    assert search.fit(IMAGES, LABELS, groups=SPECIMENS).best_params_ == {"sign": -1}
    assert search.predict(IMAGES[[0, -1, 0]]).tolist() == [10, 2, 10]
    assert (search.decision_function(IMAGES[[0, -1]]) > 0).tolist() == [True, False]


def test_an_estimator_takes_paths_and_groups_and_can_be_pickled(larvae):
    items = harness.load_benchmark(larvae).samples.items
    paths, labels, groups = zip(*((s.path, s.label, s.specimen) for s in items), strict=True)
    fitted = harness.as_estimator("bow", words=16, step=12, C=10).fit(paths, labels, groups)
    answers = fitted.predict(paths)
    assert np.mean(answers == labels) > 2 / len(set(labels))
    assert pickle.loads(pickle.dumps(fitted)).predict([str(paths[-1])]) == answers[-1]
    with pytest.raises(harness.HarnessError, match="wrds"):
        fitted.set_params(wrds=8).fit(paths, labels)
    with pytest.raises(harness.HarnessError, match="specimen"):
        harness.as_estimator("majority").fit(paths, labels, groups=[1] * len(paths))


@pytest.mark.slow
def test_the_example_notebook_runs(tmp_path):
    client, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.read(Path(__file__).parents[2] / "docs/example.ipynb", as_version=4)
    client.NotebookClient(notebook, timeout=600).execute(cwd=tmp_path)
    outputs = [each for cell in notebook.cells for each in cell.get("outputs", [])]
    shown = "".join(each.get("data", {}).get("text/html", "") for each in outputs)
    assert "mean-colour" in shown and "failed" not in shown
