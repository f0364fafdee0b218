"""The SQLite file: its schema, and recognising it, migrating it and sharing it between commands."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import psutil
from filelock import FileLock
from sqlalchemy import (
    JSON,
    BigInteger,
    Connection,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    LargeBinary,
    NullPool,
    Text,
    create_engine,
)
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from harness import locations
from harness.errors import HarnessError

if TYPE_CHECKING:
    from alembic.config import Config

REVISION = "0003"
"""The newest migration. Knowing it saves importing Alembic on every command."""

_APPLICATION_ID = int.from_bytes(b"HRNS")
_BUSY_SECONDS = 60
_REMEDY = "Name another database with --db."
_LOCAL_FILE_SYSTEMS = {
    *("ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay"),
    *("apfs", "hfs", "ufs", "ntfs", "ntfs3", "refs", "vfat", "fat32", "exfat"),
}


class Base(DeclarativeBase):
    """A change to the schema needs a migration, and a new `REVISION`."""

    type_annotation_map: ClassVar[dict[Any, Any]] = {
        dict[str, Any]: JSON,
        list[str]: JSON,
        str: Text,
        float: Double,
        bytes: LargeBinary,
    }


class BoardRow(Base):
    __tablename__ = "boards"

    id: Mapped[str] = mapped_column(primary_key=True)
    dataset: Mapped[str] = mapped_column(index=True)
    copy: Mapped[str]
    samples: Mapped[bytes]


class RunRow(Base):
    __tablename__ = "runs"

    id: Mapped[str] = mapped_column(primary_key=True)
    board_id: Mapped[str] = mapped_column(ForeignKey("boards.id"), index=True)
    method: Mapped[str]
    method_version: Mapped[str]
    protocol: Mapped[str]
    metric: Mapped[str]
    params: Mapped[dict[str, Any]]
    changed: Mapped[list[str]]
    overrides_descriptors: Mapped[bool]
    seed: Mapped[int] = mapped_column(BigInteger)
    published: Mapped[dict[str, Any] | None]
    marks: Mapped[list[str]] = mapped_column(server_default="[]")
    options: Mapped[dict[str, Any]] = mapped_column(server_default="{}")

    folds: Mapped[list["FoldRow"]] = relationship(order_by="FoldRow.fold", lazy="selectin")
    failures: Mapped[list["FailureRow"]] = relationship(order_by="FailureRow.fold", lazy="selectin")


class FoldRow(Base):
    __tablename__ = "folds"

    run_id: Mapped[str] = mapped_column(ForeignKey("runs.id"), primary_key=True)
    fold: Mapped[int] = mapped_column(primary_key=True)
    seconds: Mapped[float]
    peak_bytes: Mapped[int] = mapped_column(BigInteger)
    choices: Mapped[dict[str, Any]]
    provenance: Mapped[dict[str, Any]]
    finished: Mapped[str]
    predicted: Mapped[bytes]
    scores: Mapped[bytes] = mapped_column(deferred=True)  # last, so that SQLite can skip it

    stages: Mapped[list["StageRow"]] = relationship(
        order_by="StageRow.position", lazy="selectin", cascade="all, delete-orphan"
    )
    measures: Mapped["MeasuresRow | None"] = relationship(lazy="joined", cascade="all")


class MeasuresRow(Base):
    """Apart from the fold's row, where it would lie behind the scores."""

    __tablename__ = "measures"
    __table_args__ = (ForeignKeyConstraint(["run_id", "fold"], ["folds.run_id", "folds.fold"]),)

    run_id: Mapped[str] = mapped_column(primary_key=True)
    fold: Mapped[int] = mapped_column(primary_key=True)
    by_name: Mapped[dict[str, Any]]


