"""Views, input columns and the taxonomy: each reaches a method only if that is declared."""

import csv
import io

import numpy as np
import pytest

import harness
from harness.data.contents import check_samples

TWINS = {"long": (120, 120, 120), "short": (120, 120, 120)}
JOINS = "joins_views = True"


def length(label, number):
    return f"{(9 if label == 'long' else 4) + number / 10:.1f}"


def test_only_a_method_that_joins_views_is_told_of_them(write_manifest, colour_plugin):
    told = "assert np.bincount(images.groups).max() == {}; return np.zeros((len(images), self.n_))"
    plugins = [
        colour_plugin(JOINS, name="joining", scores=told.format(2)),
        colour_plugin(name="plain", scores=told.format(1)),
    ]
    manifest = write_manifest()
    for protocol in (None, "open-set"):
        runs = harness.evaluate("joining,plain", manifest, protocol=protocol, plugins=plugins)
        assert [(run.errors, run.joins_views) for run in runs] == [({}, True), ({}, False)]
    settings = {"members": ["joining", "plain"]}
    [both] = harness.evaluate("ensemble", manifest, settings=settings, plugins=plugins)
    assert (both.errors, both.joins_views) == ({}, True)


def test_the_groups_tell_nothing_but_which_views_go_together(write_manifest, colour_plugin):
    in_order = """
        firsts = np.unique(images.groups, return_index=True)[1]
        assert (np.diff(firsts) > 0).all() and not hasattr(images, "labels")
        return np.zeros((len(images), self.n_))
    """
    plugins = [colour_plugin(JOINS, scores=in_order)]
    assert harness.evaluate("mine", write_manifest(), plugins=plugins)[0].errors == {}


@pytest.mark.filterwarnings("ignore::harness.HarnessWarning")
def test_dishes_have_no_views_to_join(dishes, colour_plugin):
    registry = harness.Registry([colour_plugin(JOINS)])
    registry.methods = [each for each in registry.methods if each.name in ("mine", "majority")]
    asked = {"specimen": "dish", "plugins": registry, "dry_run": True}
    assert [run.spec.method for run in harness.evaluate("all", dishes, **asked)] == ["majority"]
    with pytest.raises(harness.HarnessError, match="an animal in a dish has only one"):
        harness.evaluate("mine", dishes, **asked)


def test_joining_views_is_no_licence_to_look_at_other_specimens(write_manifest, colour_plugin):
    scores = "c = self.colours(images); return -np.abs(c - c.mean(0))[:, [0, 1, 2, 0]]"
    [run] = harness.evaluate(
        "mine", write_manifest(), plugins=[colour_plugin(JOINS, scores=scores)]
    )
    assert "change with the other test images" in run.errors[0]


def test_a_method_that_joins_views_is_ranked_per_specimen_only(cli, write_manifest, colour_plugin):
    options = "--dataset", write_manifest(), "--plugin", colour_plugin(JOINS)
    done = cli("run --method mine,majority", *options)
    assert "Per specimen" in done.out
    usual = {row["method"]: row for row in cli("leaderboard --format json").json}
    mine = usual["mine"]
    assert (mine["rank"], mine["accuracy"], mine["specimen_accuracy"]) == (None, None, 1)
    assert (mine["marks"], usual["majority"]["rank"]) == (["joins views"], 1)
    assert "Per specimen" in cli("leaderboard").out
    overview = " ".join(cli("leaderboard --overview").out.split())
    assert "per specimen only" in overview
    assert "joins views" in overview
    pooled = cli("leaderboard --format json --metric specimen_accuracy").json
    assert [(row["method"], row["rank"]) for row in pooled] == [("mine", 1), ("majority", 2)]
    compared = cli("compare --json", usual["majority"]["id"], mine["id"]).json
    assert (compared["metric"], compared["difference"]) == ("specimen_accuracy", -0.75)
    for command in (f"show {mine['id']}", "leaderboard --format html", "leaderboard --all-metrics"):
        assert cli(command).status == 0


