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


@pytest.mark.parametrize(
    ("methods", "settings", "reason"),
    [
        ("majority", "frame=64", "majority reads no images"),
        ("majority,background", "step=8", "reads no descriptors"),
        ("background", "descriptor=colour", "background reads no descriptors"),
        ("background", "subject=image patches=[8]", "background reads no descriptors"),
        ("ensemble", "members=[majority,background] step=8", "reads no descriptors"),
        ("ensemble", "members=[bow,majority] majority.step=8", "majority reads no descriptors"),
        ("ensemble", "members=[bow] folds=4", "a lone member"),
        ("ensemble", "members=[bow,ldc] location_weight=1 tune_on=all", "is not auto"),
        ("bow", "subject=image masks=segment", "takes no masks"),
        ("bow", "detectors=[pcbr] step=8", "the grid is not among"),
        ("bow", "detectors=[pcbr] subject=image patches=[8]", "the grid is not among"),
        ("bow", "min_contrast=0 weak_patches=keep", "min_contrast is 0"),
        ("bow", "pcbr_threshold=3", "`detectors`"),
        ("evidence-trees", "stacker=linear rounds=9", "only stacker=boosted"),
        ("ldc", "ldc.k=3 k=7", "another setting of that parameter wins"),
    ],
)
def test_a_setting_that_has_no_effect_is_refused(cli, larvae, methods, settings, reason):
    options = [f"--set={each}" for each in settings.split()]
    name = settings.split()[-1].partition("=")[0]
    done = cli(f"run --method {methods} --dataset demo --data", larvae, *options)
    assert done.refused(f"Setting {name} has no effect", reason)


def test_the_protocol_can_leave_a_setting_without_effect(cli, larvae):
    words = "run --method ldc --dataset demo --protocol lin2013 --set tune_on=all --data"
    assert cli(words, larvae).refused("location_weight is not auto")


def test_a_setting_makes_no_other_run_where_it_has_no_effect(plan):
    *bows, majority = plan("bow,majority", "step=8,12")
    assert [run.params["step"] for run in bows] == [8, 12]
    assert (majority.id, majority.overrides_descriptors) == (plan("majority")[0].id, False)
    runs = plan("evidence-trees", "stacker=boosted,linear", "rounds=5,9")
    assert [run.changed for run in runs] == [["rounds"], ["rounds"], ["stacker"]]
    assert plan("background", "patches=[8]")[0].changed == ["patches"]  # a cut-out's margin


def test_an_empty_scheduler_is_no_local_run(cli):
    assert cli("run --method bow --dataset demo --scheduler", "").refused("--scheduler is empty")
