"""The FIN-Benthic adapters, on the real course copy and on small trees in the reported layouts."""

import shutil

import pytest

import harness
from harness import HarnessError, HarnessWarning
from harness.data.folds import SpecimenFolds
from harness.data.manifest import load_manifest
from harness.methods.samples import Samples
from harness.runs.studies.taxonomy import class_tree

ROLES = ["train", "val", "test"]


def roles_of(specimen):
    return [ROLES[(specimen + split) % 3] for split in range(10)]


def held_out(benchmark, fold):
    return {a.specimen for a in benchmark.assignments() if (a.fold, a.role) == (fold, "test")}


def test_the_real_course_copy_has_the_folds_of_its_manifest(real_data):
    folder = real_data("finbenthic29")
    found = harness.load_benchmark("finbenthic29", data=folder)
    samples = found.samples
    assert (len(samples), samples.n_specimens, len(samples.classes)) == (5830, 2915, 29)
    assert found.copy == "full"
    rows = load_manifest(folder / "manifest.csv", None, harness.Reading()).samples
    listed = Samples([row.with_fingerprints(samples.contents) for row in rows])
    assert listed.items == samples.items
    expected = SpecimenFolds(3)(listed)
    assert [fold.test.tolist() for fold in found.folds] == [f.test.tolist() for f in expected]


@pytest.fixture
def course(tmp_path, write_image):
    root = tmp_path / "course/data"
    for part, table, labels in (
        ("Train", "trainLbls.csv", [2] * 6 + [10] * 6),
        ("Validation", "valLbls.csv", [2, 2, 10, 10]),
    ):
        for number in range(len(labels)):
            write_image(root / f"{part}/{part}Images/Image{number + 1}.jpg")
        (root / part / table).write_bytes("".join(f"{n}\r\n" for n in labels).encode())
    write_image(root / "Test/TestImages/Image1.jpg")
    return root


def test_the_course_pairs_its_images_by_number(course, load):
    found = load("finbenthic29", data=course.parent)
    named = {sample.path.stem: (sample.label, sample.specimen) for sample in found.samples.items}
    assert named["Image5"] == named["Image6"] == ("taxon02", "train0003")
    assert named["Image9"] == named["Image10"] == ("taxon10", "train0005")
    assert len(named) == 12


def test_the_other_parts_of_the_course_are_named_and_leave_the_board_alone(course, load):
    whole = load("finbenthic29", data=course)
    assert "4 in Validation, which only the protocol course uses" in whole.layout
    assert "1 in Test, which has no labels (Test/TestImages/Image1.jpg)" in whole.layout
    assert load("finbenthic29", data=course / "Train").board_id == whole.board_id


def test_the_course_protocol_tests_on_validation(course, load):
    found = load("finbenthic29", data=course, protocol="Course")
    assert [(len(fold.train), len(fold.test)) for fold in found.folds] == [(12, 4)]
    assert held_out(found, 0) == {"validation0001", "validation0002"}
    shutil.rmtree(course / "Validation")
    with pytest.raises(HarnessError, match=r"does not hold valLbls\.csv"):
        load("finbenthic29", data=course, protocol="course")


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("label\n2\n2\n", "line 1 should hold one class number"),
        ("2\n2\n\n2\n2\n", "line 3 should hold one class number"),
        ("2\n2\n2\n10\n", "images 3 and 4 different classes"),
        ("2\n2\n", "has only 2 lines"),
    ],
)
def test_labels_that_could_be_out_of_step_are_refused(course, load, text, phrase):
    (course / "Train/trainLbls.csv").write_text(text)
    with pytest.raises(HarnessError, match=phrase):
        load("finbenthic29", data=course)


