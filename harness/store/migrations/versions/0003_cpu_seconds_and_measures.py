"""Time on the CPU beside time on the wall, and what has been worked out from a fold's scores."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for name in ("cpu_seconds", "saved_cpu_seconds"):
        op.add_column("stages", sa.Column(name, sa.Double, nullable=False, server_default="0"))
    op.create_table(
        "measures",
        sa.Column("run_id", sa.Text, primary_key=True),
        sa.Column("fold", sa.Integer, primary_key=True),
        sa.Column("by_name", sa.JSON, nullable=False),
        sa.ForeignKeyConstraint(["run_id", "fold"], ["folds.run_id", "folds.fold"]),
    )
