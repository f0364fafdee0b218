import csv
import io
import shutil

import numpy as np
import openpyxl
import pytest
from PIL import Image

import harness
from harness.data.folds import SpecimenFolds
from harness.models import fitted
from harness.runs import pieces
from harness.state.saving import read_state, write_state

SETTINGS = {"words": 32, "step": 8, "masks": "segment"}


@pytest.fixture(scope="module")
def model(larvae, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARNESS_HOME", str(folder))
        return harness.train("llc", "demo", folder / "larvae.model", data=larvae, settings=SETTINGS)


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_a_model_holds_its_preprocessing_classes_and_score(model):
    assert model.classes == ["syn01", "syn02", "syn03"]
    assert (model.params["step"], model.params["subject"]) == (8, "aligned")
    assert model.validation["n_specimens"] == len(model.by_specimen.correct) == 18
    assert 1 / 3 < model.validation["accuracy"] <= 1


def test_predict_gives_a_row_per_specimen_and_goes_on_after_a_bad_file(cli, model, lab, tmp_path):
    (lab / "syn01/Syn01_1/cut.jpg").write_bytes(
        (lab / "syn01/Syn01_1/i001-s000.jpg").read_bytes()[:999]
    )
    (lab / "syn02/=empty dish").mkdir()
    Image.new("RGB", (64, 64), "blue").save(lab / "syn02/=empty dish/a.png")
    outcome = cli("predict --specimen folder", model.path, lab, "--output", tmp_path / "out.csv")
    assert (outcome.status, outcome.out) == (0, "")
    rows = table((tmp_path / "out.csv").read_text("utf-8"))
    errors = [row for row in rows if row["status"] == "error"]
    assert [(row["label"], row["confidence"]) for row in errors] == [("", "")] * 2
    assert "truncated" in errors[0]["note"] and "one colour" in errors[1]["note"]
    good = [row for row in rows if row["status"] == "ok"]
    assert [(row["label"], row["images"]) for row in good] == [
        (f"syn0{n // 6 + 1}", "2") for n in range(18)
    ]
    for row in good:
        shares = [
            float(row[key]) for key in ("confidence", "second_confidence", "third_confidence")
        ]
        assert sum(shares) == pytest.approx(1, abs=1e-3)
        assert {row["label"], row["second"], row["third"]} == set(model.classes)
    assert (tmp_path / "out-counts.csv").read_text("utf-8").splitlines() == [
        "sample,taxon,count",
        "syn01,syn01,6",
        "syn02,syn02,6",
        "syn02,error,1",
        "syn03,syn03,6",
    ]


def test_the_training_rule_is_used_only_where_it_fits(cli, model, lab, larvae):
    assert len(table(cli("predict", model.path, larvae).out)) == 18
    outcome = cli("predict", model.path, lab)
    assert outcome.refused("--specimen image: 36 specimens", "--specimen folder: 18 specimens")


def test_a_target_that_nothing_vouches_for_sends_all_to_review(cli, model, larvae):
    outcome = cli("predict --target-precision 0.95", model.path, larvae)
    assert {row["status"] for row in table(outcome.out)} == {"needs review"}
    assert "72 confident specimens" in outcome.err
    assert cli("predict --target-precision 95", model.path, larvae).refused("between 0 and 1")


@pytest.mark.parametrize("method", ["ldc", "evidence-trees"])
def test_a_saved_model_gives_the_scores_of_the_fitted_method(method, larvae, tmp_path, monkeypatch):
    settings = {"ldc": {"location_weight": 1}, "evidence-trees": {"trees": 20, "rounds": 9}}[method]
    benchmark = harness.load_benchmark("demo", data=larvae)
    side = benchmark.derived(benchmark.folds[0].train, SpecimenFolds(2))
    saved = harness.train(method, side, tmp_path / "model", settings=settings)
    monkeypatch.setenv("HARNESS_HOME", str(tmp_path / "elsewhere"))
    fitted = harness.Registry().method(method).cls(**settings)
    train, test = harness.fold_views(benchmark, 0)
    fitted.fit(train.subset(slice(None)))  # in one part, as a model's images are
    scores = saved.fitted.score(
        benchmark.unseen(benchmark.folds[0].test), 3, harness.Workspace()
    ).scores
    assert scores == pytest.approx(fitted.scores(test), abs=1e-6)


def test_training_on_one_fold_reports_on_its_tests_and_ranks_nothing(cli, larvae, tmp_path):
    command = "train --method majority --dataset demo --fold 1 --json --data"
    summary = cli(command, larvae, "--output", tmp_path / "model").json
    assert (summary["validation"]["n_specimens"], summary["test"]["count"]) == (12, 6)
    assert summary["test"]["accuracy"] == pytest.approx(1 / 3)
    assert cli("leaderboard --format json").json == []


def rewritten(whole, **changes):
    file = io.BytesIO()
    write_state(read_state(io.BytesIO(whole)) | changes, file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        (lambda whole: whole[:-100], "cut short"),
        (lambda whole: whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:], "checksum"),
        (lambda whole: b"\x80\x04K\x01.", "not a harness file"),
        (lambda whole: rewritten(whole, model_format=99), "newer harness"),
        (lambda whole: rewritten(whole, method="absent"), "--plugin"),
    ],
)
def test_a_damaged_foreign_or_newer_model_is_refused_by_name(
    cli, model, lab, tmp_path, change, phrase
):
    path, content = tmp_path / "odd.model", change(model.path.read_bytes())
    path.write_bytes(content)
    assert cli("predict", path, lab).refused("odd.model", phrase)
    assert path.read_bytes() == content


