"""Stored models: those that users save, and the automatic ones that recovery starts from."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, delete, func, insert, select

from livesysid.migrations.checksums import checksum
from livesysid.schema import limits
from livesysid.schema.problem import ProblemType
from livesysid.schema.sessions import SnapshotInfo
from livesysid.service.errors import ConflictError, NotFoundError
from livesysid.service.store import heads, samples
from livesysid.service.store.heads import Head
from livesysid.service.store.tables import snapshots

SPANS = (3600, 86_400, 7 * 86_400)
"""The first automatic snapshot of an hour, a day and a week stays while that is one of the latest two to have any."""


class Stored(NamedTuple):
    session: int
    id: int
    epoch: int
    next_offset: int
    last_late: int
    automatic: bool
    data: bytes
    created: float
    checksum: int

    @property
    def due_checksum(self) -> int:
        return checksum(self.session, self.id, self.epoch, self.next_offset, self.last_late, self.automatic, self.data)


_c = snapshots.c
_INFO = select(*(_c[name] for name in SnapshotInfo.model_fields))
_STORED = select(*(_c[name] for name in Stored._fields))
_AUTOMATIC = select(*_c["id", "epoch", "next_offset", "last_late", "learning", "created"]).where(_c.automatic)


def _of(head: Head) -> ColumnElement[bool]:
    return _c.session == head.session


def _add(connection: Connection, head: Head, data: bytes, automatic: bool, **more: str | None) -> Head:
    id = head.last_snapshot + 1
    new = Stored(head.session, id, head.epoch, head.next_offset, head.last_late, automatic, data, time.time(), 0)
    connection.execute(
        insert(snapshots), dict(new._asdict(), checksum=new.due_checksum, learning=head.learning, **more)
    )
    return head._replace(last_snapshot=id)


def save(connection: Connection, head: Head, data: bytes, label: str | None, key: str | None) -> Head:
    if connection.execute(select(func.count()).where(_of(head), ~_c.automatic)).scalar_one() >= limits.SNAPSHOTS:
        raise ConflictError(
            ProblemType.TOO_MANY_SNAPSHOTS,
            f"A session keeps at most {limits.SNAPSHOTS} saved snapshots. Delete one first.",
        )
    return _add(connection, head, data, automatic=False, label=label, idempotency_key=key)


def saved_with(connection: Connection, head: Head, key: str) -> SnapshotInfo | None:
    row = connection.execute(_INFO.where(_of(head), _c.idempotency_key == key)).first()
    return None if row is None else SnapshotInfo(**row._mapping)


def info(connection: Connection, head: Head, id: int) -> SnapshotInfo:
    if (row := connection.execute(_INFO.where(_of(head), _c.id == id)).first()) is None:
        raise NotFoundError(f"There is no snapshot {id}.")
    return SnapshotInfo(**row._mapping)


def _worth_keeping(automatic: Sequence[Row[Any]]) -> set[int]:
    """Two for recovery, and a few to go back to after bad data. They come oldest first."""
    # A change is stored twice, and a frozen model stays as it is: neither may push out an earlier model.
    models = list({(row.epoch, row.next_offset, row.last_late): row for row in automatic if row.learning}.values())
    kept = [*automatic[-2:], *models[-2:]]
    for span in SPANS:
        firsts = {row.created // span: row for row in reversed(models)}
        kept += list(firsts.values())[:2]
    return {row.id for row in kept}


def checkpoint(connection: Connection, head: Head, data: bytes, retention: int | None, copies: int = 1) -> Head:
    """Adds an automatic snapshot, thins out the earlier ones, and applies the retention."""
    for _ in range(copies):
        head = _add(connection, head, data, automatic=True)
    automatic = connection.execute(_AUTOMATIC.where(_of(head)).order_by(_c.id)).all()
    if spare := {row.id for row in automatic} - _worth_keeping(automatic):
        connection.execute(delete(snapshots).where(_of(head), _c.id.in_(spare)))
    if retention is not None and (earlier := automatic[:-copies]):
        # The snapshot before this one must still have the samples to carry on from.
        head = samples.prune(connection, head, min(earlier[-1].next_offset, head.next_offset - retention))
    return head


def open_epoch(connection: Connection, head: Head, data: bytes, retention: int | None) -> Head:
    """Stores the result of a change twice, because no earlier snapshot and no replay could stand in for it."""
    return checkpoint(connection, head._replace(epoch=head.epoch + 1), data, retention, copies=2)


def get(connection: Connection, head: Head, id: int) -> Stored:
    if (row := connection.execute(_STORED.where(_of(head), _c.id == id)).first()) is None:
        raise NotFoundError(f"There is no snapshot {id}.")
    return Stored(*row)


def start_before(connection: Connection, head: Head, id: int) -> Stored | None:
    """The newest snapshot before an id that the stored samples carry on from."""
    heads.check_unpruned(connection, head, snapshots=True)
    usable = _STORED.where(_of(head), _c.id < id, _c.next_offset >= head.first_offset)
    row = connection.execute(usable.order_by(_c.id.desc()).limit(1)).first()
    return None if row is None else Stored(*row)


def oldest_until(connection: Connection, head: Head, offset: int) -> Stored | None:
    """The oldest snapshot that the stored samples carry on from, if it had not come past an offset."""
    usable = _STORED.where(_of(head), _c.next_offset.between(head.first_offset, offset))
    row = connection.execute(usable.order_by(_c.id).limit(1)).first()
    return None if row is None else Stored(*row)


def listing(connection: Connection, id: str) -> list[SnapshotInfo]:
    rows = connection.execute(_INFO.where(_of(heads.get(connection, id))).order_by(_c.id))
    return [SnapshotInfo(**row._mapping) for row in rows]


def remove(connection: Connection, head: Head, id: int) -> Head:
    if info(connection, head, id).automatic:
        raise ConflictError(
            ProblemType.AUTOMATIC_SNAPSHOT,
            f"Snapshot {id} is automatic. Recovery needs it, and a newer one will replace it.",
        )
    connection.execute(delete(snapshots).where(_of(head), _c.id == id))
    return head
