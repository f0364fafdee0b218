import shutil
from collections import Counter

import numpy as np
import pytest
from scipy.io import savemat

from harness import HarnessError, HarnessWarning, load_benchmark


def counts(benchmark):
    samples = benchmark.samples
    return len(samples), samples.n_specimens, len(samples.classes), benchmark.copy


def sizes(benchmark):
    return [(len(fold.train), len(fold.test)) for fold in benchmark.folds]


def test_real_flowers17(real_data, load):
    flowers = load("flowers17", data=real_data("flowers17"))
    assert counts(flowers) == (1360, 1360, 17, "full")
    for fold in flowers.folds:
        per_class = [set(np.bincount(flowers.samples.labels[r])) for r in fold.roles().values()]
        assert per_class == [{40}, {20}, {20}]
    labels = {sample.path.name: sample.label for sample in flowers.samples.items}
    assert (labels["image_0080.jpg"], labels["image_0081.jpg"]) == ("daffodil", "snowdrop")


@pytest.mark.slow
def test_real_caltech101(real_data, load):
    def specimens(benchmark):
        of = benchmark.samples.specimens
        return [(len(set(of[fold.train])), len(set(of[fold.test]))) for fold in benchmark.folds]

    yang = load("Caltech-101", data=real_data("caltech101"))
    # Of 33 pictures that occur twice, 4 have two labels and are left out.
    assert counts(yang) == (8677 - 2 * 4, 8677 - 2 * 4 - 29, 101, "full")
    assert specimens(yang) == [(1515, 1515)] * 10
    lin = load("caltech101", data=real_data("caltech101"), protocol="lin2013-one-draw")
    assert specimens(lin) == [(3030, 8640 - 3030)]


def test_real_stoneflies(real_data, load):
    with pytest.warns(HarnessWarning, match="2697 images instead of 3826"):
        small = load_benchmark("stonefly9", data=real_data("stonefly9-small"))
    assert counts(small) == (2697, 543, 9, "subset")
    assert sizes(small) == [(1335, 1362), (1362, 1335)]
    assert sum(sample.mask is not None for sample in small.samples.items) == 2686
    assert (small.extraction.frame, small.extraction.patches) == (320, (32,))
    large = load("stonefly9", data=real_data("stonefly9-sample"))
    assert (large.extraction.frame, large.extraction.patches) == (1280, (64, 128))


def test_event8_with_its_real_file_names(real_data, load, write_image, tmp_path):
    for name in (real_data("event8-names") / "files.txt").read_text().splitlines():
        write_image(tmp_path / "events" / name)
    events = load("event8", data=tmp_path / "events")
    assert counts(events) == (1579, 1579, 8, "full")
    assert sizes(events) == [(560, 480)] * 10


def test_flowers17_numbers_start_at_one_and_need_their_splits(load, write_image, tmp_path):
    for number in (1, 2, 80, 81, 82, 160):
        write_image(tmp_path / f"f/jpg/image_{number:04}.jpg")
    with pytest.raises(HarnessError, match=r"no datasplits\.mat"):
        load("flowers17", data=tmp_path / "f")
    roles = {"trn": [1, 81, 999], "val": [2, 82], "tst": [80, 160]}
    savemat(tmp_path / "f/datasplits.mat", {f"{r}{n}": roles[r] for r in roles for n in "123"})
    tested = [
        a[:2] for a in load("flowers17", data=tmp_path / "f").assignments() if a.role == "test"
    ]
    assert tested[:2] == [("jpg/image_0080.jpg", "daffodil"), ("jpg/image_0160.jpg", "snowdrop")]


def test_ppmi_takes_only_players_of_the_seven_instruments(load, write_image, tmp_path):
    for group in ("play_instrument", "with_instrument"):
        for instrument in ("guitar", "erhu", "cello"):
            for role in ("train", "test"):
                write_image(tmp_path / f"p/norm_image/{group}/{instrument}/{role}/Norm_1_0.jpg")
    ppmi = load("ppmi", data=tmp_path / "p")
    assert "8 outside the dataset's layout (norm_image/play_instrument/cello/" in ppmi.layout
    assigned = ppmi.assignments()
    assert [(a.path.split("/")[1:4], a.role) for a in assigned] == [
        (["play_instrument", instrument, role], role)
        for role in ("train", "test")
        for instrument in ("erhu", "guitar")
    ]


def test_scene15_passes_over_clutter(load, write_image, tmp_path):
    for scene in ("bedroom", "MITcoast"):
        for number in range(103):
            write_image(tmp_path / f"s/{scene}/image_{number}.jpg")
        for clutter in ("Thumbs.db", "._image_1.jpg"):
            (tmp_path / "s" / scene / clutter).write_text("not an image")
    assert sizes(load("scene15", data=tmp_path / "s")) == [(200, 6)] * 10


@pytest.fixture
def tree(tmp_path, write_image):
    def write(pattern):
        for label, specimen, view in np.ndindex(2, 3, 2):
            name = pattern.format(c="ab"[label], s=specimen, v=view, id=f"{'ab'[label]}{specimen}")
            write_image(tmp_path / "ept" / name)
        return tmp_path / "ept"

    return write


