import csv
import io
import re
import shutil
import subprocess
import webbrowser

import numpy as np
import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from harness import Store
from harness_leaderboard import leaderboard_tables, load_leaderboard, render
from harness_leaderboard.terminal import print_tables

FORMATS = ("table", "json", "csv", "md", "latex", "html")


def line_of(text, word):
    [line] = [line for line in text.splitlines() if word in line]
    return line


@pytest.mark.usefixtures("every_kind")
@pytest.mark.parametrize("format", FORMATS)
def test_every_format_tells_the_states_apart_and_lists_no_study(cli, tmp_path, format):
    text = cli("leaderboard --format", format).out
    for word in ("partial", "failed", "outdated", "subset", "synthetic", "pretrained", "external"):
        assert word in text
    assert "leaky" not in text
    assert "studied" not in text
    assert text == render(load_leaderboard(), format)
    assert cli(f"leaderboard --format {format} --output", tmp_path / "out").out == ""
    assert (tmp_path / "out").read_text(encoding="utf-8") == text


@pytest.mark.usefixtures("every_kind")
def test_a_row_has_its_rank_interval_settings_and_first_cost(cli):
    table = cli("leaderboard --dataset bugs").out
    assert "bugs (subset): 180 images, 60 specimens" in table
    assert re.match(
        r"2= +close +88\.3 ± 2\.4 +\d\d\.\d-\d\d\.\d +1 +\(24 s\) +1\.0 GB", line_of(table, "close")
    )
    assert re.search(r"poor k=3 .* 2 +\(16 s\)", table)
    assert not re.search(r"\d s|GB", line_of(table, "imported"))
    assert "bow" in line_of(table, "Not run:")
    assert "Macro F1" not in table
    assert "Per specimen" in cli("leaderboard --all-metrics").out
    overview = cli("leaderboard --overview").out.partition("Overview")[2]
    assert line_of(overview, "poor").split() == ["poor", "50.0", "(2", "tried)", "not", "run"]
    assert "Interval" not in overview


@pytest.mark.usefixtures("every_kind")
def test_a_narrow_terminal_cuts_no_figure():
    tables, text = leaderboard_tables(load_leaderboard(), all_metrics=True), io.StringIO()
    print_tables(tables[1:2], "", Console(file=text, width=60))
    for column in tables[1].columns:
        assert not column.numeric or all(cell.text in text.getvalue() for cell in column.cells)


@pytest.mark.usefixtures("every_kind")
def test_csv_and_json_agree(cli):
    rows = cli("leaderboard --format json").json
    lines = list(csv.DictReader(io.StringIO(cli("leaderboard --format csv").out)))
    for row, line in zip(rows, lines, strict=True):
        for name in ("id", "rank", "accuracy", "ci_low", "macro_f1", "top5_accuracy", "seconds"):
            assert line[name] == ("" if row[name] is None else str(row[name]))
    assert rows[0]["ci_low"] < rows[0]["accuracy"] < rows[0]["ci_high"]


@pytest.mark.usefixtures("every_kind")
def test_latex_has_booktabs_rules_and_ties_in_bold(cli):
    text = cli("leaderboard --dataset bugs --format latex").out
    assert re.findall(r"\\(\w+)rule", text) == ["top", "mid", "bottom"]
    assert r"\textbf{88.3 $\pm$ 2.4}" in line_of(text, "close")
    assert r"\textbf" not in line_of(text, "poor k=3")


def test_names_are_text_in_the_terminal(cli, awkward_names):
    names = [name for name in awkward_names if len(name) < 20]
    for command in ("leaderboard", "show run0"):
        text = cli(command).out
        assert all(name in text for name in [*names, "<b>|_%[red]"]), command
    assert "A  [bold]m[/]" in cli("compare run5 run6").out


