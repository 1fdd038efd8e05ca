"""Tiles of a session's summary. They are a cache: one that is missing, damaged or outdated is made again."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, select
from sqlalchemy.dialects import postgresql, sqlite

from livesysid.migrations.checksums import checksum
from livesysid.service.store import heads
from livesysid.service.store.heads import Head
from livesysid.service.store.tables import late_values, summaries


class Tile(NamedTuple):
    session: int
    level: int
    start: int
    stop: int
    last_late: int
    """It holds the late values up to this entry."""
    points: bytes


def current(connection: Connection, head: Head, level: int, start: int, stop: int) -> list[Tile]:
    """The sound tiles that begin between the offsets, but for those that a late value has changed since."""
    c, late = summaries.c, late_values.c
    wanted = select(summaries).where(c.session == head.session, c.level == level, c.start >= start, c.start < stop)
    tiles = [Tile(*fields) for *fields, stored in connection.execute(wanted).all() if checksum(*fields) == stored]
    seen = min((tile.last_late for tile in tiles), default=head.last_late)
    if seen >= head.last_late:
        return tiles
    newer = select(late.number, late.start, late.stop).where(late.session == head.session, late.number > seen)
    for number, first, end in connection.execute(newer).all():
        tiles = [tile for tile in tiles if number <= tile.last_late or end <= tile.start or first >= tile.stop]
    return tiles


def put(connection: Connection, head: Head, tiles: Sequence[Tile]) -> None:
    """Each is true as of its `last_late`, so it does not matter which of two replicas writes last."""
    heads.check_unpruned(connection, head)
    insert = (sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert)(summaries)
    changing = {name: insert.excluded[name] for name in ("stop", "last_late", "points", "checksum")}
    connection.execute(
        insert.on_conflict_do_update(index_elements=list(summaries.primary_key), set_=changing),
        [dict(tile._asdict(), checksum=checksum(*tile)) for tile in sorted(tiles)],
    )
    if head.first_offset:
        c = summaries.c
        connection.execute(delete(summaries).where(c.session == head.session, c.stop <= head.first_offset))
