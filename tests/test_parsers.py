"""Each parser of ours gives back what was written, or raises a `HarnessError` and nothing else."""

import base64
import copy
import io
import json
import zlib
from contextlib import suppress
from datetime import date
from itertools import product

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import harness
from harness import HarnessError
from harness.data.cells import is_number, path_parts, plain_decimal, read_dates, whole_number
from harness.data.rows import shown_number
from harness.data.tables import read_table
from harness.methods.parameters import format_value, parameters_of
from harness.runs.plan import make_plan
from harness.runs.resources import Resources
from harness.runs.run_file import FileDatasets, read_run_file, read_studies
from harness.runs.settings import Sweeper, descriptor_parameters, parse_settings
from harness.spreadsheets import TableKind, as_typed
from harness.state.saving import StateError, read_state, write_container, write_state
from harness.stats.specimens import specimen_scores
from harness.store.board import ClassScores
from harness.store.packing import pack, pack_scores, unpack, unpack_scores
from harness.store.transfer import read_export
from harness.text import printable
from harness_leaderboard import Results, load_leaderboard, render

pytestmark = pytest.mark.filterwarnings("ignore::harness.HarnessWarning")
quick = settings(suppress_health_check=list(HealthCheck))


def pieces(*parts, most=12):
    """Text that is made of a format's own marks, which random letters would seldom hit."""
    return st.lists(st.sampled_from(parts), max_size=most).map("".join)


def nested(leaves, keys):
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
        max_leaves=6,
    )


NUMBERS = st.sampled_from([0, 1, 2, 16, -1, 2**31, 10**30, 10**400, 0.5, 1e308, float("nan")])
JSON = nested(NUMBERS | st.none() | st.booleans() | st.text(max_size=3), st.text(max_size=3))
ARRAYS = arrays.arrays(
    st.sampled_from(["?", "i1", ">i4", "u8", "f2", "f8", "c8", "S2", "U2"]),
    arrays.array_shapes(min_dims=0, min_side=0, max_side=3),
)


def places(value):
    """Each list or dict in a value, with each of its keys."""
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def spoiled(data, value, others):
    """A copy in which one part is gone, or is one of `others`."""
    value = copy.deepcopy(value)
    found = list(places(value))
    holder, key = found[data.draw(st.integers(0, len(found) - 1))]
    if data.draw(st.integers(0, 4)):
        holder[key] = data.draw(others)
    else:
        del holder[key]
    return value


@pytest.fixture(scope="module")
def registry():
    return harness.Registry()


@pytest.fixture
def benchmark(larvae, load):
    return load("demo", data=larvae)


# --set and sweeps

WORDS = st.none() | st.text("ab1.-/é", min_size=1, max_size=4)


@given(st.lists(WORDS | st.lists(WORDS, max_size=3), min_size=1), st.sampled_from([",", " , "]))
def test_a_setting_is_read_as_it_is_shown(values, comma):
    [setting] = parse_settings(f"a.b.key={comma.join(map(format_value, values))}")
    assert (setting.method, setting.key, setting.values) == ("a.b", "key", values)


@given(st.lists(pieces("k", ".", "=", ",", "[", "]", " ", "1", "none", "\n"), max_size=3))
def test_any_text_is_settings_or_is_refused(texts):
    with suppress(HarnessError):
        assert all(setting.values for setting in parse_settings(texts))


@quick
@given(data=st.data())
def test_any_value_of_any_parameter_is_planned_or_refused(registry, benchmark, data):
    method = data.draw(st.sampled_from(["ldc", "llc", "nbnn", "evidence-trees", "ensemble"]))
    keys = [*parameters_of(registry.method(method).cls), *descriptor_parameters(registry)]
    text = (NUMBERS | st.lists(NUMBERS, max_size=2)).map(format_value) | pieces("a", "~", "\0", ".")
    chosen = [f"{data.draw(st.sampled_from(keys))}={data.draw(text)}"]
    with suppress(HarnessError):
        [run] = make_plan(method, benchmark, settings=chosen, plugins=registry).runs
        assert json.loads(json.dumps(run.params)) == run.params


@given(st.lists(st.lists(st.integers(8, 99), min_size=1, max_size=3), min_size=3, max_size=3))
def test_a_sweep_is_every_combination_once(registry, values):
    keys = ["words", "C", "step"]
    texts = [f"{key}={','.join(map(str, own))}" for key, own in zip(keys, values, strict=True)]
    swept = Sweeper(parse_settings(texts), registry).sweep(registry.method("bow").cls)
    found = [tuple(int(each[key].values[0]) for key in keys) for each in swept]
    assert sorted(found) == sorted(product(*values))


