"""Each versioned stage, pinned to its output.

If one fails, results have changed. Raise that stage's version (or that method's), so that stored
runs and cache entries are outdated, and pin the new output under the new number.
"""

import numpy as np
import pytest
from PIL import Image

import harness
from harness import vision
from harness.parameters import parameters_of
from harness.tuning import inner_folds
from harness.versions import STAGE_VERSIONS

SMALL = {
    "words": 16,
    "atoms": 16,
    "gaussians": 4,
    "centres": 4,
    "templates": 500,
    "trees": 20,
    "rounds": 5,
    "effort": 1,
}
PINNED_STAGES = {
    "images.1": 439.66,
    "segmentation.2": 1.03229,
    "descriptors.1": 104.474,
    "regions.1": 125.59,
    "kmeans.1": 398.572,
    "neighbours.1": 4026.76,
    "coding.1": 1.95496,
    "lasso.1": 0.896051,
    "residuals.1": 0.326033,
    "trees.1": 1915.89,
    "svm.1": 1.11844,
    "tuning.1": 21.5833,
}
PINNED_METHODS = {
    "bow.1": 0.6587,
    "evidence-trees.1": 1.613,
    "fisher.1": 1.452,
    "laplacian-sc.1": 2.722,
    "ldc.1": 5.984,
    "llc.1": 3.056,
    "local-nbnn.1": 0.5944,
    "lsc.1": 1.743,
    "majority.1": 1.792,
    "nbnn.1": 1.006,
    "nbnn-kernel.1": 4.923,
    "scspm.1": 2.743,
    "spm.1": 1.707,
    "vlad.1": 1.381,
}


def pattern(number):
    """Integer arithmetic alone, so that the input is the same everywhere."""
    y, x = np.mgrid[:60, :80]
    body = (x - 40 + (y - 30) * (number % 3 - 1)) ** 2 + 5 * (y - 30) ** 2 < 500 + 9 * x
    skin = 60 + (x * x * (1 + number % 2) + y * (3 + number) + x * y // 3) % 120
    return np.where(
        body[..., None], np.dstack([skin, skin // 2, skin // 4]), (80, 135, 240)
    ).astype(np.uint8)


def summary(array):
    """One number that moves when any part does."""
    flat = np.ravel(array).astype(float)
    return float(np.abs(flat) @ (np.arange(len(flat)) % 7 + 1) / len(flat))


@pytest.fixture
def pattern_views(tmp_path, load):
    for number in range(18):
        path = tmp_path / f"data/{'ab'[number % 2]}/{number}-specimen.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pattern(number)).save(path)
        Image.fromarray(pattern(number)[..., 2] < 240).save(path.with_suffix(".seg.png"))
    return harness.fold_views(load("ept54", data=tmp_path / "data"), 0)


def stage_outputs(train):
    values = (
        (np.arange(2000 * 16, dtype=np.int64) ** 2 % 1009 % 256).astype(np.uint8).reshape(-1, 16)
    )
    values[:, 0] = np.arange(2000) // 8
    xy, labels = (values[:, 1:3] / 255).astype(np.float32), values[:, 3].astype(int) % 3
    points, vectors = vision.as_points(vision.Descriptors(values, xy)), values / np.float32(512)
    nearest = vision.NeighbourIndex.flat(points[:50]).search(points[50:], 5)
    weights = vision.llc_weights(nearest, points[:50], ridge=1e-4)
    weights += vision.localized_soft_weights(nearest, beta=10)
    pools = (vision.average_pool, vision.max_pool, vision.pyramid_match_pool)
    circles = vision.Regions(xy[:9] * 20 + 25, np.tile(np.eye(2, dtype="f4") * 9, (9, 1, 1)))
    return {
        "images": train.pixels(0),
        "descriptors": vision.dense_sift(pattern(1)[..., 0], min_contrast=2)[0],
        "segmentation": vision.segment(pattern(1)),
        "regions": vision.region_sift(pattern(1)[..., 0], circles),
        "residuals": vision.fisher_vector(vectors[:50], vision.fit_mixture(vectors, 3, seed=0)),
        "kmeans": vision.kmeans(points, 9, seed=0),
        "neighbours": vision.build_index(points).search(points, 9, effort=1).ids,
        "coding": [pool(nearest.ids, weights, xy[50:], width=50, pyramid=(1, 2)) for pool in pools],
        "lasso": vision.learn_atoms(vectors, 8, sparsity=0.15, seed=0),
        "trees": vision.boost_trees(values, labels, n_classes=3, rounds=3, seed=0).trees[2].nodes,
        "svm": vision.SvmProblem(vectors[:200], labels[:200], 3).solve(1).weights,
        "tuning": np.concatenate([held_out for _, held_out in inner_folds(train, 5)]),
    }


def test_stage_outputs(pattern_views):
    outputs = stage_outputs(pattern_views[0])
    found = {f"{name}.{number}": summary(outputs[name]) for name, number in STAGE_VERSIONS.items()}
    assert found == pytest.approx(PINNED_STAGES, rel=1e-3)


def test_method_outputs(pattern_views):
    train, test = pattern_views
    found = {}
    for entry in harness.Registry().methods:
        if entry.plugin.built_in and not entry.cls.pretrained:
            method = entry.cls(**{n: v for n, v in SMALL.items() if n in parameters_of(entry.cls)})
            method.fit(train)
            found[f"{method.name}.{method.version}"] = summary(method.scores(test))
    # Looser: OpenCV's rounding differs between processors, and k-means amplifies it.
    assert found == pytest.approx(PINNED_METHODS, rel=0.05)