@pytest.mark.parametrize(
    ("pattern", "rule", "layout"),
    [
        ("x/{c}/set{s}/{id}-specimen-{v}.jpg", None, "STONEFLY9's layout; 3 given folds"),
        ("set{s}/{c}/{id}-specimen-{v}.JPG", None, "STONEFLY9's layout; 3 given folds"),
        ("{c}/{id}-specimen-{v}.jpg", None, "STONEFLY9's layout; no given folds"),
        ("{c}/{id}/{id}-specimen-{v}.jpg", None, "class/specimen folders"),
        ("x/{c}/{s}/{id}-specimen-{v}.jpg", None, "class/specimen folders"),
        ("{c}/{id}/{v}.png", None, "class/specimen folders"),
        ("{c}/specimen_{s}/{v}.png", None, "class/specimen folders"),
        ("{c}/{s}/{v}.png", "folder", "--specimen folder"),
        ("{c}/{s}_{v}.jpg", r"^(\d+)_", "--specimen"),
    ],
)
def test_ept54_layouts(tree, load, pattern, rule, layout):
    found = load("ept54", data=tree(pattern), specimen=rule)
    assert counts(found) == (12, 6, 2, "subset")
    assert found.samples.classes == ("a", "b")
    assert layout in found.layout
    assert sizes(found) == [(8, 4)] * 3


@pytest.mark.parametrize("dataset", ["stonefly9", "ept29"])
def test_named_photographs_in_specimen_folders(tree, load, dataset):
    found = load(dataset, data=tree("{c}/{id}/{id}-specimen-i00{v}-s125.jpg"))
    assert counts(found) == (12, 6, 2, "subset")
    assert set(found.specimen_names) == {f"{c}/{c}{s}" for c in "ab" for s in range(3)}


@pytest.mark.filterwarnings("ignore:These classes have fewer|Fold . has no training")
@pytest.mark.parametrize("dataset", ["ept54", "ept29"])
def test_ept_with_real_file_names(real_data, load, write_image, tmp_path, dataset):
    for name in (real_data("ept-names") / "files.txt").read_text().splitlines():
        write_image(tmp_path / "ept" / name)
    found = load(dataset, data=tmp_path / "ept")
    assert counts(found) == (15, 14, 9, "subset")
    assert Counter(found.specimen_names).most_common(1) == [("Cerat/Cerat_94", 2)]
    assert found.adapter.taxonomy["Cerat"]["order"] == "Trichoptera"


@pytest.mark.parametrize("pattern", ["{c}/{s}_{v}.jpg", "x/{c}/{s}_{v}.jpg", "part{v}/{c}/{s}.jpg"])
def test_ept54_refuses_to_guess_specimens(tree, cli, pattern):
    assert cli("data folds ept54 --data", tree(pattern)).refused("same specimen", "--specimen")


@pytest.mark.parametrize(
    ("separator", "encoding", "ending"),
    [(",", "utf-8", "\n"), (";", "cp1252", "\r\n"), ("\t", "utf-16", "\r\n")],
)
def test_ept54_manifest(tree, load, separator, encoding, ending):
    root = tree("photos/{c}{s}{v}.jpg")
    rows = [["My title"], [" Path", "LABEL", "Specimen "], []]
    for path in root.glob("photos/*"):
        label, specimen = path.name[:2]
        name = {"a": "NA", "b": "Épeorus"}[label]
        rows.append([f"photos\\{path.name}", name, "00" * (label == "a") + specimen])
    (root / "manifest.csv").write_bytes(ending.join(map(separator.join, rows)).encode(encoding))
    for data in (root, root / "manifest.csv"):
        found = load("ept54", data=data)
        assert found.samples.classes == ("NA", "Épeorus")
        assert Counter(found.specimen_names) == dict.fromkeys(
            ["000", "001", "002", "0", "1", "2"], 2
        )


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("path,label\na00.jpg,a", "no specimen column"),
        ("path,label,specimen\na00.jpg,a,", "line 2 has no specimen"),
        ("path,label,specimen\ngone.jpg,a,1", "gone.jpg, which does not exist"),
        ("path,label,specimen\na00.jpg,a,1\nb00.jpg,b,1", "two labels"),
        ("path,label,specimen\na00.jpg,a,1\na00.jpg,a,2", "listed twice"),
        ("path,label,specimen,fold\na00.jpg,a,1,first", "whole number"),
        ("path,label,specimen\na00.jpg,a\0,1", "control character"),
        ("name,kind\na00.jpg,a", "header row"),
    ],
)
def test_manifest_mistakes_are_named(tree, cli, text, phrase):
    manifest = tree("{c}{s}{v}.jpg") / "manifest.csv"
    manifest.write_text(text)
    assert cli("data folds ept54 --data", manifest).refused(phrase)


@pytest.mark.parametrize(
    "folders", [["a/dorsal", "a/lateral", "b/dorsal"], ["train/1", "train/2", "test/1"]]
)
def test_views_and_splits_are_not_taken_for_specimens(cli, write_image, tmp_path, folders):
    for folder in folders:
        write_image(tmp_path / "ept" / folder / "1.jpg")
    assert cli("data folds ept54 --data", tmp_path / "ept").refused("--specimen")


def test_synthetic_images_never_pass_for_a_named_dataset(larvae, load, tmp_path):
    shutil.copytree(larvae / "images", tmp_path / "moved")
    assert load("stonefly9", data=tmp_path / "moved").copy == "synthetic"
    with pytest.warns(HarnessWarning, match="too few"):
        assert load("scene15", data=larvae / "images/syn01").copy == "synthetic"


def test_harness_data_holds_a_folder_per_dataset(larvae, load, monkeypatch, tmp_path):
    shutil.copytree(larvae, tmp_path / "data/ept54")
    monkeypatch.setenv("HARNESS_DATA", str(tmp_path / "data"))
    assert len(load("EPT-54").samples) == 36
