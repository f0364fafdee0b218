import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from harness import Store
from harness.store.connection import REVISION, alembic_config
from harness.store.packing import pack_scores, unpack_scores
from harness.store.records import ClassScores
from harness.store.tables import Base


def execute(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def test_the_migrations_build_the_declared_schema():
    assert ScriptDirectory.from_config(alembic_config()).get_current_head() == REVISION
    store = Store()
    with store.database.transaction(write=False) as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []
    assert execute(store.path, "PRAGMA journal_mode") == [("wal",)]


def test_a_run_comes_back_as_it_went_in(make_run, add):
    run = make_run("m", np.arange(180) % 4 > 0)
    add(Store(), run)
    add(Store(), run)
    [stored] = Store().runs("BUGS")
    assert stored.details() == run.details()
    assert (stored.score(), stored.summary()["seconds"]) == (0.75, 18)


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (-1e6, 1e-3), (0, 1e-30), (0, 1e307)])
def test_scores_keep_three_digits_at_any_scale(offset, scale):
    values = offset + scale * np.random.default_rng(0).normal(size=(50, 20))
    back = unpack_scores(pack_scores(ClassScores(np.arange(20), values))).values
    assert np.abs(back - values).max() < 3e-3 * scale
    assert np.array_equal(back.argmax(axis=1), values.argmax(axis=1))


def test_writers_share_a_new_database_and_a_reader_blocks_none(make_run, add):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: add(Store(), make_run(f"m{n % 3}", True)), range(8)))
    with Store().database.transaction(write=False) as reader:
        reader.exec_driver_sql("SELECT * FROM folds").fetchone()
        add(Store(), make_run("late", True))
    assert [run.status for run in Store().runs()] == ["complete"] * 4


@pytest.mark.parametrize("kind", ["another program", "newer harness", "not a database"])
def test_a_file_that_is_not_ours_is_refused_and_untouched(cli, tmp_path, larvae, kind):
    path = tmp_path / "other.db"
    if kind == "another program":
        execute(path, "CREATE TABLE runs (id)")
    elif kind == "newer harness":
        Store(path).database.prepare()
        execute(path, "UPDATE alembic_version SET version_num = '9999'")
    else:
        path.write_text("my notes " * 99)
    before = path.read_bytes()
    assert cli("leaderboard --db", path).refused(kind, "other.db")
    assert cli("run --method majority --dataset demo --data", larvae, "--db", path).refused(kind)
    assert path.read_bytes() == before
