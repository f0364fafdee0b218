import pytest

import harness

TABLE = """
dataset = "demo"
data = "larvae"
fold = 0

[[run]]
method = "majority"
seed = [0, 1]

[[run]]
method = ["bow"]
set = { pyramid = [1, 2], bow.C = 1 }
sweep = { words = [8, 16] }
"""


def test_a_run_file_resumes_and_a_dry_run_tells_what_is_left(cli, own_larvae, tmp_path, home):
    file = tmp_path / "table.toml"
    file.write_text(TABLE)
    before = cli("run --dry-run --json --file", file).json
    assert [
        (r["method"], r["seed"], r["params"].get("words"), r["folds_to_run"]) for r in before
    ] == [
        ("majority", 0, None, [0]),
        ("majority", 1, None, [0]),
        ("bow", 0, 8, [0]),
        ("bow", 0, 16, [0]),
    ]
    assert before[2]["cached_stages"] == {"descriptors": 0}
    assert not (home / "results.db").exists()
    settings = ["words=8", "pyramid=[1,2]", "C=1"]
    harness.evaluate("bow", "demo", data=own_larvae, folds=[0], settings=settings)
    assert [run["cached"] for run in cli("run --json --file", file).json] == [
        False,
        False,
        True,
        False,
    ]
    assert "Folds to run: 0" in cli("run --dry-run --file", file).out
    [other] = cli(
        "run --method llc --dataset demo --fold 0 --set words=8 --dry-run --json --data", own_larvae
    ).json
    assert other["cached_stages"] == {"descriptors": 1, "dictionary": 1}


@pytest.mark.parametrize(
    ("old", "new", "phrases"),
    [
        ("sweep", "sweeps", ["run 2", "Did you mean sweep"]),
        ("[8, 16]", "[8, -1]", ["run 2", "words=-1"]),
        ("[8, 16]", "[]", ["no values"]),
        ('method = "majority"', "", ["run 1", "needs a method"]),
        ("fold = 0", 'fold = "first"', ["fold = 'first'"]),
        ("[[run]]", "[[run]", ["not TOML", "line 6"]),
    ],
)
def test_a_mistake_anywhere_stops_all_of_the_file(cli, own_larvae, tmp_path, old, new, phrases):
    (tmp_path / "table.toml").write_text(TABLE.replace(old, new))
    assert cli("run --file", tmp_path / "table.toml").refused("table.toml", *phrases)
    assert harness.Store().runs() == []


@pytest.mark.parametrize("option", ["--set k=1", "--seed 0", "--fold 0", "--tune", "--bit-depth 0"])
def test_a_run_file_takes_no_rival_options(cli, tmp_path, option):
    assert cli(f"run {option} --file", tmp_path / "table.toml").refused("--file says what to run")
    assert cli("run --method ldc").refused("--dataset")


def test_a_setting_at_the_top_reaches_the_runs_that_have_it(cli, own_larvae, tmp_path):
    (file := tmp_path / "table.toml").write_text(
        "set = { sample = 99, words = 4, step = 8 }\n"
        + TABLE.replace("sweep = { words = [8, 16] }", "")
    )
    runs = cli("run --dry-run --json --file", file).json
    assert [run["params"].get("sample") for run in runs] == [None, None, 99]
    assert [run["params"]["step"] == 8 for run in runs] == [False, False, True]
    file.write_text("set = { C = 3 }\n" + TABLE)  # bow.C wins over it
    assert cli("run --dry-run --file", file).refused("uses the setting C")
    file.write_text("set = { sampel = 99 }\n" + TABLE)
    assert cli("run --dry-run --file", file).refused("uses the setting sampel")


@pytest.mark.parametrize(
    ("encoding", "options"), [("utf-16", []), ("cp1252", []), ("mac-roman", ["--encoding"])]
)
def test_a_run_file_is_decoded_as_a_table_is(cli, lab, tmp_path, encoding, options):
    lab.rename(tmp_path / "Bäche")
    (tmp_path / "table.toml").write_text('method = "majority"\ndataset = "Bäche"', encoding)
    named = [*options, encoding] if options else []
    outcome = cli("run --dry-run --json --file", tmp_path / "table.toml", *named)
    assert outcome.json[0]["dataset"] == "Bäche"
    assert ("--encoding" in outcome.err) == (encoding == "cp1252")


@pytest.mark.parametrize(
    ("line", "cause"), [("seed =\xa00", "'seed =\\xa00'"), ('group-by = ""', "group-by is empty")]
)
def test_a_line_that_looks_right_is_explained(cli, tmp_path, line, cause):
    (tmp_path / "table.toml").write_text(f'method = "majority"\ndataset = "demo"\n{line}', "utf-8")
    assert cli("run --dry-run --file", tmp_path / "table.toml").refused(cause)


STUDY = """
dataset = "demo"
data = "larvae"
[[study]]
name = "leakage"
method = "majority"
"""


def test_force_reaches_a_files_studies(cli, own_larvae, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "table.toml").write_text(STUDY)
    commands = [f"run --json --file table.toml {more}" for more in ("", "", "--force")]
    assert [cli(each).json[0]["cached"] for each in commands] == [False, True, False]


@pytest.mark.parametrize("line", ["seed = 1", "set = { step = 8 }", "fold = 0"])
def test_a_key_for_runs_needs_a_run(cli, own_larvae, tmp_path, line):
    (tmp_path / "table.toml").write_text(line + STUDY)
    assert cli("run --file", tmp_path / "table.toml").refused("has no run to use")
