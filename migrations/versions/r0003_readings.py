"""Readings, and stretches that are marked as bad."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _session() -> sa.Column[int]:
    owner = sa.ForeignKey("sessions.key", ondelete="CASCADE")
    return sa.Column("session", KEY, owner, primary_key=True, autoincrement=False)


def _numbers(names: str, primary_key: bool = False) -> list[sa.Column[int]]:
    return [sa.Column(name, sa.BigInteger, nullable=False, primary_key=primary_key) for name in names.split()]


def upgrade() -> None:
    op.create_table(
        "intakes",
        _session(),
        *_numbers("next_offset since opening accepted late skipped checksum"),
        sa.Column("sampler", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "readings",
        _session(),
        *_numbers("slot revision", primary_key=True),
        *_numbers("checksum"),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "exclusions",
        _session(),
        *_numbers("id", primary_key=True),
        sa.Column("lifted", sa.Boolean, nullable=False),
        sa.Column("description", sa.Text, nullable=False),
        *_numbers("checksum"),
    )
