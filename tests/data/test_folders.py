"""Masks, exclusions, links and the account of every file in a folder."""

import shlex
import shutil

import numpy as np
import pytest
from PIL import Image

import harness
from harness import HarnessError, HarnessWarning
from harness.data.folders import Exclusion
from harness.data.survey import survey_folder
from harness.methods.dataset import Reading

SPECIMENS = [(taxon, f"{taxon[0]}{n}") for taxon in ("Alba", "Bruna") for n in range(3)]


@pytest.fixture
def photos(tmp_path, write_image):
    for taxon, specimen in SPECIMENS:
        for view in ("dorsal", "lateral"):
            write_image(tmp_path / "photos" / taxon / specimen / f"{view}.jpg")
    return tmp_path / "photos"


def write_mask(path, value=255):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows, columns = np.mgrid[:64, :64]
    Image.fromarray(np.uint8(value) * (np.hypot(rows - 32, columns - 30) < 20)).save(path)
    return path


def write_masks(photos, pattern, value=255):
    return {
        photos / t / s / "dorsal.jpg": write_mask(
            photos / pattern.format(t=t, s=s), value
        ).resolve()
        for t, s in SPECIMENS
    }


def load(root, **options):
    return harness.load_benchmark(root, protocol="whole-image", **options)


def masks_of(benchmark):
    return {sample.path: sample.mask for sample in benchmark.samples.items if sample.mask}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("place", "pattern"),
    [
        ("{t}/{s}/dorsal_mask.png", "*_mask.png"),
        ("{t}/{s}/dorsal_mask.png", "{stem}_mask.png"),
        ("{t}/{s}/dorsal_mask.png", "**/*_mask.*"),
        ("{t}/{s}/dorsal.jpg.png", "*.png"),
        ("{t}/{s}/m-dorsal.tif", "m-*.tif"),
        ("{t}/{s}/outline/dorsal.png", "outline/{stem}.png"),
        ("drawn/{t}/{s}/dorsal.png", "drawn"),
        ("drawn/{s}/dorsal.png", "drawn/**/*.png"),
        ("drawn/{t}/{s}/dorsal.png", "photos/drawn/*.png"),
        ("../drawn/{t}/{s}/dorsal.png", "../drawn/*.png"),
        ("../drawn/{t}/{s}/dorsal.png", "drawn/*.png"),
        ("{t}/{s}/dorsal.SEG.png", None),
        ("{t}/{s}/dorsal/dorsal_m.png", "{stem}/{stem}_m.png"),
        ("{t}/{s}/by_hand_dorsal.png", "*_{stem}.png"),
    ],
)
def test_masks_are_paired_with_their_photographs(photos, monkeypatch, place, pattern):
    monkeypatch.chdir(photos.parent)
    expected = write_masks(photos, place)
    found = load(photos, masks=pattern)
    assert (len(found.samples), masks_of(found)) == (12, expected)


def test_a_mask_is_never_given_to_another_specimen(photos):
    write_mask(photos / "Alba/A0/dorsal_mask.png")
    unsure = [write_mask(photos / name) for name in ("Alba/A9/dorsal_mask.png", "dorsal_mask.png")]
    with pytest.warns(HarnessWarning, match="not the one mask of one photograph: 2"):
        found = load(photos, masks="*_mask.png")
    assert list(masks_of(found)) == [photos / "Alba/A0/dorsal.jpg"]
    assert not set(unsure) & {sample.path for sample in found.samples.items}


def test_numbered_folders_keep_their_order_when_masks_are_paired(tmp_path, write_image):
    paths = [write_image(tmp_path / f"p/{name}/a.jpg") for name in ("1/1", "1/2", "2/1")]
    mask = write_mask(tmp_path / "p/masks/2/1/a.png")
    assert survey_folder(tmp_path / "p", Reading(masks="masks")).masks == {paths[2]: mask}


@pytest.mark.parametrize(
    ("pattern", "phrase"),
    [("*_m.png", "matches no image"), ("*.png", "not the one mask"), ("a.png", "names one file")],
)
def test_a_pattern_that_gives_no_masks_is_refused(photos, pattern, phrase):
    write_masks(photos, "{t}/{s}/dorsal_mask.png")
    with pytest.raises(HarnessError, match=phrase):
        load(photos, masks=pattern)


