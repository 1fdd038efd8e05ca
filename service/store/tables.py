"""The tables as the newest revision in `migrations/` leaves them."""

from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Integer, LargeBinary, MetaData, Table, Text

metadata = MetaData()
_KEY = BigInteger().with_variant(Integer(), "sqlite")


def _session() -> Column[int]:
    return Column("session", _KEY, ForeignKey("sessions.key", ondelete="CASCADE"), primary_key=True)


sessions = Table(
    "sessions",
    metadata,
    Column("key", _KEY, primary_key=True),
    Column("id", Text().with_variant(Text(collation="C"), "postgresql"), nullable=False, unique=True),
    Column("created", Double, nullable=False),
    Column("spec", Text, nullable=False),
    Column("networks", Text, nullable=False),
)

heads = Table(
    "heads",
    metadata,
    _session(),
    Column("revision", BigInteger, nullable=False),
    Column("epoch", BigInteger, nullable=False),
    Column("version", Integer, nullable=False),
    Column("first_offset", BigInteger, nullable=False),
    Column("next_offset", BigInteger, nullable=False),
    Column("learning", Boolean, nullable=False),
    Column("last_snapshot", BigInteger, nullable=False),
    Column("warning", Text),
    Column("records", LargeBinary, nullable=False),
    Column("stamps", Text, nullable=False),
)

blocks = Table(
    "blocks",
    metadata,
    _session(),
    Column("start", BigInteger, primary_key=True),
    Column("stop", BigInteger, nullable=False),
    Column("records", LargeBinary, nullable=False),
    Column("stamps", Text, nullable=False),
)

snapshots = Table(
    "snapshots",
    metadata,
    _session(),
    Column("id", BigInteger, primary_key=True),
    Column("epoch", BigInteger, nullable=False),
    Column("next_offset", BigInteger, nullable=False),
    Column("automatic", Boolean, nullable=False),
    Column("label", Text),
    Column("created", Double, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

retrains = Table(
    "retrains",
    metadata,
    _session(),
    Column("idempotency_key", Text, primary_key=True),
    Column("revision", BigInteger, nullable=False),
    Column("result", Text, nullable=False),
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("name", Text, primary_key=True),
    Column("digest", LargeBinary, nullable=False),
)
