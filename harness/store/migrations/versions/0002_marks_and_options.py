"""What sets a run apart, and the options that repeat it."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("runs", sa.Column("marks", sa.JSON, nullable=False, server_default="[]"))
    op.add_column("runs", sa.Column("options", sa.JSON, nullable=False, server_default="{}"))
