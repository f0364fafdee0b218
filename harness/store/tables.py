"""The schema. A change here needs a migration, and a new `REVISION` in `connection.py`."""

from typing import Any, ClassVar

from sqlalchemy import JSON, BigInteger, Double, ForeignKey, ForeignKeyConstraint, LargeBinary, Text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship


class Base(DeclarativeBase):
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


class FailureRow(Base):
    __tablename__ = "failures"

    run_id: Mapped[str] = mapped_column(ForeignKey("runs.id"), primary_key=True)
    fold: Mapped[int] = mapped_column(primary_key=True)
    error: Mapped[str]
