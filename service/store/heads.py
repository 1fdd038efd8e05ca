"""The one row of a session that every write compares and swaps."""

from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select, update
from sqlalchemy.engine.interfaces import DBAPICursor

from livesysid.service.errors import NotFoundError, StaleError
from livesysid.service.store.database import Dialect
from livesysid.service.store.tables import heads, sessions


class Head(NamedTuple):
    session: int
    """The session's key. It is random, so an id that is created again shares nothing with its past."""
    revision: int
    """Counts writes."""
    epoch: int
    """Counts the changes that a replay of samples would miss: freezes, restores, retrains and late measurements."""
    version: int
    """Of the model's layout and arithmetic."""
    first_offset: int
    next_offset: int
    learning: bool
    last_snapshot: int
    warning: str | None
    records: bytes
    """With `stamps`, the tail: the newest samples, until there are enough of them to make a block."""
    stamps: str

    @property
    def tail_start(self) -> int:
        return self.next_offset - self.stamps.count("\n")


_BY_ID = select(heads).join(sessions).where(sessions.c.id == bindparam("id"))
_PUT = update(heads).where(heads.c.session == bindparam("key"))
_CLAIM = _PUT.where(heads.c.revision == bindparam("expected")).values(revision=heads.c.revision + 1)


def missing(id: str) -> NotFoundError:
    return NotFoundError(f"There is no session {id!r}.")


def get(connection: Connection, id: str) -> Head:
    if (row := connection.execute(_BY_ID, {"id": id}).first()) is None:
        raise missing(id)
    return Head(*row)


def is_current(cursor: DBAPICursor, dialect: Dialect, head: Head) -> bool:
    cursor.execute(f"SELECT revision FROM heads WHERE session = {dialect.placeholder}", [head.session])
    return list(cursor.fetchall()) == [(head.revision,)]


def first_offset(connection: Connection, head: Head) -> int | None:
    """As it is now, or None if the session is gone."""
    return connection.execute(select(heads.c.first_offset).where(heads.c.session == head.session)).scalar()


def claim(connection: Connection, head: Head) -> Head:
    """Compares and swaps the revision. It opens every change, and locks the session until the commit."""
    if not connection.execute(_CLAIM, {"key": head.session, "expected": head.revision}).rowcount:
        raise StaleError
    return head._replace(revision=head.revision + 1)


def put(connection: Connection, head: Head) -> Head:
    values = head._asdict()
    connection.execute(_PUT, {"key": values.pop("session"), **values})
    return head
