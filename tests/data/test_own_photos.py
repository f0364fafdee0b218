"""A lab's own folders and manifests, as people really have them."""

import csv
import shutil

import numpy as np
import openpyxl
import pytest
from PIL import Image

import harness


def rows_of(lab):
    photos = sorted(path.relative_to(lab) for path in lab.rglob("*.jpg"))
    return [[p.as_posix(), p.parts[0], p.parts[1], f"site{p.parts[1][-1]}"] for p in photos]


def manifest(lab, rows=None, header=("path", "label", "specimen", "site")):
    with (lab / "list.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *(rows or rows_of(lab))])
    return lab / "list.csv"


def flattened(lab):
    flat = lab.with_name("flat")
    for photo in lab.rglob("*.jpg"):
        (flat / photo.parts[-3]).mkdir(parents=True, exist_ok=True)
        shutil.copy(photo, flat / photo.parts[-3] / f"{photo.parent.name}_{photo.stem[:4]}.JPG")
    return flat


def test_folders_a_pattern_and_a_manifest_are_one_board(lab):
    by_folders = harness.load_benchmark(str(lab))
    assert (by_folders.dataset, by_folders.samples.n_specimens) == ("photos", 18)
    by_pattern = harness.load_benchmark(flattened(lab), specimen="^(.+)_")
    assert (
        by_folders.board_id == by_pattern.board_id == harness.load_benchmark(manifest(lab)).board_id
    )


def test_specimens_are_never_assumed_and_the_likely_patterns_are_shown(cli, lab):
    outcome = cli("run --method majority --dataset", flattened(lab))
    assert outcome.refused("--specimen '^(.+)_[^_]+$': 18 specimens of 2 images", "shows Syn01_1")
    bare = manifest(lab, [row[:2] for row in rows_of(lab)], ("path", "label"))
    assert cli("data folds", bare).refused("no specimen column", "--specimen folder: 18 specimens")


def test_the_default_handling_follows_the_images_and_is_printed(cli, lab):
    assert "protocol aligned" in (told := cli("data folds", lab).err)
    assert "11 of 11 sampled images show an object on a plain background" in told
    random = np.random.default_rng(0)
    for photo in lab.rglob("*.jpg"):
        Image.fromarray(random.integers(256, size=(30, 40, 3), dtype=np.uint8)).resize(
            (160, 120)
        ).save(photo)
    assert "protocol whole-image" in cli("data folds", lab).err
    assert harness.load_benchmark(lab, protocol="aligned").extraction.subject == "aligned"


def test_real_specimens_are_plain_and_real_scenes_are_not(real_data):
    assert harness.load_benchmark(real_data("stonefly9-sample")).protocol.name == "aligned"
    from harness.data.imaging.reading import read_image

    for name, expected in (("stonefly9-sample", 1), ("flowers17", 0)):
        photos = sorted(real_data(name).rglob("*.jpg"))
        some = photos[:: len(photos) // 20]
        plain = [harness.vision.has_plain_background(read_image(p, frame=160)) for p in some]
        assert np.mean(plain) == pytest.approx(expected, abs=0.3)


def test_clutter_and_awkward_names_change_nothing(lab):
    clean = harness.load_benchmark(lab)
    (lab / "syn01/Syn01_1").rename(lab / "syn01/e\u0301chantillon 標本 1")
    for name in ("._i001-s000.jpg", ".DS_Store", "Thumbs.db", ".thumbs/a.jpg", "i001-s000.CR2"):
        (lab / "syn02/Syn02_1" / name).parent.mkdir(exist_ok=True)
        (lab / "syn02/Syn02_1" / name).write_bytes(b"junk")
    awkward = harness.load_benchmark(lab)
    assert awkward.board_id == clean.board_id
    assert "syn01/échantillon 標本 1" in awkward.specimen_names


def test_numbered_class_and_specimen_folders(lab):
    for number, taxon in enumerate(sorted(lab.iterdir()), 9):
        for specimen in list(taxon.iterdir()):
            specimen.rename(taxon / specimen.name[-1])
        taxon.rename(lab / str(number))
    samples = harness.load_benchmark(lab).samples
    assert (samples.classes, samples.n_specimens) == (("10", "11", "9"), 18)


def test_own_photos_never_pass_for_a_published_dataset(lab):
    benchmark = harness.load_benchmark(lab.rename(lab.with_name("EPT54")))
    assert (benchmark.dataset, list(benchmark.protocol.published)) == ("own-EPT54", [])


def test_unreadable_files_stop_the_run_by_name_unless_skipped(cli, lab):
    cut, empty, raw = (
        lab / "syn01/Syn01_1/i001-s000.jpg",
        lab / "syn02/Syn02_1/e.png",
        lab / "syn03/Syn03_1/r.NEF",
    )
    cut.write_bytes(cut.read_bytes()[:-900])
    empty.touch()
    Image.new("RGB", (160, 120)).save(raw, "TIFF")
    command = "run --method majority --fold 0 --json --dataset"
    assert cli(command, lab).refused(str(cut), "truncated", "e.png", "r.NEF", "--skip-unreadable")
    [run] = cli(command, lab, "--skip-unreadable").json
    assert (run["n_images"], run["marks"]) == (35, ["skipped images"])
    assert run["folds"][0]["provenance"]["skipped"] == [
        p.relative_to(lab).as_posix() for p in (cut, empty, raw)
    ]


def test_a_workbook_gives_its_cells_as_they_are_shown(lab):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in (["Spring survey"], [], [" File ", "TAXON", "Specimen ID"]):
        sheet.append(row)
    for path, label, specimen, _ in rows_of(lab):
        number = int(label[-1]) * 10 + int(specimen[-1])
        sheet.append([path.replace("/", "\\"), "NA" if label == "syn01" else label, number])
        sheet.cell(sheet.max_row, 3).number_format = "000"
    book.save(lab / "list.xlsx")
    samples = harness.load_benchmark(lab / "list.xlsx").samples
    assert (samples.classes, samples.n_specimens) == (("NA", "syn02", "syn03"), 18)
    assert min(sample.specimen for sample in samples.items) == "011"


def test_group_by_keeps_each_site_in_one_fold(cli, lab):
    benchmark = harness.load_benchmark(manifest(lab), group_by="Site")
    tested = [
        {benchmark.samples.items[row].columns["site"] for row in f.test} for f in benchmark.folds
    ]
    assert [len(sites) for sites in tested] == [2, 2, 2]
    assert len(set.union(*tested)) == 6
    assert cli("data folds --group-by sight", manifest(lab)).refused("Did you mean site")
    rows = rows_of(lab)
    rows[0][3] = "elsewhere"
    assert cli("data folds --group-by site", manifest(lab, rows)).refused("Syn01_1", "elsewhere")


def test_a_wrong_path_is_named(cli, lab, tmp_path):
    assert cli("data folds", tmp_path / "nowhere").refused("nowhere does not exist")
    assert cli("data folds", next(lab.rglob("*.jpg"))).refused("not a folder or a manifest")
    assert cli("data folds", lab, "--data", lab).refused("Leave out --data")


def test_a_clean_dataset_has_no_problems(cli, lab):
    report = cli("data check --json", lab).json
    assert [report[key] for key in ("n_images", "n_specimens", "n_classes", "problems")] == [
        36,
        18,
        3,
        [],
    ]


def test_data_check_reports_every_problem_with_its_files(cli, lab):
    rows = rows_of(lab)
    first, second, third = (lab / rows[n][0] for n in (0, 2, 4))
    shutil.copy(first, lab / "same.jpg")
    Image.open(second).resize((200, 150)).save(lab / "smaller.jpg", quality=60)
    Image.open(third).save(lab / "own view.png")
    Image.new("RGB", (90, 90), "blue").save(lab / "blank.png")
    Image.open(first).resize((9, 9)).rotate(180).save(lab / "tiny.png")
    (lab / "cut.jpg").write_bytes(first.read_bytes()[:2000])
    rows[-1][1] = "syn01"
    rows[-3][1] = rows[-4][1] = "Syn 03"
    rows += [
        ["same.jpg", "syn02", "x"],
        ["smaller.jpg", "syn01", "y"],
        ["own view.png", *rows[4][1:]],
        *([name, "syn02", name] for name in ("blank.png", "tiny.png", "cut.jpg", "gone.jpg")),
    ]
    problems = cli("data check --json", manifest(lab, rows)).json["problems"]
    assert sorted((problem["kind"], problem["files"]) for problem in problems) == [
        ("blank", ["blank.png"]),
        ("duplicate", ["same.jpg", rows[0][0]]),
        ("near duplicate", ["smaller.jpg", rows[2][0]]),
        ("similar labels", [rows[32][0], rows[33][0]]),
        ("tiny", ["tiny.png"]),
        ("too few specimens", [rows[32][0], rows[33][0]]),
        ("two labels", [rows[34][0], rows[35][0]]),
        ("unreadable", ["cut.jpg"]),
        ("unreadable", ["gone.jpg"]),
    ]
    assert all(problem["remedy"] for problem in problems)


def test_a_specimen_that_is_filed_under_two_taxa_is_noticed(lab):
    (lab / "syn02/Syn01_1").mkdir()
    (lab / "syn01/Syn01_1/i001-s000.jpg").rename(lab / "syn02/Syn01_1/i001-s000.jpg")
    [problem] = harness.check_dataset(lab, specimen="folder").problems
    assert problem.message == "The specimen Syn01_1 is labelled syn01 and syn02."


def kinds(dataset, **options):
    return [problem.kind for problem in harness.check_dataset(dataset, **options).problems]


def test_ways_of_splitting_a_specimen_by_mistake_are_noticed(lab):
    for rule in ("image", r"(i\d+)"):
        with pytest.raises(harness.HarnessError, match="second image of the specimen Syn01_1"):
            harness.load_benchmark(manifest(lab), specimen=rule)
    assert harness.load_benchmark(manifest(lab), specimen="folder").samples.n_specimens == 18
    flat = flattened(lab)
    assert kinds(flat, specimen=r"^(.+)\.") == ["no views"]
    with pytest.raises(harness.HarnessError, match="makes each image a specimen"):
        harness.load_benchmark(flat, specimen=r"^(.+)\.")


def test_what_is_left_out_is_said(cli, lab):
    manifest(lab, rows_of(lab)[:24]).rename(lab / "manifest.csv")
    [problem] = harness.check_dataset(lab).problems
    assert (problem.kind, len(problem.files)) == ("not in the manifest", 12)
    lines = (lab / "manifest.csv").read_text().splitlines()
    lines[9] = lines[9].replace("site", '"site')
    (lab / "manifest.csv").write_text("\n".join(lines))
    assert cli("data check", lab).refused("line 10 opens a quote")
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet("2025")):
        for row in [["path", "label", "specimen"], *(row[:3] for row in rows_of(lab))]:
            sheet.append(row)
    book.save(lab / "list.xlsx")
    assert cli("data check", lab / "list.xlsx").refused("the sheets Sheet, 2025")


@pytest.mark.parametrize("folder", ["2024-0{taxon}-1{view}", "{view}"])
def test_folders_of_dates_or_views_are_not_taken_for_specimens(cli, lab, tmp_path, folder):
    for photo in lab.rglob("*.jpg"):
        own = folder.format(taxon=photo.parts[-3][-1], view=photo.name[3])
        (target := tmp_path / "other" / photo.parts[-3] / own).mkdir(parents=True, exist_ok=True)
        shutil.copy(photo, target / f"{photo.parent.name}.jpg")
    assert cli("data folds", tmp_path / "other").refused("--specimen")


def test_no_output_replaces_a_manifest_or_a_photograph(cli, lab):
    Image.new("RGB", (9, 9)).save(photo := lab.with_name("keep.png"))
    for file, cause in ((manifest(lab), "exists and is not"), (photo, "as a .png file")):
        before = file.read_bytes()
        assert cli("leaderboard --format csv --output", file).refused(cause)
        assert file.read_bytes() == before
    assert cli("data preview", lab, "--output", photo).refused("is not a figure")
