import numpy as np
import pytest

import harness
from harness.features.describing import on_grid
from harness.vision.specimens import Prepared

SMALL = {"bow": {"words": 16}, "llc": {"words": 16}, "evidence-trees": {"trees": 10, "rounds": 5}}


def fitted(name, benchmark, detectors):
    benchmark.extraction.detectors = detectors
    train, test = harness.fold_views(benchmark, 0)
    method = harness.Registry().method(name).cls(**SMALL[name])
    method.fit(train)
    return method, test


@pytest.mark.parametrize("name", ["bow", "llc"])
def test_fused_features_are_each_detectors_own_end_to_end(name, larvae):
    benchmark = harness.load_benchmark("demo", data=larvae)
    both = ("grid", "hessian-affine")
    features = [
        m.features(test)
        for m, test in (fitted(name, benchmark, d) for d in (both, both[:1], both[1:]))
    ]
    assert np.array_equal(features[0], np.hstack(features[1:]))


def test_evidence_trees_stack_a_forest_for_each_detector(larvae):
    benchmark = harness.load_benchmark("demo", data=larvae)
    method, test = fitted("evidence-trees", benchmark, ("grid", "hessian-affine"))
    assert [len(trees) for _, trees in method.forests_] == [10, 10]
    assert len(method.stacker_.edges) == 2 * 3
    assert np.isfinite(method.scores(test)).all()


@pytest.mark.parametrize("name", SMALL)
def test_a_detector_that_finds_nothing_in_an_image_is_no_error(name):
    checks = harness.check_method(
        name, settings={**SMALL[name], "detectors": ["grid", "hessian-affine"]}
    )
    assert {check.name: check.status for check in checks}["empty image"] == "passed"


def test_the_protocol_four_detectors_is_not_flagged_in_any_order(cli, larvae):
    command = "run --method llc --dataset stonefly9 --protocol four-detectors --dry-run --json"
    [run] = cli(command, "--data", larvae).json
    assert run["params"]["detectors"] == ["grid", "hessian-affine", "pcbr", "salient"]
    assert (run["overrides_descriptors"], run["changed"]) == (False, [])
    [same] = cli(
        command, "--data", larvae, "--set", "detectors=[PCBR,salient,hessian_affine,grid]"
    ).json
    [other] = cli(command, "--data", larvae, "--set", "pcbr_threshold=1").json
    assert run["id"] == same["id"] != other["id"]
    assert other["overrides_descriptors"]


@pytest.mark.parametrize("shape", [(150, 201), (97, 128)])
def test_halving_keeps_every_patch_in_its_place(shape):
    y, x = np.mgrid[: shape[0], : shape[1]]
    grey = 128 + 60 * np.sin(x / 9 + y / 14) + 50 * np.cos(y / 7)
    image = Prepared(np.dstack([grey] * 3).astype(np.uint8), (x - 60) ** 2 + (y - 50) ** 2 < 3000)
    full, *halved = (
        on_grid(image, harness.Extraction(patches=(32, 64), step=8, halvings=n)) for n in range(4)
    )
    errors = []
    for each in halved:
        assert np.array_equal(each.xy, full.xy)
        errors.append(np.abs(each.values - full.values.astype(int)).mean())
    assert 0 < errors[0] < errors[1] < errors[2]
    assert errors[0] < 0.2 * full.values.mean()
