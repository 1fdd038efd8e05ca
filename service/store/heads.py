"""The one row of a session that every write compares and swaps."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, insert, select, update
from sqlalchemy.engine.interfaces import DBAPICursor

from livesysid.migrations.checksums import checksum
from livesysid.schema.snapshot import VERSION
from livesysid.service.errors import DamagedError, NewerReleaseError, NotFoundError, StaleError
from livesysid.service.store.dialects import Dialect
from livesysid.service.store.tables import heads, sessions


class Head(NamedTuple):
    session: int
    """The session's key. It is random, so an id that is created again shares nothing with its past."""
    revision: int
    """Counts writes."""
    epoch: int
    """Counts the changes that a replay of the logs would miss: freezes, restores and retrains."""
    version: int
    """Of the model's layout and arithmetic."""
    first_offset: int
    next_offset: int
    learning: bool
    last_snapshot: int = 0
    last_late: int = 0
    """The number of the newest entry in the log of late values."""
    staged: bool = False
    """Blocks may lie past the tail's start, from a large append that is under way or was never completed."""
    warning: str | None = None
    records: bytes = b""
    """With `stamps`, the tail: the newest samples, until there are enough of them to make a block."""
    stamps: str = ""
    heard: float = 0.0
    """When data last came, on the service's clock, or 0."""
    torn: bool = False
    """The tail failed its checksum when it was read. The rest is sound, so older samples can still be reached."""

    @property
    def tail_start(self) -> int:
        return self.next_offset - self.stamps.count("\n")

    def checksums(self) -> tuple[int, int]:
        """Of the fields before the tail, and of the tail."""
        fields: tuple[Any, ...] = self[:_TAIL]
        return checksum(*fields), checksum(self.records, self.stamps)


_TAIL = Head._fields.index("records")
_STORED = (*Head._fields[:-1], "checksum", "tail_checksum")
COLUMNS = [heads.c[name] for name in _STORED]
_BY_ID = select(*COLUMNS).join(sessions).where(sessions.c.id == bindparam("id"))
_own = heads.c.session == bindparam("key")
_PUT = update(heads).where(_own)
_LOCK = select(heads.c.revision).where(_own).with_for_update(nowait=True, key_share=True)
_KEPT = select(heads.c.first_offset, heads.c.last_snapshot).where(_own)


def missing(id: str) -> NotFoundError:
    return NotFoundError(f"There is no session {id!r}.")


def checked(row: Row[Any]) -> Head:
    """From a row that begins with `COLUMNS`."""
    *fields, own_checksum, tail_checksum = row[: len(_STORED)]
    head = Head(*fields)
    own, tail = head.checksums()
    if own != own_checksum:
        raise DamagedError("This session's record is damaged. Restore the database from a backup, or delete it.")
    if head.version > VERSION:
        raise NewerReleaseError(
            f"A newer release has taken this session to version {head.version}, and this one knows only {VERSION}."
        )
    return head if tail == tail_checksum else head._replace(torn=True)


def get(connection: Connection, id: str) -> Head:
    if (row := connection.execute(_BY_ID, {"id": id}).first()) is None:
        raise missing(id)
    return checked(row)


def get_by_key(connection: Connection, key: int) -> Head | None:
    row = connection.execute(select(*COLUMNS).where(_own), {"key": key}).first()
    return None if row is None else checked(row)


def is_current(cursor: DBAPICursor, dialect: Dialect, head: Head) -> bool:
    cursor.execute(f"SELECT revision FROM {heads.name} WHERE session = {dialect.placeholder}", [head.session])
    return list(cursor.fetchall()) == [(head.revision,)]


def check_unpruned(connection: Connection, head: Head, snapshots: bool = False) -> None:
    """The logs only grow, so a head that has fallen behind can be read from until something of it is dropped."""
    now = connection.execute(_KEPT, {"key": head.session}).first()
    if now is None or now.first_offset != head.first_offset or (snapshots and now.last_snapshot != head.last_snapshot):
        raise StaleError


def lock(connection: Connection, key: int) -> int | None:
    """Holds the session until the commit, and returns its revision. It never waits for another holder."""
    revision: int | None = connection.scalar(_LOCK, {"key": key})
    return revision


def claim(connection: Connection, head: Head) -> Head:
    """Opens every change, unless the head is stale. Returns it at the next revision, for `put`."""
    if lock(connection, head.session) != head.revision:
        raise StaleError
    return head._replace(revision=head.revision + 1)


def _row(head: Head) -> dict[str, Any]:
    return dict(zip(_STORED, (*head[:-1], *head.checksums()), strict=True))


def create(connection: Connection, head: Head) -> Head:
    connection.execute(insert(heads), _row(head))
    return head


def put(connection: Connection, head: Head) -> Head:
    values = _row(head)
    connection.execute(_PUT, {"key": values.pop("session"), **values})
    return head
