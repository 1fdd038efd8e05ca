"""A log of late values, checksums, and retrains in progress."""

import sqlalchemy as sa
from alembic import op

from livesysid.migrations.checksums import checksum

revision = "0002"
down_revision = "0001"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
HEAD = "session revision epoch version first_offset next_offset learning last_snapshot last_late staged warning"


def _session() -> sa.Column[int]:
    owner = sa.ForeignKey("sessions.key", ondelete="CASCADE")
    return sa.Column("session", KEY, owner, primary_key=True, autoincrement=False)


def _number(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger, nullable=False, server_default="0")


def _fill(name: str, key: str, rows_at_once: int, **covers: str) -> None:
    """Sets each checksum column from the columns that it covers."""
    connection, keys = op.get_bind(), key.split()
    table = sa.table(name, *map(sa.column, {*keys, *covers, *" ".join(covers.values()).split()}))
    order = [table.c[column] for column in keys]
    page = first = sa.select(table).order_by(*order).limit(rows_at_once)
    update = sa.update(table).where(*(table.c[column] == sa.bindparam(f"its_{column}") for column in keys))
    while rows := connection.execute(page).mappings().all():
        values = [
            {f"its_{column}": row[column] for column in keys}
            | {target: checksum(*(row[column] for column in covered.split())) for target, covered in covers.items()}
            for row in rows
        ]
        connection.execute(update, values)
        page = first.where(sa.tuple_(*order) > sa.tuple_(*(sa.literal(rows[-1][k], table.c[k].type) for k in keys)))


def upgrade() -> None:
    # A replica of the previous release would write without checksums, and recover without the late values. Under
    # the new name each of its queries fails, so it answers 503 and is not ready.
    op.rename_table("heads", "session_heads")
    for table, columns in {
        "sessions": "spec_checksum networks_checksum",
        "session_heads": "last_late checksum tail_checksum",
        "blocks": "checksum",
        "retrains": "checksum",
    }.items():
        for name in columns.split():
            op.add_column(table, _number(name))
    op.add_column("session_heads", sa.Column("staged", sa.Boolean, nullable=False, server_default=sa.false()))
    # To reach a column after the model, SQLite would have to read through the model.
    sqlite = op.get_bind().dialect.name == "sqlite"
    with op.batch_alter_table("snapshots", recreate="always" if sqlite else "never") as snapshots:
        for column in (
            _number("last_late"),
            sa.Column("learning", sa.Boolean, nullable=False, server_default=sa.true()),
            sa.Column("idempotency_key", sa.Text),
            _number("checksum"),
        ):
            snapshots.add_column(column, insert_before="data" if sqlite else None)

    _fill("sessions", "key", 100, spec_checksum="key spec", networks_checksum="key networks")
    _fill("session_heads", "session", 1000, checksum=HEAD, tail_checksum="records stamps")
    _fill("blocks", "session start", 500, checksum="session start stop records stamps")
    _fill("snapshots", "session id", 4, checksum="session id epoch next_offset last_late automatic data")
    _fill("retrains", "session idempotency_key", 1000, checksum="result")

    op.create_table(
        "late_values",
        _session(),
        sa.Column("number", sa.BigInteger, primary_key=True),
        sa.Column("next_offset", sa.BigInteger, nullable=False),
        sa.Column("learning", sa.Boolean, nullable=False),
        sa.Column("start", sa.BigInteger, nullable=False),
        sa.Column("stop", sa.BigInteger, nullable=False),
        sa.Column("cells", sa.LargeBinary, nullable=False),
        sa.Column("places", sa.LargeBinary, nullable=False),
        sa.Column("checksum", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("late_values_by_offset", "late_values", ["session", "start", "stop"])
    op.create_table(
        "running_retrains",
        _session(),
        sa.Column("token", sa.BigInteger, primary_key=True),
        sa.Column("passes", sa.Integer, nullable=False),
        sa.Column("started", sa.Double, nullable=False),
        sa.Column("reported", sa.Double, nullable=False),
        sa.Column("progress", sa.Double, nullable=False),
        sa.Column("overtaken", sa.Boolean, nullable=False),
        sa.Column("stopped_by", sa.Text),
    )
