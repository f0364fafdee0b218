import numpy as np
import pytest

import harness
from harness.runs import resources
from harness.runs.executor import Event
from harness.stats.uncertainty import optimism


@pytest.fixture(autouse=True)
def without_torch(monkeypatch):
    for name in ("finetune", "probe"):
        monkeypatch.setattr(harness.Registry().method(name).cls, "requires", {"absent": "extra"})


@pytest.fixture
def train(cli, larvae, tmp_path):
    words = "train --dataset demo --set step=8 --set words=16 --data"
    return lambda *more: cli(words, larvae, "--output", tmp_path / "model", *more)


def test_it_says_the_cost_first_and_saves_the_best(train, tmp_path):
    outcome = train()
    assert outcome.status == 0, outcome.err
    assert "leaves out probe, finetune, ensemble" in outcome.err
    assert "pip install extra" in outcome.err
    assert outcome.err.index("Comparing 2 methods should take") < outcome.err.index("fold 0")
    assert "allowing for its being the best of 2" in outcome.out
    model = harness.load_model(tmp_path / "model")
    compared = {row["method"]: row["specimen_accuracy"] for row in model.validation["compared"]}
    assert list(compared) == ["llc", "ldc"]
    assert compared[model.method] == max(compared.values())
    assert model.validation["specimen_accuracy"] < compared[model.method]


def test_the_first_method_runs_whatever_the_budget(train):
    outcome = train("--budget", "0.001", "--json")
    assert "Leaving out ldc: it would not end within the budget" in outcome.err
    validation = outcome.json["validation"]
    [only] = validation["compared"]
    assert (only["method"], only["specimen_accuracy"]) == ("llc", validation["specimen_accuracy"])


def test_a_method_that_fails_is_left_out(train, monkeypatch):
    execute = resources.execute

    def fail_llc(tasks, **options):
        for key, task in tasks:
            if task.method == "llc":
                yield Event(key, "failed", "No connection.")
            else:
                yield from execute([(key, task)], **options)

    monkeypatch.setattr(resources, "execute", fail_llc)
    outcome = train("--json")
    assert "No connection." in outcome.err and "Leaving out llc: it failed" in outcome.err
    assert outcome.json["method"] == "ldc"


def test_what_makes_no_sense_is_refused(train):
    assert train("--budget", "5", "--method", "llc").refused("--budget", "--method")
    assert train("--budget", "0").refused("more than 0 minutes")
    assert train("--set", "k=3,5").refused("one value for each setting", "--tune")


def test_the_allowance_takes_away_the_gain_from_picking_among_equals():
    rng, picked, allowed = np.random.default_rng(0), [], []
    for _ in range(40):
        right = (rng.random((5, 100)) < 0.7).astype(float)
        picked.append(right.mean(axis=1).max())
        allowed.append(picked[-1] - optimism(right, right, np.ones(100)))
    assert np.mean(picked) > 0.74
    assert np.mean(allowed) == pytest.approx(0.7, abs=0.02)


def test_a_clear_winner_keeps_its_accuracy():
    right = (np.random.default_rng(0).random((3, 300)) < [[0.5], [0.9], [0.6]]).astype(float)
    assert optimism(right, right, np.ones(300)) == 0
