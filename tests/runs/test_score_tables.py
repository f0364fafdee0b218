import csv
import io
from dataclasses import replace

import openpyxl
import pytest

import harness
from harness.runs.imported_scores import read_scores
from harness.store import results


@pytest.fixture
def benchmark(tmp_path, write_image):
    """Names that a spreadsheet would run or change, in a manifest that is not Unicode."""
    lines = ["path;label;specimen"]
    for number in range(6):
        write_image(tmp_path / f"-{number}.png")
        lines.append(f"-{number}.png;{['=Řa', 'image'][number % 2]};00{number}")
    (tmp_path / "list.csv").write_text("\n".join(lines), "cp1250")
    return harness.load_benchmark(tmp_path / "list.csv", encoding="cp1250", protocol="whole-image")


@pytest.fixture
def scores(benchmark, tmp_path):
    """Writes the same two scores for every image."""

    def write(first, second):
        rows = [f"C:\\x\\{path.upper()};{first};{second}" for path in benchmark.paths]
        (tmp_path / "scores.csv").write_text("\n".join(["path;=Řa;image", *rows]), "cp1250")
        return tmp_path / "scores.csv"

    return write


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (("1,234", "0,5"), [1.234, 0.5]),
        (("1,234", "0.5"), [1234, 0.5]),
        (("1.234", "2"), [1.234, 2]),
        (("-1.234,5", "2,5E-1"), [-1234.5, 0.25]),
        (("12,5 %", "-1 000,5"), [0.125, -1000.5]),
    ],
)
def test_the_files_other_numbers_settle_a_comma(benchmark, scores, cells, values):
    assert read_scores(scores(*cells), benchmark, "cp1250")[0].scores.values[0].tolist() == values


@pytest.mark.parametrize("cells", [("1,234", "2"), ("1.234", "0,5")])
def test_a_number_with_two_readings_shows_both(benchmark, scores, cells):
    with pytest.raises(harness.HarnessError, match=r"may be 1\.234 or 1234"):
        read_scores(scores(*cells), benchmark, "cp1250")


@pytest.mark.parametrize("cells", ["2;3", "2,5;3,5"])
def test_an_unknown_class_that_was_the_answer_is_refused(benchmark, scores, cells):
    file = scores(1, cells)
    file.write_bytes(file.read_bytes().replace(b"image", b"image;debris"))
    with pytest.raises(harness.HarnessError, match="line 2: debris has the highest number"):
        read_scores(file, benchmark, "cp1250")


@pytest.mark.parametrize("cells", ["0,75;0,1", "0,749;0,75", "0,75;14"])
def test_other_numbers_that_change_no_answer_are_passed_over(benchmark, scores, cells):
    file = scores("0,25", cells)
    file.write_bytes(file.read_bytes().replace(b"image", b"image;other"))
    assert read_scores(file, benchmark, "cp1250")[0].scores.values[0].argmax() == 1


@pytest.mark.parametrize("cells", [("-Inf", -900), ("-infinity", 0), (7, "Inf"), ("-inf", "+inf")])
def test_an_infinity_keeps_its_place_in_the_order(benchmark, scores, cells):
    low, high = read_scores(scores(*cells), benchmark, "cp1250")[0].scores.values[0]
    assert -1000 < low < high < 1000


def test_a_failure_while_storing_leaves_nothing(benchmark, scores, monkeypatch):
    real = results.fold_row

    def last_one_broken(run_id, board, result, blob):
        return real("no such run" if result.fold == 2 else run_id, board, result, blob)

    monkeypatch.setattr(results, "fold_row", last_one_broken)
    with pytest.raises(harness.HarnessError, match="FOREIGN KEY"):
        harness.import_scores(scores(1, 2), "net", benchmark)
    assert harness.Store().runs() == []


def test_scores_that_are_not_unicode_name_their_own_option(benchmark, tmp_path):
    (tmp_path / "mac.csv").write_bytes("path,Köcher\n".encode("mac-roman"))
    warning = pytest.warns(harness.HarnessWarning, match="with --scores-encoding")
    with warning, pytest.raises(harness.HarnessError):
        harness.import_scores(tmp_path / "mac.csv", "net", replace(benchmark, options={}))


@pytest.mark.usefixtures("benchmark")
def test_what_data_folds_writes_goes_back_in_with_scores(cli, tmp_path):
    dataset = [tmp_path / "list.csv", "--encoding", "cp1250", "--protocol", "whole-image"]
    header, *rows = csv.reader(io.StringIO(cli("data folds", *dataset).out))
    assert {row[0][:2] for row in rows} | {row[1] for row in rows} == {"'-", "'=Řa", "image"}
    with (tmp_path / "scored.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerow([*header, "'=Řa", "image"])
        for row in rows:
            own = [0.502 if row[1] == "image" else 0.504, 0.503] if row[4] == "test" else []
            csv.writer(file).writerow(row + own)
    command = ["results import-scores --json --name net --dataset", *dataset]
    [run] = cli(*command, tmp_path / "scored.csv").json
    assert (run["status"], run["accuracy"]) == ("complete", 1)
    (tmp_path / "dos.csv").write_text((tmp_path / "scored.csv").read_text("utf-8"), "cp852")
    assert cli(*command, tmp_path / "dos.csv").refused()
    [run] = cli(*command, tmp_path / "dos.csv", "--scores-encoding", "cp852").json
    assert run["accuracy"] == 1

    cli("data folds", *dataset, "--output", tmp_path / "folds.xlsx")
    sheet = (book := openpyxl.load_workbook(tmp_path / "folds.xlsx")).active
    sheet["F1"], sheet["G1"] = "'=Řa", "image"
    for _, label, _, _, role, *own in sheet.iter_rows(min_row=2):
        if role.value == "test":
            own[0].value, own[1].value = 0.502 if label.value == "image" else 0.504, 0.503
            own[0].number_format = own[1].number_format = "0.0"
    book.save(tmp_path / "folds.xlsx")
    assert cli(*command, tmp_path / "folds.xlsx").json[0]["id"] == run["id"]


def test_a_class_is_found_under_the_name_that_r_makes_of_it(tmp_path, write_image):
    labels = ["Elmis (larva)", "2nd instar"] * 3
    for number, label in enumerate(labels):
        write_image(tmp_path / "photos" / label / f"{number}.png")
    benchmark = harness.load_benchmark(tmp_path / "photos", specimen="image")
    rows = [f"{path},1,2" for path in benchmark.paths]
    (tmp_path / "r.csv").write_text("\n".join(["path,Elmis..larva.,X2nd.instar", *rows]))
    assert benchmark.samples.classes[0] == "2nd instar"
    assert read_scores(tmp_path / "r.csv", benchmark, None)[0].scores.values[0].tolist() == [2, 1]
