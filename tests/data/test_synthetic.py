import json

import pytest
from PIL import Image

from harness import write_synthetic
from harness_datasets import demo


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_synth_writes_the_totals_asked_for(cli, load, tmp_path):
    folder = tmp_path / "made"
    assert (
        "synthetic"
        in cli("data synth --taxa 4 --specimens 13 --images 30 --size 96x64", folder).out
    )
    made = load("ept54", data=folder)
    assert (len(made.samples), made.samples.n_specimens, len(made.samples.classes)) == (30, 13, 4)
    assert (made.copy, len(made.folds)) == ("synthetic", 3)
    assert {Image.open(path).size for s in made.samples.items for path in (s.path, s.mask)} == {
        (96, 64)
    }
    assert (folder / "taxonomy.csv").read_text().splitlines()[4] == "syn04,family02,order01"


def test_the_seed_decides_the_pictures(tmp_path):
    first, same, other = (
        contents(write_synthetic(tmp_path / name, taxa=2, specimens=4, images=4, seed=seed))
        for name, seed in (("a", 1), ("b", 1), ("c", 2))
    )
    assert first == same
    assert all(other[name] != content for name, content in first.items() if name.suffix == ".jpg")


@pytest.mark.parametrize(
    ("options", "phrase"),
    [("--size big", "640x480"), ("--specimens 3", "totals"), ("--taxa 1", "at least 2")],
)
def test_impossible_requests_are_refused(cli, tmp_path, options, phrase):
    assert cli(f"data synth {options}", tmp_path / "made").refused(phrase)
    assert not (tmp_path / "made").exists()


def test_a_folder_with_files_is_left_alone(cli, own_larvae):
    before = contents(own_larvae)
    assert cli("data synth", own_larvae).refused("already holds files")
    assert contents(own_larvae) == before


def test_the_demo_is_drawn_again_when_the_generator_changes(larvae):
    version = json.loads((larvae / "SYNTHETIC.json").read_text())["generator"]
    assert f"demo-{version}" == demo._FOLDER
