import re
import shlex
import shutil
from pathlib import Path

import pytest

import harness
from harness_leaderboard import cells

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)


def test_the_tutorials_code_is_the_example_plugins():
    source = "".join(path.read_text("utf-8") for path in ROOT.glob("plugins/example/src/*/*.py"))
    assert len(blocks := examples("plugins.md", "python")) == 7
    assert [block for block in blocks if block not in source] == []


@pytest.mark.slow
def test_the_tutorials_commands_run_and_install_the_example(shell, lab):
    shutil.copytree(ROOT / "plugins/example", shell.folder / "plugins/example")
    shell("\n".join(examples("plugins.md", "sh")))
    shell(f"harness run --method nearest-colour --dataset leaves --data {lab} --fold 0")
    assert sorted(
        (cells.label(run).split(" detectors")[0], run.status) for run in harness.Store().runs()
    ) == [
        ("bow coder=triangle classifier=extra-trees", "partial"),
        ("committee bow.words=32 bow.step=8", "partial"),
        ("llc", "partial"),
        ("llc coder=my-coder", "partial"),
        ("nearest-colour", "partial"),
        ("nearest-colour power=1", "partial"),
    ]


@pytest.mark.slow
def test_the_labs_walk_through_runs(shell):
    tables = examples("lab.md", "csv")
    for name, table in zip(("review-corrections.csv", "samples.csv"), tables, strict=True):
        (shell.folder / name).write_text(table, "utf-8")
    shell("\n".join(examples("lab.md", "sh")))
    names = (shell.folder / "names.csv").read_text("utf-8").splitlines()
    assert (names[0], len(names)) == (examples("lab.md", "text")[0].strip(), 1 + 9)
    assert (shell.folder / "names-counts.csv").is_file()
    assert "llc" in (shell.folder / "board.html").read_text("utf-8")
    assert (shell.folder / "report/darwin-core.zip").is_file()
    assert harness.load_model(shell.folder / "larvae-2.model").classes[-1] == "syn03"


@pytest.mark.slow
def test_the_commands_for_a_paper_run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for command in "".join(examples("papers.md", "sh")).splitlines():
        outcome = cli("", *shlex.split(command)[1:])
        assert outcome.status == 0, outcome.err
    assert "\nBOW &" in (tmp_path / "overview.tex").read_text()
    assert "csurka" in (tmp_path / "references.bib").read_text()


@pytest.mark.slow
def test_the_run_file_example_is_valid(cli, tmp_path):
    (tmp_path / "table.toml").write_text(examples("commands.md", "toml")[0])
    assert len(cli("run --dry-run --json --file", tmp_path / "table.toml").json) == 5


@pytest.mark.slow
def test_the_python_example_runs_and_ldc_learns_the_demo():
    names = {}
    exec(examples("commands.md", "python")[0], names)
    assert names["scores"].values.shape == (90, 6)
    assert names["run"].score() > 0.7
    assert names["run"].board.copy == "synthetic"


def test_the_results_page_agrees_with_the_stored_runs():
    page, store = (ROOT / "docs/results.md").read_text("utf-8"), harness.Store()
    for path in (ROOT / "leaderboard/results").glob("*.json"):
        harness.import_runs(store, path)
    assert store.runs()
    registry = harness.Registry()
    for run in store.runs():
        assert f"| `{cells.label(run)}` | {cells.score(run)} | {cells.published(run)}" in page
        assert registry.current_version(run.spec.method, run.spec.params) == run.spec.method_version


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_shows_the_reference_runs(cli):
    board = cli("leaderboard --reference-only --overview --format md").out
    assert board.strip() in (ROOT / "README.md").read_text("utf-8")
