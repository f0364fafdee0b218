"""Ranking a board by any metric."""

import csv
import io
from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics as reference

import harness
from harness import Store
from harness.stats import USUAL_METRICS, intervals, p_value
from harness.store import ClassScores, tally
from harness_leaderboard import metrics

SPECIMEN = np.arange(180) // 3
LINEAGES = [
    {"genus": "Baetis", "family": "Baetidae", "order": "Ephemeroptera"},
    {"genus": "Baetis", "family": "Baetidae", "order": "Ephemeroptera"},
    {"genus": "Cloeon", "family": "Baetidae", "order": "Ephemeroptera"},
    {"family": "Perlidae", "order": "Plecoptera"},
]


@pytest.fixture
def near_and_far(make_board, make_run, add):
    """`near` takes every second class 0 for its sister. `far` takes a few of 3 for class 0."""
    board = replace(make_board(classes="abcd"), lineages=LINEAGES)
    add(
        make_run("near", SPECIMEN % 4 > 0, board=board),
        make_run("far", (SPECIMEN % 4 < 3) | (SPECIMEN % 8 == 3), board=board),
    )


def by_method(outcome):
    assert outcome.status == 0, outcome.err
    return {row["method"]: row for row in outcome.json}


def test_the_metrics_are_listed(cli):
    listed = {each["name"]: each for each in cli("metrics --json").json}
    assert {"accuracy", "macro_f1", "family_accuracy", "log_loss", "count_error"} < listed.keys()
    assert not listed["mistake_height"]["higher_is_better"]
    assert "It needs a taxonomy" in " ".join(cli("metrics").out.split())


@pytest.mark.usefixtures("near_and_far")
@pytest.mark.parametrize(
    ("metric", "first", "near", "far"),
    [
        ("accuracy", "far", 0.75, 53 / 60),
        ("genus-accuracy", "near", 1.0, 53 / 60),
        ("order_accuracy", "near", 1.0, 53 / 60),
        ("mistake_height", "near", 1.0, 4.0),
        ("count_error", "far", 0.25, 7 / 60),
    ],
)
def test_a_board_is_ranked_by_the_metric_with_intervals_and_ties(cli, metric, first, near, far):
    rows = by_method(cli("leaderboard --format json --metric", metric))
    name = metric.replace("-", "_")
    assert [rows[method][name] for method in ("near", "far")] == pytest.approx([near, far])
    assert (next(iter(rows)), rows[first]["rank"], rows[first]["tied_with_best"]) == (
        first,
        1,
        True,
    )
    for row in rows.values():
        assert (row["metric"], row["score"]) == (name, row[name])
        assert row["ci_low"] <= row["score"] <= row["ci_high"]
    if name == "mistake_height":
        assert not rows["far"]["tied_with_best"]


@pytest.mark.usefixtures("near_and_far")
@pytest.mark.parametrize("format", ["table", "md", "latex", "html"])
def test_a_loss_is_shown_as_it_is_and_not_in_percent(cli, format):
    shown = " ".join(cli("leaderboard --metric mistake_height --format", format).out.split())
    assert "4.000" in shown
    assert "Lower is better" in shown
    assert "Scores are percent" not in shown


@pytest.mark.usefixtures("near_and_far")
def test_all_metrics_adds_those_that_apply(cli):
    assert "log_loss" not in by_method(cli("leaderboard --format json"))["far"]
    row = by_method(cli("leaderboard --format json --all-metrics"))["far"]
    assert (row["mistake_height"], "auroc" in row) == (4.0, False)
    first, _ = csv.DictReader(io.StringIO(cli("leaderboard --format csv --all-metrics").out))
    assert "mistake_height=4" in first["other_metrics"]
    assert "Mistake height" in cli("show far").out


@pytest.mark.usefixtures("near_and_far")
def test_a_board_that_the_metric_cannot_rank_is_left_out_or_refused(cli, make_board, make_run, add):
    add(make_run("plain", board=make_board("plain", "leaves")))
    outcome = cli("leaderboard --format json --metric family_accuracy")
    assert by_method(outcome).keys() == {"near", "far"}
    assert "cannot rank leaves" in outcome.err
    assert cli("leaderboard --dataset leaves --metric family_accuracy").refused("a taxonomy")
    assert cli("leaderboard --metric auroc").refused("open-set")
    assert cli("leaderboard --metric logloos").refused("Did you mean log_loss")


