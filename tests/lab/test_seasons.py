"""Training again on reviewed specimens, and looking for wrong labels."""

import shutil

import pytest

import harness
from harness.state.cache import Cache

pytestmark = pytest.mark.filterwarnings("ignore::harness.HarnessWarning")
SETTINGS = {"words": 32, "step": 8, "masks": "segment"}


@pytest.fixture
def reviewed(names, tmp_path):
    labels = ["syn01", "Baetidae", "syn01", "new", "new"]
    rows = [f"Mill,{n:03},{label}" for n, label in enumerate(labels)]
    rows += ["Weir,000,new", "Weir,=1+1,debris"]
    (tmp_path / "fixed.csv").write_text("\n".join(["sample,specimen,label", *rows]))
    harness.report(names, tmp_path / "out", corrections=tmp_path / "fixed.csv")
    return tmp_path / "out/reviewed.csv"


def test_reviewed_specimens_join_and_only_they_are_described(reviewed, larvae, tmp_path):
    def train(name, **more):
        model = harness.train(
            "llc", "demo", tmp_path / name, data=larvae, settings=SETTINGS, **more
        )
        return model, {usage.stage: usage.entries for usage in Cache().usage()}

    old, before = train("old")
    new, after = train("new", add=[reviewed, reviewed], compare=old.path)
    assert dict(zip(new.classes, new.training["specimens"], strict=True)) == {
        "new": 3,
        "syn01": 8,
        "syn02": 6,
        "syn03": 6,
    }
    # The control reads the given masks, and the model its own.
    assert [after[stage] - before[stage] for stage in ("masks", "prepared")] == [20, 10]
    known, added = new.validation["against"]["groups"]
    assert (known["specimens"], added["specimens"], added["old_accuracy"]) == (2, 3, 0)


def test_a_comparison_that_has_no_specimens_is_refused(cli, larvae, tmp_path):
    command = f"train --method majority --dataset demo --data {larvae} --output"
    assert cli(command, tmp_path / "old").status == 0
    assert cli(command, tmp_path / "new", "--compare", tmp_path / "old").refused("trained on all")
    assert not (tmp_path / "new").exists()


def test_an_unknown_share_that_cannot_be_learned_is_refused(cli, tmp_path, write_colours):
    write_colours(tmp_path / "photos/train", 3)
    write_colours(tmp_path / "photos/test", 1)
    command = f"train --method majority --specimen image --dataset {tmp_path / 'photos'}"
    command += f" --output {tmp_path / 'model'}"
    assert cli(command, "--unknown-share", "0.2").refused("--unknown-share cannot act")
    assert cli(command, "--unknown-share", "0").status == 0


def test_a_taxonomy_without_ranks_is_refused(cli, larvae, tmp_path):
    (table := tmp_path / "taxa.csv").write_text("label,family\nsyn01,\nsyn02,\nsyn03,\n")
    command = f"train --method majority --dataset demo --data {larvae} --taxonomy {table} --output"
    assert cli(command, tmp_path / "model").refused("has no ranks")


def test_one_photograph_under_two_names_is_refused(cli, reviewed, larvae, tmp_path):
    other = reviewed.with_name("other.csv")
    other.write_text(reviewed.read_text().replace(",new,", ",old,"))
    command = ["train --method majority --dataset demo --data", larvae, "--output", tmp_path / "m"]
    assert cli(*command, "--add", reviewed, "--add", other).refused("other.csv calls", "as new")


def test_show_gives_a_models_taxa_data_and_preprocessing(cli, identified):
    shown = cli("show", identified / "larvae.model").out
    assert all(each in shown for each in ("18 specimens", "step=8", "Recall", "Cloeon, Baetidae"))
    summary = cli("show --json", identified / "larvae.model").json
    recall = sum(taxon["recall"] * taxon["specimens"] for taxon in summary["taxa"]) / 18
    assert recall == pytest.approx(summary["validation"]["specimen_accuracy"])
    assert cli("show absent.model").refused("Cannot open", "absent.model")


def test_a_swapped_label_leads_the_suspects(cli, tmp_path, write_colours):
    photos = write_colours(tmp_path / "photos", 10)
    shutil.move(photos / "red/3.png", photos / "blue/wrong.png")
    loading = {"specimen": "image", "protocol": "whole-image"}
    [run] = harness.evaluate("background", photos, **loading)
    ranked = cli("suspects --json", run.id[:8]).json
    assert len(ranked) == 30
    assert [ranked[0][key] for key in ("paths", "label", "suggested")] == [
        *(["blue/wrong.png"], "blue", "red")
    ]
    page = ["suspects", run.id, "--output", tmp_path / "page.html"]
    assert cli(*page).refused("Give --data")
    assert "blue/wrong.png" in cli(*page, "--data", photos).out
    assert (tmp_path / "page.html").read_text().count('"text/plain">/9j/') == 1
