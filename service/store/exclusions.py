"""Stretches that are marked as bad. The samples stay as they were, and whatever learns them again lays these over."""

from sqlalchemy import Connection, func, insert, select, update

from livesysid.migrations.checksums import checksum
from livesysid.schema.exclusions import Exclusion, ExclusionList
from livesysid.service.errors import DamagedError
from livesysid.service.store import heads
from livesysid.service.store.heads import Head
from livesysid.service.store.tables import exclusions

_c = exclusions.c


def standing(connection: Connection, head: Head) -> list[Exclusion]:
    rows = connection.execute(select(exclusions).where(_c.session == head.session, ~_c.lifted).order_by(_c.id)).all()
    if any(checksum(row.description) != row.checksum for row in rows):
        raise DamagedError("This session's list of bad stretches is damaged.")
    return [Exclusion.model_validate_json(row.description) for row in rows]


def listing(connection: Connection, id: str) -> ExclusionList:
    return ExclusionList(exclusions=standing(connection, heads.get(connection, id)))


def next_id(connection: Connection, head: Head) -> int:
    return (connection.scalar(select(func.max(_c.id)).where(_c.session == head.session)) or 0) + 1


def add(connection: Connection, head: Head, new: Exclusion) -> None:
    text = new.model_dump_json()
    row = {"session": head.session, "id": new.id, "lifted": False, "description": text, "checksum": checksum(text)}
    connection.execute(insert(exclusions), row)


def lift(connection: Connection, head: Head, id: int) -> None:
    """The row stays, so that its id is never used again."""
    connection.execute(update(exclusions).where(_c.session == head.session, _c.id == id).values(lifted=True))
