"""Input past a limit is refused at once, and input below it costs no more than it must."""

import base64
import io
import json
import re
import subprocess
import sys
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pytest

import harness
from harness import HarnessError, limits
from harness.data import archives
from harness.data.given_descriptors import read_descriptors
from harness.data.tables import read_table
from harness.errors import FileError
from harness.runs.plan import make_plan
from harness.state.saving import StateError, read_estimator, read_state, write_state

LIMITS = {name: each for name, each in vars(limits).items() if isinstance(each, limits.Limit)}
CAPPED = """
import contextlib, io, json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from harness.cli import main
for words in json.load(sys.stdin):
    with contextlib.redirect_stdout(text := io.StringIO()), contextlib.redirect_stderr(text):
        try:
            main(words)
        except SystemExit as stop:
            print(json.dumps([stop.code, text.getvalue()]), file=sys.__stdout__)
"""


@pytest.fixture
def capped(tmp_path, monkeypatch):
    """Runs commands in one process that is killed past its memory or its CPU time."""
    if sys.platform != "linux":
        pytest.skip("needs Linux's caps on a process")
    monkeypatch.chdir(tmp_path)

    def run(*commands):
        words = json.dumps([command.split(" ") for command in commands]).replace("_SPACE_", " ")
        done = subprocess.run(
            [sys.executable, "-c", CAPPED], input=words, capture_output=True, encoding="utf-8"
        )
        assert done.returncode == 0, done.stderr
        return list(map(json.loads, done.stdout.splitlines()))

    return run


def assert_refused(capped, cases):
    """`cases` has, for each command, the limit that it must name."""
    for (command, limit), (status, text) in zip(cases.items(), capped(*cases), strict=True):
        assert status == 2, command[:80]
        assert f"more than {limit}, the limit for {limit.of}." in text, command[:80]


def sparse(name, size, start=b""):
    with Path(name).open("wb") as file:
        file.write(start)
        file.truncate(size)


@pytest.fixture
def workbook(tmp_path, write_image):
    """Writes a manifest of six images, with more XML below its rows or after them."""
    book, plain = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["path", "label", "specimen"])
    for number in range(6):
        book.active.append([write_image(tmp_path / f"{number}.png").name, "AB"[number % 2], number])
    book.save(plain)

    def write(name, rows=(), after=""):
        source = zipfile.ZipFile(plain)
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as made:
            for part in source.namelist():
                start, end, rest = source.read(part).decode().partition("</sheetData>")
                with made.open(part, "w") as file:
                    for text in [start, *rows, end, after, rest] if end else [start]:
                        file.write(text.encode())
        return tmp_path / name

    return write


def test_the_manual_lists_every_limit_and_no_other():
    page = (Path(__file__).parents[1] / "docs/limits.md").read_text("utf-8")
    rows = re.findall(r"^\| (.+) \| (\d.*) \|$", page.replace("`", ""), re.MULTILINE)
    listed = [(subject[0].lower() + subject[1:], most) for subject, most in rows]
    assert listed == [(limit.of, str(limit)) for limit in LIMITS.values()]


def test_huge_tables_are_refused(capped, workbook):
    sparse("long.csv", 3 * 10**9)
    Path("lines.csv").write_text("path,label\n" + "\n" * 21_000_000)
    Path("wide.csv").write_text("path,label" + "," * 30_000_000)
    Path("ragged.csv").write_text("path,label" + ",x" * 90_000 + "\na.png,A" * 10_000)
    Path("cell.csv").write_text("path,label\na.png," + "A" * 200_000)
    workbook("cell.xlsx", [f'<row><c t="str"><v>{"A" * 200_000}</v></c></row>'])
    workbook("cells.xlsx", [f"<row>{'<c/>' * 16_000}</row>"] * 1000)
    workbook("blank.xlsx", [" " * 10**6] * 501)
    cases = {
        "long.csv": limits.TABLE_BYTES,
        "lines.csv": limits.TABLE_LINES,
        "wide.csv": limits.TABLE_COLUMNS,
        "ragged.csv": limits.TABLE_CELLS,
        "cell.csv": limits.CELL,
        "cell.xlsx": limits.CELL,
        "cells.xlsx": limits.WORKBOOK_ELEMENTS,
        "blank.xlsx": limits.WORKBOOK_BYTES,
    }
    assert_refused(capped, {f"data folds {name}": limit for name, limit in cases.items()})