def test_no_output_replaces_another_kind_of_file(cli, model, lab, tmp_path):
    photo, copy = next(lab.rglob("*.jpg")), shutil.copy(model.path, tmp_path / "copy.model")
    assert cli("train --method majority --dataset", lab, "--output", photo).refused(
        "is not a model"
    )
    assert cli("predict", copy, lab, "--output", copy).refused("as a .model file")
    assert cli("train --method llc,bow --dataset", lab, "--output", copy).refused("one method")
    assert np.asarray(Image.open(photo)).any() and copy.read_bytes() == model.path.read_bytes()


def test_a_sample_of_several_animals_does_not_pass_for_one(cli, lab, tmp_path):
    rows = [f"{p.relative_to(lab)},{p.parts[-3]},{p.parts[-2]}" for p in sorted(lab.rglob("*.jpg"))]
    (lab / "list.csv").write_text("\n".join(["path,label,specimen", *rows]))
    model = harness.train("majority", lab / "list.csv", tmp_path / "model")
    assert model.training["specimen_rule"] == "folder"
    assert [row.images for row in harness.predict(model.path, lab / "list.csv")] == [2] * 18
    shutil.copy(first := lab / "syn01/Syn01_1/i001-s000.jpg", lab / "syn02/loose.jpg")
    rows = harness.predict(model.path, lab)
    assert [row.path for row in rows if row.status == "error"] == ["syn02/loose.jpg"]
    assert len(rows) == 19
    shutil.copy(first, first.with_name("third.jpg"))
    with pytest.raises(harness.HarnessError, match="Syn01_1 has 3 images"):
        harness.predict(model.path, lab)
    rows = harness.predict(model.path, lab, specimen="folder")
    assert (len(rows), rows[0].images) == (19, 3)


@pytest.mark.parametrize("edited", ["out.csv", "out-counts.csv"])
def test_a_table_that_an_expert_has_edited_is_kept(cli, model, larvae, tmp_path, edited):
    command = ["predict", model.path, next(larvae.rglob("*.jpg")), "--output", tmp_path / "out.csv"]
    assert cli(*command).status == cli(*command).status == 0
    (tmp_path / edited).write_text(text := (tmp_path / edited).read_text().replace("syn0", "mine"))
    assert cli(*command).refused(edited, "unedited")
    assert (tmp_path / edited).read_text() == text


def test_a_tables_other_columns_come_through(cli, model, lab):
    views = [f"syn01/Syn01_1/i00{n}-s000.jpg,7,Řeka,=a,{n}" for n in (1, 2)]
    (lab / "list.csv").write_text("\n".join(["path,specimen,Site,label,-depth", *views]), "utf-8")
    [row] = table(cli("predict", model.path, lab / "list.csv").out)
    assert list(row.items())[-3:] == [
        ("Site", "Řeka"),
        ("label (given)", "'=a"),
        ("'-depth", "1; 2"),
    ]


