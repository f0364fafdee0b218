"""The built package, away from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SOURCES = ("harness", "plugins", "datasets", "leaderboard")


@pytest.fixture
def source(tmp_path):
    for name in SOURCES:
        shutil.copytree(
            ROOT / name, tmp_path / "source" / name, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path / "source")
    return tmp_path / "source"


@pytest.mark.slow
def test_the_wheel_runs_ldc_and_writes_the_page(shell, source, lab, small_demo, tmp_path):
    """With nowhere to write in the install, beside a package `datasets`, in an ASCII locale."""
    shell(f"pip wheel -q --no-deps {source} && pip install -q --no-deps -I --compile *.whl")
    names = zipfile.ZipFile(next(shell.folder.glob("*.whl"))).namelist()
    tops = {name.split("/")[0] for name in names if ".dist-info" not in name}
    assert tops == {"harness", "harness_methods", "harness_datasets", "harness_leaderboard"}
    site = next(shell.env.glob("lib/*/site-packages"))
    (site / "datasets").mkdir()
    (site / "datasets/__init__.py").write_text("raise SystemExit('the other datasets')")
    for folder in list(site.glob("harness*/**/__pycache__")):  # root could write a read-only folder
        shutil.rmtree(folder)
        folder.touch()
    (lab / "syn01").rename(lab / "Éphémère")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    out = shell(
        f"""
        python -c 'import harness; print(harness.__file__)'
        harness run --method ldc --dataset demo --fold 0 --set location_weight=1
        harness train --method majority --dataset {lab} --output model
        harness predict model {lab}
        harness leaderboard --reference --format html --output board.html
        """,
        XDG_CACHE_HOME=str(tmp_path / "caches"),
        **ascii_only,
    )
    assert str(site / "harness") in out and "Éphémère/Syn01_1" in out
    page = (shell.folder / "board.html").read_text("utf-8")
    assert "flowers17" in page and "ldc" in page


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.slow
def test_it_installs_from_a_git_url(shell, source):
    who = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], [*who, "commit", "-m", "All"]):
        subprocess.run(["git", "-C", source, *words], check=True, capture_output=True)
    shell(f"pip install -q --no-deps --ignore-installed git+{source.as_uri()}")
    out = shell(
        "python -c 'import harness; print(harness.__file__)'; harness leaderboard --reference"
    )
    assert str(shell.env) in out and "flowers17" in out


@pytest.mark.slow
def test_nothing_forks_or_opens_text_in_the_locales_encoding(larvae):
    strict = {"PYTHONWARNDEFAULTENCODING": "1", "PYTHONWARNINGS": "always::EncodingWarning"}
    command = [sys.executable, "-m", "harness", "run", "--method", "majority", "--dataset", larvae]
    done = subprocess.run(
        [*command, "--fold", "0"], env=os.environ | strict, capture_output=True, text=True
    )
    assert done.returncode == 0
    assert [
        line
        for line in done.stderr.splitlines()
        if "EncodingW" in line and str(ROOT / "harness") in line
    ] == []
    sources = [path.read_text("utf-8") for name in SOURCES for path in (ROOT / name).rglob("*.py")]
    assert not any("os.fork" in text or "import multiprocessing" in text for text in sources)
