"""Summaries of the samples, for the trend. They are a cache, which fills as it is needed."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    owner = sa.ForeignKey("sessions.key", ondelete="CASCADE")
    op.create_table(
        "summaries",
        sa.Column("session", KEY, owner, primary_key=True, autoincrement=False),
        sa.Column("level", sa.Integer, primary_key=True),
        sa.Column("start", sa.BigInteger, primary_key=True),
        sa.Column("stop", sa.BigInteger, nullable=False),
        sa.Column("last_late", sa.BigInteger, nullable=False),
        sa.Column("points", sa.LargeBinary, nullable=False),
        sa.Column("checksum", sa.BigInteger, nullable=False),
    )
