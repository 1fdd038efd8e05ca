"""Noticing that a session's data has stopped, which no request can do. Every replica looks, and one write wins."""

import asyncio
import json
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Row, case, select, update

from livesysid.service.errors import DamagedError, NewerReleaseError, ServiceError, StaleError
from livesysid.service.live.backend import Backend
from livesysid.service.live.watching import PAUSES, Notes
from livesysid.service.store import fleet, heads, tables, watches
from livesysid.service.store.tables import health, sessions
from livesysid.service.store.watches import Held

PERIODS = 10
"""Sample periods that must also have passed."""
AT_ONCE = 100
LONGEST_SLEEP = 5
_DUE = (
    select(*heads.COLUMNS, health.c.document, sessions.c.spec)
    .join_from(health, tables.heads, health.c.session == tables.heads.c.session)
    .join(sessions, sessions.c.key == health.c.session)
    .where(watches.PUBLIC)
    .order_by(health.c.check_at)
    .limit(AT_ONCE)
)


def _due(connection: Connection, now: float) -> list[Row[Any]]:
    return list(connection.execute(_DUE.where(health.c.check_at <= now)))


def _silent_at(row: Row[Any], silence: float) -> float:
    watch, sample_time = watches.parse(row.document), 0
    with suppress(ValueError):  # A damaged spec.
        sample_time = json.loads(row.spec).get("sample_time") or 0
    return float((row.heard or watch.since) + max(silence, PERIODS * sample_time, PAUSES * watch.rhythm))


def _postpone(connection: Connection, times: dict[int, float]) -> None:
    waiting = update(health).where(health.c.session.in_(times), health.c.check_at.is_not(None))
    connection.execute(waiting.values(check_at=case(times, value=health.c.session)))


def _declare(connection: Connection, row: Row[Any], silence: float) -> None:
    """As a new revision, so it loses to data that has come meanwhile, and the next data finds out about it."""
    head = heads.claim(connection, heads.checked(row))
    if head.torn:
        raise DamagedError("Storing the head again would hide its damage.")
    notes = Notes(watches.parse(row.document), head.next_offset)
    last = datetime.fromtimestamp(head.heard or notes.watch.since, UTC)
    notes.find(Held(reason="silent", message=f"No data has come since {last:%Y-%m-%d %H:%M} UTC."))
    if report := notes.report(silence):
        watches.put(connection, heads.put(connection, head), report)


async def _look(backend: Backend) -> None:
    database, silence = backend.database, backend.settings.silence
    while rows := await database.look(_due, now := time.time()):
        later = {row.session: at for row in rows if (at := _silent_at(row, silence)) > now}
        for row in rows:
            try:
                if row.session not in later:
                    await database.write(_declare, row, silence)
            except (StaleError, DamagedError, NewerReleaseError):
                later[row.session] = now + silence
        if later:
            await database.write(_postpone, later)
    while await database.look(fleet.needs_folding):
        await database.write(fleet.fold)


async def keep_watch(backend: Backend) -> None:
    while True:
        await asyncio.sleep(min(backend.settings.silence / 10, LONGEST_SLEEP))
        with suppress(ServiceError, StaleError):
            await _look(backend)
