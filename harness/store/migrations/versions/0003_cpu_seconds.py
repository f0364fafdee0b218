"""Time on the CPU, beside time on the wall."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for name in ("cpu_seconds", "saved_cpu_seconds"):
        op.add_column("stages", sa.Column(name, sa.Double, nullable=False, server_default="0"))
