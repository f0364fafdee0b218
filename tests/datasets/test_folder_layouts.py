"""Splits, nested taxa and other trees of folders, and the options that messages suggest."""

import re
import shlex
import warnings

import numpy as np
import pytest

import harness
from harness import HarnessError, HarnessWarning

TAXA = ["Albidae", "Brunidae", "Canidae", "Dorsidae"]


@pytest.fixture
def tree(tmp_path, write_image):
    """Writes two views of three specimens of four taxa, and any further files."""

    def write(pattern, *more):
        for taxon, number, view in np.ndindex(4, 3, 2):
            name = pattern.format(
                order=["Primiptera", "Secundoptera"][taxon // 2],
                taxon=TAXA[taxon],
                split=["train", "val", "test"][number],
                side=["Training_set", "Training_set", "valid"][number],
                n=number,
                id=f"S{taxon}{number}",
                view=["dorsal", "lateral"][view],
            )
            write_image(tmp_path / "photos" / name)
        for name in more:
            write_image(tmp_path / "photos" / name)
        return tmp_path / "photos"

    return write


def load(root, **options):
    return harness.load_benchmark(root, protocol="whole-image", **options)


def sides(benchmark):
    return [tuple(map(len, fold.roles().values())) for fold in benchmark.folds]


@pytest.mark.parametrize(
    ("pattern", "rule", "sizes"),
    [
        ("{split}/{taxon}/{id}_{view}.jpg", "image", (8, 8, 8)),
        ("{taxon}/{split}/{id}_{view}.jpg", "^(.+)_", (8, 8, 8)),
        ("unpacked/{split}/{taxon}/{id}/{view}.jpg", None, (8, 8, 8)),
        ("{side}/{taxon}/{id}-specimen-{view}.jpg", None, (16, 0, 8)),
    ],
)
def test_split_folders_are_a_given_split(tree, pattern, rule, sizes):
    found = load(tree(pattern), specimen=rule)
    assert (list(found.samples.classes), sides(found)) == (TAXA, [sizes])
    held_out = {a.path for a in found.assignments() if a.role == "test"}
    assert all(re.search("(test|valid)/", path) for path in held_out)
    assert "a given split" in found.layout


def test_a_given_split_that_divides_a_specimen_is_refused(tree):
    root = tree("{split}/{taxon}/{id}/{view}.jpg", "test/Albidae/S00/ventral.jpg")
    with pytest.raises(HarnessError, match="Albidae/S00 is on both sides"):
        load(root)


@pytest.mark.parametrize(
    ("pattern", "options", "phrase"),
    [
        ("{split}/{taxon}/{id}{view}.jpg", {"specimen": "folder"}, "test, train, val are a given"),
        ("{split}/{id}{view}.jpg", {"specimen": "image"}, "hold no class folders"),
        ("{split}/{id}{view}.jpg", {"specimen": "image", "label_level": 1}, "no class folders"),
        ("train{n}/{id}/{view}.jpg", {}, "named like parts of a split"),
    ],
)
def test_splits_are_never_classes(tree, pattern, options, phrase):
    with pytest.raises(HarnessError, match=phrase):
        load(tree(pattern), **options)


def test_a_lone_folder_called_train_is_a_class(tree):
    vehicles = load(tree("{taxon}/{id}/{view}.jpg", *(f"train/T{n}/a.jpg" for n in range(3))))
    assert vehicles.samples.classes[-1] == "train" and len(vehicles.folds) == 3


def test_folders_of_folds_are_the_folds(tree):
    found = load(tree("fold_{n}/{taxon}/{id}/{view}.jpg"))
    assert {a.path[:6] for a in found.assignments() if (a.fold, a.role) == (2, "test")} == {
        "fold_2"
    }


def test_taxa_in_place_of_specimens_are_warned_of_and_can_be_the_classes(tree):
    root = tree("{order}/{taxon}/{id}_{view}.jpg")
    with pytest.warns(HarnessWarning, match="taken for specimens, but they look like taxa"):
        warnings.filterwarnings("ignore", "These classes have fewer")
        assert len(load(root).samples.classes) == 2
    kinds = [problem.kind for problem in harness.check_dataset(root, specimen="folder").problems]
    assert "taxa or specimens" not in kinds
    families = load(root, specimen="^(.+)_")
    assert (list(families.samples.classes), families.samples.n_specimens) == (TAXA, 12)
    orders = load(root, specimen="^(.+)_", label_level=1)
    assert (len(orders.samples.classes), orders.samples.n_specimens) == (2, 12)
    assert orders.options["label-level"] == 1


def test_specimen_folders_never_become_classes_unasked(tree):
    with pytest.raises(HarnessError, match="Or leave out --specimen"):
        load(tree("{taxon}/{id}/{view}.jpg"), specimen="image")


def test_specimens_of_two_sites_stay_apart_and_their_taxa_are_merged_aloud(tree):
    root = tree("creek/{taxon}/{n}/{view}.jpg")
    tree("lake/{taxon}/{n}/{view}.jpg")
    found = load(root, label_level=2)
    assert (list(found.samples.classes), found.samples.n_specimens) == (TAXA, 24)
    assert "are one class each" in found.layout


def suggested(text):
    """Each set of options that a message offers, but for those with a placeholder."""
    offers = re.findall(r"^\s+(--\S+ .*?)(?:: .*)?$", text, re.MULTILINE)
    offers += re.findall(r"give ((?:--\S+ (?:'[^']+'|\S+?)(?=[ ,]|\.\s|\.$) ?)+)", text)
    return [shlex.split(offer) for offer in offers if not re.search("REGEX|GLOB", offer)]


@pytest.mark.parametrize(
    ("pattern", "more", "given"),
    [
        ("{taxon}/{id}_{view}.jpg", [], []),
        ("{taxon}/{id}_{view}.jpg", [], ["--specimen", "folder"]),
        ("{taxon}/{view}/{id}_a.jpg", [], []),
        ("{taxon}/{view}/{id}_a.jpg", [], ["--specimen", "^(.+)_"]),
        ("{taxon}/{id}/{view}/a.jpg", [], []),
        ("{taxon}/{id}/{view}.jpg", [], ["--specimen", "image"]),
        ("{taxon}/{id}/{view}.jpg", ["overview [1].jpg", "b.jpg"], []),
        ("{taxon}/{id}/{view}.jpg", ["Albidae/loose.jpg"], []),
        ("{taxon}/{id}/{view}.jpg", ["Albidae/S00/old/a.jpg"], ["--specimen", "folder"]),
        ("{taxon}/{id}/{view}.jpg", ["test/a/1.jpg"], []),
        ("{order}/{taxon}/{id}_{view}.jpg", [], []),
        ("{order}/{taxon}/{id}/{view}.jpg", [], []),
        ("{split}/{taxon}/{id}_{view}.jpg", [], []),
        ("split{n}/{taxon}/{id}_{view}.jpg", [], []),
        ("{split}/{taxon}/{id}/{view}.jpg", ["extra/Albidae/S9/a.jpg"], []),
        ("{side}/{taxon}/{id}/{view}.jpg", ["test/1.jpg", "test/2.jpg"], []),
        ("{taxon}/{id}-specimen-{view}.jpg", ["Albidae/ruler.jpg"], []),
    ],
)
def test_every_option_that_a_message_suggests_works(cli, tree, pattern, more, given):
    command = "data check --protocol whole-image --json"
    root = tree(pattern, *more)
    outcome = cli(command, root, *given)
    if outcome.status == 0:
        text = "\n".join(problem["remedy"] for problem in outcome.json["problems"])
    else:
        text = outcome.err
    assert "--data" not in text
    offers = suggested(text)
    assert offers, text
    for options in offers:
        again = cli(command, root, *given, *options)
        assert again.status == 0, (options, again.err)
        assert again.json["n_classes"] > 1


def test_a_named_dataset_is_offered_no_option_that_it_refuses(cli, tree):
    root = tree("{taxon}/{view}/{id}-specimen-a.jpg")
    outcome = cli("data folds stonefly9 --data", root)
    assert outcome.refused("--label-level 1") and "--specimen" not in outcome.err
    assert cli("data folds stonefly9 --label-level 1 --data", root).status == 0
    assert cli("data folds scene15 --label-level 1 --data", root).refused("Leave out --label-level")
    assert cli("data import stonefly9 --specimen image", root).refused("Leave out --specimen")
    assert cli("data import stonefly9 --label-level 1", root).status == 0
