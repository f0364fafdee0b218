import numpy as np
import pytest

from harness import HarnessError
from harness_leaderboard import compare, metrics

IMAGE = np.arange(180)
SPECIMEN = IMAGE // 3


def test_show_gives_every_metric_the_mistakes_and_the_command(cli, make_run, make_board, add):
    correct = (SPECIMEN % 6 > 0) | (IMAGE % 3 > 0)  # one view of each specimen of the class a
    add(make_run("m", correct, board=make_board(classes="abcdef"), set={"k": {"tune": [1, 2]}}))
    shown = cli("show m --json").json
    assert shown["accuracy"] == pytest.approx(17 / 18)
    assert (shown["specimen_accuracy"], shown["top5_accuracy"]) == (1, 1)
    assert shown["macro_f1"] == pytest.approx((4 + 0.8 + 6 / 7) / 6)
    assert shown["recall"] == dict.fromkeys("bcdef", 1) | {"a": pytest.approx(2 / 3)}
    assert shown["confused"] == [{"truth": "a", "predicted": "b", "count": 10, "of": 30}]
    assert shown["ci_low"] == cli("leaderboard --format json").json[0]["ci_low"]
    text = cli("show m").out
    for part in ("k=tuned(1,2)", "Per specimen", "Top-5", "10 of 30", "cached", shown["command"]):
        assert part in text


@pytest.mark.usefixtures("every_kind")
@pytest.mark.parametrize(
    ("run", "phrase"),
    [
        ("broken", "ValueError: no"),
        ("halfway", "partial: 1 of 2"),
        ("leaky", "It is never ranked"),
        ("ldc", "outdated"),
        ("imported", "computed elsewhere"),
    ],
)
def test_show_takes_a_run_in_any_state(cli, run, phrase):
    text = cli("show", run).out
    assert phrase in text
    assert ("Memory" in text) == (run not in ("broken", "imported"))
    assert cli("show --json", run).json["method"] == run


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy"])
def test_the_classes_account_for_the_difference(make_run, make_board, metric):
    board = make_board(classes="abcdefg")
    first = make_run("x", SPECIMEN != 1, board=board, metric=metric)
    second = make_run("y", board.labels != 2, board=board, metric=metric)
    found = compare(first, second)
    assert found.difference == pytest.approx(first.score() - second.score())
    assert sum(entry.share for entry in found.classes) == pytest.approx(found.difference)
    assert [entry.name for entry in found.classes if entry.share] == ["c", "b"]
    assert (found.first_better, found.second_better, found.different) == (9, 1, True)
    assert 0 < found.ci_low < found.difference < found.ci_high
    back = compare(second, first)
    assert (back.ci_low, back.p_value) == pytest.approx((-found.ci_high, found.p_value))


@pytest.mark.usefixtures("every_kind")
def test_compare_says_which_is_better_or_that_it_cannot_tell(cli):
    assert "A - B = -40.0 points" in cli("compare poor-b best-b").out
    assert "B is better" in cli("compare poor-b best-b").out
    assert "cannot tell" in cli("compare best-b close").out
    same = cli("compare leaky studied --json").json
    assert (same["difference"], same["p_value"], same["different"]) == (0, 1, False)


@pytest.mark.usefixtures("every_kind")
def test_compare_refuses_what_cannot_be_paired(cli):
    assert cli("compare best-b best-m").refused("samples or folds differ", "one board")
    assert cli("compare best-b halfway").refused("partial: 1 of 2", "harness show")
    assert cli("compare best close").refused("Several runs")
    assert cli("compare best-b nothing").refused("no run 'nothing'")


def test_metrics_of_a_run_from_another_store_are_refused(make_run):
    with pytest.raises(HarnessError, match="same `Results`"):
        metrics(make_run("m"))