class StageRow(Base):
    __tablename__ = "stages"
    __table_args__ = (ForeignKeyConstraint(["run_id", "fold"], ["folds.run_id", "folds.fold"]),)

    run_id: Mapped[str] = mapped_column(primary_key=True)
    fold: Mapped[int] = mapped_column(primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    seconds: Mapped[float]
    cached: Mapped[bool]
    saved_seconds: Mapped[float]
    cpu_seconds: Mapped[float] = mapped_column(server_default="0")
    saved_cpu_seconds: Mapped[float] = mapped_column(server_default="0")


class FailureRow(Base):
    __tablename__ = "failures"

    run_id: Mapped[str] = mapped_column(ForeignKey("runs.id"), primary_key=True)
    fold: Mapped[int] = mapped_column(primary_key=True)
    error: Mapped[str]


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._engine = create_engine(
            "sqlite://", creator=self._connect, poolclass=NullPool, json_deserializer=_from_json
        )
        self._ready = False

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Connection]:
        """A writer takes its lock at the start, so that it waits its turn instead of failing."""
        self.prepare()
        if write and not self._is_local:
            self._leave_wal()
        with self._explained(), self._engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
            yield connection

    def prepare(self) -> None:
        """Create or migrate the database. Any other file is refused and left untouched."""
        if self._ready:
            return
        with self._explained():
            if self._revision() != REVISION:
                locations.make_folder(self.path.parent, _REMEDY)
                with FileLock(f"{self.path}.lock"):
                    if self._revision() != REVISION:
                        self._migrate()
        self._ready = True

    @cached_property
    def _is_local(self) -> bool:
        return _is_on_local_disk(self.path)

    def _leave_wal(self) -> None:
        """WAL's index is shared memory, which machines do not share. A rollback journal is safe.

        Only a new database is put in WAL mode, so the disk's own server does not undo this.
        """
        deadline = time.monotonic() + _BUSY_SECONDS
        with self._explained():
            while True:
                try:
                    with closing(self._connect()) as connection:
                        connection.execute("PRAGMA journal_mode = DELETE")
                    return
                except sqlite3.OperationalError as error:  # SQLite does not wait for this lock
                    if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                        raise
                    time.sleep(0.1)

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, timeout=_BUSY_SECONDS, isolation_level=None)
        connection.execute("PRAGMA foreign_keys = ON")
        return connection

    def _revision(self) -> str | None:
        if not self.path.exists():
            return None
        with closing(self._connect()) as connection:
            connection.execute("BEGIN")
            if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
                if connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                    raise HarnessError(f"{self.path} is another program's database. {_REMEDY}")
                return None
            revision = str(
                connection.execute("SELECT max(version_num) FROM alembic_version").fetchone()[0]
            )
        if revision > REVISION:
            raise HarnessError(f"A newer harness wrote {self.path}. Upgrade to open it.")
        return revision

    def _migrate(self) -> None:
        from alembic import command

        if not self._is_local:
            self._leave_wal()
        elif self._revision() is None:
            with closing(self._connect()) as raw:
                raw.execute("PRAGMA journal_mode = WAL")
        with self._engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            connection.exec_driver_sql(f"PRAGMA application_id = {_APPLICATION_ID}")
            command.upgrade(alembic_config(connection), "head")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, sqlite3.Error, OSError) as error:
            cause = getattr(error, "orig", error)
            raise HarnessError(
                f"Cannot use the database {self.path}: {cause}. {_REMEDY}"
            ) from error


def _from_json(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise sqlite3.DatabaseError("a stored record is damaged") from error


def alembic_config(connection: Connection | None = None) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    location = str(Path(__file__).with_name("migrations"))
    config.set_main_option("script_location", location.replace("%", "%%"))
    return config


def _is_on_local_disk(path: Path) -> bool:
    """A file system that is not known to be local is taken to be shared, which is the safe side."""
    path = path.resolve()
    mounts = [m for m in psutil.disk_partitions(all=True) if path.is_relative_to(m.mountpoint)]
    if not mounts:
        return False
    # Of two mounts on one folder, as with an automounter, the later covers the earlier.
    mount = max(reversed(mounts), key=lambda each: len(each.mountpoint))
    return mount.fstype.lower() in _LOCAL_FILE_SYSTEMS and "remote" not in mount.opts.split(",")