@pytest.mark.parametrize("format", ["table", "csv", "md", "latex", "html"])
def test_control_codes_and_undecodable_names_are_spelled_out(
    cli, make_run, make_board, add, format
):
    add(
        make_run(
            "m\x1b[2J", np.arange(180) > 9, board=make_board(classes=["\udcff", "a\rb"]), id="r"
        )
    )
    text = cli("leaderboard --format", format).out + cli("show r").out
    assert "x1b" in text
    assert not {"\x1b", "\r", "\udcff"} & set(text)


def test_names_are_text_in_markdown(cli, awkward_names):
    tokens = MarkdownIt("commonmark").enable("table").parse(cli("leaderboard --format md").out)
    inline = [token.children for token in tokens if token.type == "inline"]
    kinds = {part.type.split("_")[0] for parts in inline for part in parts}
    assert kinds <= {"text", "strong", "em"}
    texts = {"".join(part.content for part in parts) for parts in inline}
    assert set(awkward_names[1:]) <= texts


def test_names_are_not_formulas_in_a_spreadsheet(cli, awkward_names):
    lines = list(csv.DictReader(io.StringIO(cli("leaderboard --format csv").out)))
    assert {line["method"].removeprefix("'") for line in lines} == set(awkward_names)
    assert not any(text.startswith(tuple("=+-@")) for line in lines for text in line.values())


@pytest.mark.usefixtures("awkward_names")
def test_names_are_escaped_in_latex(cli):
    text = cli("leaderboard --format latex").out
    assert r"100\% \#1 \$x\textasciicircum{}2\$ \{\textasciitilde{}\} \textbackslash{}end" in text
    assert r"\_x\_ {*}y{*}" in text
    assert "{[}bold{]}" in text
    assert not re.search("[<>|]", text)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.usefixtures("awkward_names")
def test_the_latex_compiles(cli, tmp_path):
    assert cli("leaderboard --reference --output", tmp_path / "board.tex").status == 0
    source = (
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{board}\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", source]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("format", FORMATS)
def test_an_empty_store_says_what_to_run(cli, home, format):
    outcome = cli("leaderboard --format", format)
    assert outcome.status == 0
    assert "harness run --method ldc --dataset demo" in outcome.err
    assert "harness leaderboard --reference" in outcome.err
    assert format != "json" or outcome.json == []
    assert not (home / "results.db").exists()


def test_filters_keep_a_protocol_a_rule_or_a_folders_dataset(cli, make_run, add, tmp_path):
    add(make_run("m"), make_run("n", protocol="other", options={"specimen": "folder"}))
    (tmp_path / "bugs").mkdir()
    for words, methods in [
        (["--protocol", "Other"], ["n"]),
        (["--specimen", "folder"], ["n"]),
        (["--dataset", tmp_path / "bugs"], ["m", "n"]),
    ]:
        assert [row["method"] for row in cli("leaderboard --format json", *words).json] == methods


def test_bad_usage_is_refused_and_results_are_never_overwritten(cli, make_run, add, tmp_path):
    add(make_run("m"))
    export = tmp_path / "runs.json"
    cli("results export", export)
    assert cli("leaderboard --dataset bug").refused("Did you mean bugs?")
    assert cli("leaderboard --protocol nothing").refused("no protocol")
    assert cli("leaderboard --images --format csv").refused("--format html")
    assert cli("leaderboard --overview --format bibtex").refused("--format table")
    assert cli("leaderboard --open --format md").refused("--format html")
    assert cli("leaderboard --images --data", tmp_path / "gone").refused("does not exist")
    assert cli("leaderboard --output", tmp_path / "no" / "x.md").refused("Cannot write")
    for path in (Store().path, export):
        assert cli("leaderboard --output", path).refused(path.suffix)
    assert len(Store().runs()) == 1


def test_open_writes_the_page_and_hands_it_to_the_browser(cli, tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr(webbrowser, "open", opened.append)
    monkeypatch.chdir(tmp_path)
    assert "No browser" in cli("leaderboard --open").err
    assert opened == [(tmp_path / "leaderboard.html").as_uri()]
    assert "No runs yet" in (tmp_path / "leaderboard.html").read_text(encoding="utf-8")
