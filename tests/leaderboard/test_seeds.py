import numpy as np
import pytest

from harness.stats.uncertainty import SeedSpread, p_value
from harness_leaderboard import rankings

SPECIMEN = np.arange(180) // 3


@pytest.fixture
def seeded(make_run):
    def make(method, wrong, **spec):
        """A run for each seed, which gets the first so many specimens wrong."""
        return [
            make_run(method, count <= SPECIMEN, id=f"{method}-seed{n}", seed=n, **spec)
            for n, count in enumerate(wrong)
        ]

    return make


def test_seeds_make_one_row_with_their_mean_and_count_as_one_try(cli, add, seeded):
    add(*reversed(seeded("m", [6, 12, 18])))
    [row] = cli("leaderboard --format json").json
    assert (row["id"], row["seed"], row["seeds"]) == ("m-seed0", 0, [0, 1, 2])
    assert (row["ids"], row["settings_tried"]) == (["m-seed0", "m-seed1", "m-seed2"], 1)
    assert [row[name] for name in ("accuracy", "specimen_accuracy", "seed_sd")] == pytest.approx(
        [0.8, 0.8, 0.1]
    )
    assert "3 (± 10.0)" in cli("leaderboard").out
    assert "--seed 0,1,2" in cli("leaderboard --format html").out


def test_an_unfinished_seed_and_another_setting_stay_apart(seeded, make_run):
    others = [make_run("m", id="half", seed=5, folds=[0]), make_run("m", id="k", set={"k": 2})]
    rows = rankings([*seeded("m", [6, 12]), *others])[0].rows
    assert [(row.seeds, row.rank) for row in rows] == [([0], 1), ([0, 1], 2), ([5], None)]


def test_the_spread_over_seeds_widens_the_interval_and_the_ties(seeded, make_run):
    steady, erratic = (
        rankings([make_run("best"), *seeded("m", wrong)])[0].rows[1]
        for wrong in ([15, 15, 15], [0, 15, 30])
    )
    assert steady.score == pytest.approx(erratic.score)
    assert erratic.ci_high - erratic.ci_low > 2 * (steady.ci_high - steady.ci_low)
    assert (steady.tied_with_best, erratic.tied_with_best) == (False, True)


def test_two_equal_methods_with_lucky_and_unlucky_seeds_are_seldom_called_different():
    random, called = np.random.default_rng(0), []
    for _ in range(500):
        chances = random.normal(0.7, 0.04, (2, 3, 1))
        earned = (random.random((2, 3, 1000)) < chances) / 1000
        spreads = [SeedSpread.of(own.sum(axis=1).tolist()) for own in earned]
        differences = earned[0].mean(axis=0) - earned[1].mean(axis=0)
        called.append([p_value(differences, *spreads) < 0.05, p_value(differences) < 0.05])
    allowing, ignoring = np.mean(called, axis=0)
    assert allowing < 0.075 and ignoring > 0.3


def test_several_seeds_and_datasets_in_one_command(cli, larvae, lab):
    both = ["--dataset", larvae, "--dataset", lab]
    assert len(cli("run --method majority --seed 1,0 --fold 0 --json", *both).json) == 4
    assert "2 (± 0.0)" in cli("run --method majority --seed 0,1 --dataset", larvae).out
    assert cli("run --method majority --protocol aligned", *both).refused("once for each dataset")
    assert cli("run --method majority --seed 0-2", *both).refused("whole numbers", "'0-2'")
