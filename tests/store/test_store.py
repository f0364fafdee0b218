import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from harness import HarnessError, Store
from harness.stats.specimens import specimen_scores
from harness.store.board import ClassScores
from harness.store.database import REVISION, Base, alembic_config
from harness.store.packing import pack_scores, unpack_scores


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


def awkward_scores(kind, random):
    values = random.normal(size=(600, 30))
    return {
        "plain": values,
        "a masked class": np.where(np.arange(30) == 3, -1e9, values),
        "probabilities": np.exp(20 * values) / np.exp(20 * values).sum(axis=1, keepdims=True),
        "votes": np.round(values),
        "near ties": np.round(values) + 1e-7 * random.normal(size=values.shape),
        "vast": values * 1e307,
    }[kind]


@pytest.mark.parametrize(
    "kind", ["plain", "a masked class", "probabilities", "votes", "near ties", "vast"]
)
def test_packing_keeps_every_order_and_every_specimens_answer(kind):
    values, specimens = awkward_scores(kind, np.random.default_rng(0)), np.arange(600) // 2
    back = unpack_scores(pack_scores(ClassScores(np.arange(30), values), specimens)).values
    assert np.array_equal(*(np.argsort(-own, kind="stable") for own in (values, back)))
    assert np.array_equal(*(specimen_scores(own, specimens).argmax(1) for own in (values, back)))


def test_ordinary_scores_take_under_two_bytes():
    values = np.random.default_rng(0).normal(size=(1000, 101)).astype(np.float32)
    assert len(pack_scores(ClassScores(np.arange(101), values), np.arange(1000))) < 2 * values.size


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


def test_folds_that_are_added_together_are_stored_whole_or_not_at_all(make_run):
    run, store = make_run("m", np.ones(180, bool)), Store()
    first, second = run.folds
    second = replace(second, finished=None)  # the database refuses it, after taking the first
    folds = [(f, ClassScores(np.arange(2), np.eye(2)[f.predicted])) for f in (first, second)]
    with pytest.raises(HarnessError, match="NOT NULL"):
        store.add_folds(run.spec, run.board, folds)
    assert store.runs() == []
