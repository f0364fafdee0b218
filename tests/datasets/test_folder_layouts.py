"""Splits, nested taxa and other trees of folders, and the options that messages suggest."""

import re
import shlex

import numpy as np
import pytest

import harness
from harness import HarnessError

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
                t=taxon + 1,
                v=view + 1,
                word=["north", "south", "west"][number],
                serial=f"{taxon * 6 + number * 2 + view:04}",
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
        ("seg_{split}/{taxon}/{id}/{view}.jpg", None, (8, 8, 8)),
        ("{split} photos 2024/{taxon}/{id}/{view}.jpg", None, (8, 8, 8)),
    ],
)
def test_split_folders_are_a_given_split(tree, pattern, rule, sizes):
    found = load(tree(pattern), specimen=rule)
    assert (list(found.samples.classes), sides(found)) == (TAXA, [sizes])
    held_out = {a.path for a in found.assignments() if a.role == "test"}
    assert all(re.search("(test|valid)[^/]*/", path) for path in held_out)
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


def test_a_split_that_cannot_be_read_is_not_passed_over(tree):
    root = tree("{split}/{taxon}/{id}/{view}.jpg", "test2/Albidae/S9/a.jpg")
    with pytest.raises(HarnessError, match=r"test, test2, train, val .* do not make one"):
        load(root, label_level=2)


def test_a_class_that_is_named_like_a_split_has_to_be_confirmed(tree):
    root = tree("{taxon}/{id}/{view}.jpg", *(f"Val/V{n}/a.jpg" for n in range(3)))
    with pytest.raises(HarnessError, match=r"give --label-level 1. If not, give --exclude Val"):
        load(root)
    assert load(root, label_level=1).samples.classes[-1] == "Val"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "pattern",
    [
        "{taxon}/{id}/{view}.jpg",
        "{taxon}/{n}/{v}.jpg",
        "{taxon}/larva{n}/{v}.jpg",
        "{taxon}/A{n}/{view}.jpg",
        "{taxon}/specimen {n}/IMG_{serial}.jpg",
        "{taxon}/{id}/{id}_{view}.jpg",
        "{taxon}/{id}/{taxon}_{id}_{v}.jpg",
        "{taxon}/{id}/{view}_{v}.jpg",
        "{taxon}/{id}/cam{v}_0001.jpg",
        "{taxon}/{id}/20240501_10{serial}.jpg",
        "{taxon}/{id}/photo ({v}).jpg",
        "{taxon}/{taxon}_{n}/DSC0{serial}.JPG",
        "{taxon}/site{t}_{n}/{v}.jpg",
        "{taxon}/2024-05-0{t}_{n}/{v}.jpg",
        "{taxon}/vial{t}{n}/{view}.jpg",
        "{taxon}/{taxon} {word}/{view}.jpg",
        "{taxon}/{id}/{id}-specimen-{v}.jpg",
    ],
)
def test_layouts_that_leave_no_doubt(tree, pattern):
    samples = load(tree(pattern)).samples
    assert (list(samples.classes), samples.n_specimens) == (TAXA, 12)


@pytest.mark.parametrize(
    ("pattern", "doubt"),
    [
        ("{taxon}/M{t}/{n}_{view}.jpg", "number several animals"),
        ("{taxon}/M{t}/A{n}-{v}.jpg", "number several animals"),
        ("{taxon}/M{t}{v}/specimen{n}.jpg", "number several animals"),
        ("{taxon}/jar {t}{n}/IMG_{serial}.jpg", "like a date or a sample"),
        ("{taxon}/Mill 2024-0{n}-1{t}/IMG_{serial}.jpg", "like a date or a sample"),
        ("{taxon}/202{n}/IMG_{serial}.jpg", "like a date or a sample"),
        ("{taxon}/{taxon} {word}/IMG_{serial}.jpg", "has no number"),
        ("{taxon}/M{n}/IMG_{serial}.jpg", "several classes have a folder M0"),
        ("{taxon}/site{t}-specimen-{n}{v}.jpg", "like a date or a sample"),
        ("{taxon}/{id}_{view}/IMG_{serial}.jpg", "S00_dorsal and Albidae/S00_lateral may show one"),
        ("{taxon}/{view} {id}/IMG_{serial}.jpg", "may show one animal"),
        ("{taxon}/{id} ({v})/IMG_{serial}.jpg", "may show one animal"),
        ("{taxon}/{id}_{v}/IMG_{serial}.jpg", "numbered by animal and view"),
        ("{taxon}/{t}{v}/{taxon}-{n}.jpg", "recur from folder to folder"),
    ],
)
def test_layouts_that_leave_doubt_are_refused(tree, pattern, doubt):
    root = tree(pattern)
    for read in (load, harness.check_dataset):
        with pytest.raises(HarnessError, match=f"(?s){doubt}.*--specimen image"):
            read(root)
    assert list(load(root, specimen="image", label_level=1).samples.classes) == TAXA