@pytest.mark.filterwarnings("ignore::harness.HarnessWarning")
def test_a_model_joins_views_and_doubts_a_single_one(
    cli, write_manifest, colour_plugin, tmp_path, monkeypatch
):
    monkeypatch.setattr("harness.models.fitted._IMAGES_TOGETHER", 3)
    scores = """
        views = np.bincount(images.groups)[images.groups]
        return np.eye(4)[views]
    """
    plugin, file = colour_plugin(JOINS, scores=scores), tmp_path / "model"
    done = cli(
        "train --method mine --dataset", write_manifest(), "--output", file, "--plugin", plugin
    )
    assert "accuracy: 25.0% per specimen" in done.out
    model = harness.load_model(file, registry=harness.Registry([plugin]))
    pictures = sorted(write_manifest("new", specimens=1).parent.glob("*.png"))
    samples = [
        harness.Sample(path, specimen=name) for path, name in zip(pictures, "aabbbcdd", strict=True)
    ]
    checked = check_samples(samples, tmp_path, workspace := harness.Workspace()).samples
    scores = model.fitted.score(checked, 4, workspace).scores
    assert scores.argmax(axis=1).tolist() == [2, 2, 3, 3, 3, 1, 2, 2]
    doubted = ["joins views" in row.note for row in model.predict(samples)]
    assert doubted == [False, False, True, False]


def test_an_input_column_helps_any_method_and_its_run_is_marked(cli, write_manifest, colour_plugin):
    manifest = write_manifest(colours=TWINS, Length=length, site=lambda label, n: f"s{n % 2}")
    run = f"run --json --method mine --dataset {manifest} --plugin {colour_plugin()}"
    [plain], [told] = cli(run).json, cli(run, "--input-column", "length").json
    assert (plain["board"], plain["marks"]) == (told["board"], [])
    assert (told["accuracy"], told["marks"]) == (1, ["input columns"])
    assert plain["accuracy"] < 0.8
    [useless] = cli(run, "--input-column", "site").json
    assert useless["accuracy"] < 0.8
    labels = {row["label"] for row in cli("leaderboard --format json").json}
    assert labels == {"mine", "mine +length", "mine +site"}
    assert "--input-column length" in cli("show --json", told["id"]).json["command"]

    manifest.write_text(manifest.read_text().replace("9.1", "9.15"))
    [edited] = cli(run, "--input-column", "LENGTH").json
    assert (edited["id"] != told["id"], edited["cached"]) == (True, False)
    manifest.write_text(manifest.read_text().replace("s1", "s7"))
    assert cli(run, "--input-column", "length").json[0]["cached"]


def test_a_method_sees_the_named_columns_only_if_it_reads_them(write_manifest, colour_plugin):
    manifest = write_manifest(
        colours=TWINS,
        length=lambda label, n: length(label, n).replace(".", ",") if n else "NA",
        month=lambda label, n: ["May", "may ", "June"][n % 3],
        secret=lambda label, n: label,
    )
    fit = """
        assert sorted(train.inputs) == ["length", "month"]
        assert set(train.inputs["month"]) <= {"may", "june"}
    """
    scores = "return np.nan_to_num(images.inputs['length'][:, None] - 7, nan=1) * [1, -1]"
    plugins = [
        colour_plugin("reads_inputs = True", name="reader", fit=fit, scores=scores),
        colour_plugin(
            name="blind", scores="assert not images.inputs; return np.zeros((len(images), 2))"
        ),
    ]
    asked = {"input_column": ["month", "length"], "plugins": plugins}
    reader, blind = harness.evaluate("reader,blind", manifest, **asked)
    assert (reader.errors, blind.errors) == ({}, {})
    assert reader.score() == pytest.approx(17 / 18)


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ("label", "each image's label"),
        ("specimen", "each image's specimen"),
        ("path", "each image's path"),
        ("family", "a part of the answer"),
        ("code", "one value for each class"),
        ("lenght", "Did you mean length"),
        ("mass", "line 4 has the mass '2 mg'"),
        ("notes", "is empty"),
    ],
)
def test_a_column_that_tells_the_answer_or_cannot_be_read_is_refused(
    cli, write_manifest, column, cause
):
    manifest = write_manifest(
        colours=TWINS,
        specimens=3,
        length=length,
        family=lambda label, n: "Baetidae",
        code=lambda label, n: len(label) if n else "",
        mass=lambda label, n: "2 mg" if n == 1 else "1.5",
        notes=lambda label, n: "",
    )
    assert cli("run --method majority --dataset", manifest, "--input-column", column).refused(cause)


