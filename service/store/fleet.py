"""Reading sessions' health, events and gains, and counting sessions, with no model loaded."""

from collections import Counter
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select

from livesysid.schema.health import Counts, Event, EventPage, GainPoint, Gains, PathGains, SessionHealth
from livesysid.schema.spec import Spec
from livesysid.service.errors import StaleError
from livesysid.service.store import heads, tables, watches
from livesysid.service.store.heads import Head
from livesysid.service.store.tables import events, gains, health, tallies

FOLDED, FOLDED_AT_ONCE = 200, 5_000
"""Rows of tallies that are worth adding up, and that one transaction does."""
HEALTH = select(health.c.rank, health.c.document, tables.heads.c.heard).join_from(
    health, tables.heads, health.c.session == tables.heads.c.session
)


def health_in(row: Any) -> dict[str, Any]:
    """The fields of a `SessionHealth`, from a row with the columns of `HEALTH`."""
    return {"health": watches.parse(row.document).health(), "last_data": row.heard or None}


def health_of(connection: Connection, id: str) -> SessionHealth:
    if (row := connection.execute(HEALTH.where(health.c.id == id)).first()) is None:
        raise heads.missing(id)
    return SessionHealth(**health_in(row))


def tally(connection: Connection) -> dict[int, int]:
    """Sessions by their watch's code."""
    rows = connection.execute(select(tallies.c.code, func.sum(tallies.c.sessions)).group_by(tallies.c.code))
    return {code: int(sessions) for code, sessions in rows}


def counts(tallied: dict[int, int]) -> Counts:
    states = dict.fromkeys(Counts.model_fields, 0)
    for code, sessions in tallied.items():
        states[watches.state_of(code)] += sessions
    return Counts(**states)


def needs_folding(connection: Connection) -> bool:
    return connection.scalar(select(tallies.c.number).offset(FOLDED).limit(1)) is not None


def fold(connection: Connection) -> None:
    """Puts one row for each code in place of many. Writers only add rows, so no session waits for another's count."""
    rows, sums = connection.execute(select(tallies).limit(FOLDED_AT_ONCE)).all(), Counter[int]()
    if connection.execute(delete(tallies).where(tallies.c.number.in_([r.number for r in rows]))).rowcount != len(rows):
        raise StaleError
    for row in rows:
        sums[row.code] += row.sessions
    if left := [{"code": code, "sessions": sessions} for code, sessions in sums.items() if sessions]:
        connection.execute(insert(tallies), left)


def event_page(connection: Connection, id: str, after: int | None, limit: int, newest_first: bool) -> EventPage:
    number = events.c.number
    query = select(events.c.document).where(events.c.session == heads.get(connection, id).session)
    if after is not None:
        query = query.where(number < after if newest_first else number > after)
    documents = connection.scalars(query.order_by(number.desc() if newest_first else number).limit(limit + 1)).all()
    found = [Event.model_validate_json(document) for document in documents[:limit]]
    return EventPage(events=found, next=found[-1].id if len(documents) > limit else None)


def gains_of(connection: Connection, head: Head, spec: Spec, input: str | None, output: str | None) -> Gains:
    query, paths = select(gains).where(gains.c.session == head.session), dict[tuple[int, int], PathGains]()
    if input is not None:
        query = query.where(gains.c.input == spec.inputs.index(input))
    if output is not None:
        query = query.where(gains.c.output == spec.outputs.index(output))
    for row in connection.execute(query.order_by(gains.c.number.desc())):
        if (path := paths.get((row.output, row.input))) is None:
            names = {"input": spec.inputs[row.input], "output": spec.outputs[row.output]}
            path = paths[row.output, row.input] = PathGains(**names, integrating=row.integrating, points=[])
        # A gain and a slope have different units, so only those of the latest kind are comparable.
        if row.integrating == path.integrating:
            path.points.append(GainPoint.model_validate_json(row.document))
    for path in paths.values():
        path.points.reverse()
    return Gains(paths=[paths[key] for key in sorted(paths)])
