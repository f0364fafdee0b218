"""Each option that says how data is read acts, or is an error."""

import numpy as np
import openpyxl
import pytest

import harness
from harness import HarnessError

IDLE = {
    "label_column": "family",
    "encoding": "cp1250",
    "exclude": "typo",
    "masks": "*_typo.png",
    "bit_depth": 12,
    "group_by": "typo",
}


@pytest.fixture
def workbook(lab):
    book = openpyxl.Workbook()
    book.active.append(["path", "label", "specimen"])
    for path in lab.rglob("*.jpg"):
        book.active.append([str(path), *path.parts[-3:-1]])
    book.save(lab.with_name("list.xlsx"))
    return lab.with_name("list.xlsx")


@pytest.mark.filterwarnings("ignore:This copy of")
@pytest.mark.parametrize("option", IDLE)
def test_an_option_with_nothing_to_act_on_is_refused(
    lab, workbook, write_colours, tmp_path, option
):
    scenes = write_colours(tmp_path / "scenes", 3)
    for dataset, data in [(lab, None), (workbook, None), ("ept54", lab), ("scene15", scenes)]:
        with pytest.raises(HarnessError, match=f"--{option.replace('_', '-')}"):
            harness.load_benchmark(dataset, data=data, **{option: IDLE[option]})


@pytest.mark.parametrize("option", sorted(IDLE.keys() - {"masks"} | {"specimen", "label_level"}))
def test_so_it_is_for_arrays(option):
    images = np.random.default_rng(0).integers(0, 256, (6, 8, 8, 3), np.uint8)
    value = {**IDLE, "specimen": "folder", "label_level": 1}[option]
    with pytest.raises(HarnessError, match=option.replace("_", ".")):
        harness.dataset_from_arrays(images, [-1, 1] * 3, **{option: value})
    assert harness.dataset_from_arrays(images, [-1, 1] * 3).samples.classes == ("-1", "1")


def test_a_taxonomy_has_a_use_for_the_options_of_tables(cli, lab, tmp_path):
    taxonomy, model = tmp_path / "taxa.csv", tmp_path / "model"
    taxonomy.write_text("kód,family\nsyn01,Šidae\nsyn02,Šidae\nsyn03,Řidae", "cp1250")
    options = ["--label-column", "kód", "--encoding", "cp1250"]
    train = ["train --method majority --dataset", lab, "--output", model, *options]
    assert cli(*train).refused("Leave out --label-column")
    assert cli(*train, "--taxonomy", taxonomy).status == 0
    assert harness.load_model(model).taxonomy["syn03"]["family"] == "Řidae"
    assert cli("predict", model, lab, *options, "--taxonomy", taxonomy).status == 0
    photo = next(lab.rglob("*.jpg"))
    for option in IDLE.keys() - {"group_by"}:
        flag = f"--{option.replace('_', '-')}"
        for batch in (lab, photo):
            assert cli("predict", model, batch, flag, IDLE[option]).refused(flag)
    assert cli("predict --specimen folder", model, photo).refused("Leave out --specimen")


def test_one_of_several_manifests_is_not_picked(lab):
    for taxon in ("syn01", "syn02"):
        (lab / taxon / "manifest.csv").write_text("path,label,specimen")
    with pytest.raises(HarnessError, match=r"several manifests: syn01/manifest.csv, syn02/"):
        harness.load_benchmark(lab)
