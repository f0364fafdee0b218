"""Which method wins over all datasets, and at what cost."""

from dataclasses import replace

import numpy as np
import pytest

from harness.stats import Contest, resampled_scores, share_of_rivals
from harness.stats.uncertainty import Tally
from harness_leaderboard import load_leaderboard

SPECIMEN = np.arange(180) // 3


@pytest.fixture
def board(make_run, make_board, add):
    """Stores a run for each method that is wrong on so many specimens."""

    def store(name, wrong, cpu=None, copy="full", protocol="p", pretrained=(), **provenance):
        for method, count in wrong.items():
            run = make_run(
                method,
                count <= SPECIMEN,
                board=make_board(name, name, copy),
                id=f"{method}-{name}-{protocol}",
                protocol=protocol,
                marks=["pretrained"] * (method in pretrained),
            )
            facts = provenance | ({"cpu_seconds": cpu[method] / 2} if cpu else {})
            add(replace(run, folds=[replace(fold, provenance=facts) for fold in run.folds]))

    return store


@pytest.fixture
def overall(cli):
    def columns(*names):
        listed = cli("leaderboard --overview --format json").json["overall"]
        return [tuple(each[name] for name in ("method", *names)) for each in listed]

    return columns


def test_a_board_without_a_rival_wins_nothing(board, overall):
    board("brook", {"first": 0, "middling": 15, "worst": 45})
    board("lake", {"worst": 45})
    board("river", {"worst": 45})
    board("sea", {"lonely": 0})
    assert overall("rank", "share", "boards") == [
        ("first", 1, 1, 1),
        ("middling", 2, 0.5, 1),
        ("worst", 3, 0, 3),
        ("lonely", None, None, 1),
    ]


def test_methods_meet_only_under_a_protocol_that_both_ran(board, overall, cli):
    for name in ("brook", "river"):
        board(name, {"steady": 15, "twice": 30, "third": 40})
        board(name, {"twice": 0}, protocol="easy")
    assert overall("share") == [("steady", 1), ("twice", 0.5), ("third", 0)]
    found = cli("leaderboard --overview --format json").json
    assert found["mean_ranks"] == {"steady": 1, "twice": 2, "third": 3}
    assert "not run" not in cli("leaderboard --overview").out


def test_a_dataset_counts_once_however_many_protocols_it_has(board, overall):
    for protocol in "pqr":
        board("brook", {"a": 0, "b": 30}, protocol=protocol)
    board("river", {"a": 30, "b": 0})
    assert overall("rank", "share", "tied_with_best") == [("a", 1, 0.5, True), ("b", 1, 0.5, True)]


def test_a_lead_of_one_specimen_is_a_tie(board, overall, cli):
    for name in ("brook", "river"):
        board(name, {"best": 10, "close": 11, "poor": 40})
    assert overall("tied_with_best") == [("best", True), ("close", True), ("poor", False)]
    assert "best (tied with close;" in cli("leaderboard").out


def test_generated_images_count_only_where_there_are_no_real_ones(board, overall):
    board("drawn", {"a": 30, "b": 0}, copy="synthetic")
    assert overall("datasets") == [("b", 1), ("a", 1)]
    board("brook", {"a": 0, "b": 30})
    assert overall("share", "datasets", "boards") == [("a", 1, 1, 2), ("b", 0, 1, 2)]


@pytest.mark.parametrize("format", ["table", "md", "latex", "html"])
def test_one_sentence_gives_the_answer_first_in_every_format(board, cli, format):
    for name, scale in {"brook": 1, "river": 3}.items():
        cpu = {"net": 300 * scale, "ldc": 10 * scale, "bow": scale}
        board(name, {"net": 0, "ldc": 20, "bow": 40}, cpu, pretrained=["net"])
    text = " ".join(cli("leaderboard --format", format).out.split())
    answer = (
        "The best method overall is net (10.0 min of CPU time per dataset and 1.0 GB); without "
        "pretrained weights, it is ldc (20 s of CPU time per dataset and 1.0 GB)."
    )
    assert text.index(answer) < text.index("Locality discriminative coding") < text.index("66.7")