@pytest.mark.parametrize(
    ("place", "value", "pattern"),
    [
        ("{t}/{s}/dorsal_mask.png", 255, "*_mask.png"),
        ("{t}/{s}/dorsal_mask.jpg", 255, "*_mask.jpg"),
        ("{t}/{s}/dorsal-2.png", 1, "*-2.png"),
        ("{t}/{s}/dorsal.png", 255, "*.png"),
        ("{t}/{s}/roi_dorsal.png", 3, "roi_*.png"),
        ("Labels/{t}/{s}/dorsal.png", 1, "Labels/*.png"),
    ],
)
def test_images_that_look_like_masks_are_not_photographs(photos, place, value, pattern):
    expected = write_masks(photos, place, value)
    with pytest.warns(HarnessWarning, match="look like masks") as caught:
        assert len(load(photos).samples) == 12
    assert f"--masks {shlex.quote(pattern)} " in str(caught[0].message)
    assert masks_of(load(photos, masks=pattern)) == expected


@pytest.mark.filterwarnings("error")
def test_a_small_dark_animal_on_white_is_no_mask_whatever_its_folder_is_called(photos):
    pixels = np.full((64, 64, 3), 255, np.uint8)
    pixels[28:36, 24:40] = np.random.default_rng(0).integers(90, size=(8, 16, 1))
    Image.fromarray(pixels).save(photos / "Alba/A0/ventral.png")
    (photos / "Alba").rename(photos / "Alpha")
    assert len(load(photos).samples) == 13


def test_a_name_or_a_look_alone_leaves_no_image_out(photos, write_image):
    write_image(photos / "Alba/A0/dorsal_labial_mask.png")
    assert len(load(photos).samples) == 13
    write_mask(photos / "Alba/A1/0001.png")
    with pytest.raises(HarnessError, match=r"as few colours as masks.* --exclude Alba/A1/0001.png"):
        load(photos)


def test_a_pattern_of_masks_never_swallows_a_photograph(photos, write_image):
    write_masks(photos, "{t}/{s}/dorsal.png")
    write_image(photos / "Alba/A0/ventral.png")
    with pytest.raises(HarnessError, match=r"one photograph: 1 \(Alba/A0/ventral.png"):
        load(photos, masks="*.png")


@pytest.mark.parametrize(
    ("glob", "matched"),
    [
        ("*.png", ["a/b/1.png", "b/[2].png"]),
        ("b", ["a/b/1.png", "b/[2].png"]),
        ("./b/", ["b/[2].png"]),
        ("a/*", ["a/b/1.png", "a/3.jpg"]),
        ("a/*.jpg", ["a/3.jpg"]),
        ("a*.jpg", ["ab.jpg"]),
        ("**/b/**", ["a/b/1.png", "b/[2].png"]),
        ("a/**/[0-9].*", ["a/b/1.png", "a/3.jpg"]),
        ("[2].png", ["b/[2].png"]),
        ("[[]2].png", ["b/[2].png"]),
        ("a/**.png", ["a/b/1.png"]),
        ("!a", []),
        ("/a", []),
        ("a[!x]*", ["ab.jpg"]),
        ("", []),
        ("photos/a/b", ["a/b/1.png"]),
    ],
)
def test_what_a_glob_matches(tmp_path, monkeypatch, glob, matched):
    monkeypatch.chdir(tmp_path)
    is_excluded = Exclusion(tmp_path / "photos", [glob])
    names = ["a/b/1.png", "b/[2].png", "a/3.jpg", "ab.jpg"]
    assert [name for name in names if is_excluded(tmp_path / "photos" / name)] == matched


def test_excluding_a_file_is_like_deleting_it_and_is_recorded(photos, write_image):
    clean = load(photos)
    write_image(photos / "thumbs/Alba/1.jpg")
    (photos / "Alba/A0/cut.jpg").write_bytes(b"\xff\xd8")
    found = load(photos, exclude=["thumbs", photos / "Alba/A0/cut.jpg"])
    assert found.board_id == clean.board_id
    assert "2 left out by --exclude (thumbs/Alba/1.jpg, Alba/A0/cut.jpg)" in found.layout
    assert found.options["exclude"] == ["thumbs", "PATH/cut.jpg"]
    with pytest.raises(HarnessError, match="Check that --exclude leaves some in"):
        load(photos, exclude="*.jpg")
    with pytest.raises(HarnessError, match="not a valid pattern"):
        load(photos, exclude="[z-a]")


@pytest.mark.filterwarnings("error")
def test_masks_and_exclusions_apply_to_a_manifest(photos):
    expected = write_masks(photos, "{t}/{s}/dorsal_mask.png")
    rows = [f"{t}/{s}/{v}.jpg,{t},{s}" for t, s in SPECIMENS for v in ("dorsal", "lateral", "gone")]
    (photos / "manifest.csv").write_text("\n".join(["path,label,specimen", *rows]))
    for place in (photos, photos / "manifest.csv"):
        found = load(place, masks="*_mask.png", exclude="gone.jpg")
        assert (len(found.samples), masks_of(found)) == (12, expected)


