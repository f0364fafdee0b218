"""Each versioned routine and each method, pinned to its output.

If one fails, results have changed. Raise its version, so that stored runs and cache entries are
outdated, and pin the new output under the new number:  python tests/compatibility/test_versions.py
"""

import hashlib
import json
import os
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import harness
from harness import vision
from harness.data.given_descriptors import read_descriptors
from harness.data.imaging.outlines import alone, packed_mask
from harness.digests import ROUTINE_VERSIONS
from harness.features.appearance import appearance
from harness.features.novelty import Novelty
from harness.methods.parameters import parameters_of
from harness.methods.samples import Outline
from harness.methods.tuning import inner_folds
from harness.stats.inputs import Weighing
from harness.vision.specimens import Prepared

PINNED = Path(__file__).with_name("files") / "outputs.json"
# Methods get more: OpenCV's rounding differs between processors, and k-means amplifies it.
ROUTINE_SLACK, METHOD_SLACK = 0.002, 0.05
SMALL = {
    "words": 16,
    "atoms": 16,
    "gaussians": 4,
    "centres": 4,
    "templates": 500,
    "trees": 20,
    "rounds": 5,
    "effort": 1,
    "class_size": 0,
    "members": [
        harness.Registry().method(name).cls(effort=1, class_size=0)
        for name in ("nbnn", "local-nbnn")
    ],
}
# For each method, a change of the kind that its pin must notice.
OTHER_SETTING = {
    "background": {"trees": 2},
    "bow": {"pooling": "square-root"},
    "ensemble": {"members": [harness.Registry().method("nbnn").cls(effort=1, class_size=0)]},
    "evidence-trees": {"min_leaf": 200},
    "evidence-trees-plus": {"sharpen": False},
    "fisher": {"axes": 8},
    "laplacian-sc": {"smoothness": 5},
    "ldc": {"k": 2},
    "llc": {"pooling": "average"},
    "local-nbnn": {"k": 5},
    "lsc": {"beta": 1},
    "nbnn": {"location_weight": 0},
    "nbnn-kernel": {"location_weight": 0},
    "scspm": {"sparsity": 0.4},
    "spm": {"pyramid": [1]},
    "vlad": {"axes": 8},
}


