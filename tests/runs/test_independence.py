"""A test image's scores must rest on that image alone."""

import pytest

import harness

FEATURES = """def colours(self, images):
        return np.array([images.pixels(i).mean(axis=(0, 1)) for i in range(len(images))])"""
FIT = """
own = self.colours(train)
self.means_ = np.array([own[train.labels == n].mean(axis=0) for n in range(self.n_)])
self.shift_, self.rng = 0, np.random.default_rng(train.seed)
"""
NEAREST = "-np.linalg.norm(own[:, None] - self.means_, axis=2)"
CENTRED = "own - own.mean(axis=0) + self.means_.mean(axis=0) + 9"


@pytest.fixture
def run(plugin_file, larvae, cli):
    def scored_by(*lines):
        body = "\n".join(["own = self.colours(images)", *lines])
        plugin = plugin_file("mine", FIT, body, FEATURES)
        command = "run --method mine --dataset demo --fold 0 --jobs 1"
        return cli(command, "--data", larvae, "--plugin", plugin)

    return scored_by


@pytest.mark.parametrize(
    "lines",
    [
        [f"own = {CENTRED} if len(own) > 7 else own", f"return {NEAREST}"],
        ["own = (own - own.mean(axis=0)) / own.std(axis=0)", f"return {NEAREST}"],
        [
            "if len(own) > 7: self.shift_ = own.mean(axis=0) / 9",
            "own = own - self.shift_",
            f"return {NEAREST}",
        ],
        [
            f"moved = {CENTRED} if len(own) > 7 else own",
            "own = images.each('moved', None, lambda i: moved[i])",
            f"return {NEAREST}",
        ],
    ],
    ids=["centres a large batch", "fails alone", "remembers", "caches by image"],
)
def test_a_method_that_reads_the_other_test_images_fails(run, lines):
    outcome = run(*lines)
    assert (outcome.status, "other test images" in outcome.err + outcome.out) == (1, True)
    assert [each.folds for each in harness.Store().runs()] == [[]]


@pytest.mark.parametrize(
    "lines",
    [
        [f"return {NEAREST} + 1e-6 * len(own)"],
        [f"return {NEAREST} + 50 * self.rng.random((len(own), self.n_))"],
        ["return np.random.random((len(own), self.n_))"],
        [f"return np.squeeze({NEAREST})"],
    ],
    ids=["rounds", "draws", "draws globally", "needs two images"],
)
def test_one_that_only_differs_by_rounding_or_chance_is_stored(run, lines):
    assert run(*lines).status == 0
    assert [len(each.folds) for each in harness.Store().runs()] == [1]
