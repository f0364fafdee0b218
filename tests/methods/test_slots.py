"""Stages in a method's slots, and their parameters."""

import gc

import pytest

import harness
from harness.runs.plan import make_plan
from harness.state.saving import read_state, write_state
from harness_methods.bag_of_words import Bow, Llc

STAGES = """
import harness, numpy as np
@harness.stage("coder")
def my_coder(found, words, *, sample: int = 7, C: float = 0.5):
    return np.full((len(found), 1), float(sample))
@harness.stage("classifier")
def sized(*, size: int = 3, sample: int = 2): ...
@harness.hookimpl
def provide_stages(): return [my_coder, sized]
"""


@pytest.fixture
def registry(tmp_path):
    (tmp_path / "my_coder.py").write_text(STAGES)
    return harness.Registry([tmp_path / "my_coder.py"])


@pytest.fixture
def plan(larvae, registry):
    benchmark = harness.load_benchmark("demo", data=larvae)

    def planned(method, *settings):
        made = make_plan(method, benchmark, settings=settings, plugins=registry)
        return made.runs[0], made.recipes[made.runs[0].id][0].method

    return planned


def test_two_stages_with_one_parameter_name_keep_their_own_values(plan):
    run, _ = plan("llc", "coder=my-coder")
    apart = {name: value for name, value in run.params.items() if name.endswith(("sample", "C"))}
    assert apart == {
        "dictionary.sample": 200_000,
        "coder.sample": 7,
        "coder.C": 0.5,
        "classifier.C": 10,
    }
    run, method = plan("llc", "coder=my-coder", "coder.sample=3", "llc.dictionary.sample=500")
    assert run.changed == ["dictionary.sample", "coder", "coder.sample"]
    assert [
        method.slots[kind].values(vars(method))["sample"] for kind in ("dictionary", "coder")
    ] == [500, 3]


def test_the_plain_name_of_two_parameters_is_refused(plan):
    with pytest.raises(harness.HarnessError, match=r"Set dictionary\.sample or coder\.sample"):
        plan("llc", "coder=my-coder", "sample=3")


def test_a_stage_never_replaces_an_attribute_of_its_method(plan):
    run, method = plan("fisher", "classifier=sized", "sample=900", "classifier.size=4")
    assert (method.size, method.sample) == ("gaussians", 900)
    assert (run.params["classifier.size"], run.params["classifier.sample"]) == (4, 2)


def test_any_stages_parameter_answers_to_its_kind(plan):
    assert plan("llc", "coder.k=3")[0].id == plan("llc", "k=3")[0].id
    with pytest.raises(harness.HarnessError, match="one parameter"):
        plan("llc", "coder.k=3", "llc.k=4")
    with pytest.raises(harness.HarnessError, match=r"no parameter 'pooling\.k'"):
        plan("llc", "pooling.k=3")


def test_stages_share_a_parameter_that_they_declare_alike(plan):
    run, method = plan("scspm", "sparsity=0.3")
    assert [name for name in run.params if name.endswith("sparsity")] == ["sparsity"]
    assert method.slots["dictionary"].values(vars(method))["sparsity"] == 0.3


def test_an_old_model_keeps_the_one_value_that_both_stages_had(registry, tmp_path):
    coder = registry.stage("coder", "my-coder")
    harness.save_fitted(Bow(coder=coder), tmp_path / "model", registry=registry)
    with (tmp_path / "model").open("r+b") as file:
        document = read_state(file)
        plain = {name: value for name, value in document["params"].items() if "." not in name}
        file.seek(0), file.truncate()
        write_state(document | {"params": plain | {"sample": 900, "C": 2}}, file)
    params = harness.load_fitted(tmp_path / "model", registry=registry).params
    assert (params["dictionary.sample"], params["coder.sample"]) == (900, 900)


@pytest.mark.parametrize("spelling", ["my_coder", "My-Coder", "mycoder"])
def test_a_loose_plugins_stage_is_found_under_any_spelling(plan, spelling):
    assert plan("llc", f"coder={spelling}")[0].params["coder"] == "my-coder"


def test_choosing_stages_makes_no_class(plan):
    gc.collect()
    before = Llc.__subclasses__()
    assert type(plan("llc", "coder=hard")[1]) is type(Llc(coder="hard")) is Llc
    assert (Llc.__subclasses__(), Llc.slots["coder"].name) == (before, "llc")
