"""Sessions' names and specs, which never change."""

import json
import secrets
import time

from sqlalchemy import Connection, bindparam, delete, insert, select
from sqlalchemy.exc import IntegrityError

from livesysid.schema.sessions import Session, SessionPage, SessionSummary
from livesysid.schema.snapshot import VERSION
from livesysid.schema.spec import ResolvedSpec, Spec
from livesysid.service.errors import ConflictError, UnavailableError
from livesysid.service.store import heads, tables
from livesysid.service.store.heads import Head
from livesysid.service.store.tables import sessions

_head = tables.heads.c
_WITH_HEAD = select(
    *sessions.c["id", "created", "spec"], *_head["version", "first_offset", "next_offset", "learning", "warning"]
).join_from(sessions, tables.heads)
_BY_ID = _WITH_HEAD.where(sessions.c.id == bindparam("id"))


def check_version(version: int) -> None:
    if version > VERSION:
        raise UnavailableError(
            f"A newer release has taken this session to version {version}, and this one knows only {VERSION}."
        )


def create(connection: Connection, id: str, spec: ResolvedSpec, offset: int, learning: bool) -> Head:
    key = secrets.randbits(63)
    parts = {"spec": spec.model_dump_json(exclude={"networks"}), "networks": spec.model_dump_json(include={"networks"})}
    try:
        connection.execute(insert(sessions), {"key": key, "id": id, "created": time.time(), **parts})
    except IntegrityError:
        raise ConflictError(f"The id {id!r} is taken.") from None
    head = Head(key, 0, 0, VERSION, offset, offset, learning, last_snapshot=0, warning=None, records=b"", stamps="")
    connection.execute(insert(tables.heads), head._asdict())
    return head


def describe(connection: Connection, id: str) -> Session:
    if (row := connection.execute(_BY_ID, {"id": id}).first()) is None:
        raise heads.missing(id)
    fields = dict(row._mapping)
    check_version(fields.pop("version"))
    spec = json.loads(fields.pop("spec"))
    return Session(**spec, **fields)


def head_and_spec(connection: Connection, id: str) -> tuple[Head, Spec]:
    head = heads.get(connection, id)
    check_version(head.version)
    text = connection.execute(select(sessions.c.spec).where(sessions.c.key == head.session)).scalar_one()
    return head, Spec.model_validate_json(text)


def resolved_spec(connection: Connection, head: Head) -> ResolvedSpec:
    row = connection.execute(select(*sessions.c["spec", "networks"]).where(sessions.c.key == head.session)).one()
    return ResolvedSpec(**json.loads(row.spec), **json.loads(row.networks))


def page(connection: Connection, prefix: str, after: str, limit: int) -> SessionPage:
    # A tilde sorts after every character that an id may hold.
    wanted = _WITH_HEAD.where(sessions.c.id > after, sessions.c.id >= prefix, sessions.c.id < prefix + "~")
    rows = connection.execute(wanted.order_by(sessions.c.id).limit(limit + 1)).all()
    summaries = []
    for row in rows[:limit]:
        spec = json.loads(row.spec)
        summaries.append(
            SessionSummary(
                id=row.id,
                created=row.created,
                inputs=spec["inputs"],
                outputs=spec["outputs"],
                kind=spec["model"]["kind"],
                next_offset=row.next_offset,
                learning=row.learning,
            )
        )
    return SessionPage(sessions=summaries, next=summaries[-1].id if len(rows) > limit else None)


def remove(connection: Connection, id: str) -> None:
    # The head goes first, as in every write, so that an append and a removal cannot deadlock.
    key = heads.get(connection, id).session
    connection.execute(delete(tables.heads).where(_head.session == key))
    connection.execute(delete(sessions).where(sessions.c.key == key))
