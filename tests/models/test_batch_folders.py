"""How `predict` reads a folder, without running a model."""

import shlex
import shutil
from types import SimpleNamespace

import pytest

from harness import HarnessError, HarnessWarning
from harness.data.specimen_rules import NAMED
from harness.methods.dataset import Reading
from harness.models.batch import read_batch
from harness.store.results import Store
from harness_leaderboard.details import repeat_command


def trained(rule, most_views=2, **more):
    training = {"specimen_rule": rule, "most_views": most_views, **more}
    return SimpleNamespace(training=training, inputs={})


@pytest.mark.parametrize("rule", [NAMED, "folder"])
@pytest.mark.parametrize(
    ("folder", "specimen"),
    [("Cal_{n}/", "Cal_{n}"), ("{n}/", "{n}"), ("", "Cal_{n}")],
)
def test_named_photographs_are_grouped_within_their_sample(
    tmp_path, write_image, rule, folder, specimen
):
    for n, view in [(22, 1), (22, 2), (23, 1)]:
        write_image(tmp_path / f"new/creek/{folder}Cal_{{n}}-specimen-i00{view}.jpg".format(n=n))
    photos = read_batch(tmp_path / "new", None, trained(rule)).samples
    assert [(photo.lot, photo.specimen) for photo in photos] == [
        ("creek", f"creek/{specimen}".format(n=n)) for n in (22, 22, 23)
    ]


@pytest.fixture
def batch(tmp_path, write_image):
    for name in ("S1/a.jpg", "S1/b.jpg", "S2/a.jpg"):
        write_image(tmp_path / "new" / name)
    return tmp_path / "new"


def test_a_file_that_may_show_an_animal_gets_a_row_and_the_others_are_named(batch):
    (batch / "S1/c.czi").write_bytes(b"ZISRAWFILE")
    (batch / "notes.txt").write_text("wet")
    with pytest.warns(HarnessWarning, match=r"passed over: 1 in no image format \(notes.txt\)"):
        photos = read_batch(batch, None, trained("folder"))
    assert [photo.specimen for photo in photos.samples] == ["S1", "S1", "S2"]
    [(unusable, cause)] = photos.unusable.items()
    assert unusable.specimen == "S1" and "Zeiss CZI" in cause


@pytest.mark.filterwarnings("error")
def test_the_models_mask_pattern_takes_only_what_it_pairs(batch, write_image):
    mask, photograph = write_image(batch / "S1/a.png"), write_image(batch / "S2/c.png")
    photos = read_batch(batch, None, trained("folder", mask_pattern="*.png")).samples
    assert [photo.mask for photo in photos] == [mask, None, None, None]
    assert photos[-1].path == photograph


def test_what_training_excluded_has_to_be_settled(batch):
    model = trained("folder", exclude=["b.jpg"])
    with pytest.raises(HarnessError, match=r"give --exclude b\.jpg.* give --exclude ''"):
        read_batch(batch, None, model)
    assert len(read_batch(batch, None, model, Reading(exclude=[""])).samples) == 3
    with pytest.warns(HarnessWarning, match=r"1 left out by --exclude \(S1/b.jpg\)"):
        assert len(read_batch(batch, None, model, Reading(exclude="b.jpg")).samples) == 2


@pytest.mark.filterwarnings("ignore:Files passed over")
def test_a_table_takes_masks_and_exclusions_too(batch, write_image):
    mask = write_image(batch / "S2/a_m.png")
    (batch / "list.csv").write_text("path,specimen\nS1/a.jpg,1\nS1/b.jpg,1\nS2/a.jpg,2")
    reading = Reading(exclude="b.jpg", masks="*_m.png")
    photos = read_batch(batch / "list.csv", None, trained("folder"), reading).samples
    assert [(photo.specimen, photo.mask) for photo in photos] == [("1", None), ("2", mask)]


def test_folders_of_specimens_are_suggested_only_where_there_are_some(tmp_path, write_image):
    for name in ("7_a", "7_b", "8_a", "8_b"):
        write_image(tmp_path / f"new/{name}.jpg")
    with pytest.raises(HarnessError, match="--specimen image: 4 specimens") as caught:
        read_batch(tmp_path / "new", None, trained("folder"))
    assert "--specimen folder" not in str(caught.value)
    assert "--specimen '^(.+)_[^_]+$': 2 specimens (7, 8)" in str(caught.value)


