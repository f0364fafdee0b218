import pytest

import harness
from harness_leaderboard.details import repeat_command

# A nearest-neighbour rule when `knob` is 2, and its opposite otherwise.
LOGGING = """
log = pathlib.Path(os.environ["LOG"])
with log.open("a") as file:
    file.write(f"{self.knob} {len(train)} {len(set(train.specimens))}\\n")
self.x_ = np.array([train.descriptors(i).values.mean(0) for i in range(len(train))])
self.y_ = train.labels
"""
NEAREST = """
x = np.array([images.descriptors(i).values.mean(0) for i in range(len(images))])
near = self.y_[((x[:, None] - self.x_) ** 2).sum(2).argmin(1)]
return np.eye(self.n_)[near] * (1 if self.knob == 2 else -1)
"""


@pytest.fixture
def tunable(plugin_file, tmp_path, monkeypatch):
    monkeypatch.setenv("LOG", str(tmp_path / "log"))
    return [plugin_file(fit=LOGGING, scores=NEAREST, extra="knob: int = 1")]


def fits(tmp_path):
    return [tuple(map(int, line.split())) for line in (tmp_path / "log").read_text().splitlines()]


def test_tune_chooses_on_inner_folds_by_specimen_and_records_it(larvae, tunable, tmp_path):
    options = {"data": larvae, "plugins": tunable, "folds": [0], "tune": True}
    [run] = harness.evaluate("mine", "demo", settings="knob=3,1,2", **options)
    assert run.folds[0].choices == {"knob": 2}
    assert (run.spec.params["knob"], run.spec.marks) == ({"tune": [1, 2, 3]}, ["tuned"])
    *inner, last = fits(tmp_path)
    assert last == (2, 24, 12)
    assert len(inner) == 9
    assert all(images == 2 * specimens < 24 for _, images, specimens in inner)
    assert "--set knob=1,2,3 --tune" in repeat_command(run)
    assert harness.evaluate("mine", "demo", settings="knob=1,2,3", **options)[0].cached


def test_tune_uses_the_publishers_validation_images(larvae, tunable, tmp_path):
    from harness.methods.samples import Fold

    whole = harness.load_benchmark("demo", data=larvae)
    thirds = [fold.test for fold in whole.folds]
    benchmark = whole.derived(range(36), lambda _: [Fold(*thirds)])
    harness.evaluate("mine", benchmark, settings="knob=1,2", plugins=tunable, tune=True)
    assert fits(tmp_path) == [(1, 12, 6), (2, 12, 6), (2, 12, 6)]


def test_tune_chooses_among_stages_with_their_own_parameters(cli, larvae):
    command = "run --method llc --dataset demo --fold 0 --tune --json --set words=8 --data"
    [run] = cli(command, larvae, "--set", "coder=llc,hard", "--set", "k=2,3").json
    assert (run["params"]["k"], run["status"]) == ({"tune": [2, 3]}, "partial")
    assert run["folds"][0]["choices"]["coder"] in ("llc", "hard")
    assert not any(row["outdated"] for row in cli("leaderboard --format json").json)
    assert cli(command, larvae).refused("--tune chooses among values")
