import numpy as np
import pytest
from PIL import Image

import harness
from harness.methods.images import Images
from harness.methods.parameters import parameters_of

SMALL = {
    "words": 48,
    "atoms": 48,
    "gaussians": 8,
    "centres": 8,
    "sample": 3000,
    "templates": 2000,
    "trees": 30,
    "rounds": 30,
    "members": ["majority", "background"],
}
METHODS = [
    entry.cls
    for entry in harness.Registry().methods
    if entry.plugin.built_in and not entry.cls.pretrained
]
every_method = pytest.mark.parametrize("cls", METHODS, ids=lambda cls: cls.name)


def small(cls):
    members = [harness.Registry().method(name).cls() for name in SMALL["members"]]
    values = SMALL | {"members": members}
    return cls(**{name: value for name, value in values.items() if name in parameters_of(cls)})


@every_method
def test_a_saved_model_scores_each_image_alike_in_any_batch(cls, larvae, tmp_path, monkeypatch):
    benchmark = harness.load_benchmark("demo", data=larvae)
    train, test = harness.fold_views(benchmark, 0, threads=2)
    method = small(cls)
    method.fit(train)
    scores = method.scores(test)
    assert scores.shape == (12, 3)
    harness.save_fitted(method, tmp_path / "model")

    monkeypatch.setenv("HARNESS_HOME", str(tmp_path / "elsewhere"))
    train, test = harness.fold_views(benchmark, 0, threads=1)
    few = Images(test._source, test._numbers[[7, 2]], test.workspace)
    assert np.array_equal(harness.load_fitted(tmp_path / "model").scores(few), scores[[7, 2]])

    again = small(cls)
    again.fit(train)
    assert np.array_equal(again.scores(test), scores), "the thread count changed the result"


@every_method
@pytest.mark.filterwarnings("ignore:No specimen stands out", "ignore:Identical files")
def test_images_without_descriptors_get_finite_scores(cls, own_larvae):
    blanks = [
        *own_larvae.glob("images/syn03/*/*"),
        *own_larvae.glob("images/syn01/*/*_[12]-*i001*"),
    ]
    for path in blanks:
        Image.new("RGB", (320, 240), "blue").save(path)
    benchmark = harness.load_benchmark("demo", data=own_larvae)
    benchmark.extraction.min_contrast = 1.0
    train, test = harness.fold_views(benchmark, 0)
    assert 0 in train.descriptor_counts()
    assert 0 in test.descriptor_counts()
    method = small(cls)
    method.fit(train)
    assert np.isfinite(method.scores(test)).all()


@every_method
def test_it_passes_harness_check(cls):
    settings = {name: value for name, value in SMALL.items() if name in parameters_of(cls)}
    settings = {name: v for name, v in settings.items() if name not in small(cls).idle_parameters()}
    checks = harness.check_method(cls.name, settings=settings)
    assert [check.status for check in checks] == ["passed"] * 7, checks


def test_all_runs_every_method_and_does_the_bulk_work_once(larvae, monkeypatch):
    for name in ("dinov2", "finetune", "multi-view", "probe"):
        monkeypatch.setattr(harness.Registry().method(name).cls, "requires", {"absent": "absent"})
    settings = {name: v for name, v in SMALL.items() if name != "members"} | {"location_weight": 1}
    with pytest.warns(harness.HarnessWarning, match="Skipping .*pip install absent") as caught:
        runs = harness.evaluate("all", "demo", data=larvae, folds=[0], settings=settings)
    skipped = [str(each.message).split()[1] for each in caught]
    assert skipped == ["dinov2.", "ensemble.", "finetune.", "multi-view.", "probe."]
    assert [run.spec.method for run in runs] == sorted({cls.name for cls in METHODS} - {"ensemble"})
    assert {run.status for run in runs} == {"partial"}
    computed = {}
    for run in runs:
        for stage in run.folds[0].stages:
            if not stage.cached:
                computed.setdefault(stage.name, []).append(run.spec.method)
    assert computed["descriptors"] == ["bow"]
    assert computed["dictionary"] == ["bow", "fisher", "laplacian-sc", "vlad"]
    assert computed["index"] == ["ldc", "local-nbnn"]  # of each part, and of the whole
    assert computed["search"] == ["ldc", "local-nbnn"]  # their efforts differ
    assert computed["class index"] == ["nbnn"]
    scores = {run.spec.method: run.score() for run in runs}
    assert scores.pop("majority") == pytest.approx(1 / 3)
    del scores["background"]  # the larvae's is the same for all taxa
    del scores["evidence-trees"]  # four specimens a class are too few for out-of-bag stacking
    assert min(scores.values()) > 1 / 3


@pytest.mark.slow
def test_ldc_tells_real_stoneflies_apart(real_data):
    with pytest.warns(harness.HarnessWarning, match="subset"):
        [run] = harness.evaluate("ldc", "stonefly9", data=real_data("stonefly9-sample"), folds=[0])
    assert run.score() >= 0.9
    assert run.spec.published is None
