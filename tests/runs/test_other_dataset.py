"""`--test-on`."""

import shutil

import pytest
from PIL import Image

import harness

RED, GREEN, BLUE = (200, 40, 40), (40, 200, 40), (40, 40, 200)
OLD = {"Baetis rhodani": RED, "Elmis aenea": GREEN, "Other worms": BLUE}
NEW = {"baetis_rhodani": RED, "Elmis aenea (Müller, 1806)": GREEN, "Other mites": (90, 90, 90)}
RUN = "run --method majority --dataset"


def test_it_trains_on_all_of_one_and_tests_the_taxa_that_both_have(
    cli, write_manifest, colour_plugin, tmp_path
):
    old = write_manifest("old", OLD, 3, split=lambda label, n: ["train", "test"][n == 0])
    new, plugin = write_manifest("new", NEW, 2), colour_plugin()
    done = cli("run --json --method mine --dataset", old, "--test-on", new, "--plugin", plugin)
    [run], said = done.json, " ".join(done.err.split())
    assert (run["accuracy"], run["n_folds"], run["tested_on"]) == (1, 1, "new")
    assert "Only old has these taxa, which are trained on: Other worms." in said
    assert "Only new has these taxa, which are left out of the test: Other mites." in said
    board = harness.Store().find(run["id"]).board
    assert [len(board.folds[0][role]) for role in ("train", "test")] == [18, 8]
    assert "baetis_rhodani as Baetis rhodani" in board.remarks[-1]

    table = " ".join(cli("leaderboard").out.split())
    assert "tested on new" in table
    assert "left out of the test: Other mites" in table
    assert "--test-on OTHER" in cli("show --json", run["id"]).json["command"]
    assert str(tmp_path) not in repr(board)


def test_under_open_set_the_taxa_of_the_test_side_alone_are_untrained(write_manifest):
    old, new = write_manifest("old", OLD, 3), write_manifest("new", NEW, 2)
    with pytest.warns(harness.HarnessWarning) as said:
        benchmark = harness.load_benchmark(old, test_on=new, protocol="open-set")
    assert any("count as untrained: Other mites" in str(each.message) for each in said)
    assert [(len(fold.train), len(fold.test)) for fold in benchmark.folds] == [(18, 12)]


def test_a_resaved_dish_in_both_is_refused(cli, dishes, tmp_path):
    for name in ("first", "second"):
        for taxon in sorted({path.parent for path in dishes.rglob("*.jpg")}):
            (folder := tmp_path / name / taxon.name).mkdir(parents=True)
            Image.open(min(taxon.glob("*.jpg"))).save(
                folder / f"{name}.jpg", quality=80 + len(name)
            )
    outcome = cli(RUN, tmp_path / "first", "--test-on", tmp_path / "second", "--specimen", "dish")
    assert outcome.refused("are in both first and second")


def test_an_exclusion_need_match_one_side_only_and_the_page_finds_the_pictures(cli, write_manifest):
    old, new = write_manifest("old", OLD, 3), write_manifest("new", OLD, 2)
    [run] = cli(RUN, old, "--test-on", new, "--exclude", "0-2*", "--json").json
    assert run["n_images"] == 16 + 12
    assert "data:image/" in cli("leaderboard --format html --images --data", new).out


@pytest.mark.parametrize("resaved", [False, True])
def test_a_picture_in_both_is_refused(cli, lab, tmp_path, resaved):
    other = tmp_path / "other"
    for specimen in lab.glob("*/*_1"):
        shutil.move(specimen, other / specimen.parent.name / specimen.name)
    assert cli(RUN, lab, "--test-on", other).status == 0
    photo, folder = min(lab.rglob("*.jpg")), other / "syn01" / "again"
    folder.mkdir()
    if resaved:
        Image.open(photo).save(folder / "copy.jpg", quality=70)
    else:
        shutil.copy(photo, folder / "copy.jpg")
    assert cli(RUN, lab, "--test-on", other).refused("are in both photos and other", "copy.jpg")
    assert cli(RUN, lab, "--test-on", lab).refused("are in both")


def test_two_views_of_one_specimen_in_two_tables_are_refused(cli, write_manifest):
    manifest = write_manifest()
    header, *rows = manifest.read_text().splitlines()
    for name, own in (("first", rows[::2]), ("second", rows[1::2])):
        manifest.with_stem(name).write_text("\n".join([header, *own]))
    outcome = cli(RUN, manifest.with_stem("first"), "--test-on", manifest.with_stem("second"))
    assert outcome.refused("The specimen lab", "is in both first and second")


def test_what_cannot_be_crossed_is_refused(cli, write_manifest):
    old, new = write_manifest("old", OLD, 3, site=lambda label, n: n), write_manifest("new")
    assert cli(RUN, old, "--test-on", new).refused("no taxon in common")
    assert cli(RUN, old, "--test-on", new, "--group-by", "site").refused("--group-by cannot act")
    assert cli(RUN, old, "--test-on", "nowhere/else").refused("does not exist")


@pytest.mark.usefixtures("small_demo")
def test_a_run_file_tests_a_named_dataset_on_own_photos(cli, tmp_path):
    harness.write_synthetic(tmp_path / "later", taxa=2, specimens=4, images=4, seed=5)
    file = tmp_path / "runs.toml"
    file.write_text("[[run]]\nmethod = 'majority'\ndataset = 'demo'\ntest-on = 'later'\n")
    [run] = cli("run --json --file", file).json
    assert (run["dataset"], run["tested_on"], run["n_images"]) == ("demo", "later", 40)