@pytest.fixture
def animals(tmp_path, write_image):
    """The specimens that are found among files of these names."""

    def read(names, model, rule=None):
        for name in names.split():
            write_image(tmp_path / f"new/{name}.jpg")
        return sorted(
            {photo.specimen for photo in read_batch(tmp_path / "new", rule, model).samples}
        )

    return read


@pytest.mark.parametrize(
    ("names", "model", "expected"),
    [
        ("m/7/1 m/7/2 m/8/1", trained("folder"), ["m/7", "m/8"]),
        ("7/dorsal 7/lateral 7/ventral", trained("folder"), ["7"]),
        ("A7/a A7/b a07/c", trained("folder", 3), ["A7"]),
        ("7_a 7_b 8_a", trained("^(.+)_"), ["7", "8"]),
        ("m/IMG_1 m/IMG_2", trained("image", 1), ["m/IMG_1.jpg", "m/IMG_2.jpg"]),
        ("m/IMG_1 m/IMG_2", trained("folder", 1), ["m/IMG_1.jpg", "m/IMG_2.jpg"]),
        ("C_1-specimen-i1 C_1-specimen-i2", trained("image", 1), ["C_1"]),
        ("only", trained("folder"), ["only.jpg"]),
        ("7/dorsal/1 7/lateral/1", trained("([^/]+)/[^/]+/[^/]+$"), ["7"]),
    ],
)
def test_batches_that_leave_no_doubt(animals, names, model, expected):
    assert animals(names, model) == expected


@pytest.mark.parametrize(
    ("names", "model", "doubt"),
    [
        ("creek/1 creek/2 lake/1", trained("folder"), "creek has no number"),
        ("site1/1 site1/2 site2/1", trained("folder"), "like a date or a sample"),
        ("7/1 7/2 7/3 8/1 9/1", trained("folder"), "7 has 3 images"),
        ("M1/1a M1/1b M1/2a M1/2b", trained("folder", 5), "number several animals"),
        ("7_1/a 7_2/a 8_1/a 8_2/a", trained("folder"), "by animal and view(?=.*2 specimens .7, 8)"),
        ("7a/1 7b/1", trained("folder"), "7a and 7b may show one animal"),
        ("IMG_1 IMG_2", trained("^(.+)_"), "IMG has no number"),
        ("IMG_1 IMG_2", trained(None), "does not fit"),
        ("7_dorsal 7_lateral", trained("image", 1), "may show one animal"),
        ("7/dorsal 7/lateral", trained("image", 1), "may show one animal"),
        ("dorsal/7 lateral/7", trained("image", 1), "may show one animal"),
        ("A7/1 A7/2", trained("folder", 1), "A7 may be one animal"),
    ],
)
def test_batches_whose_count_would_be_a_guess_are_refused(animals, names, model, doubt):
    with pytest.raises(HarnessError, match=f"(?s){doubt}.*--specimen image"):
        animals(names, model)
    assert len(animals(names, model, "image")) == len(names.split())


def test_a_model_and_its_run_remember_the_options(cli, lab, larvae, tmp_path):
    for mask in larvae.rglob("*.seg.png"):
        specimen, _, view = mask.name.removesuffix(".seg.png").partition("-specimen-")
        shutil.copy(mask, lab / mask.parent.name / specimen / f"{view}_m.png")
    options = ["--exclude", "Syn01_1", "--masks", "*_m.png", "--label-level", "1"]
    command = "train --method majority --json --dataset"
    run = cli(command, lab, "--output", tmp_path / "model", *options).json["validation"]
    assert run["n_specimens"] == 17
    assert shlex.join(options) in repeat_command(Store().find(run["id"]))
    outcome = cli("predict --exclude syn02 --exclude=", tmp_path / "model", lab)
    assert "24 images show 12 specimens" in outcome.err
    assert "masks" not in outcome.err