def test_empty_space_in_a_table_costs_nothing(capped, workbook):
    whole = 'ref="A9:XFD1048576"'
    files = [
        workbook("plain.xlsx"),
        workbook("far.xlsx", ['<row r="1048576"><c r="XFD1048576" s="0"/></row>']),
        workbook("merged.xlsx", after=f"<mergeCells><mergeCell {whole}/></mergeCells>"),
        workbook(
            "linked.xlsx", after=f'<hyperlinks><hyperlink {whole} location="A1"/></hyperlinks>'
        ),
        Path("spaced.csv"),
    ]
    rows = "".join(f"{n}.png,{'AB'[n % 2]},{n}\n" for n in range(6))
    files[-1].write_text("path,label,specimen\n" + ",,\n" * 3_000_000 + rows)
    ours = openpyxl.load_workbook(files[0])
    ours.active["XFD1048576"], ours.properties.identifier = "a note", "edited"
    ours.save("edited.xlsx")
    *read, replaced = capped(
        *(f"data folds {file.name}" for file in files), "data folds plain.xlsx --output edited.xlsx"
    )
    assert {status for status, _ in read} == {0}
    [folds] = {text[text.index("path,label") :] for _, text in read}
    assert folds.count(",test\n") == 6
    assert replaced[0] == 2
    assert "is not an unedited table" in replaced[1]


def test_a_far_column_does_not_widen_every_row(tmp_path):
    book = openpyxl.Workbook()
    for line, (path, note) in enumerate([("path", "note"), ("a.png", "torn")], 1):
        book.active[f"A{line}"], book.active[f"XFD{line}"] = path, note
    book.save(tmp_path / "a.xlsx")
    [row] = read_table(tmp_path / "a.xlsx", {"path": ["path"]}, ["path"]).rows
    assert row.cells == ["a.png", "torn"]


def test_huge_run_files_and_sweeps_are_refused(capped):
    def numbers(count):
        return ",".join(map(str, range(100, 100 + count)))

    start = "dataset = 'demo'\nmethod = 'bow'\n"
    files = {
        "#" * 2_000_000: limits.RUN_FILE_BYTES,
        f"set = {'[' * 40}{']' * 40}": limits.NESTING,
        f"set = {'[' * 9000}{']' * 9000}": limits.NESTING,
        f"set = {'{a=' * 9000}1{'}' * 9000}": limits.NESTING,
        f"set{'.a' * 200_000} = 1": limits.NESTING,
        "[set" + " . 'a'" * 100_000 + "]": limits.NESTING,
        "[[run]]\n" * 20_000: limits.RUNS,
        f"sweep = {{words = [{numbers(200)}], C = [{numbers(200)}]}}": limits.RUNS,
        "[set]\n" + "".join(f"k{n} = 1\n" for n in range(50_000)): limits.SETTINGS,
    }
    cases = {}
    for number, (text, limit) in enumerate(files.items()):
        Path(f"{number}.toml").write_text(start + text)
        cases[f"run --file {number}.toml"] = limit
    bow = "run --dataset demo --method bow"
    cases |= {
        f"{bow} --set words={numbers(900)} --set C={numbers(900)} --tune": limits.RUNS,
        f"{bow} --set words={numbers(900)} --seed {numbers(900)}": limits.RUNS,
        f"{bow} --seed {numbers(20_000)}": limits.RUNS,
        f"{bow} --set pyramid=[{numbers(20_000)}]": limits.SETTING_LENGTH,
    }
    assert_refused(capped, cases)


def test_a_mistake_after_many_values_is_found_at_once(capped):
    [(status, text)] = capped(f"run --dataset demo --method bow --set words={'8,_SPACE_' * 200}]")
    assert status == 2
    assert "is not key=value" in text


def container(text, length=None):
    start = b"HARNESS\1" + (length or len(text)).to_bytes(8) + text
    return start + zlib.crc32(start).to_bytes(4)


def test_huge_exports_and_models_are_refused(capped):
    start = '{"kind": "harness results", "format": 2, "runs": [], "boards": '
    sparse("long.json", 5 * 10**9, start.encode())
    Path("deep.json").write_text(start + "[" * 100_000)
    deflater = zlib.compressobj()
    first, later = (
        deflater.compress(bytes(10**7)) + deflater.flush(zlib.Z_FULL_FLUSH) for _ in range(2)
    )
    samples = base64.b64encode(first + later * 300).decode()
    board = {"id": "b", "dataset": "d", "copy": "full", "samples": samples}
    Path("packed.json").write_text(start + json.dumps([board]) + "}")
    sparse("long.model", 300 * 10**9, container(b"{}"))
    sparse("text.model", 3 * 10**9, container(b"{}", 2 * 10**9))
    Path("deep.model").write_bytes(container(b"[" * 100_000))
    Path("names.details").write_bytes(container(b"[" * 600 + b"]" * 600))
    Path("names.csv").write_text("specimen,label\n1,A\n")
    cases = {
        "results import long.json": limits.EXPORT_BYTES,
        "results import deep.json": limits.NESTING,
        "results import packed.json": limits.PACKED_BYTES,
        "predict long.model .": limits.STATE_BYTES,
        "predict text.model .": limits.STATE_TEXT,
        "predict deep.model .": limits.STATE_NESTING,
        "report names.csv --output report": limits.STATE_NESTING,
    }
    assert_refused(capped, cases)