# The state container


def plain(value):
    """What must survive, in a form that can be compared."""
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    if isinstance(value, dict):
        return [(key, plain(item)) for key, item in value.items()]
    return type(value)(map(plain, value)) if isinstance(value, list | tuple) else repr(value)


@given(nested(JSON | ARRAYS | st.tuples(st.floats(), ARRAYS), st.text() | st.integers()))
def test_state_comes_back_as_it_was(value):
    write_state(value, file := io.BytesIO())
    assert plain(read_state(file)) == plain(value)


KINDS = st.sampled_from(["array", "scalar", "float", "list", "dict", "object", "estimator"])


@given(nested(NUMBERS | st.sampled_from(["Tree", "Descriptors", None]), KINDS))
def test_any_document_with_a_right_checksum_is_read_or_refused(document):
    write_container(document, [np.arange(3, dtype=np.uint8)], file := io.BytesIO())
    with suppress(StateError):
        read_state(file)


@given(st.sampled_from(["S0", "U0", "O", "V4", "i4,i4", "(9,)i1", "u1", "?!"]) | JSON, JSON)
def test_no_header_makes_arrays_larger_than_the_file(dtype, shape):
    for own in (shape, [10**9], ["a", 10**12]):
        text = json.dumps({"arrays": [[dtype, own]], "value": {"array": 0}}).encode()
        start = b"HARNESS\1" + len(text).to_bytes(8) + text
        with suppress(StateError):
            assert read_state(io.BytesIO(start + zlib.crc32(start).to_bytes(4))).nbytes == 0


# Packed scores

FINITE = st.floats(allow_nan=False, allow_infinity=False)
SCORES = arrays.arrays(float, arrays.array_shapes(min_dims=2, max_dims=2), elements=FINITE)


@given(SCORES)
def test_packing_keeps_each_rows_order_and_each_specimens_answer(values):
    specimens = np.arange(len(values)) // 2
    back = unpack_scores(pack_scores(ClassScores(np.arange(values.shape[1]), values), specimens))
    for ranked in (
        lambda own: np.argsort(-own, kind="stable"),
        lambda own: specimen_scores(own, specimens).argmax(axis=1),
    ):
        assert np.array_equal(ranked(back.values), ranked(values))
    assert np.isfinite(back.values).all()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(st.data())
def test_spoiled_scores_keep_their_shape_or_are_refused(data):
    parts = unpack(pack_scores(ClassScores(np.arange(3), np.eye(2, 3))))
    with suppress(StateError):
        scores = unpack_scores(pack(spoiled(data, parts, JSON | ARRAYS)))
        assert (scores.values.shape, scores.classes.shape) == ((2, 3), (3,))


# Run files


def toml(value):
    if isinstance(value, dict):
        return f"{{{', '.join(f'{json.dumps(k)} = {toml(v)}' for k, v in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml, value))}]"
    return json.dumps(value).replace("NaN", "nan")