def test_folders_have_no_input_columns(cli, lab):
    outcome = cli("run --method majority --input-column length --dataset", lab)
    assert outcome.refused("not read from a manifest")


def test_a_model_needs_its_input_columns_and_uses_them(cli, write_manifest, tmp_path):
    manifest, model = write_manifest(colours=TWINS, length=length), tmp_path / "model"
    words = "train --json --method majority --input-column length --unknown-share 0 --dataset"
    summary = cli(words, manifest, "--output", model).json
    assert (summary["inputs"], summary["validation"]["accuracy"]) == ({"length": "numbers"}, 1)
    assert summary["validation"]["control"]["image_accuracy"] < 0.8, "the control saw the column"

    batch = write_manifest("batch", TWINS, 1, Length=length)

    def named():
        return [
            row["label"] for row in csv.DictReader(io.StringIO(cli("predict", model, batch).out))
        ]

    batch.write_text(batch.read_text().replace(",label,", ",guess,"))
    assert named() == ["long", "short"]
    batch.write_text(batch.read_text().replace("9.0", "4.1"))
    assert named() == ["short", "short"]
    batch.write_text(batch.read_text().replace("Length", "width"))
    assert cli("predict", model, batch).refused("lacks the input column length")

    loaded, picture = harness.load_model(model), min(batch.parent.glob("*.png"))
    assert (
        loaded.predict([harness.Sample(picture, inputs={"length": np.float32(9)})])[0].label
        == "long"
    )
    with pytest.raises(harness.HarnessError, match="trained with the input column length"):
        loaded.predict([picture])


def test_the_taxonomy_reaches_a_method_that_declares_it_and_enters_its_id(
    write_manifest, colour_plugin
):
    manifest = write_manifest(family=lambda label, n: "Baetidae" if "r" in label else "Elmidae")
    fit = "assert [own['family'] for own in train.lineages][0] == 'Elmidae'"
    bodies = {"fit": fit, "scores": "return np.zeros((len(images), 4))"}
    plugins = [
        colour_plugin("reads_taxonomy = True", name="reader", **bodies),
        colour_plugin(**bodies),
    ]
    reader, undeclared = harness.evaluate("reader,mine", manifest, plugins=plugins)
    assert (reader.errors, reader.spec.marks) == ({}, ["taxonomy"])
    assert "reads_taxonomy = True" in undeclared.errors[0]

    manifest.write_text(manifest.read_text().replace("Baetidae", "Perlidae"))
    again = harness.evaluate("reader,mine", manifest, plugins=plugins, dry_run=True)
    assert [again[0].id == reader.id, again[1].id == undeclared.id] == [False, True]


def test_a_board_learns_a_taxonomy_from_a_run_that_is_stored_already(cli, write_manifest):
    manifest = write_manifest(sample=lambda label, n: f"visit {n % 2}")
    run, taxonomy = (
        f"run --method majority --dataset {manifest}",
        manifest.with_name("taxonomy.csv"),
    )
    assert cli(run).status == 0
    assert cli("leaderboard --metric family_accuracy").refused("a taxonomy")
    taxonomy.write_text("label,family\nred,Baetidae\nred,Elmidae\n")
    faulty = cli(run)
    assert (faulty.status, "no metrics of taxonomy" in faulty.err) == (0, True)
    taxonomy.write_text("label,family\nred,Baetidae\nblue,Baetidae\ngreen,Elmidae\n")
    assert "already stored" in cli(run).out
    assert cli("leaderboard --format json --metric family_accuracy").json[0]["score"] == 0.5
    taxonomy.write_text("label,genus\nred,Baetis\n")
    assert cli(run).status == cli("leaderboard --metric family_accuracy").status == 0
    assert sorted(np.bincount(harness.Store().runs()[0].board.lots)) == [32, 40]