def pattern(number):
    """Integer arithmetic alone, so that the input is the same everywhere."""
    y, x = np.mgrid[:60, :80]
    body = (x - 40 + (y - 30) * (number % 3 - 1)) ** 2 + 5 * (y - 30) ** 2 < 500 + 9 * x
    skin = 60 + (x * x * (1 + number % 2) + y * (3 + number) + x * y // 3) % 120
    return np.where(
        body[..., None], np.dstack([skin, skin // 2, skin // 4]), (80, 135, 240)
    ).astype(np.uint8)


def vignette():
    """A pale pattern on white, above a black scale bar."""
    pixels = np.full((60, 80, 3), 255, np.uint8)
    pixels[:45] = np.where(pattern(1)[5:50, :, 2:] == 240, 255, 190)
    pixels[52:55, 10:40] = 0
    return pixels


def sketch(array):
    """Its shape, and eight sums of its values under fixed random signs.

    Two sketches lie about as far apart as their arrays do, so no kind of change cancels out.
    """
    flat = np.ravel(array).astype(float)
    bits = np.unpackbits(np.frombuffer(hashlib.shake_128().digest(len(flat)), np.uint8))
    sums = flat @ (bits.reshape(-1, 8) * 2.0 - 1)
    return {"shape": list(np.shape(array)), "sums": [float(f"{each:.6g}") for each in sums]}


def matches(array, pin, slack):
    found = sketch(array)
    apart = np.linalg.norm(np.subtract(found["sums"], pin["sums"]))
    return found["shape"] == pin["shape"] and apart <= slack * np.linalg.norm(pin["sums"])


def write_patterns(folder):
    for number in range(18):
        path = folder / f"{'ab'[number % 2]}/{number}-specimen.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pattern(number)).save(path)
        Image.fromarray(pattern(number)[..., 2] < 240).save(path.with_suffix(".seg.png"))
    with warnings.catch_warnings(action="ignore"):
        benchmark = harness.load_benchmark("ept54", data=folder)
    vars(benchmark.extraction).update(patches=(16,), descriptor="sift")  # whatever the protocol's
    return benchmark


def routine_output(name, views, changed=False):
    """With `changed`, after one small real change: to a constant, a seed or the input."""
    train = views[0]
    squares = np.arange(2000 * 16, dtype=np.int64) ** 2
    values = (squares % 1009 % 256).astype(np.uint8).reshape(-1, 16)
    values[:, 0] = np.arange(2000) // 8
    xy, labels = (values[:, 1:3] / 255).astype(np.float32), values[:, 3].astype(int) % 3
    points, vectors = vision.as_points(vision.Descriptors(values, xy)), values / np.float32(512)
    grey, seed, more = pattern(1)[..., 0], int(changed), 1.1 if changed else 1

    def pooled():
        nearest = vision.NeighbourIndex.flat(points[:50]).search(points[50:], 5)
        weights = vision.llc_weights(nearest, points[:50], ridge=1e-4)
        weights += vision.localized_soft_weights(nearest, beta=10 * more)
        pools = (vision.average_pool, vision.max_pool, vision.pyramid_match_pool)
        each = [pool(nearest.ids, weights, xy[50:], width=50, pyramid=(1, 2)) for pool in pools]
        return vision.unit_length(np.array(each))

    def circles():
        shapes = np.tile(np.eye(2, dtype="f4") * 9 * more, (9, 1, 1))
        return vision.Regions(xy[:9] * 20 + 25, shapes)

    def given():
        with tempfile.TemporaryDirectory() as folder:
            np.savez(Path(folder, "a.npz"), values=(vectors[:9] - 0.2) * more, xy=xy[:9])
            return read_descriptors(Path(folder, "a.npz"), None).values

    return {
        "images": lambda: train.pixels(0)[..., :: -1 if changed else 1],
        "descriptors": lambda: vision.dense_sift(np.roll(grey, seed), min_contrast=2)[0],
        "segmentation": lambda: np.array(
            [vision.segment(np.roll(each, seed, axis=1)) for each in (pattern(1), vignette())]
        ),
        "regions": lambda: vision.region_sift(grey, circles()),
        "orientation": lambda: vision.root_sift(
            vision.oriented_sift(grey, circles().centres, 16 * more)[0]
        ),
        "given": given,
        "residuals": lambda: vision.fisher_vector(
            vectors[:50], vision.fit_mixture(vectors, 3, seed=seed)
        ),
        "kmeans": lambda: vision.kmeans(points, 9, seed=0, rounds=2 if changed else 20),
        "neighbours": lambda: vision.build_index(points).search(points, 9, effort=1 + seed).ids,
        "coding": pooled,
        "lasso": lambda: vision.learn_atoms(vectors, 8, sparsity=0.15 * more, seed=0),
        "trees": lambda: (
            vision.boost_trees(values, labels, n_classes=3, rounds=3, seed=seed).trees[2].nodes
        ),
        "svm": lambda: vision.SvmProblem(vectors[:200], labels[:200], 3).solve(more).weights,
        "tuning": lambda: np.concatenate([rows for _, rows in inner_folds(train, 5 - seed)]),
        "dishes": lambda: dish_output(seed),
        "length": lambda: np.array(
            [vision.body_length(pattern(n + seed)[: 60 - 9 * n, :, 2] < 240) for n in range(3)]
        ),
        "appearance": lambda: appearance(Prepared(pattern(1 + seed), grey > 100)),
        "novelty": lambda: after_scoring_output(name, seed),
        "weighing": lambda: after_scoring_output(name, seed),
        "backbones": lambda: backbone_output(np.roll(pattern(1), 3 * seed, axis=1)),
        "training": lambda: training_output(train, learning_rate=0.01 * more),
    }[name]()


def after_scoring_output(name, shift):
    waves = np.sin(np.arange(shift, shift + 60 * 8).reshape(60, 8) ** 2)
    labels, rows = np.arange(60) % 3, np.arange(60)
    scores, vectors = np.eye(3)[labels] + waves[:, :3], [waves[:, 3:] + labels[:, None]] * 2
    held_out = harness.OutOfFold(rows, scores)
    if name == "novelty":
        novelty = Novelty.learned(vectors, labels, rows, held_out)
        return novelty.judge(scores, [own[::-1] * 1.5 for own in vectors], rows, 0.1).novelty
    inputs = {"length": vectors[0][:, 0]}
    return Weighing.learned(inputs, labels, rows, held_out).scores(scores, inputs)


def dish_output(shift):
    """The last of three animals in its frame, and all their boxes."""
    pixels = np.pad(np.hstack([pattern(n + shift) for n in range(3)]), [(90, 90), (40, 40), (0, 0)])
    pixels[(pixels == 0).all(axis=2)] = 80, 135, 240
    animals = vision.find_animals(pixels)
    boxes = [(each.x, each.y, *each.mask.shape[::-1]) for each in animals]
    outline = Outline(packed_mask(animals[-1].mask), 128)
    return np.append(alone(Image.fromarray(pixels), boxes[-1], outline, 32), boxes)


def with_fixed_weights(network):
    """PyTorch's generator, and how the libraries draw from it, may change between versions."""
    import torch

    for weights in network.parameters():
        waves = torch.arange(weights.numel(), dtype=torch.float64).square().sin() / 4
        weights.data = waves.reshape(weights.shape).float()
    return network


def backbone_output(pixels):
    torch = pytest.importorskip("torch")
    pytest.importorskip("transformers")
    from harness.networks.loading import build_backbone

    sizes = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "image_size": 28}
    design = {"config": {"model_type": "dinov2", **sizes}, "preprocessor": {}}
    batch = torch.tensor(pixels[:28, 14:70]).permute(2, 0, 1)[None] / 255
    maps, whole = with_fixed_weights(build_backbone("tiny", design))(batch)
    return torch.cat([each.flatten() for each in (*maps, whole)]).detach().numpy()


def training_output(train, **settings):
    nn = pytest.importorskip("torch").nn

    class Small(harness.NetworkMethod):
        def network(self, n_classes):
            layers = nn.Conv2d(3, 4, 5), nn.AdaptiveAvgPool2d(2), nn.Flatten()
            return with_fixed_weights(nn.Sequential(*layers, nn.Linear(16, n_classes)))

    method = Small(side=32, epochs=4, batch=4, validation=0, **settings)
    method.fit(train)
    return method.weights_["3.weight"]


def pinned_methods():
    entries = harness.Registry().methods
    return {e.name: e.cls for e in entries if e.plugin.built_in and not e.cls.pretrained}


def method_output(cls, views, **settings):
    method = cls(**{n: v for n, v in SMALL.items() if n in parameters_of(cls)} | settings)
    method.fit(views[0])
    return method.scores(views[1])


@pytest.fixture(scope="module")
def pattern_views(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARNESS_HOME", str(tmp_path_factory.mktemp("home")))
        return harness.fold_views(write_patterns(tmp_path_factory.mktemp("patterns")), 0)


@pytest.fixture(scope="module")
def pins():
    return json.loads(PINNED.read_text("utf-8"))


# Older Transformers resizes DINOv2's positions a little otherwise.
MARKS = {"backbones": [pytest.mark.recent_libraries]}


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=MARKS.get(n, ())) for n in ROUTINE_VERSIONS]
)
def test_a_routine_keeps_its_output_and_its_pin_notices_changes(name, pattern_views, pins):
    pin, output = pins[f"{name}.{ROUTINE_VERSIONS[name]}"], routine_output(name, pattern_views)
    assert matches(output, pin, ROUTINE_SLACK)
    changed = routine_output(name, pattern_views, changed=True)
    for wrong in (changed, -output.astype(float), output[::-1]):
        assert not matches(wrong, pin, ROUTINE_SLACK)