@pytest.fixture
def read_runs(registry, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(text):
        (file := tmp_path / "runs.toml").write_text(text, "utf-8")
        plans = read_run_file(file, Resources(1), registry)
        read_studies(file, registry, None, FileDatasets())
        return [run for plan in plans for run in plan.runs]

    return read


@settings(quick, max_examples=10)
@given(words=st.sets(st.integers(8, 99), min_size=1, max_size=2), seed=st.integers(0, 2**32 - 1))
def test_a_run_file_plans_what_the_options_do(read_runs, benchmark, larvae, words, seed):
    start = f"dataset = 'demo'\ndata = '{larvae}'\nmethod = 'bow'\nseed = {seed}\n"
    runs = read_runs(f"{start}sweep.bow.words = {list(words)}")
    plan = make_plan("bow", benchmark, settings=f"words={','.join(map(str, words))}", seed=seed)
    assert [run.id for run in runs] == [run.id for run in plan.runs]


@quick
@given(data=st.data())
def test_a_spoiled_run_file_is_planned_or_refused(read_runs, larvae, data):
    run = {"method": "bow", "set": {"C": 1}, "sweep": {"words": [8]}, "fold": 0, "seed": [1]}
    document = {
        "dataset": "demo",
        "data": str(larvae),
        "plugin": [],
        "exclude": [],
        "run": [run],
        "study": [{"name": "dictionary", "figure": "a.png"}],
    }
    odd = st.sampled_from(["", "\0", "~nobody-at-all/a", "x" * 300])
    document = spoiled(data, document, odd | JSON)
    with suppress(HarnessError):
        read_runs("\n".join(f"{key} = {toml(value)}" for key, value in document.items()))


@quick
@given(text=pieces("[[run]]", "[[study]]", "\n", "set", ".", "=", "[", "]", "{", "'", "9" * 5000))
def test_text_that_names_no_method_is_no_run_file(read_runs, text):
    with pytest.raises(HarnessError):
        read_runs(text)


# Exports


@pytest.fixture
def export(benchmark, tmp_path):
    harness.evaluate("majority", benchmark)
    harness.export_runs(harness.Store(), None, tmp_path / "runs.json")
    return json.loads((tmp_path / "runs.json").read_text())


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@quick
@given(data=st.data())
def test_a_spoiled_export_is_refused_or_can_be_shown(export, registry, tmp_path_factory, data):
    folder, document = tmp_path_factory.mktemp("export"), copy.deepcopy(export)
    fold = document["runs"][0]["folds"][0]
    blobs = [(document["boards"][0], "samples"), (fold, "predicted"), (fold, "scores")]
    if data.draw(st.booleans()):
        holder, key = blobs[data.draw(st.integers(0, 2))]
        value = unpack(base64.b64decode(holder[key]))
        own = [value] if key == "predicted" else list(value.values())
        alike = [a + n for a in own if isinstance(a, np.ndarray) for n in (-99, 99, 0.5)]
        others = st.sampled_from(alike) | JSON | ARRAYS
        value = data.draw(others) if key == "predicted" else spoiled(data, value, others)
        holder[key] = base64.b64encode(pack(value)).decode()
    else:
        document = spoiled(data, document, JSON)
    (folder / "runs.json").write_text(json.dumps(document))
    try:
        exported = read_export(folder / "runs.json")
        harness.import_runs(store := harness.Store(folder / "other.db"), folder / "runs.json")
    except HarnessError:
        return
    assert [run.id for run in store.runs()] == [each.run.id for each in exported]
    render(load_leaderboard(results=Results(store.path), registry=registry), "md")


# Tables and their cells

CELLS = pieces("a", "é", "0", ",", ";", '"', "'", "=", "\t", "\n", "_x0041_", most=5)


@quick
@given(
    notes=st.lists(CELLS, min_size=1, max_size=4), suffix=st.sampled_from(["csv", "tsv", "xlsx"])
)
def test_a_written_table_is_read_back(tmp_path, notes, suffix):
    file, rows = tmp_path / f"a.{suffix}", [[f"{n}.png", note] for n, note in enumerate(notes)]
    TableKind("table", ["path", "note"]).write(rows, file)
    read = [row.cells[1] for row in read_table(file, {"path": ["path"]}, ["path"]).rows]
    if suffix == "xlsx":
        assert read == list(map(printable, notes))
    else:
        assert list(map(as_typed, read)) == [as_typed(printable(note)) for note in notes]


@quick
@given(text=pieces("path", "label", "a", "é", *',;"\n\r\0 ', most=30), start=st.binary(max_size=2))
def test_any_bytes_are_a_table_or_are_refused(tmp_path, text, start):
    for data in (f"path,label\n{text}".encode(), start + text.encode(), b"PK\3\4" + start):
        (tmp_path / "a.csv").write_bytes(data)
        with suppress(HarnessError):
            table = read_table(tmp_path / "a.csv", {"path": ["path"], "label": []}, ["path"])
            assert {len(row.cells) for row in table.rows} <= {len(table.headings)}


@given(FINITE)
def test_a_number_is_read_with_either_decimal_mark(number):
    assert plain_decimal(repr(number)) == plain_decimal(repr(number).replace(".", ",")) == number


@given(st.dates(date(1000, 1, 1)), st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%d %B %Y 9:30"]))
def test_a_day_is_read_as_it_was_written(day, form):
    assert read_dates([day.strftime(form)]) == {day.strftime(form): day}


@given(pieces("1", "0", "999", "٣", "²", *".,-+e% /\\:T", "May", "file:/", "%FF"))
def test_any_cell_can_be_asked_what_it_is(cell):
    assert whole_number(cell) is None or is_number(cell)
    assert read_dates([cell]).keys() <= {cell}
    assert not any("/" in part for part in path_parts(cell))


@given(st.floats(-1e300, 1e300), pieces(*'0#?.,;%"\\_*@[]eE+/', "General", "[$€-1]"))
def test_any_number_can_be_shown_in_any_format(number, code):
    assert isinstance(shown_number(number, code), str)
    assert float(shown_number(number, "0.00")) == pytest.approx(number, rel=1e-14, abs=0.00501)