def test_excluding_a_manifest_goes_by_the_folders(photos):
    (photos / "manifest.csv").write_text("path,label,specimen\nAlba/A0/dorsal.jpg,Alba,A0")
    remedies = [problem.remedy for problem in harness.check_dataset(photos).problems]
    assert remedies[0].endswith("To go by the folders, give --exclude manifest.csv.")
    assert len(load(photos, exclude="manifest.csv").samples) == 12
    with pytest.raises(HarnessError, match="There are no images"):
        load(photos, exclude="*.jpg", specimen="folder")


@pytest.mark.filterwarnings("ignore:The protocol draws|This copy of")
def test_masks_and_exclusions_apply_to_a_published_layout(tmp_path, write_image):
    for name in ("a/1", "a/2", "a/3", "b/1", "b/2"):
        write_image(tmp_path / f"s/{name}.jpg")
    mask = write_mask(tmp_path / "s/b/1_m.png")
    found = harness.load_benchmark("scene15", data=tmp_path / "s", masks="*_m.png", exclude="3.jpg")
    assert (len(found.samples), masks_of(found)) == (4, {tmp_path / "s/b/1.jpg": mask})
    assert found.layout.endswith("Files passed over: 1 left out by --exclude (a/3.jpg)")


def test_every_file_is_accounted_for(cli, photos):
    one = photos / "Alba/A0"
    shutil.copy(one / "dorsal.jpg", one / "IMG_0001")
    shutil.copy(one / "dorsal.jpg", one / "ventral.part")
    (one / "stack.czi").write_bytes(b"ZISRAWFILE")
    for name in ("notes.txt", "dorsal.NEF", ".DS_Store"):
        (one / name).write_text("text")
    write_mask(one / "gone.seg.png")
    report = cli("data check --json", photos).json
    assert report["n_images"] == 13
    assert report["passed_over"] == {
        "in no image format": ["Alba/A0/notes.txt"],
        "beside an image of the same name": ["Alba/A0/dorsal.NEF"],
        "hidden or the system's": ["Alba/A0/.DS_Store"],
        "masks of no photograph in use": ["Alba/A0/gone.seg.png"],
    }
    unread = [problem["files"] for problem in report["problems"] if problem["kind"] == "not read"]
    assert unread == [["Alba/A0/stack.czi"], ["Alba/A0/ventral.part"]]
    assert cli("data folds", photos).refused("give --exclude Alba/A0/stack.czi")
    text = cli("data check", photos).out
    told = cli("data folds --exclude *.czi --exclude *.part", photos).err
    for name in ("notes.txt", "dorsal.NEF", ".DS_Store", "gone.seg", "stack.czi", "ventral.part"):
        assert name in text and name in told


@pytest.mark.parametrize(
    ("link", "target"),
    [
        ("0 latest", "Bruna"),
        ("Alba/see also", "../Bruna"),
        ("Alba/up", ".."),
        ("Alba/top", "../.."),
    ],
)
def test_a_link_to_a_class_neither_renames_nor_moves_it(photos, link, target):
    clean = load(photos)
    (photos / link).symlink_to(target)
    found = load(photos)
    assert (found.board_id, found.paths) == (clean.board_id, clean.paths)
    assert f"({link})" in found.layout


def test_a_class_that_is_a_link_keeps_the_links_name(photos, tmp_path):
    (photos / "Bruna").rename(tmp_path / "scan 7")
    (photos / "Bruna").symlink_to(tmp_path / "scan 7")
    assert load(photos).samples.classes == ("Alba", "Bruna")
    (photos / "Cana").symlink_to(tmp_path / "scan 7")
    with pytest.raises(HarnessError, match="Give --exclude Bruna or --exclude Cana"):
        load(photos)
    assert load(photos, exclude="Bruna").samples.classes == ("Alba", "Cana")


@pytest.mark.parametrize("target", ["../unmounted disk", "Cana"])
def test_a_class_whose_link_leads_nowhere_stops_the_command(photos, target):
    (photos / "Cana").symlink_to(target)
    with pytest.raises(HarnessError, match=r"a link that leads nowhere: 1 \(Cana\)"):
        load(photos)


def test_importing_a_folder_says_which_link_it_does_not_copy(photos):
    (photos / "0 latest").symlink_to("Bruna")
    with pytest.warns(HarnessWarning, match="0 latest is the same folder as .*Bruna"):
        installed = harness.import_dataset("ept29", photos)
    assert sorted(path.name for path in installed.folder.iterdir()) == ["Alba", "Bruna"]
