"""Stored models: those that users save, and the automatic ones that recovery starts from."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select

from livesysid.schema import limits
from livesysid.schema.sessions import SnapshotInfo
from livesysid.service.errors import ConflictError, NotFoundError
from livesysid.service.store import heads, samples
from livesysid.service.store.heads import Head
from livesysid.service.store.tables import snapshots

_INFO = select(*(snapshots.c[name] for name in SnapshotInfo.model_fields))


class Stored(NamedTuple):
    id: int
    epoch: int
    next_offset: int
    automatic: bool
    data: bytes


_STORED = select(*(snapshots.c[name] for name in Stored._fields))


def _of(head: Head) -> ColumnElement[bool]:
    return snapshots.c.session == head.session


def _add(connection: Connection, head: Head, data: bytes, label: str | None, automatic: bool) -> Head:
    head = head._replace(last_snapshot=head.last_snapshot + 1)
    row = {"session": head.session, "id": head.last_snapshot, "epoch": head.epoch, "next_offset": head.next_offset}
    connection.execute(insert(snapshots), dict(row, automatic=automatic, label=label, created=time.time(), data=data))
    return head


def save(connection: Connection, head: Head, data: bytes, label: str | None) -> Head:
    saved = connection.execute(select(func.count()).where(_of(head), ~snapshots.c.automatic)).scalar_one()
    if saved >= limits.SNAPSHOTS:
        raise ConflictError(f"A session keeps at most {limits.SNAPSHOTS} saved snapshots. Delete one first.")
    return _add(connection, head, data, label, automatic=False)


def newest(connection: Connection, head: Head) -> SnapshotInfo:
    row = connection.execute(_INFO.where(_of(head), snapshots.c.id == head.last_snapshot)).one()
    return SnapshotInfo(**row._mapping)


def checkpoint(connection: Connection, head: Head, data: bytes, retention: int | None, copies: int = 1) -> Head:
    """Adds an automatic snapshot, keeps one earlier one to fall back on, and applies the retention."""
    automatic = _of(head) & snapshots.c.automatic
    latest = select(snapshots.c.id, snapshots.c.next_offset).where(automatic).order_by(snapshots.c.id.desc()).limit(1)
    if earlier := connection.execute(latest).first():
        connection.execute(delete(snapshots).where(automatic, snapshots.c.id < earlier.id))
        if retention is not None:
            head = samples.prune(connection, head, min(earlier.next_offset, head.next_offset - retention))
    for _ in range(copies):
        head = _add(connection, head, data, None, automatic=True)
    return head


def open_epoch(connection: Connection, head: Head, data: bytes, retention: int | None) -> Head:
    """Stores the result of a change twice, because no earlier snapshot and no replay could stand in for it."""
    return checkpoint(connection, head._replace(epoch=head.epoch + 1), data, retention, copies=2)


def get(connection: Connection, head: Head, id: int) -> Stored:
    if (row := connection.execute(_STORED.where(_of(head), snapshots.c.id == id)).first()) is None:
        raise NotFoundError(f"There is no snapshot {id}.")
    return Stored(*row)


def newest_first(connection: Connection, head: Head) -> Iterator[Stored]:
    ids = connection.scalars(select(snapshots.c.id).where(_of(head)).order_by(snapshots.c.id.desc())).all()
    return (get(connection, head, id) for id in ids)


def listing(connection: Connection, id: str) -> list[SnapshotInfo]:
    rows = connection.execute(_INFO.where(_of(heads.get(connection, id))).order_by(snapshots.c.id))
    return [SnapshotInfo(**row._mapping) for row in rows]


def remove(connection: Connection, head: Head, id: int) -> Head:
    if get(connection, head, id).automatic:
        raise ConflictError(f"Snapshot {id} is automatic. Recovery needs it, and a newer one will replace it.")
    connection.execute(delete(snapshots).where(_of(head), snapshots.c.id == id))
    return head
