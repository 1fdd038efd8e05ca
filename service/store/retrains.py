"""Retrains: those in progress, which any replica can show or stop, and the results by their `Idempotency-Key`."""

import secrets
import time
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from livesysid.migrations.checksums import checksum
from livesysid.schema import limits
from livesysid.schema.problem import ProblemType
from livesysid.schema.sessions import Retrained, RetrainList, RunningRetrain
from livesysid.service.errors import ConflictError, DamagedError, NotFoundError
from livesysid.service.store import heads
from livesysid.service.store.heads import Head
from livesysid.service.store.tables import retrains
from livesysid.service.store.tables import running_retrains as running

SILENT = 30
"""Seconds without a report after which a retrain is taken to have died with its process."""
FORGOTTEN = 86_400


class OvertakenError(Exception):
    """Another retrain has landed since this one took its copy."""


class Ticket(NamedTuple):
    session: int
    token: int

    @property
    def row(self) -> ColumnElement[bool]:
        return (running.c.session == self.session) & (running.c.token == self.token)


def find(connection: Connection, head: Head, key: str) -> Retrained | None:
    this = (retrains.c.session == head.session) & (retrains.c.idempotency_key == key)
    if (row := connection.execute(select(retrains.c.result, retrains.c.checksum).where(this)).first()) is None:
        return None
    if checksum(row.result) != row.checksum:
        raise DamagedError("The retrain with this key was done, but its stored result is damaged.")
    return Retrained.model_validate_json(row.result)


def remember(connection: Connection, head: Head, key: str, result: Retrained) -> None:
    row, text = {"session": head.session, "idempotency_key": key, "revision": head.revision}, result.model_dump_json()
    connection.execute(insert(retrains), dict(row, result=text, checksum=checksum(text)))
    own = retrains.c.session == head.session
    kept = select(retrains.c.revision).where(own).order_by(retrains.c.revision.desc()).limit(limits.IDEMPOTENCY_KEYS)
    connection.execute(delete(retrains).where(own, retrains.c.revision.not_in(kept.correlate(None))))


def announce(connection: Connection, id: str, passes: int) -> Ticket:
    ticket, now = Ticket(heads.get(connection, id).session, secrets.randbits(63)), time.time()
    connection.execute(delete(running).where(running.c.session == ticket.session, running.c.reported < now - FORGOTTEN))
    row = {"passes": passes, "started": now, "reported": now, "progress": 0, "overtaken": False}
    connection.execute(insert(running), ticket._asdict() | row)
    return ticket


def _check_wanted(connection: Connection, ticket: Ticket) -> bool:
    """Returns whether it has been overtaken."""
    state = select(running.c.stopped_by, running.c.overtaken).where(ticket.row).with_for_update()
    if (row := connection.execute(state).first()) is None:
        raise NotFoundError("The session was deleted.")
    if row.stopped_by:
        raise ConflictError(
            ProblemType.RETRAIN_STOPPED, f"The retrain was stopped by {row.stopped_by}, and has changed nothing."
        )
    return bool(row.overtaken)


def begin(connection: Connection, ticket: Ticket) -> None:
    """Comes just before the retrain takes its copy of the model."""
    _check_wanted(connection, ticket)
    connection.execute(update(running).where(ticket.row).values(overtaken=False))


def report(connection: Connection, ticket: Ticket, progress: float) -> None:
    """Raises if the retrain is no longer wanted."""
    _check_wanted(connection, ticket)
    connection.execute(update(running).where(ticket.row).values(progress=progress, reported=time.time()))


def land(connection: Connection, ticket: Ticket) -> None:
    """In the transaction that stores the model, so that a retrain which was stopped can never take effect."""
    if _check_wanted(connection, ticket):
        raise OvertakenError
    connection.execute(update(running).where(running.c.session == ticket.session).values(overtaken=True))


def withdraw(connection: Connection, ticket: Ticket) -> None:
    connection.execute(delete(running).where(ticket.row))


def stop_all(connection: Connection, head: Head, by: str) -> None:
    own = (running.c.session == head.session) & running.c.stopped_by.is_(None)
    connection.execute(update(running).where(own).values(stopped_by=by))


def listing(connection: Connection, id: str) -> RetrainList:
    alive = running.c.stopped_by.is_(None) & (running.c.reported > time.time() - SILENT)
    query = select(*(running.c[name] for name in RunningRetrain.model_fields)).order_by(running.c.started)
    rows = connection.execute(query.where(running.c.session == heads.get(connection, id).session, alive))
    return RetrainList(retrains=[RunningRetrain(**row._mapping) for row in rows])
