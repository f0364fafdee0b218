import pytest

from harness import Registry
from harness_leaderboard import load_leaderboard
from harness_leaderboard.published import Papers


@pytest.fixture
def flowers(make_run, make_board):
    def make(copy="full", **spec):
        board = make_board(dataset="flowers17", copy=copy)
        return make_run("ldc", board=board, **{"protocol": "yang2013", **spec})

    return make


def test_a_matching_run_gets_the_figure_its_source_and_the_gap(cli, flowers, add):
    add(flowers())
    [row] = cli("leaderboard --format json").json
    assert (row["published"]["score"], row["published_match"]) == (73.6, "same")
    assert row["published_difference"] == pytest.approx(26.4)
    table = cli("leaderboard --dataset Flowers-17").out
    for text in ("73.6 ± 2.2", "+26.4", "Yang, Zhang & Xu (2013)", "llc (published: 71.5 ± 2.8)"):
        assert text in table
    assert "Published figures only" not in table


@pytest.mark.parametrize(
    ("change", "match", "caveat"),
    [
        ({"set": {"k": 3}}, "indicative", "other settings"),
        ({"folds": [0]}, "indicative", "unfinished"),
        ({"marks": ["skipped images"]}, "indicative", "skipped images"),
        ({"copy": "subset"}, "not comparable", "subset"),
        ({"copy": "synthetic"}, "not comparable", "synthetic"),
        ({"protocol": "mine"}, "not comparable", "other protocol"),
        ({"overrides_descriptors": True}, "not comparable", "other descriptors"),
        ({"marks": ["external"]}, "not comparable", "external"),
    ],
)
def test_any_mismatch_is_named_and_gets_no_gap(cli, flowers, add, change, match, caveat):
    add(flowers(**change))
    [row] = cli("leaderboard --format json").json
    assert (row["published_match"], row["published_caveats"]) == (match, [caveat])
    assert row["published_difference"] is None
    assert (row["published"] is None) == (match == "not comparable")
    table = cli("leaderboard --format md").out
    assert ("(73.6 ± 2.2)" if match == "indicative" else "*n/c*") in table
    assert f": {caveat}." in table


def test_one_draw_of_a_protocol_is_only_indicative(make_run, make_board):
    board = make_board(dataset="caltech101", copy="full", one_fold=True)
    run = make_run("scspm", board=board, protocol="lin2013-one-draw")
    assert Papers(Registry()).counterpart(run).caveats == ["one draw"]


def test_a_protocol_that_has_one_split_matches_its_figure(make_run, make_board):
    board = make_board(dataset="ppmi", copy="full", one_fold=True)
    run = make_run("ldc", board=board, protocol="yang2013")
    assert Papers(Registry()).counterpart(run).match == "same"


def test_the_stored_figure_serves_when_the_dataset_is_not_installed(make_run, make_board):
    figure = {"method": "m", "score": 90.0, "deviation": None, "source": "A paper"}
    run = make_run("m", board=make_board(copy="full"), published=figure)
    assert Papers(Registry()).counterpart(run).difference == pytest.approx(10)


def test_unmeasured_datasets_show_their_figures_unranked(cli, flowers, add):
    add(flowers("subset"))
    papers = [(table.dataset, table.protocol) for table in load_leaderboard().published_only]
    assert {"ept54", "ppmi", "event8", "flowers17"} <= {dataset for dataset, _ in papers}
    assert ("caltech101", "yang2013-one-draw") not in papers
    outcome = cli("leaderboard --dataset ept54")
    assert "Published figures only" in outcome.out
    assert "llc 80.9 ± 2.3" in outcome.out
    assert "harness run --method ldc --dataset ept54" in outcome.err
    assert cli("leaderboard --dataset ept54 --format json").json == []
