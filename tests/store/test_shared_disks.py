import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from harness import Store

RIGHT = np.ones(180, bool)


@pytest.fixture
def mount(monkeypatch, tmp_path):
    def mount_as(*kinds, options="rw"):
        table = [("/", "ext4"), *((str(tmp_path), kind) for kind in kinds)]
        mounts = [SimpleNamespace(mountpoint=at, fstype=kind, opts=options) for at, kind in table]
        monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
        return Store(tmp_path / "results.db")

    return mount_as


def journal(store):
    with closing(sqlite3.connect(store.path)) as connection:
        return connection.execute("PRAGMA journal_mode").fetchone()[0]


@pytest.mark.parametrize(
    ("kinds", "options", "expected"),
    [
        (["xfs"], "rw", "wal"),
        (["NTFS"], "rw,fixed", "wal"),
        (["NTFS"], "rw,remote", "delete"),
        (["nfs4"], "rw", "delete"),
        (["tmpfs", "lustre"], "rw", "delete"),
        (["fuse.unheard-of"], "rw", "delete"),
    ],
)
def test_only_a_local_disk_gets_wal(mount, add, make_run, kinds, options, expected):
    store = mount(*kinds, options=options)
    add(store, make_run("m", RIGHT))
    assert journal(store) == expected


def test_an_earlier_database_leaves_wal_at_its_first_write_and_for_good(mount, add, make_run):
    add(mount("ext4"), make_run("first", RIGHT))
    store = mount("nfs")
    assert (len(store.runs()), journal(store)) == (1, "wal")
    reader = sqlite3.connect(store.path, check_same_thread=False)
    reader.execute("SELECT * FROM runs").fetchall()
    threading.Timer(0.3, reader.close).start()
    add(store, make_run("second", RIGHT))
    add(mount("ext4"), make_run("on the server", RIGHT))
    assert (len(store.runs()), journal(store)) == (3, "delete")


def test_commands_share_a_database_without_wal(mount, add, make_run):
    def write_and_read(number):
        add(Store(path), make_run(f"m{number}", RIGHT))
        return len(Store(path).runs())

    path = mount("nfs").path
    with ThreadPoolExecutor(6) as pool:
        assert max(pool.map(write_and_read, range(6))) == 6
