"""Sessions' health, their events and their gains over time."""

import json
import time
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
LEARNING = 6


def _session() -> sa.Column[int]:
    owner = sa.ForeignKey("sessions.key", ondelete="CASCADE")
    return sa.Column("session", KEY, owner, primary_key=True, autoincrement=False)


def _log(name: str, *columns: sa.Column[Any]) -> None:
    number, document = (
        sa.Column("number", sa.BigInteger, primary_key=True),
        sa.Column("document", sa.Text, nullable=False),
    )
    op.create_table(name, _session(), number, *columns, document, sqlite_with_rowid=False)


def upgrade() -> None:
    op.add_column("session_heads", sa.Column("heard", sa.Double, nullable=False, server_default="0"))
    op.create_table(
        "health",
        _session(),
        sa.Column("id", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False, unique=True),
        sa.Column("rank", sa.Integer, nullable=False),
        sa.Column("code", sa.Integer, nullable=False),
        sa.Column("check_at", sa.Double),
        sa.Column("document", sa.Text, nullable=False),
    )
    op.create_index("health_by_rank", "health", ["rank", "id"])
    op.create_index("health_by_check", "health", ["check_at"])
    op.create_table(
        "tallies",
        sa.Column("number", KEY, primary_key=True),
        sa.Column("code", sa.Integer, nullable=False),
        sa.Column("sessions", sa.BigInteger, nullable=False),
    )
    _log("events")
    _log(
        "gains",
        sa.Column("output", sa.Integer, nullable=False),
        sa.Column("input", sa.Integer, nullable=False),
        sa.Column("integrating", sa.Boolean, nullable=False),
    )
    now = time.time()
    op.execute(
        sa.text(
            "INSERT INTO health (session, id, rank, code, check_at, document) "
            "SELECT key, id, :rank, 0, :now, :document FROM sessions JOIN session_heads ON session = key"
        ).bindparams(rank=LEARNING, now=now, document=json.dumps({"since": now}))
    )
    op.execute("INSERT INTO tallies (code, sessions) SELECT 0, count(*) FROM health WHERE id < '~'")
