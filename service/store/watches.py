"""What is stored of a session's health. It is written only together with a new revision of the session's head."""

import logging
from collections.abc import Sequence
from typing import NamedTuple, get_args

from pydantic import BaseModel, ValidationError
from sqlalchemy import Connection, insert, literal, select, update
from sqlalchemy.engine.interfaces import DBAPICursor

from livesysid.schema.health import Event, Finding, GainPoint, Health, Reason, State
from livesysid.service.errors import StaleError
from livesysid.service.store import tables
from livesysid.service.store.heads import Head

log = logging.getLogger(__name__)

REASONS: tuple[Reason, ...] = get_args(Reason)
LEARNING, OK = len(REASONS), len(REASONS) + 1
"""Ranks. Each lower one is a reason's."""
SHOWN = 3
"""Findings of one reason that a reply holds."""
EVENTS = 10_000
"""A session keeps this many."""
PUBLIC = tables.health.c.id < "~"


class Held(Finding):
    """A finding that lasts until this offset or time, if it has one, and else until it is no longer so."""

    until_offset: int | None = None
    until_time: float | None = None


class Watch(BaseModel, frozen=True):
    since: float
    ready: bool = False
    findings: list[Held] = []
    stretches: dict[str, list[int]] = {}
    """By output and input: where the next stretch for a gain starts, on the process model's clock."""
    pause: float = 0
    paused_at: float = 0
    """The latest long pause between two requests with data, and when it ended."""
    rhythm: float = 0
    """The shorter of two such pauses in a row, which a sender that works in batches is expected to make again."""

    @property
    def reasons(self) -> list[Reason]:
        return [reason for reason in REASONS if any(finding.reason == reason for finding in self.findings)]

    @property
    def code(self) -> int:
        """A bit for each reason, and one for being ready."""
        return sum(1 << REASONS.index(reason) for reason in self.reasons) | self.ready << len(REASONS)

    @property
    def state(self) -> State:
        return state_of(self.code)

    def health(self) -> Health:
        reasons, fields = self.reasons, Finding.model_fields
        shown = [f for reason in reasons for f in [f for f in self.findings if f.reason == reason][:SHOWN]]
        findings = [Finding(**{name: getattr(finding, name) for name in fields}) for finding in shown]
        return Health(state=self.state, reasons=reasons, since=self.since, findings=findings)


def reasons_of(code: int) -> list[Reason]:
    return [reason for bit, reason in enumerate(REASONS) if code >> bit & 1]


def rank_of(code: int) -> int:
    return min(map(REASONS.index, reasons_of(code)), default=OK if code else LEARNING)


def state_of(code: int) -> State:
    return "attention" if reasons_of(code) else "ok" if code else "learning"


class Gain(NamedTuple):
    output: int
    input: int
    integrating: bool
    point: GainPoint


class Report(NamedTuple):
    watch: Watch
    check_at: float | None
    """When to look whether the session has fallen silent. None while it is."""
    events: Sequence[Event] = ()
    """They get their ids as they are stored."""
    gains: Sequence[Gain] = ()


def parse(document: str) -> Watch:
    try:
        return Watch.model_validate_json(document)
    except ValidationError:
        # The samples are worth more than their watch, so the session carries on with a new one.
        log.error("A session's health is damaged")
        return Watch(since=0)


def get(connection: Connection, head: Head) -> Watch:
    document = connection.scalar(select(tables.health.c.document).where(tables.health.c.session == head.session))
    if document is None:
        raise StaleError
    return parse(document)


def create(connection: Connection, key: int, id: str, now: float) -> None:
    row = {"session": key, "id": id, "rank": LEARNING, "code": 0, "check_at": now}
    connection.execute(insert(tables.health), row | {"document": Watch(since=now).model_dump_json()})
    count(connection, id, 1)


def count(connection: Connection, id: str, sessions: int) -> None:
    """Adds a session to the tallies, or takes it out. One that is still being made is in none."""
    own = select(tables.health.c.code, literal(sessions)).where(tables.health.c.id == id, PUBLIC)
    connection.execute(insert(tables.tallies).from_select(["code", "sessions"], own))


def publish(connection: Connection, provisional: str, id: str) -> None:
    connection.execute(update(tables.health).where(tables.health.c.id == provisional).values(id=id))
    count(connection, id, 1)


def _last(cursor: DBAPICursor, p: str, table: str, key: int) -> int:
    cursor.execute(f"SELECT coalesce(max(number), 0) FROM {table} WHERE session = {p}", [key])
    return int(cursor.fetchall()[0][0])


def put_directly(cursor: DBAPICursor, p: str, key: int, report: Report) -> None:
    """On the driver's cursor, as an append is, with its placeholder `p`. The transaction must hold the head."""
    code = report.watch.code
    cursor.execute(f"SELECT code FROM health WHERE session = {p} AND code <> {p} AND id < '~'", [key, code])
    for (former,) in cursor.fetchall():
        cursor.execute(f"INSERT INTO tallies (code, sessions) VALUES ({p}, -1), ({p}, 1)", [former, code])
    cursor.execute(
        f"UPDATE health SET rank = {p}, code = {p}, check_at = {p}, document = {p} WHERE session = {p}",
        [rank_of(code), code, report.check_at, report.watch.model_dump_json(exclude_defaults=True), key],
    )
    if report.events:
        numbered = enumerate(report.events[-EVENTS:], _last(cursor, p, "events", key) + 1)
        rows = [(key, n, event.model_copy(update={"id": n}).model_dump_json()) for n, event in numbered]
        cursor.executemany(f"INSERT INTO events (session, number, document) VALUES ({p}, {p}, {p})", rows)
        cursor.execute(f"DELETE FROM events WHERE session = {p} AND number <= {p}", [key, rows[-1][1] - EVENTS])
    if report.gains:
        gains = enumerate(report.gains, _last(cursor, p, "gains", key) + 1)
        cursor.executemany(
            f"INSERT INTO gains (session, number, output, input, integrating, document) VALUES ({', '.join([p] * 6)})",
            [(key, n, gain.output, gain.input, gain.integrating, gain.point.model_dump_json()) for n, gain in gains],
        )


def put(connection: Connection, head: Head, report: Report) -> None:
    placeholder = "?" if connection.dialect.paramstyle == "qmark" else "%s"
    put_directly(connection.connection.cursor(), placeholder, head.session, report)
