import signal
import subprocess
import sys
import time

import psutil
import pytest

import harness

pytestmark = pytest.mark.real_workers


@pytest.mark.parametrize(
    ("parts", "reason"),
    [
        ({"fit": "print('noise'); 1 / 0"}, 'mine.py", line 8, in fit'),
        ({"fit": "import harness; raise harness.HarnessError('no weights')"}, "no weights"),
        ({"fit": "os.kill(os.getpid(), 9)"}, "signal 9"),
        ({"scores": "return np.zeros((2, 2))"}, "(12, 3)"),
        ({"scores": "return np.full((12, 3), np.nan)"}, "finite"),
    ],
)
def test_a_failure_is_recorded_and_the_others_go_on(cli, larvae, plugin_file, parts, reason):
    command = "run --method mine,majority --dataset demo --fold 0 --json --data"
    outcome = cli(command, larvae, "--plugin", plugin_file(**parts))
    assert outcome.status == 1
    failed, other = outcome.json
    assert (failed["status"], failed["accuracy"], other["status"]) == ("failed", None, "partial")
    assert reason in harness.Store().find(failed["id"]).errors[0]


@pytest.mark.slow
def test_a_failure_is_never_cached_and_never_costs_a_result(larvae, plugin_file, monkeypatch):
    def run(mood, **options):
        monkeypatch.setenv("MOOD", mood)
        plugin = plugin_file(fit="assert os.environ['MOOD'] == 'good'")
        return harness.evaluate(
            "mine", "demo", data=larvae, folds=[0], plugins=[plugin], **options
        )[0]

    assert [run("bad").status, run("good").status] == ["failed", "partial"]
    assert run("bad", force=True).status == "failed"
    assert [stored.status for stored in harness.Store().runs()] == ["partial"]


def test_an_old_failure_in_another_fold_does_not_fail_the_command(cli, larvae):
    command = "run --method majority --method Majority --dataset demo --data"
    assert cli(command, larvae, "--fold", 1, "--timeout", 0.01).status == 1
    assert cli(command, larvae, "--fold", 0).status == 0


def test_a_timeout_fails_the_run_and_leaves_no_process(larvae, plugin_file):
    plugin = plugin_file(fit="time.sleep(60)")
    of_other_tests = set(psutil.Process().children())
    [run] = harness.evaluate("mine", "demo", data=larvae, plugins=[plugin], timeout=1)
    assert list(run.errors.values()) == ["It was stopped after --timeout 1 seconds."]
    assert set(psutil.Process().children()) <= of_other_tests


def test_too_little_data_for_a_method_is_explained(cli, larvae):
    outcome = cli("run --method bow --dataset demo --set words=99999 --data", larvae)
    assert outcome.status == 1
    assert "Lower words" in outcome.err
    assert "Traceback" not in outcome.err


@pytest.mark.slow
def test_an_undecodable_image_is_named_and_leaves_the_store_sound(cli, own_larvae):
    path = next(own_larvae.glob("images/*/set0/*.jpg"))
    whole = path.read_bytes()
    path.write_bytes(whole[:3000])
    command = "run --method local-nbnn --dataset demo --fold 0 --data"
    assert cli(command, own_larvae).refused(path.name, "truncated")
    assert harness.Store().runs() == []
    path.write_bytes(whole)
    assert cli(command, own_larvae).status == 0


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
@pytest.mark.slow
def test_an_interrupted_run_resumes_inside_its_fold(larvae, plugin_file, tmp_path, how):
    log, go_on = tmp_path / "shards.log", tmp_path / "go-on"
    plugin = plugin_file(
        fit=f"""
        def shard(numbers):
            log = pathlib.Path({str(log)!r})
            with log.open("a") as file:
                print(train.key, numbers.start, file=file)
            while len(log.read_text().splitlines()) == 12 and not os.path.exists({str(go_on)!r}):
                time.sleep(0.05)
            return np.zeros(len(numbers))
        train.encode("slow", 0, shard)
        """
    )
    options = [
        "--method",
        "mine",
        "--dataset",
        "demo",
        "--data",
        larvae,
        "--plugin",
        plugin,
        "--jobs",
        "1",
    ]
    command = subprocess.Popen(
        [sys.executable, "-m", "harness", "run", *options],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # CI may ignore it
    )
    try:
        deadline = time.monotonic() + 120
        while not log.exists() or len(log.read_text().splitlines()) < 12:
            assert command.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)
        [worker] = psutil.Process(command.pid).children()
        command.send_signal(getattr(signal, how))
        assert command.wait(30) == {"SIGINT": 130, "SIGKILL": -9}[how]
        _, alive = psutil.wait_procs([worker], timeout=3)
        assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
    finally:
        command.kill()
        go_on.touch()
    assert [len(run.folds) for run in harness.Store().runs()] == [1]
    [run] = harness.evaluate("mine", "demo", data=larvae, plugins=[plugin])
    assert run.status == "complete"
    shards = log.read_text().splitlines()
    assert len(shards) == len(set(shards)) + 1, "only the shard that was under way is repeated"
