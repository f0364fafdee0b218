"""A method that holds other methods."""

import numpy as np
import pytest

import harness
from harness.runs.plan import make_plan
from harness_leaderboard.details import repeat_command
from harness_methods.bag_of_words import Bow, Llc

VOTE = """
import harness
from harness import Members

class Vote(harness.Method):
    name = "vote"
    members: Members = Members("llc", "bow")
    C: float = 1.0

    def fit(self, train):
        for member in self.members:
            member.fit(train)

    def scores(self, images):
        return sum(member.scores(images) for member in self.members)

class Outer(Vote):
    name = "outer"
    members: Members = Members("vote", "majority")

class Endless(Vote):
    name = "endless"
    members: Members = Members("endless")

@harness.hookimpl
def provide_methods(): return [Vote, Outer, Endless]
"""
SMALL = ["words=8", "step=16"]


@pytest.fixture
def vote(tmp_path):
    (tmp_path / "vote.py").write_text(VOTE)
    return tmp_path / "vote.py"


@pytest.fixture
def benchmark(larvae):
    return harness.load_benchmark("demo", data=larvae)


@pytest.fixture
def plan(benchmark, vote):
    registry = harness.Registry([vote])

    def planned(*settings, method="vote", **options):
        return make_plan(method, benchmark, settings=settings, plugins=registry, **options).runs

    return planned


def test_a_member_has_its_own_parameters_and_the_protocols_defaults(plan):
    [run] = plan("LLC.k=3", "bow.words=9", "vote.C=2")
    chosen = [run.params[name] for name in ("llc.k", "llc.words", "bow.words", "C", "llc.C")]
    assert chosen == [3, 256, 9, 2, 10]
    assert run.changed == ["C", "llc.k", "bow.words"]


def test_a_plain_key_reaches_every_member_and_sweeps_them_together(plan):
    runs = plan("words=8,16")
    assert [(r.params["llc.words"], r.params["bow.words"]) for r in runs] == [(8, 8), (16, 16)]


def test_a_longer_name_picks_the_member_and_not_the_method_beside_it(plan):
    alone, holder = plan("llc.k=2", "vote.llc.k=3", method="llc,vote")
    assert (alone.params["k"], holder.params["llc.k"]) == (2, 3)


def test_labels_let_one_method_be_held_twice(plan):
    [run] = plan("members=[few:llc,many:llc]", "few.words=8", "many.coder=hard")
    assert run.params["members"] == ["few:llc", "many:llc"]
    assert (run.params["few.words"], run.params["many.words"]) == (8, 256)
    assert "few.k" in run.params and "many.k" not in run.params


def test_members_nest_and_a_plain_list_is_the_outermost_one(plan):
    [run] = plan("members=[vote]", "vote.members=[lsc]", "vote.lsc.k=2", method="outer")
    assert (run.params["members"], run.params["vote.lsc.k"]) == (["vote"], 2)


def test_the_identity_holds_each_members_values_but_not_their_spelling(plan):
    [usual] = plan()
    assert plan("members=[LLC,Bow]", "llc.k=5", "bow.step=4")[0].id == usual.id
    others = ["llc.k=4", "llc.step=8", "bow.pooling=max", "members=[llc]", "members=[bow,llc]"]
    assert len({usual.id, *(plan(setting)[0].id for setting in others)}) == 6


def test_a_members_code_and_marks_are_the_holders(plan, benchmark, vote, plugin_file):
    def planned(extra):
        plugins = harness.Registry([vote, plugin_file(extra=extra)])
        [run] = make_plan("vote", benchmark, settings="members=[mine]", plugins=plugins).runs
        assert plugins.current_version("vote", run.params) == run.method_version
        return run

    plain, pretrained = planned(""), planned("pretrained = True")
    assert plain.method_version != pretrained.method_version
    assert (plain.marks, pretrained.marks) == ([], ["pretrained"])
    assert plain.options["plugin"] == ["vote.py", "mine.py"]
    assert plan("llc.step=8")[0].overrides_descriptors
    with pytest.raises(harness.HarnessError, match=r"Cannot run mine.*pip install absent"):
        planned("requires = {'absent': 'absent'}")


@pytest.mark.parametrize(
    ("setting", "phrase"),
    [
        ("members=[llc,lcc]", "no method 'lcc'"),
        ("members=[llc,llc]", "LABEL:NAME"),
        ("members=[]", "of different methods"),
        ("members=[endless]", "without end"),
        ("ldc.k=3", "not in this run. The run has: vote, vote.llc, vote.bow"),
        ("bow.k=3", "no parameter 'k' in bow"),
        ("llc.k=0", "whole number >= 1"),
    ],
)
def test_a_mistake_about_members_is_named(plan, setting, phrase):
    with pytest.raises(harness.HarnessError, match=phrase):
        plan(setting)


def test_a_holder_reuses_its_members_runs(benchmark, vote):
    settings = ["members=[llc,bow]", *SMALL, "bow.step=20"]
    *alone, held = harness.evaluate(
        "llc,bow,vote", benchmark, folds=[0], settings=settings, plugins=[vote]
    )
    store = harness.Store()
    summed = sum(store.scores(run.id, 0).values for run in alone)
    assert store.scores(held.id, 0).values == pytest.approx(summed, abs=0.01)
    computed = {phase.name for phase in held.folds[0].stages if not phase.cached}
    assert not computed & {"descriptors", "dictionary", "coding"}
    assert held.folds[0].choices == {"bow.C": alone[1].folds[0].choices["C"]}
    assert "--set bow.step=20" in repeat_command(held)

    registry = harness.Registry([vote])
    recipe = harness.make_method("vote", benchmark, settings=settings, plugins=registry)
    train, test = harness.fold_views(benchmark, 0)
    by_hand = recipe.fit(train).scores(test)[
        np.argsort(benchmark.scoring_order(benchmark.folds[0].test))
    ]
    assert by_hand == pytest.approx(summed, abs=0.01)


@pytest.mark.slow
def test_a_trained_holder_predicts_and_passes_the_checks(benchmark, vote, larvae, tmp_path):
    options = {"settings": [*SMALL, "bow.step=20"], "plugins": [vote]}
    model = harness.train("vote", benchmark, tmp_path / "model", **options)
    assert (model.params["llc.words"], model.params["bow.step"]) == (8, 20)
    rows = harness.predict(model.path, larvae, plugins=[vote])
    likeliest = [row.second if row.rank == "family" else row.label for row in rows]
    assert np.mean([name in row.path for name, row in zip(likeliest, rows, strict=True)]) > 0.7
    assert {check.status for check in harness.check_method("vote", **options)} == {"passed"}


def test_by_hand_members_are_copies_of_instances_and_are_saved(vote, views, tmp_path):
    registry, (train, test) = harness.Registry([vote]), (view.thinned(8) for view in views)
    cls, given = registry.method("vote").cls, [Llc(words=8, k=2), Bow(words=6, coder="llc")]
    holder = cls(members=given)
    holder.fit(train)
    assert not any(method.fitted_state() for method in given)
    for method in given:
        method.fit(train)
    assert np.array_equal(holder.scores(test), sum(method.scores(test) for method in given))
    harness.save_fitted(holder, tmp_path / "model", registry=registry)
    loaded = harness.load_fitted(tmp_path / "model", registry=registry)
    assert np.array_equal(loaded.scores(test), holder.scores(test))
    with pytest.raises(harness.MethodError, match="make_method"):
        cls().fit(train)
