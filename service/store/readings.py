"""A session's open periods, and the readings of its closed ones, by which a repeat or a correction is known."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select
from sqlalchemy.engine.interfaces import DBAPICursor

from livesysid.migrations.checksums import checksum
from livesysid.service.errors import DamagedError, StaleError
from livesysid.service.store import tables
from livesysid.service.store.dialects import Dialect
from livesysid.service.store.heads import Head


class Intake(NamedTuple):
    """Each request of readings rewrites it, under the head's revision."""

    session: int
    next_offset: int = 0
    """If the head's is another, rows have been posted since."""
    since: int = 0
    """The revision at which time last started afresh. Earlier readings no longer count."""
    opening: int = -1
    """The checksum of the readings that came with that break, by which their retry is known."""
    accepted: int = 0
    late: int = 0
    skipped: int = 0
    sampler: bytes = b""


class Closed(NamedTuple):
    """What one request closed of one slot, which is a fixed stretch of time."""

    session: int
    slot: int
    revision: int
    data: bytes


_intakes, _readings = tables.intakes, tables.readings


def _check_current(connection: Connection, head: Head) -> None:
    own = tables.heads.c.session == head.session
    if connection.scalar(select(tables.heads.c.revision).where(own)) != head.revision:
        raise StaleError


def intake(connection: Connection, head: Head) -> Intake:
    query = select(*_intakes.c[Intake._fields], _intakes.c.checksum).where(_intakes.c.session == head.session)
    row = connection.execute(query).first()
    _check_current(connection, head)
    if row is None:
        return Intake(head.session)
    if checksum(*(found := Intake(*row[:-1]))) != row.checksum:
        raise DamagedError("This session's open periods are damaged. Make a new session with it as the `source`.")
    return found


def closed(connection: Connection, head: Head, since: int, slots: Sequence[int]) -> list[bytes]:
    """Within a slot, they come oldest first."""
    c = _readings.c
    query = select(*c[Closed._fields], c.checksum).where(c.session == head.session, c.slot.in_(slots))
    rows = connection.execute(query.where(c.revision >= since).order_by(c.slot, c.revision)).all()
    _check_current(connection, head)
    if any(checksum(*row[:-1]) != row.checksum for row in rows):
        raise DamagedError("The readings that this session stored for those times are damaged.")
    return [row.data for row in rows]


def _inserting(table: str, fields: Sequence[str], dialect: Dialect) -> str:
    marks = ", ".join([dialect.placeholder] * (len(fields) + 1))
    return f"INSERT INTO {table} ({', '.join(fields)}, checksum) VALUES ({marks})"


def store(cursor: DBAPICursor, dialect: Dialect, intake: Intake, rows: Sequence[Closed], kept: range | None) -> None:
    """Within an append's transaction. The slots outside `kept` are dropped first."""
    changes = ", ".join(f"{name} = excluded.{name}" for name in (*Intake._fields[1:], "checksum"))
    upsert = f"{_inserting(_intakes.name, Intake._fields, dialect)} ON CONFLICT (session) DO UPDATE SET {changes}"
    cursor.execute(upsert, (*intake, checksum(*intake)))
    for side, slot in [] if kept is None else [("<", kept.start), (">=", kept.stop)]:
        condition = f"session = {dialect.placeholder} AND slot {side} {dialect.placeholder}"
        cursor.execute(f"DELETE FROM {_readings.name} WHERE {condition}", (intake.session, slot))
    if rows:
        cursor.executemany(_inserting(_readings.name, Closed._fields, dialect), [(*r, checksum(*r)) for r in rows])
