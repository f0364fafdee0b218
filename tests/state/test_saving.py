import io
import json
import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import FunctionTransformer

import harness
from harness.state.saving import StateError, read_state, write_container, write_state
from harness_methods.controls import Majority


@harness.saveable
@dataclass
class Learned:
    values: object


def written(value):
    file = io.BytesIO()
    write_state(value, file)
    return file.getvalue()


def test_values_come_back_with_their_types():
    arrays = [
        np.eye(3, dtype=np.float16).T[:, :2],
        np.empty((0, 5), int),
        np.array(["é", "bc"]),
        np.array(2),
    ]
    plain = {1: (None, True, "x"), "array": [float("inf"), np.float32(0.5)], (2, 3): Learned({})}
    back_arrays, back_plain = read_state(io.BytesIO(written((arrays, plain))))
    assert repr(back_plain) == repr(plain)
    assert list(map(repr, back_arrays)) == list(map(repr, arrays))


@given(place=st.integers(0, 10**6), bit=st.integers(0, 7))
def test_any_flipped_bit_or_cut_is_noticed(place, bit):
    content = bytearray(written({"a": np.arange(9)}))
    place %= len(content)
    cut = content[:place]
    content[place] ^= 1 << bit
    for damaged in (content, cut):
        with pytest.raises(StateError):
            read_state(io.BytesIO(damaged))


@pytest.mark.parametrize("value", [FunctionTransformer(json.dumps), np.array([{}], object), len])
def test_what_needs_pickle_is_refused_by_name_and_writes_nothing(tmp_path, value):
    method = Majority()
    method.learned_ = value
    with pytest.raises(harness.HarnessError, match=r"learned_ holds .* without pickle"):
        harness.save_fitted(method, tmp_path / "model")
    assert not list(tmp_path.glob("*model*"))


def test_a_file_cannot_name_code(tmp_path):
    with (tmp_path / "named").open("wb") as file:
        write_container({"object": ["decimal.Decimal", {"dict": []}]}, [], file)
    (tmp_path / "pickled").write_bytes(pickle.dumps(Majority))
    (tmp_path / "path").write_bytes(written({"method": "plugin.py", "params": {}, "fitted": {}}))
    header = json.dumps({"arrays": [["|O", [1]]], "value": 0}).encode()
    (tmp_path / "objects").write_bytes(b"HARNESS\1" + len(header).to_bytes(8) + header + bytes(12))
    causes = {
        "named": "@saveable",
        "pickled": "not a harness",
        "path": "no method",
        "objects": "damaged",
    }
    for name, cause in causes.items():
        with pytest.raises(harness.HarnessError, match=cause):
            harness.load_fitted(tmp_path / name)


def test_a_named_class_can_move_and_still_reads_its_former_name():
    def define(module, **names):
        moved = dataclass(type("Moved", (), {"__annotations__": {"n": int}, "__module__": module}))
        return harness.saveable(**names)(moved)

    unnamed = written(define("first")(1))
    named = written(define("second", name="mine.Moved")(2))
    last = define("third", name="mine.Moved", formerly=["first.Moved"])
    assert b"second" not in named
    assert [read_state(io.BytesIO(file)) for file in (unnamed, named)] == [last(1), last(2)]


@pytest.mark.parametrize("name", ["Tree", f"{__name__}.Learned"])
def test_a_saved_name_belongs_to_one_class(name):
    with pytest.raises(TypeError, match="another class is saved as"):
        harness.saveable(name=name)(dataclass(type("Other", (), {})))