def test_beating_one_weak_rival_does_not_lead_the_board(board, overall):
    board("brook", {"good": 0, "fair": 20, "weak": 40})
    board("lake", {"weak": 40, "new": 30})
    assert overall("rank", "share") == [
        ("good", 1, 1),
        ("fair", 2, 0.5),
        ("weak", 3, 0),
        ("new", None, 1),
    ]
    assert "is good (run on only 1 of the 2 datasets;" in load_leaderboard().overall().answer


def test_pretrained_weights_under_any_protocol_mark_the_method(board, overall):
    board("brook", {"a": 20, "b": 20, "c": 40})
    board("brook", {"a": 0, "b": 20}, protocol="q", pretrained=["a"])
    assert overall("pretrained")[0] == ("a", True)


def test_a_new_name_changes_no_rank(board, make_run, make_board, add):
    board("brook", {"a": 10, "b": 20})
    add(make_run("a", board=make_board("brook", "brook", "full"), id="other", set={"k": 2}))
    standings = load_leaderboard(names={"a": "Ours"}).overall().standings
    assert [(each.method, each.rank) for each in standings] == [("Ours", 1), ("b", 2)]


def test_two_uneven_seeds_do_not_tie_a_leader_with_chance(
    board, overall, make_run, make_board, add
):
    board("brook", {"fair": 12, "poor": 30, "chance": 46, "another": 45})
    on = make_board("brook", "brook", "full")
    add(*(make_run("net", 7 + 5 * n <= SPECIMEN, board=on, id=f"net{n}", seed=n) for n in (0, 1)))
    tied = dict(overall("tied_with_best"))
    assert (tied["net"], tied["fair"], tied["chance"]) == (True, True, False)


def test_times_on_two_clocks_are_never_averaged_together(board):
    board("brook", {"a": 0, "b": 20}, {"a": 1000, "b": 1000})
    board("river", {"a": 0, "b": 20})
    assert "(18 s on the wall clock" in load_leaderboard().overall().answer


def test_costs_are_compared_by_cpu_time_on_the_datasets_that_methods_share(board, overall, cli):
    wrong = {"slow": 0, "dominated": 20, "quick": 10}
    for name in ("brook", "river"):
        board(name, wrong, {"slow": 100, "dominated": 50, "quick": 2})
        board(name, {"gpu": 5}, {"gpu": 0.1}, device="cuda")
    board("sea", {"quick": 10}, {"quick": 992})
    found = cli("leaderboard --overview --format json").json
    assert found["frontier"] == ["quick", "slow"]
    assert dict(overall("cpu_seconds"))["quick"] == 332
    rows = cli("leaderboard --format json --dataset sea").json
    assert (rows[0]["cpu_seconds"], rows[0]["seconds"]) == (992, 18)
    assert "(18 s)" in cli("leaderboard --row gpu --dataset brook").out


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "json", "md", "txt", "tex"])
def test_a_saved_overview_may_be_replaced(board, cli, tmp_path, suffix):
    board("brook", {"a": 0, "b": 30})
    for _ in range(2):
        assert cli("leaderboard --overview --output", tmp_path / f"all.{suffix}").status == 0
    assert cli("leaderboard --overview --format csv").out.splitlines()[1].startswith("1,a,True,1")


def test_equal_methods_are_seldom_told_apart():
    random, told_apart = np.random.default_rng(0), []
    for trial in range(100):
        contests = []
        for dataset in range(3):
            earned = (random.random((4, 100)) < random.uniform(0.3, 1, 100)) / 100
            drawn = resampled_scores(
                Tally(earned, np.full(100, 0.01), np.zeros(100, int), False), trial
            )
            scores = np.column_stack([earned.sum(axis=1), drawn])
            contests.append(Contest(str(dataset), np.arange(4), scores))
        told_apart.append(not all(share_of_rivals(contests, 4).tied))
    assert np.mean(told_apart) <= 0.05


@pytest.mark.parametrize("format", ["table", "html"])
def test_times_from_several_processors_are_said_to_be_so(make_run, add, cli, format):
    for method, said in {"one": False, "other": True}.items():
        run, facts = make_run(method), {"cpu": f"the {method} kind", "cpu_seconds": 1.0}
        add(replace(run, folds=[replace(fold, provenance=facts) for fold in run.folds]))
        text = " ".join(cli("leaderboard --format", format).out.split())
        assert ("The times come from 2 kinds of processor" in text) == said
