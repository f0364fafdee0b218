import re
import shutil
from pathlib import Path

import harness
from harness_leaderboard import cells

ROOT = Path(__file__).parents[1]


def examples(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)


def test_the_plugin_examples_run(larvae, tmp_path):
    files = [tmp_path / "colour.py", tmp_path / "leaves.py"]
    for file, code in zip(files, examples("plugins.md"), strict=True):
        file.write_text(code)
    for photo in larvae.rglob("*.jpg"):
        plant = tmp_path / "data" / photo.parents[1].name / photo.name.split("-")[0]
        plant.mkdir(parents=True, exist_ok=True)
        shutil.copy(photo, plant)
    [run] = harness.evaluate(
        "nearest-colour", "leaves", data=tmp_path / "data", plugins=files, settings="power=1"
    )
    assert (run.status, run.summary()["n_specimens"], run.spec.changed) == (
        "complete",
        18,
        ["power"],
    )


def test_the_python_example_runs_and_ldc_learns_the_demo():
    names = {}
    exec(examples("commands.md")[0], names)
    assert names["scores"].values.shape == (90, 6)
    assert names["run"].score() > 0.7
    assert names["run"].board.copy == "synthetic"


def test_the_results_page_agrees_with_the_stored_runs():
    page, store = (ROOT / "docs/results.md").read_text("utf-8"), harness.Store()
    for path in (ROOT / "leaderboard/results").glob("*.json"):
        harness.import_runs(store, path)
    assert store.runs()
    for run in store.runs():
        assert f"| `{cells.label(run)}` | {cells.score(run)} | {cells.published(run)}" in page
