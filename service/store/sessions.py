"""Sessions' names and specs, which never change."""

import json
import logging
import secrets
import time
from typing import Any

from sqlalchemy import Connection, Row, bindparam, insert, select, update
from sqlalchemy.exc import IntegrityError

from livesysid.migrations.checksums import checksum
from livesysid.schema.problem import ProblemType
from livesysid.schema.sessions import Session, SessionPage, SessionSummary
from livesysid.schema.snapshot import VERSION
from livesysid.schema.spec import ResolvedSpec, Spec
from livesysid.service.errors import ConflictError, DamagedError, StaleError
from livesysid.service.store import heads, tables
from livesysid.service.store.heads import Head
from livesysid.service.store.tables import sessions

log = logging.getLogger(__name__)

_SPEC = list(sessions.c["key", "id", "created", "spec", "spec_checksum"])
_BY_ID = select(*heads.COLUMNS, *_SPEC).join_from(sessions, tables.heads).where(sessions.c.id == bindparam("id"))
_SUMMARIES = select(*_SPEC, *tables.heads.c["next_offset", "learning"]).join_from(sessions, tables.heads)


def _taken(id: str) -> ConflictError:
    return ConflictError(ProblemType.ID_TAKEN, f"The id {id!r} is taken.")


def create(connection: Connection, id: str, spec: ResolvedSpec, offset: int, learning: bool) -> Head:
    key = secrets.randbits(63)
    resolved = {"networks", "members"}
    parts = {"spec": spec.model_dump_json(exclude=resolved), "networks": spec.model_dump_json(include=resolved)}
    checksums = {f"{name}_checksum": checksum(key, text) for name, text in parts.items()}
    try:
        connection.execute(insert(sessions), {"key": key, "id": id, "created": time.time(), **parts, **checksums})
    except IntegrityError:
        raise _taken(id) from None
    return heads.create(connection, Head(key, 0, 0, VERSION, offset, offset, learning))


def check_free(connection: Connection, id: str) -> None:
    if connection.scalar(select(sessions.c.key).where(sessions.c.id == id)) is not None:
        raise _taken(id)


def publish(connection: Connection, provisional: str, id: str) -> Session:
    """Gives a session that was made out of sight its real id."""
    try:
        connection.execute(update(sessions).where(sessions.c.id == provisional).values(id=id))
    except IntegrityError:
        raise _taken(id) from None
    return describe(connection, id)


def _part(row: Row[Any], name: str) -> Any:
    text = getattr(row, name)
    if checksum(row.key, text) != getattr(row, f"{name}_checksum"):
        raise DamagedError("This session's spec is damaged. Restore the database from a backup, or delete the session.")
    return json.loads(text)


def _with_head(connection: Connection, id: str) -> tuple[Head, Row[Any]]:
    if (row := connection.execute(_BY_ID, {"id": id}).first()) is None:
        raise heads.missing(id)
    return heads.checked(row), row


def describe(connection: Connection, id: str) -> Session:
    head, row = _with_head(connection, id)
    state = {name: getattr(head, name) for name in ("first_offset", "next_offset", "learning", "warning")}
    return Session(**_part(row, "spec"), id=id, created=row.created, **state)


def head_and_spec(connection: Connection, id: str) -> tuple[Head, Spec]:
    head, row = _with_head(connection, id)
    return head, Spec(**_part(row, "spec"))


def resolved_spec(connection: Connection, head: Head) -> ResolvedSpec:
    if (row := connection.execute(select(sessions).where(sessions.c.key == head.session)).first()) is None:
        raise StaleError
    return ResolvedSpec(**_part(row, "spec"), **_part(row, "networks"))


def _summary(row: Row[Any]) -> SessionSummary:
    try:
        spec = _part(row, "spec")
    except DamagedError:
        # The other sessions are still listed, and so is this one, for whoever must find and delete it.
        log.error("A spec is damaged", extra={"session": row.id})
        spec = {"inputs": [], "outputs": [], "model": {"kind": "damaged"}}
    return SessionSummary(
        id=row.id,
        created=row.created,
        inputs=spec["inputs"],
        outputs=spec["outputs"],
        kind=spec["model"]["kind"],
        next_offset=row.next_offset,
        learning=row.learning,
    )


def page(connection: Connection, prefix: str, after: str, limit: int) -> SessionPage:
    # A tilde sorts after every character that an id may hold.
    wanted = _SUMMARIES.where(sessions.c.id > after, sessions.c.id >= prefix, sessions.c.id < prefix + "~")
    rows = connection.execute(wanted.order_by(sessions.c.id).limit(limit + 1)).all()
    summaries = [_summary(row) for row in rows[:limit]]
    return SessionPage(sessions=summaries, next=summaries[-1].id if len(rows) > limit else None)
