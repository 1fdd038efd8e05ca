"""The tables as the newest revision in `migrations/` leaves them."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

metadata = MetaData()
_KEY = BigInteger().with_variant(Integer(), "sqlite")


def _session() -> Column[int]:
    return Column("session", _KEY, ForeignKey("sessions.key", ondelete="CASCADE"), primary_key=True)


def _checksum(name: str = "checksum") -> Column[int]:
    return Column(name, BigInteger, nullable=False)


sessions = Table(
    "sessions",
    metadata,
    Column("key", _KEY, primary_key=True),
    Column("id", Text().with_variant(Text(collation="C"), "postgresql"), nullable=False, unique=True),
    Column("created", Double, nullable=False),
    Column("spec", Text, nullable=False),
    Column("networks", Text, nullable=False),
    _checksum("spec_checksum"),
    _checksum("networks_checksum"),
)

heads = Table(
    "session_heads",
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
    Column("last_late", BigInteger, nullable=False),
    Column("staged", Boolean, nullable=False),
    _checksum(),
    _checksum("tail_checksum"),
    Column("heard", Double, nullable=False),
)

blocks = Table(
    "blocks",
    metadata,
    _session(),
    Column("start", BigInteger, primary_key=True),
    Column("stop", BigInteger, nullable=False),
    Column("records", LargeBinary, nullable=False),
    Column("stamps", Text, nullable=False),
    _checksum(),
)

late_values = Table(
    "late_values",
    metadata,
    _session(),
    Column("number", BigInteger, primary_key=True),
    Column("next_offset", BigInteger, nullable=False),
    Column("learning", Boolean, nullable=False),
    Column("start", BigInteger, nullable=False),
    Column("stop", BigInteger, nullable=False),
    Column("cells", LargeBinary, nullable=False),
    Column("places", LargeBinary, nullable=False),
    _checksum(),
    Index("late_values_by_offset", "session", "start", "stop"),
    sqlite_with_rowid=False,
)

intakes = Table(
    "intakes",
    metadata,
    _session(),
    Column("next_offset", BigInteger, nullable=False),
    Column("since", BigInteger, nullable=False),
    Column("opening", BigInteger, nullable=False),
    Column("accepted", BigInteger, nullable=False),
    Column("late", BigInteger, nullable=False),
    Column("skipped", BigInteger, nullable=False),
    _checksum(),
    Column("sampler", LargeBinary, nullable=False),
)

readings = Table(
    "readings",
    metadata,
    _session(),
    Column("slot", BigInteger, primary_key=True),
    Column("revision", BigInteger, primary_key=True),
    _checksum(),
    Column("data", LargeBinary, nullable=False),
)

exclusions = Table(
    "exclusions",
    metadata,
    _session(),
    Column("id", BigInteger, primary_key=True),
    Column("lifted", Boolean, nullable=False),
    Column("description", Text, nullable=False),
    _checksum(),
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
    Column("last_late", BigInteger, nullable=False),
    Column("learning", Boolean, nullable=False),
    Column("idempotency_key", Text),
    _checksum(),
    Column("data", LargeBinary, nullable=False),
)

summaries = Table(
    "summaries",
    metadata,
    _session(),
    Column("level", Integer, primary_key=True),
    Column("start", BigInteger, primary_key=True),
    Column("stop", BigInteger, nullable=False),
    Column("last_late", BigInteger, nullable=False),
    Column("points", LargeBinary, nullable=False),
    _checksum(),
)

retrains = Table(
    "retrains",
    metadata,
    _session(),
    Column("idempotency_key", Text, primary_key=True),
    Column("revision", BigInteger, nullable=False),
    Column("result", Text, nullable=False),
    _checksum(),
)

running_retrains = Table(
    "running_retrains",
    metadata,
    _session(),
    Column("token", BigInteger, primary_key=True),
    Column("passes", Integer, nullable=False),
    Column("started", Double, nullable=False),
    Column("reported", Double, nullable=False),
    Column("progress", Double, nullable=False),
    Column("overtaken", Boolean, nullable=False),
    Column("stopped_by", Text),
)

health = Table(
    "health",
    metadata,
    _session(),
    Column("id", sessions.c.id.type, nullable=False, unique=True),
    Column("rank", Integer, nullable=False),
    Column("code", Integer, nullable=False),
    Column("check_at", Double),
    Column("document", Text, nullable=False),
    Index("health_by_rank", "rank", "id"),
    Index("health_by_check", "check_at"),
)

tallies = Table(
    "tallies",
    metadata,
    Column("number", _KEY, primary_key=True),
    Column("code", Integer, nullable=False),
    Column("sessions", BigInteger, nullable=False),
)

events = Table(
    "events",
    metadata,
    _session(),
    Column("number", BigInteger, primary_key=True),
    Column("document", Text, nullable=False),
    sqlite_with_rowid=False,
)

gains = Table(
    "gains",
    metadata,
    _session(),
    Column("number", BigInteger, primary_key=True),
    Column("output", Integer, nullable=False),
    Column("input", Integer, nullable=False),
    Column("integrating", Boolean, nullable=False),
    Column("document", Text, nullable=False),
    sqlite_with_rowid=False,
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("name", Text, primary_key=True),
    Column("digest", LargeBinary, nullable=False),
)