@pytest.mark.parametrize("pattern", ["{taxon}/{id}/{view}.jpg", "{taxon}/{id}_{view}.jpg"])
def test_paths_that_suggest_views_are_not_taken_for_a_specimen_each(tree, pattern):
    root = tree(pattern)
    paths = sorted(root.rglob("*.jpg"))
    labels = [path.relative_to(root).parts[0] for path in paths]
    with pytest.raises(HarnessError, match="12 specimens of 2 images"):
        harness.dataset_from_arrays(paths, labels)
    assert harness.dataset_from_arrays(paths, labels, specimen="image").samples.n_specimens == 24
    assert harness.dataset_from_arrays(paths[::2], labels[::2]).samples.n_specimens == 12


def test_one_crowded_folder_among_specimens_is_refused(tree):
    root = tree("{taxon}/{id}/{view}.jpg", *(f"Albidae/S77/IMG_{100 + n}.jpg" for n in range(9)))
    with pytest.raises(HarnessError, match="Albidae/S77 has 9 images"):
        load(root)
    assert load(root, specimen="folder").samples.n_specimens == 13


@pytest.mark.parametrize(
    "pattern",
    [
        "{taxon}/{id}_{view}/IMG_{serial}.jpg",
        "{taxon}/{id}_{v}/IMG_{serial}.jpg",
        "{taxon}/{id}/{view}/IMG_{serial}.jpg",
        "{taxon}/M{t}/{n}_{view}.jpg",
        "{taxon}/{view}/{id}.jpg",
    ],
)
def test_the_right_reading_is_among_those_that_are_offered(cli, tree, pattern):
    root = tree(pattern)
    refusal = cli("data folds", root).err
    [right, *_] = suggested("\n".join(re.findall(r".*: 12 specimens of 2 images.*", refusal)))
    found = cli("data check --protocol whole-image --json", root, *right).json
    assert (found["n_classes"], found["n_specimens"]) == (4, 12)


def test_folders_of_samples_never_become_classes_unasked(tree):
    root = tree("{taxon}/{taxon} {word}/{view}.jpg")
    for taxon in TAXA:
        (root / taxon).rename(root / taxon.removesuffix("idae"))
    with pytest.raises(HarnessError, match="which folders are the classes"):
        load(root, specimen="image")


def test_a_lone_folder_called_train_is_a_class(tree):
    vehicles = load(tree("{taxon}/{id}/{view}.jpg", *(f"train/T{n}/a.jpg" for n in range(3))))
    assert vehicles.samples.classes[-1] == "train" and len(vehicles.folds) == 3


def test_folders_of_folds_are_the_folds(tree):
    found = load(tree("fold_{n}/{taxon}/{id}/{view}.jpg"))
    assert {a.path[:6] for a in found.assignments() if (a.fold, a.role) == (2, "test")} == {
        "fold_2"
    }


def test_taxa_in_place_of_specimens_are_refused_and_can_be_the_classes(tree):
    root = tree("{order}/{taxon}/{id}_{view}.jpg")
    with pytest.raises(HarnessError, match=r"(?s)For the 2 classes Primiptera.*For the 4 classes"):
        load(root)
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
    with pytest.raises(HarnessError, match="creek/Albidae/0 and lake/Albidae/0 are one animal"):
        load(root, label_level=2)
    assert load(root, label_level=2, specimen="([^/]+)/[^/]+$").samples.n_specimens == 12
    found = load(root, label_level=2, specimen="folder")
    assert (list(found.samples.classes), found.samples.n_specimens) == (TAXA, 24)
    assert "are one class each" in found.layout


def suggested(text):
    """Each set of options that a message offers, but for those with a placeholder or for dishes."""
    offers = re.findall(r"^\s+(--\S+ (?:'[^']*'|[^'\n])*?)(?:: .*)?$", text, re.MULTILINE)
    offers += re.findall(r"give ((?:--\S+ (?:'[^']+'|\S+?)(?=[ ,]|\.\s|\.$) ?)+)", text)
    return [shlex.split(offer) for offer in offers if not re.search("REGEX|GLOB|dish", offer)]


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
