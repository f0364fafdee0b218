"""Checking a submitted export, and removing runs."""

import base64
import io
import json
import sys

import numpy as np
import pytest

import harness
from harness.store.board import ClassScores
from harness.store.packing import pack, pack_scores, unpack, unpack_scores


@pytest.fixture
def export(cli, larvae, tmp_path):
    def write(method="majority", **options):
        harness.evaluate(method, "demo", data=larvae, **options)
        assert cli("results export", tmp_path / "runs.json").status == 0
        return tmp_path / "runs.json"

    return write


def repacked(text, change):
    return base64.b64encode(change(base64.b64decode(text))).decode()


def change_board(name, change):
    def edit(document):
        def changed(blob):
            board = unpack(blob)
            return pack(board | {name: change(board[name])})

        document["boards"][0]["samples"] = repacked(document["boards"][0]["samples"], changed)

    return edit


def change_fold(name, change):
    def edit(document):
        fold = document["runs"][0]["folds"][0]
        fold[name] = repacked(fold[name], change) if callable(change) else change

    return edit


def change_spec(**values):
    return lambda document: document["runs"][0]["spec"].update(values)


def fewer_classes(blob):
    scores = unpack_scores(blob)
    return pack_scores(ClassScores(scores.classes[:2], scores.values[:, :2]))


def leaked(folds):
    return [{**fold, "train": np.append(fold["train"], fold["test"][0])} for fold in folds]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (change_board("labels", lambda labels: labels[::-1].copy()), "other labels"),
        (change_board("specimens", np.zeros_like), "other specimens"),
        (change_board("folds", leaked), "folds are not the protocol's"),
        (change_board("crossing_copies", lambda _: 3), "copies that cross"),
        (lambda document: document["boards"][0].update(copy="full"), "images (full)"),
        (lambda document: document["runs"][0]["folds"].pop(), "each of the 3 folds once"),
        (change_fold("predicted", lambda blob: pack((unpack(blob) + 1) % 2)), "best score"),
        (change_fold("scores", fewer_classes), "training classes"),
        (change_fold("seconds", -1), "impossible time"),
        (change_spec(marks=["tuned"]), "marks are [tuned], and should be []"),
        (change_spec(metric="balanced_accuracy"), "its metric"),
        (change_spec(overrides_descriptors=True), "other descriptors"),
        (change_spec(seed=1), "its id"),
        (change_spec(method_version="0"), "Run it again"),
        (change_spec(method="absent"), "--plugin"),
        (change_spec(changed=["absent"]), "damaged"),
        (change_spec(options={"specimen": {"a": 1}}), "damaged"),
        (change_spec(options={"bit-depth": "many"}), "damaged"),
        (change_spec(options={"exclude": 5}), "exclude = 5"),
        (change_fold("seconds", float("nan")), "not finite"),
        (change_fold("fold", 7), "fold 7 of"),
        (change_fold("seconds", "soon"), "runs.0.folds.0.seconds"),
    ],
)
def test_an_edited_export_is_refused(cli, export, larvae, edit, cause):
    file = export()
    assert "1 of 1" in cli("results verify --data", larvae, file).out
    edit(document := json.loads(file.read_text()))
    file.write_text(json.dumps(document))
    assert cli("results verify --data", larvae, file).refused(cause)


def test_tuned_seeded_and_pretrained_runs_verify_only_with_their_marks(
    cli, export, plugin_file, larvae
):
    plugin = plugin_file(extra="pretrained = True\n    k: int = 1")
    file = export("mine", plugins=[plugin], settings=["k=1,2"], tune=True, seed=[0, 3])
    words = "results verify --data", larvae, "--plugin", plugin, file
    assert "2 of 2" in cli(*words).out
    honest = file.read_text()
    change_fold("choices", {"k": 9})(document := json.loads(honest))
    file.write_text(json.dumps(document))
    assert cli(*words).refused("chose k=9")
    file.write_text(honest.replace('"pretrained",', ""))
    assert cli(*words).refused("2 things must be put right", "should be [pretrained,tuned]")


def test_imported_scores_of_a_users_folder_verify_and_stay_marked(cli, larvae, tmp_path):
    benchmark = harness.load_benchmark(larvae)
    classes = benchmark.samples.classes
    lines = [
        f"{each.path},{each.fold},{','.join(str(int(name == each.label)) for name in classes)}"
        for each in benchmark.assignments()
        if each.role == "test"
    ]
    (tmp_path / "scores.csv").write_text("\n".join([f"path,fold,{','.join(classes)}", *lines]))
    harness.import_scores(tmp_path / "scores.csv", "theirs", benchmark)
    cli("results export", file := tmp_path / "runs.json")
    assert cli("results verify", file).refused("--data")
    assert cli("results verify --data", larvae, file).status == 0
    change_spec(marks=[])(document := json.loads(file.read_text()))
    file.write_text(json.dumps(document))
    assert cli("results verify --data", larvae, file).refused("should be [external]")


@pytest.fixture
def stored(make_run, add):
    store = harness.Store()
    for method, board in (("a", "one"), ("b", "one"), ("c", "two")):
        add(store, make_run(method, True, board=board))
    return lambda: [run.id for run in store.runs()]


def test_runs_are_deleted_all_or_none(cli, stored):
    assert cli("results delete a-one absent --yes").refused("no run 'absent'")
    assert cli("results delete a-one").refused("--yes", "a-one")
    assert cli("results delete --yes", "").refused("empty")
    assert len(stored()) == 3
    assert "Runs deleted: 2" in cli("results delete a- a-one c-two --yes").out
    assert stored() == ["b-one"]
    assert harness.Store().fold_scores("b-one").keys() == {0, 1}
    cli("results delete b-one --yes")
    assert harness.Store().datasets() == []


@pytest.mark.parametrize(("answer", "left"), [("y", 2), ("", 3)])
def test_a_terminal_is_asked_first(cli, stored, monkeypatch, answer, left):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stdin", Terminal(f"{answer}\n"))
    assert cli("results delete a-one").status == 0
    assert len(stored()) == left


def test_a_deleted_run_is_run_again(cli, export, larvae):
    export()
    [run] = harness.Store().runs()
    cli("results delete --yes", run.id)
    assert not harness.evaluate("majority", "demo", data=larvae)[0].cached
