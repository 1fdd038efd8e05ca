"""Deleting a session: at once for its users, and then row by row, so that no transaction holds up other sessions."""

import secrets
import time
from typing import Any

from sqlalchemy import Column, Connection, delete, func, select, update

from livesysid.service.store import heads, tables, watches
from livesysid.service.store.tables import sessions

GONE = "~"
"""Begins the id of a deleted session. It sorts after every id that users may give."""
PROVISIONAL = 86_400
"""Seconds after which a session that is still being made has been abandoned."""
STEP_BYTES = 2**20
STEP_ROWS = 200
_BULK: list[tuple[Column[int], Column[Any]]] = [
    (tables.snapshots.c.id, tables.snapshots.c.data),
    (tables.blocks.c.start, tables.blocks.c.records),
    (tables.summaries.c.start, tables.summaries.c.points),
    (tables.late_values.c.number, tables.late_values.c.cells),
    (tables.readings.c.slot, tables.readings.c.data),
    (tables.events.c.number, tables.events.c.document),
    (tables.gains.c.number, tables.gains.c.document),
]


def _due_at(seconds: float) -> str:
    return f"{GONE}{GONE}{seconds:012.0f}"


def provisional_id() -> str:
    """For a session that is being made. It counts as deleted, but is not swept for a while."""
    return f"{_due_at(time.time() + PROVISIONAL)}-{secrets.token_hex(8)}"


def remove(connection: Connection, id: str) -> None:
    """It checks nothing, so a damaged session can be deleted too."""
    key = connection.scalar(select(sessions.c.key).where(sessions.c.id == id))
    if key is None:
        raise heads.missing(id)
    heads.lock(connection, key)
    watches.count(connection, id, -1)
    for table in (tables.heads, tables.health, tables.running_retrains):
        connection.execute(delete(table).where(table.c.session == key))
    connection.execute(update(sessions).where(sessions.c.key == key).values(id=f"{GONE}{key}"))


def next_removed(connection: Connection) -> int | None:
    first = select(sessions.c.key).where(sessions.c.id > GONE, sessions.c.id < _due_at(time.time()))
    key: int | None = connection.scalar(first.order_by(sessions.c.id).limit(1))
    return key


def sweep(connection: Connection, key: int) -> None:
    """Deletes a little of a removed session, and at last the session itself."""
    for number, content in _BULK:
        own, last, size = number.table.c.session == key, None, 0
        rows = connection.execute(select(number, func.length(content)).where(own).order_by(number).limit(STEP_ROWS))
        for row in rows.all():
            if size < STEP_BYTES:
                last, size = row[0], size + row[1]
        if last is not None:
            connection.execute(delete(number.table).where(own, number <= last))
            return
    connection.execute(delete(sessions).where(sessions.c.key == key))
