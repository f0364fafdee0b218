"""Boards, runs, folds, stages and failures."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(**columns: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in columns.items()]


def upgrade() -> None:
    op.create_table(
        "boards",
        *_required(id=sa.Text, dataset=sa.Text, copy=sa.Text, samples=sa.LargeBinary),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_boards_dataset", "boards", ["dataset"])
    op.create_table(
        "runs",
        *_required(id=sa.Text, board_id=sa.Text, method=sa.Text, method_version=sa.Text),
        *_required(protocol=sa.Text, metric=sa.Text, params=sa.JSON, changed=sa.JSON),
        *_required(overrides_descriptors=sa.Boolean, seed=sa.BigInteger),
        sa.Column("published", sa.JSON),
        sa.PrimaryKeyConstraint("id"),
        sa.ForeignKeyConstraint(["board_id"], ["boards.id"]),
    )
    op.create_index("ix_runs_board_id", "runs", ["board_id"])
    op.create_table(
        "folds",
        *_required(run_id=sa.Text, fold=sa.Integer, seconds=sa.Double, peak_bytes=sa.BigInteger),
        *_required(choices=sa.JSON, provenance=sa.JSON, finished=sa.Text),
        *_required(predicted=sa.LargeBinary, scores=sa.LargeBinary),
        sa.PrimaryKeyConstraint("run_id", "fold"),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"]),
    )
    op.create_table(
        "stages",
        *_required(run_id=sa.Text, fold=sa.Integer, position=sa.Integer, name=sa.Text),
        *_required(seconds=sa.Double, cached=sa.Boolean, saved_seconds=sa.Double),
        sa.PrimaryKeyConstraint("run_id", "fold", "position"),
        sa.ForeignKeyConstraint(["run_id", "fold"], ["folds.run_id", "folds.fold"]),
    )
    op.create_table(
        "failures",
        *_required(run_id=sa.Text, fold=sa.Integer, error=sa.Text),
        sa.PrimaryKeyConstraint("run_id", "fold"),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"]),
    )