def test_train_writes_no_model_that_could_not_predict(cli, larvae, plugin_file, tmp_path):
    plugin = plugin_file(fit="self.m = 0", scores="return np.full((len(images), 3), self.m)")
    command = ["train --method mine --dataset demo --fold 0 --plugin", plugin, "--data", larvae]
    outcome = cli(*command, "--output", tmp_path / "model")
    assert (outcome.status, (tmp_path / "model").exists()) == (1, False)
    assert "names end in _" in outcome.err


def test_a_listed_batch_is_written_as_workbooks_and_compared_with_its_names(cli, model, lab):
    text = "path;specimen;sample;Art\nsyn01/Syn01_1/i001-s000.jpg;007;Řeka;Perla\n"
    (lab / "list.txt").write_text(text, "cp1250")
    options = ["--encoding", "cp1250", "--label-column", "art", "--output", lab / "out.xlsx"]
    assert cli("predict", model.path, lab / "list.txt", *options).status == 0
    row = dict(zip(*openpyxl.load_workbook(lab / "out.xlsx").active.values, strict=True))
    assert (row["specimen"], row["note"]) == (
        "007",
        "The model was trained on it. The table calls it Perla.",
    )
    _, counts = openpyxl.load_workbook(lab / "out-counts.xlsx").active.values
    assert counts == ("Řeka", row["label"], 1)


def test_a_datasets_own_taxonomy_that_contradicts_itself_stops_training(cli, lab, tmp_path):
    (lab / "taxonomy.csv").write_text("label,family\nsyn01,Baetidae\nsyn01,Perlidae\n")
    outcome = cli("train --method majority --dataset", lab, "--output", tmp_path / "model")
    assert outcome.refused("gives syn01 the family Perlidae, not Baetidae")


def test_a_stopped_predict_goes_on_where_it_was(model, lab, monkeypatch):
    scored, real = [], pieces.checked_scores

    def scores(recipe, images, n_classes):
        scored.append(len(images))
        if len(scored) == 3:
            raise KeyboardInterrupt
        return real(recipe, images, n_classes)

    monkeypatch.setattr(pieces, "checked_scores", scores)
    monkeypatch.setattr(fitted, "_IMAGES_TOGETHER", 10)
    with pytest.warns(harness.HarnessWarning, match="trained on"):
        with pytest.raises(KeyboardInterrupt):
            harness.predict(model.path, lab, specimen="folder")
        rows = harness.predict(model.path, lab, specimen="folder")
    assert scored == [10, 10, 10, 10, 6]
    assert [row.label for row in rows] == [f"syn0{n // 6 + 1}" for n in range(18)]


@pytest.mark.slow
@pytest.mark.parametrize("is_replaced", [False, True])
def test_helpers_give_the_answers_of_one_process(model, lab, monkeypatch, tmp_path, is_replaced):
    path, scored_here = shutil.copy(model.path, tmp_path / "own.model"), []

    def helpers_needed(one_piece, pieces_left, cores):
        if is_replaced:
            path.write_bytes(b"another file")
        return 2

    def scores(recipe, images, n_classes, real=pieces.checked_scores):
        scored_here.append(len(images))
        return real(recipe, images, n_classes)

    monkeypatch.setattr(fitted, "_IMAGES_TOGETHER", 5)
    with pytest.warns(harness.HarnessWarning, match="trained on"):
        alone = harness.predict(path, lab, specimen="folder", jobs=1)
        monkeypatch.setenv("HARNESS_HOME", str(tmp_path / "another home"))
        monkeypatch.setattr(fitted, "helpers_needed", helpers_needed)
        monkeypatch.setattr(pieces, "checked_scores", scores)
        assert harness.predict(path, lab, specimen="folder", jobs=2) == alone
    assert sum(scored_here) == (36 if is_replaced else 10)


def test_a_table_that_does_not_tell_the_specimens_stops_predict(cli, model, lab, tmp_path):
    (listed := tmp_path / "lists/a.csv").parent.mkdir()
    listed.write_text("\n".join(["path", *map(str, sorted(lab.glob("syn01/Syn01_1/*")))]))
    assert cli("predict", model.path, listed).refused("same specimen", "--specimen image")
    rows = table(cli("predict --specimen image", model.path, listed).out)
    assert [row["specimen"] for row in rows] == ["i001-s000.jpg", "i002-s000.jpg"]
