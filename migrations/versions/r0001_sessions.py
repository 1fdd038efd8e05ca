"""Sessions, their samples and their snapshots."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _session() -> sa.Column[int]:
    owner = sa.ForeignKey("sessions.key", ondelete="CASCADE")
    return sa.Column("session", KEY, owner, primary_key=True, autoincrement=False)


def upgrade() -> None:
    op.create_table(
        "sessions",
        sa.Column("key", KEY, primary_key=True, autoincrement=False),
        sa.Column("id", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False, unique=True),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("spec", sa.Text, nullable=False),
        sa.Column("networks", sa.Text, nullable=False),
    )
    op.create_table(
        "heads",
        _session(),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("epoch", sa.BigInteger, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("first_offset", sa.BigInteger, nullable=False),
        sa.Column("next_offset", sa.BigInteger, nullable=False),
        sa.Column("learning", sa.Boolean, nullable=False),
        sa.Column("last_snapshot", sa.BigInteger, nullable=False),
        sa.Column("warning", sa.Text),
        sa.Column("records", sa.LargeBinary, nullable=False),
        sa.Column("stamps", sa.Text, nullable=False),
    )
    op.create_table(
        "blocks",
        _session(),
        sa.Column("start", sa.BigInteger, primary_key=True),
        sa.Column("stop", sa.BigInteger, nullable=False),
        sa.Column("records", sa.LargeBinary, nullable=False),
        sa.Column("stamps", sa.Text, nullable=False),
    )
    op.create_table(
        "snapshots",
        _session(),
        sa.Column("id", sa.BigInteger, primary_key=True),
        sa.Column("epoch", sa.BigInteger, nullable=False),
        sa.Column("next_offset", sa.BigInteger, nullable=False),
        sa.Column("automatic", sa.Boolean, nullable=False),
        sa.Column("label", sa.Text),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "retrains",
        _session(),
        sa.Column("idempotency_key", sa.Text, primary_key=True),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("result", sa.Text, nullable=False),
    )
    op.create_table(
        "api_keys",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("digest", sa.LargeBinary, nullable=False),
    )
    if op.get_bind().dialect.name == "postgresql":
        # Room for a head's next version on its own page spares the index on each append.
        op.execute("ALTER TABLE heads SET (fillfactor = 50)")
        # Measured floats hardly compress, and trying is slower than writing them.
        op.execute("ALTER TABLE blocks ALTER records SET STORAGE EXTERNAL")
        op.execute("ALTER TABLE snapshots ALTER data SET STORAGE EXTERNAL")