@pytest.fixture
def lower(monkeypatch):
    def to(name, most):
        monkeypatch.setattr(limits, name, replace(LIMITS[name], most=most))

    return to


def test_a_sweep_counts_all_its_methods_and_seeds_and_may_reach_the_limit(lower, larvae, load):
    benchmark = load("demo", data=larvae)
    lower("RUNS", 8)
    assert len(make_plan("bow,llc", benchmark, settings="words=8,16", seed=[0, 1]).runs) == 8
    with pytest.raises(HarnessError, match="The sweep has more than 8 runs"):
        make_plan("bow,llc,majority", benchmark, settings="words=8,16", seed=[0, 1])
    with pytest.raises(HarnessError, match="seeds has more than 8 runs"):
        make_plan("bow", benchmark, seed=range(2**32))


def test_a_run_files_entries_count_together(lower, cli, larvae, tmp_path):
    lower("RUNS", 3)
    runs = "[[run]]\nseed = [0, 1]\n[[run]]\nseed = [2, 3]\n"
    file = tmp_path / "runs.toml"
    file.write_text(f"dataset = 'demo'\ndata = '{larvae}'\nmethod = 'majority'\n{runs}")
    assert cli("run --file", file).refused("runs.toml has more than 3 runs")


def test_state_is_written_only_as_deep_as_it_can_be_read():
    value = 1
    for _ in range(249):
        value = [value]
    write_state(value, file := io.BytesIO())
    assert read_state(file) == value
    value.append(value)
    for deeper in ([value[:1]], value):
        with pytest.raises(StateError, match="more than 500 levels"):
            write_state(deeper, io.BytesIO())


def test_an_estimator_cannot_unzip_to_more_than_its_file():
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("schema.json", " " * 10**6)
    with pytest.raises(StateError, match="it is compressed"):
        read_estimator(file.getvalue())


def test_what_could_not_be_imported_is_not_exported(lower, larvae, load, tmp_path):
    harness.evaluate("majority", load("demo", data=larvae), folds=[0])
    lower("EXPORT_BYTES", 100)
    with pytest.raises(HarnessError, match="Export fewer runs"):
        harness.export_runs(harness.Store(), None, tmp_path / "runs.json")
    assert not (tmp_path / "runs.json").exists()


@pytest.mark.skipif(not Path("/dev/zero").exists(), reason="needs an endless file")
def test_a_stream_that_tells_no_size_is_counted(lower):
    lower("TABLE_BYTES", 5 * 10**6)
    with pytest.raises(HarnessError, match="more than 5 MB"):
        read_table(Path("/dev/zero"), {"path": ["path"]}, ["path"])


def test_archives_are_counted_and_nest_only_so_deep(lower, tmp_path):
    content = b"picture"
    for name in ("a.jpg", "1.zip", "2.zip", "3.zip", "4.zip"):
        with zipfile.ZipFile(file := io.BytesIO(), "w") as zipped:
            zipped.writestr(name, content)
        inner, content = content, file.getvalue()
    for name, data in (("four", inner), ("five", content)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "all.zip").write_bytes(data)
    archives.unpack_nested(tmp_path / "four")
    assert (tmp_path / "four/a.jpg").read_bytes() == b"picture"
    with pytest.raises(HarnessError, match=r"1\.zip has more than 4 other archives around it"):
        archives.unpack_nested(tmp_path / "five")
    lower("ARCHIVE_FILES", 0)
    with pytest.raises(HarnessError, match="more than 0 files"):
        archives.unpack(tmp_path / "five/1.zip", tmp_path / "out")


def test_given_descriptors_are_counted_as_they_unzip(lower, tmp_path):
    np.savez_compressed(tmp_path / "a.npz", values=np.zeros((9000, 128)), xy=np.zeros((9000, 2)))
    (tmp_path / "a.txt").write_text("0 " * 10**6)
    lower("DESCRIPTOR_BYTES", 10**6)
    for name in ("a.npz", "a.txt"):
        with pytest.raises(FileError, match="more than 1 MB"):
            read_descriptors(tmp_path / name, (8, 8))
