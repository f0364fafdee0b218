import pytest

from harness.runs.plan import make_plan


@pytest.fixture
def plan(larvae, load):
    def planned(methods, *settings, protocol=None, seed=0):
        benchmark = load("demo", data=larvae, protocol=protocol)
        return make_plan(methods, benchmark, settings=settings, seed=seed).runs

    return planned


def test_commas_sweep_and_brackets_make_a_list(plan):
    runs = plan("bow", "words=8,16", "patches=[16, 24],40")
    assert [(run.params["words"], run.params["patches"]) for run in runs] == [
        (8, [16, 24]),
        (8, [40]),
        (16, [16, 24]),
        (16, [40]),
    ]
    assert all(run.overrides_descriptors for run in runs)


def test_a_plain_key_reaches_the_methods_that_have_it_and_a_named_one_wins(plan):
    ldc, lsc, bow = plan("ldc,lsc,bow", "LDC.k=3", "k=7")
    assert (ldc.params["k"], lsc.params["k"], "k" in bow.params) == (3, 7, False)
    assert (ldc.changed, bow.changed, ldc.overrides_descriptors) == (["k"], [], False)


def test_the_protocol_supplies_defaults(plan):
    [ldc] = plan("ldc", protocol="lin2013")
    assert (ldc.params["pyramid"], ldc.params["location_weight"], ldc.changed) == ([1], 0, [])


def test_identity_follows_resolved_values_not_their_spelling(plan):
    [usual], [spelled] = plan("ldc"), plan("LDC,ldc", "k=10", "step=4", "C=auto")
    assert usual.id == spelled.id
    assert plan("ldc", "C=1", "k=5")[0].id == plan("ldc", "k=5", "c=1.0")[0].id
    others = [plan("ldc", "k=9"), plan("ldc", "step=5"), plan("ldc", seed=1)]
    assert len({usual.id, *(run.id for [run] in others)}) == 4


@pytest.mark.parametrize(
    ("arguments", "phrases"),
    [
        ("--method lcd --dataset demo", ["no method 'lcd'", "Did you mean"]),
        ("--method ldc --dataset flower17", ["Did you mean flowers17?"]),
        ("--method ldc --dataset demo --protocol lin", ["lin2013", "aligned"]),
        ("--method ldc --dataset ept54", ["data/ept54", "--data", "harness data import ept54"]),
        ("--method ldc --dataset ept54 --data /no/such/folder", ["does not exist"]),
        ("--method ldc --dataset demo --set efort=3", ["Did you mean effort?"]),
        ("--method ldc --dataset demo --set words=3", ["no parameter 'words' in ldc"]),
        ("--method ldc --dataset demo --set bow.words=3", ["not in this run"]),
        ("--method ldc --dataset demo --set k=0", ["k=0", "whole number >= 1"]),
        ("--method ldc --dataset demo --set k=2.5", ["k=2.5", "whole number"]),
        ("--method ldc --dataset demo --set C=nan", ["number > 0, or auto"]),
        ("--method ldc --dataset demo --set patches=[]", ["[list]"]),
        ("--method ldc --dataset demo --set k", ["key=value"]),
        ("--method ldc --dataset demo --set k=1,C=2", ["repeat --set"]),
        ("--method ldc --dataset demo --set k=1 --set k=2", ["twice"]),
        ("--method llc --dataset demo --set words=3 --data LARVAE", ["k=5 of words=3"]),
        ("--method ldc --dataset demo --fold 3 --data LARVAE", ["folds 0 to 2"]),
        ("--method ldc --dataset demo --jobs 0", ["--jobs"]),
        ("--method ldc --dataset demo --seed -1", ["--seed"]),
        ("--method ldc --dataset demo --specimen image", ["its own specimens"]),
    ],
)
def test_bad_usage_gets_one_message_and_stores_nothing(cli, home, larvae, arguments, phrases):
    words = [larvae if word == "LARVAE" else word for word in arguments.split()]
    assert cli("run", *words).refused(*phrases)
    assert not (home / "results.db").exists()