@pytest.fixture
def first(tmp_path, write_image):
    root, taxa = tmp_path / "one/Detect dataset", ["Baetis_niger", "Elodes", "Leuctra_sp"]
    rows = ["data_partitions im_num im_path cls_name cls_id"]
    for number, taxon in enumerate(taxa, 1):
        for n, views in ((1, "lr"), (11, "lr"), (12, "l")):
            for view in views:
                write_image(root / f"Cropped images/{taxon}/{n}_{view}.png")
            path = rf"{taxon}\\{n}_%s.png"
            rows.append(" ".join([*roles_of(n), str(len(views)), path, taxon, str(number)]))
    write_image(root / "Original images/Elodes/1_l.png")
    for subset, size in ((1, 10), (2, 7), (3, 7)):
        (root / f"dataset{subset}_partitions.txt").write_text("\n".join(rows[:size]) + "\n")
    return root


def test_finbenthic1_takes_the_publishers_ten_splits(first, load):
    found = load("finbenthic1", data=first.parent)
    assert (len(found.samples), found.samples.n_specimens, len(found.folds)) == (15, 9, 10)
    assert held_out(found, 0) == {"Baetis_niger/11", "Elodes/11", "Leuctra_sp/11"}
    assert held_out(found, 1) == {"Baetis_niger/1", "Elodes/1", "Leuctra_sp/1"}
    assert len(found.folds[0].validation) == 6
    assert "1 outside the dataset's layout (Detect dataset/Original images/" in found.layout


def test_a_smaller_subset_of_finbenthic1_has_its_own_classes_and_counts(first):
    with pytest.warns(HarnessWarning, match="10 images instead of 11832, 2 classes instead of 29"):
        found = harness.load_benchmark("finbenthic1", data=first, protocol="29-taxa")
    assert found.samples.classes == ("Baetis_niger", "Elodes")
    assert "5 not listed in dataset2_partitions.txt" in found.layout


def test_what_finbenthic1_lists_and_a_copy_lacks_is_named(first, load):
    (first / "Cropped images/Elodes/12_l.png").unlink()
    problems = harness.check_dataset("finbenthic1", data=first).problems
    assert problems[0].message.endswith("1 rows of dataset1_partitions.txt: Elodes/12.")
    table = first / "dataset1_partitions.txt"
    table.write_text(table.read_text().replace("val", "dev", 1))
    with pytest.raises(HarnessError, match="line 2 has 'dev' where train, val or test"):
        load("finbenthic1", data=first)


@pytest.mark.parametrize("quote", ["", '"'])
def test_finbenthic2_takes_the_publishers_splits_and_taxa(tmp_path, write_image, load, quote):
    root = tmp_path / "two/IDA"
    ranks = [f"Class_{rank}" for rank in ("species", "genus", "family", "order")]
    rows = [["tunnus", "Class", *ranks, "Img_id", *(f"SPLIT{n}" for n in range(1, 11))]]
    for genus, family in (("Agapetus", "Glossosomatidae"), ("Silo", "Goeridae")):
        for n in range(3):
            for camera in "01":
                name = f"{camera}-{genus}{n}.1.2016-08-48-34-372709000000-utc.png"
                write_image(root / f"Images/{genus}{n}" / name)
                taxa = [f"{genus}_sp", "NA", genus, family, "Trichoptera"]
                roles = map(str.upper, roles_of(n))
                rows.append([str(len(rows)), f"{genus}{n}", *taxa, name, *roles])
    write_image(root / "Images/Silo0/extra.png")
    text = "".join(" ".join(quote + cell + quote for cell in row) + " \n" for row in rows)
    (root / "Machine_learning_splits.txt").write_text(text.replace('"NA"', "NA"))
    found = load("finbenthic2", data=root.parent)
    assert (len(found.samples), found.samples.n_specimens, len(found.folds)) == (12, 6, 10)
    assert held_out(found, 0) == {"Agapetus2", "Silo2"}
    assert class_tree(found).lineages["Silo_sp"] == ("Goeridae", "Trichoptera")
    assert "1 not listed in Machine_learning_splits.txt" in found.layout
    (root / "Machine_learning_splits.txt").write_text(text[:-20])
    with pytest.raises(HarnessError, match=r"line 13 has 1\d values instead of 18"):
        load("finbenthic2", data=root)