@pytest.mark.recent_libraries  # older OpenCV rounds a few pixels otherwise, and choices amplify it
@pytest.mark.parametrize("name", [*OTHER_SETTING, "majority"])
def test_a_method_keeps_its_scores_and_its_pin_notices_changes(name, pattern_views, pins):
    cls = pinned_methods()[name]
    pin, scores = pins[f"method {name}.{cls.version}"], method_output(cls, pattern_views)
    assert matches(scores, pin, METHOD_SLACK)
    assert not matches(-scores, pin, METHOD_SLACK)
    if name in OTHER_SETTING:
        changed = method_output(cls, pattern_views, **OTHER_SETTING[name])
        assert not matches(changed, pin, METHOD_SLACK)


def test_every_method_is_pinned():
    assert pinned_methods().keys() == {*OTHER_SETTING, "majority"}


def pin_new_versions(scratch):
    """A version that is pinned already keeps its pin."""
    os.environ["HARNESS_HOME"] = str(scratch / "home")
    views = harness.fold_views(write_patterns(scratch / "patterns"), 0)
    outputs = {f"{name}.{n}": routine_output(name, views) for name, n in ROUTINE_VERSIONS.items()}
    for name, cls in pinned_methods().items():
        outputs[f"method {name}.{cls.version}"] = method_output(cls, views)
    held = json.loads(PINNED.read_text("utf-8")) if PINNED.exists() else {}
    lines = [f'"{key}": {json.dumps(held.get(key) or sketch(outputs[key]))}' for key in outputs]
    PINNED.write_text("{\n" + ",\n".join(sorted(lines)) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        pin_new_versions(Path(folder))