def test_the_overall_ranking_turns_round_for_a_loss(cli, make_board, make_run, add):
    for name in ("one", "two"):
        board = make_board(name, name)
        add(
            make_run("good", SPECIMEN > 3, board=board),
            make_run("poor", SPECIMEN > 40, board=board),
        )
    overview = cli("leaderboard --overview --format json --metric log_loss").json
    assert [each["method"] for each in overview["overall"]] == ["good", "poor"]
    assert overview["mean_ranks"] == {"good": 1, "poor": 2}
    assert overview["frontier"] == ["good"]


def test_the_log_loss_of_stored_probabilities_is_scikit_learns(make_board, make_run):
    board, random = make_board(classes="abcd", one_fold=True), np.random.default_rng(0)
    shares = random.dirichlet([0.4] * 4, 90).clip(2e-4)
    shares /= shares.sum(axis=1, keepdims=True)
    run = make_run("sure", board=board)
    fold = replace(run.folds[0], predicted=shares.argmax(axis=1))
    Store().add_fold(run.spec, board, fold, ClassScores(np.arange(4), shares))
    found = metrics(Store().find(run.id), registry=harness.Registry())["log_loss"]
    assert found == pytest.approx(reference.log_loss(board.truth(0), shares), rel=1e-3)


def test_counts_are_compared_within_each_sample(make_board, make_run):
    """Every answer is wrong, but over the whole fold the mistakes cancel."""
    error, board = harness.Registry().metric("count_error"), make_board(one_fold=True)
    assert error(make_run("swapped", False, board=board).answers()[0]) == 0
    by_class = replace(board, lots=board.labels)
    assert error(make_run("swapped", False, board=by_class).answers()[0]) == 1


def test_the_jackknife_agrees_with_the_bootstrap_where_both_apply(make_run):
    as_one_number = harness.metric("Whole", name="whole")(lambda a: np.mean(a.truth == a.predicted))
    random = np.random.default_rng(1)
    runs = [
        make_run(name, random.random(60)[SPECIMEN] < p) for name, p in (("a", 0.85), ("b", 0.5))
    ]
    exact, grouped = tally(runs), tally(runs, lambda run: as_one_number.tally(run.answers()))
    assert grouped.earned.sum(axis=1) == pytest.approx(exact.earned.sum(axis=1))
    assert np.array(intervals(grouped)) == pytest.approx(np.array(intervals(exact)), abs=0.02)
    assert max(p_value(each.earned[0] - each.earned[1]) for each in (exact, grouped)) < 0.01


def test_the_intervals_of_an_auroc_cover_its_true_value(make_board):
    board = replace(make_board(classes="abc", one_fold=True), withholds_taxa=True)
    trained = np.flatnonzero((board.labels < 2) & (SPECIMEN < 6))
    board = replace(board, folds=[{"train": trained, "test": np.arange(18, 180)}])
    auroc, truth, random, covered = (
        USUAL_METRICS["auroc"],
        board.truth(0),
        np.random.default_rng(0),
        [],
    )
    for _ in range(150):
        novelty = random.normal(size=60)[SPECIMEN[18:]] + (truth == 2)
        answers = board.answers(0, truth % 2, novelty)
        [(low, high)] = intervals(auroc.tally([answers]))
        covered.append(low <= 0.7602 <= high)  # the normal distribution at 1 / sqrt(2)
    assert auroc(answers) == pytest.approx(reference.roc_auc_score(truth == 2, novelty))
    assert 0.91 <= np.mean(covered) <= 0.995


@pytest.mark.usefixtures("near_and_far")
@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("answers.predicted == 1", None),
        ("answers.predicted * 5", "is_share=False"),
        ("answers.scores", "returned the shape"),
        ("float('nan')", "NaN"),
        ("1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_plugins_metric_ranks_a_board_or_is_told_its_mistake(cli, tmp_path, body, complaint):
    file = tmp_path / "mine.py"
    file.write_text(
        f"import harness\n@harness.metric('<b>Mine')\ndef mine(answers): return {body}\n"
        "@harness.hookimpl\ndef provide_metrics(): return [mine]\n"
    )
    outcome = cli("leaderboard --format json --metric mine --plugin", file)
    page = cli("leaderboard --format html --plugin", file)
    assert (page.status, "<b>Mine" in page.out) == (0, False)
    if complaint:
        assert outcome.refused("The metric mine failed", complaint)
        assert complaint in page.err
    else:
        assert by_method(outcome)["near"]["mine"] == pytest.approx(0.5)
