import gc
import io
import json
import os
import shutil
import site
import subprocess
import sys
import textwrap
import venv
import warnings
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import psutil
import pytest
from hypothesis import settings
from PIL import Image

import harness
from harness.cli import main
from harness.methods import plugins, registry
from harness.runs import checks, resources
from harness.runs.executor import Event, execute, receive, send
from harness.runs.worker import outcome_of
from harness_datasets import demo

pytest_plugins = ["browsers"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

LARVAE = {"taxa": 3, "specimens": 18, "images": 36}
REAL_DATA = os.environ.get("HARNESS_DATA")
REAL_DATA = Path(REAL_DATA).resolve() if REAL_DATA else None


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="Run the tests marked slow too.")
    parser.addoption(
        "--real-workers", action="store_true", help="Start a process for every task, as users do."
    )


def pytest_configure():
    """The processes of a parallel run inherit this, as workers do, and so share the cores."""
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(name, "1")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


def pytest_collection_finish():
    """The collector would otherwise go through numba's and PyTorch's objects again and again."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session", autouse=True)
def shortcuts(request, larvae):
    """Spares the tests, and the fixtures that they share, work that none of them is about.

    Tasks run in the test's own process, since starting a worker takes longer than most do. The
    plugins are loaded once for each import path, and the images of `harness check` are drawn once.
    """
    loaded = cache(lambda path: list(plugins.installed_plugins()))

    def drawn(folder, **sizes):
        return larvae if sizes == LARVAE else harness.write_synthetic(folder, **sizes)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "installed_plugins", lambda: loaded(tuple(sys.path)))
        patch.setattr(checks, "write_synthetic", drawn)
        if not request.config.getoption("--real-workers"):
            patch.setattr(resources, "execute", execute_here)
        yield


@pytest.fixture(autouse=True)
def workers(request, monkeypatch):
    if request.node.get_closest_marker("real_workers"):
        monkeypatch.setattr(resources, "execute", execute)


@pytest.fixture
def tasks_run_here(monkeypatch):
    """Even under --real-workers, for a test that patches or counts what a task does."""
    monkeypatch.setattr(resources, "execute", execute_here)


def execute_here(tasks, *, workers, threads, timeout):
    """As `executor.execute`, through the same messages."""
    assert timeout is None, "only a real worker can be stopped: mark the test real_workers"
    for key, task in tasks:
        yield Event(key, "started")
        pipe = io.BytesIO()
        tell = partial(send, pipe)
        with warnings.catch_warnings(action="always"), redirect_stdout(sys.stderr):
            tell(
                *outcome_of(
                    task.to_bytes(), threads, tell, lambda: psutil.Process().memory_info().rss
                )
            )
        pipe.seek(0)
        yield from (Event(key, *message) for message in receive(pipe))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test touches the user's own results, cache or data."""
    monkeypatch.setenv("HARNESS_HOME", str(tmp_path / "home"))
    for name in ("HARNESS_DATA", "HARNESS_CACHE_GB", "HARNESS_MEMORY_GB"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "home"


@pytest.fixture
def real_data():
    def find(name):
        if REAL_DATA is None or not (REAL_DATA / name).is_dir():
            pytest.skip(f"needs real images: set HARNESS_DATA to a folder that holds {name}/")
        return REAL_DATA / name

    return find


@pytest.fixture(scope="session")
def larvae(tmp_path_factory):
    """36 synthetic images: 3 taxa of 6 specimens. Shared, so never changed."""
    folder = tmp_path_factory.mktemp("shared") / "larvae"
    return harness.write_synthetic(folder, **LARVAE)


@pytest.fixture(scope="session")
def dishes(tmp_path_factory):
    """Six dishes of five larvae, three dishes for each of two taxa. Shared, so never changed."""
    folder = tmp_path_factory.mktemp("shared") / "dishes"
    return harness.write_synthetic(folder, taxa=2, specimens=30, dishes=6, size=(1200, 1100))


@pytest.fixture
def own_larvae(larvae, tmp_path):
    return shutil.copytree(larvae, tmp_path / "larvae")


@pytest.fixture
def small_demo(larvae, home):
    """`demo` then runs on 36 images, in place of the 270 that it draws."""
    shutil.copytree(larvae, home / "generated" / demo._FOLDER)


@pytest.fixture
def lab(larvae, tmp_path):
    """The larvae as a lab keeps them: taxon/specimen/view.jpg, with no masks."""
    for photo in larvae.rglob("*.jpg"):
        name, _, view = photo.name.partition("-specimen-")
        target = tmp_path / "photos" / photo.parents[1].name / name / view
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(photo, target)
    return tmp_path / "photos"


@pytest.fixture
def shell(tmp_path):
    """Runs bash in a new environment that sees the installed harness, and that pip can add to."""
    if sys.platform == "win32":
        pytest.skip("needs bash")
    env, work = tmp_path / "env", tmp_path / "work"
    venv.create(env, symlinks=True)
    work.mkdir()
    inherited = "".join(f"import site; site.addsitedir({p!r})\n" for p in site.getsitepackages())
    (next(env.glob("lib/*/site-packages")) / "parent.pth").write_text(inherited)
    for name in ("harness", "pip", "pytest"):
        (env / "bin" / name).write_text(f'#!/bin/sh\nexec {env}/bin/python -P -m {name} "$@"\n')
        (env / "bin" / name).chmod(0o755)

    def run(script, **more):
        offline = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}  # pip reads 0 as "off"
        variables = {**os.environ, **offline, "PATH": f"{env}/bin:{os.environ['PATH']}", **more}
        done = subprocess.run(
            ["bash", "-ec", script], cwd=work, env=variables, capture_output=True, encoding="utf-8"
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run.folder, run.env = work, env
    return run


@pytest.fixture(scope="session")
def described_larvae(larvae, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARNESS_HOME", str(tmp_path_factory.mktemp("described")))
        return harness.fold_views(harness.load_benchmark("demo", data=larvae), 0)


@pytest.fixture
def views(described_larvae):
    """Fold 0 of the larvae. Tests share its descriptors, and nothing else in the cache."""
    workspace = harness.Workspace()
    return tuple(images.within(workspace) for images in described_larvae)


@pytest.fixture
def load():
    """`load_benchmark`, without the warning that a small copy is a subset."""

    def quietly(*args, **kwargs):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "This copy of|The specimen rule")
            return harness.load_benchmark(*args, **kwargs)

    return quietly


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def refused(self, *phrases):
        """Exit 2, with one message that holds each phrase."""
        assert (self.status, self.out) == (2, ""), self.err
        assert "Traceback" not in self.err
        assert sum(line.startswith("Error:") for line in self.err.splitlines()) == 1
        for phrase in phrases:
            assert phrase in self.err
        return True


@pytest.fixture
def cli(capfd):
    def invoke(words, *more):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([*words.split(), *map(str, more)])
        return Outcome(stop.value.code, *capfd.readouterr())

    return invoke


@pytest.fixture
def plugin_file(tmp_path):
    """Writes a plugin whose method has the given bodies for `fit` and `scores`."""

    def write(name="mine", fit="pass", scores="return np.zeros((len(images), self.n_))", extra=""):
        lines = [
            "import os, time, pathlib, numpy as np",
            "from harness import Method, hookimpl",
            "class Mine(Method):",
            f"    name = {name!r}",
            f"    {extra}",
            "    def fit(self, train):",
            "        self.n_ = len(train.classes)",
            textwrap.indent(textwrap.dedent(fit), " " * 8),
            "    def scores(self, images):",
            textwrap.indent(textwrap.dedent(scores), " " * 8),
            "@hookimpl",
            "def provide_methods(): return [Mine]",
        ]
        path = tmp_path / f"{name}.py"
        path.write_text("\n".join(lines) + "\n")
        return path

    return write


@pytest.fixture
def write_image():
    """Writes a small picture that differs from every other."""
    random = np.random.default_rng(0)

    def write(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(256, size=(8, 8, 3), dtype=np.uint8)).save(path)
        return path

    return write


@pytest.fixture(scope="session")
def write_timm(tmp_path_factory):
    """Writes a small, untrained timm model as its hub holds one. Returns it and its folder."""
    torch, timm = pytest.importorskip("torch"), pytest.importorskip("timm")

    def write(architecture="test_resnet", seed=0, told=None, **arguments):
        torch.manual_seed(seed)
        folder = tmp_path_factory.mktemp(architecture)
        model = timm.create_model(architecture, pretrained_cfg_overlay=told, **arguments).eval()
        timm.models._hub.save_for_hf(model, folder, model_args=arguments, safe_serialization=True)
        return model, str(folder)

    return write


@pytest.fixture(scope="session")
def tiny_backbone(write_timm):
    return write_timm()[1]


@pytest.fixture
def write_colours():
    """Writes `count` noisy pictures each of red, green and blue, all different."""
    random = np.random.default_rng(0)

    def write(folder, count):
        for channel, name in enumerate(("red", "green", "blue")):
            (folder / name).mkdir(parents=True)
            for number in range(count):
                pixels = random.integers(0, 150, (32, 32, 3), np.uint8)
                pixels[..., channel] += 100
                Image.fromarray(pixels).save(folder / name / f"{number}.png")
        return folder

    return write
