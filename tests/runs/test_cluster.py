"""A real scheduler and two real workers, on loopback."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest

import harness

pytestmark = [pytest.mark.slow, pytest.mark.cluster]
distributed = pytest.importorskip("distributed")
QUIET = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        self.start("scheduler", "--port", "0", "--scheduler-file", folder / "scheduler.json")
        wait_for(
            lambda: (folder / "scheduler.json").exists() and (folder / "scheduler.json").read_text()
        )
        self.address = json.loads((folder / "scheduler.json").read_text())["address"]

    def start(self, *words, **variables):
        command = [sys.executable, "-m", "dask", *map(str, words), *QUIET]
        env = {**os.environ, **variables}
        self.processes.append(
            subprocess.Popen(command, env=env, cwd=self.folder, stderr=subprocess.DEVNULL)
        )

    def add_workers(self, *variables):
        for own in variables:
            self.start("worker", self.address, "--nthreads", 1, "--no-nanny", **own)
        with distributed.Client(self.address) as client:
            client.wait_for_workers(len(variables), timeout=120)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def cluster(tmp_path):
    started = Cluster(tmp_path)
    yield started
    for process in started.processes:
        process.kill()
        process.wait()


@pytest.mark.real_workers
def test_a_cluster_gives_the_local_results_and_shares_its_stages(
    cluster, larvae, tmp_path, monkeypatch
):
    cluster.add_workers({}, {})
    options = {"data": larvae, "settings": "words=16", "folds": [0, 1]}
    remote = harness.evaluate("bow,llc", "demo", scheduler=cluster.address, **options)
    store, folds = harness.Store(), [fold for run in remote for fold in run.folds]
    stages = [stage for fold in folds for stage in fold.stages if not stage.cached]
    assert [stage.name for stage in stages].count("dictionary") == 2
    assert "descriptors" not in [stage.name for stage in stages]
    assert [fold.provenance["threads"] for fold in folds] == [1] * 4
    monkeypatch.setenv("HARNESS_HOME", str(tmp_path / "local"))
    for run, local in zip(remote, harness.evaluate("bow,llc", "demo", **options), strict=True):
        for fold in (0, 1):
            assert np.array_equal(
                store.scores(run.id, fold).values, harness.Store().scores(local.id, fold).values
            )


def test_the_run_outlives_a_worker_that_is_killed_midway(cluster, larvae, plugin_file, tmp_path):
    cluster.add_workers({"STALLS": str(tmp_path / "stalled")}, {})
    fit = """
    if stalls := os.environ.get("STALLS"):
        pathlib.Path(stalls).write_text(str(os.getpid()))
        time.sleep(100)
    """

    def kill_it():
        wait_for((tmp_path / "stalled").exists)
        cluster.processes[1].kill()

    threading.Thread(target=kill_it, daemon=True).start()
    plugins = [plugin_file(fit=fit, extra="stages = ()")]
    [run] = harness.evaluate(
        "mine", "demo", data=larvae, plugins=plugins, scheduler=cluster.address
    )
    assert run.status == "complete"
    orphan = int((tmp_path / "stalled").read_text())
    wait_for(lambda: not psutil.pid_exists(orphan) or psutil.Process(orphan).status() == "zombie")


@pytest.mark.parametrize(
    ("edit", "phrase"), [(None, "There is no method 'mine'"), ("#", "differs in its worker")]
)
def test_a_worker_without_the_same_plugin_is_named(
    cluster, larvae, plugin_file, tmp_path, monkeypatch, edit, phrase
):
    here, there = tmp_path / "here", tmp_path / "there"
    (here / "mine-1.dist-info").mkdir(parents=True)
    (here / "mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    (here / "mine-1.dist-info/entry_points.txt").write_text("[harness]\nmine = installed_mine\n")
    shutil.move(plugin_file(extra="stages = ()"), here / "installed_mine.py")
    if edit:
        shutil.copytree(here, there)
        (there / "installed_mine.py").write_text((here / "installed_mine.py").read_text() + edit)
    cluster.add_workers({"PYTHONPATH": str(there)})
    monkeypatch.syspath_prepend(here)
    monkeypatch.delitem(sys.modules, "installed_mine", raising=False)
    mine, other = harness.evaluate(
        "mine,majority", "demo", data=larvae, folds=[0], scheduler=cluster.address
    )
    assert "On the worker tcp://127.0.0.1" in mine.errors[0] and phrase in mine.errors[0]
    assert (mine.folds, other.status) == ([], "partial")


def test_a_scheduler_that_is_not_there_is_named(cli, larvae, tmp_path):
    command = "run --method majority --dataset demo --data"
    assert cli(command, larvae, "--scheduler", tmp_path / "none.json").refused("none.json")


def test_an_interrupted_command_leaves_no_task_running(cluster, larvae, plugin_file, tmp_path):
    cluster.add_workers({})
    mark = tmp_path / "started"
    fit = f"pathlib.Path({str(mark)!r}).write_text(str(os.getpid())); time.sleep(200)"
    words = ["run", "--method", "mine", "--dataset", "demo", "--data", larvae]
    words += ["--plugin", plugin_file(fit=fit, extra="stages = ()"), "--scheduler", cluster.address]
    cluster.processes.append(command := subprocess.Popen([sys.executable, "-m", "harness", *words]))
    wait_for(lambda: mark.exists() and mark.read_text())
    command.terminate()
    wait_for(lambda: not psutil.pid_exists(int(mark.read_text())))


def test_the_last_workers_death_is_told_and_the_timeout_ends_the_wait(
    cluster, larvae, plugin_file, tmp_path, cli
):
    cluster.add_workers({})
    mark = tmp_path / "started"
    fit = f"pathlib.Path({str(mark)!r}).touch(); time.sleep(100)"

    def kill_it():
        wait_for(mark.exists)
        cluster.processes[1].kill()

    threading.Thread(target=kill_it, daemon=True).start()
    words = ["--data", larvae, "--plugin", plugin_file(fit=fit, extra="stages = ()")]
    ended = cli(
        "run --method mine --dataset demo --timeout 12 --scheduler", cluster.address, *words
    )
    said = " ".join(ended.err.split())
    assert ended.status == 1
    assert "has lost its last worker" in said and "had no worker for --timeout 12" in said


@pytest.mark.recent_libraries
@pytest.mark.filterwarnings("ignore:.*has no workers yet")
def test_an_adaptive_cluster_grows_from_nothing_to_a_worker_for_each_fold(
    larvae, plugin_file, tmp_path
):
    (met := tmp_path / "met").mkdir()
    fit = f"""
    met, deadline = pathlib.Path({str(met)!r}), time.monotonic() + 90
    (met / str(os.getppid())).touch()
    while len(list(met.iterdir())) < 2:
        assert time.monotonic() < deadline, "no second worker came"
        time.sleep(0.1)
    """
    options = {"data": larvae, "plugins": [plugin_file(fit=fit, extra="stages = ()")]}
    with distributed.LocalCluster(
        n_workers=0, threads_per_worker=4, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as adaptive:
        adaptive.adapt(minimum=0, maximum=3, interval="200ms")
        [run] = harness.evaluate(
            "mine", "demo", folds=[0, 1], scheduler=adaptive.scheduler_address, **options
        )
    assert (len(run.folds), run.errors) == (2, {})
