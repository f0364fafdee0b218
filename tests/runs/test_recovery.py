"""Real faults. Afterwards, the same command gives what it would have given without them."""

import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from PIL import Image

import harness

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals"),
]
SETTINGS = ["words=16", "step=8"]


def start(larvae, method="llc", more=(), **options):
    words = ["run", "--method", method, "--dataset", "demo", "--data", larvae]
    settings = [word for setting in [*SETTINGS, *more] for word in ("--set", setting)]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [sys.executable, "-m", "harness", *words, *settings], **pipes, **options
    )


def scores(larvae, **options):
    [run] = harness.evaluate("llc", "demo", data=larvae, settings=SETTINGS, **options)
    return np.array([harness.Store().scores(run.id, fold).values for fold in range(3)])


@pytest.fixture(scope="module")
def undisturbed(larvae, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARNESS_HOME", str(tmp_path_factory.mktemp("undisturbed")))
        return scores(larvae)


def is_gone(process):
    _, alive = psutil.wait_procs([process], timeout=3)
    return not alive or process.status() == psutil.STATUS_ZOMBIE


def test_kill_9_at_many_moments(larvae, home, undisturbed):
    def entries():
        return sum(usage.entries for usage in harness.Cache().usage())

    def stored():
        return sum(len(run.folds) for run in harness.Store().runs())

    moments = [
        (home / "results.db").exists,
        *(lambda n=n: entries() >= n for n in (5, 20, 38, 44, 60)),
    ]
    for reached in [*moments, lambda: stored() >= 2]:
        with start(larvae, start_new_session=True) as command:
            while command.poll() is None and not reached():
                time.sleep(0.002)
            if command.poll() is None:
                os.killpg(command.pid, signal.SIGKILL)
    assert stored() >= 2
    assert np.array_equal(scores(larvae), undisturbed)


def test_four_commands_and_a_reader_share_one_home(cli, larvae, undisturbed):
    commands = [start(larvae, method) for method in ("llc", "llc", "bow", "lsc")]
    while any(command.poll() is None for command in commands):
        assert cli("leaderboard --format json").status == 0
        time.sleep(0.3)
    assert [(c.communicate()[1].count("Traceback"), c.returncode) for c in commands] == [(0, 0)] * 4
    assert [run.status for run in harness.Store().runs()] == ["complete"] * 3
    assert np.array_equal(scores(larvae), undisturbed)


def test_damaged_and_truncated_cache_entries(larvae, home, undisturbed):
    scores(larvae)
    for number, entry in enumerate(sorted([*home.rglob("*.entry"), *home.rglob("*.shard")])):
        whole = entry.read_bytes()
        flipped = whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:]
        entry.write_bytes([whole[: len(whole) // 2], b"", flipped][number % 3])
    assert np.array_equal(scores(larvae, force=True), undisturbed)


@pytest.mark.parametrize(("room", "named"), [(20_000, "database"), (80_000, "cache")])
def test_a_disk_that_takes_no_more(larvae, home, undisturbed, room, named):
    """The kernel refuses the writes, as it does on a full disk."""
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    harness.load_benchmark("demo", data=larvae)  # or its thumbnails would be the first to fail
    command = start(larvae, more=["pyramid=[16,16]"], preexec_fn=limit)  # long vectors
    error = command.communicate()[1]
    assert (command.returncode, "Traceback" in error, named in error) == (2, False, True), error
    assert not list(home.rglob("*.partial"))
    assert np.array_equal(scores(larvae), undisturbed)


def test_an_image_edited_in_place_is_never_served_stale(own_larvae, undisturbed):
    time.sleep(2.1)  # so that its fingerprint is remembered
    assert np.array_equal(scores(own_larvae), undisturbed)
    photo = next(own_larvae.glob("images/*/*/*.jpg"))
    status = photo.stat()
    Image.open(photo).rotate(90).save(photo, quality=50)
    os.truncate(photo, status.st_size)
    os.utime(photo, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert not np.array_equal(scores(own_larvae), undisturbed)
    assert len(harness.Store().runs()) == 2


@pytest.mark.parametrize(
    "child", ["__import__('subprocess').Popen(['sleep', '99']).pid", "os.fork() or time.sleep(99)"]
)
@pytest.mark.real_workers
def test_a_segfault_fails_its_run_alone_and_leaves_no_process(larvae, plugin_file, tmp_path, child):
    fit = f"""
    pathlib.Path({str(tmp_path / "child")!r}).write_text(str({child}))
    __import__("ctypes").string_at(0)
    """
    crashed, other = harness.evaluate(
        "mine,majority", "demo", data=larvae, folds=[0], plugins=[plugin_file(fit=fit)]
    )
    assert "Segmentation fault" in crashed.errors[0]
    assert other.status == "partial"
    number = int((tmp_path / "child").read_text())
    assert not psutil.pid_exists(number) or is_gone(psutil.Process(number))


def test_a_full_disk(larvae, home, undisturbed, tmp_path):
    """A small file system, mounted where only this command sees it."""
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("needs user namespaces")
    (tmp_path / "small").mkdir()
    run = f"{sys.executable} -m harness run --method llc --dataset demo --data {larvae}"
    script = f"""
    mount -t tmpfs -o size=600k tmpfs {tmp_path}/small || exit 99
    HARNESS_HOME={tmp_path}/small {run} --set words=16 --set step=8 --set pyramid=[16,16]
    dd if=/dev/zero of={tmp_path}/small/filler 2>/dev/null
    HARNESS_HOME={tmp_path}/small {run} --set words=16 --set step=8; echo "status $?"
    rm {tmp_path}/small/filler; cp -r {tmp_path}/small {home}
    """
    done = subprocess.run(["unshare", "-rm", "sh", "-c", script], capture_output=True, text=True)
    if done.returncode == 99:
        pytest.skip("cannot mount a file system")
    assert "It would write about" in done.stderr
    assert "status 2" in done.stdout and "Traceback" not in done.stderr, done.stderr
    assert np.array_equal(scores(larvae), undisturbed)
