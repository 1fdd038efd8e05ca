"""A session's history at every scale. Each level has points four times as wide as the one below, stored in tiles."""

from contextlib import suppress

import numpy as np
from sqlalchemy import Connection

from livesysid.schema.spec import Spec
from livesysid.service.errors import ServiceError, StaleError
from livesysid.service.live import points
from livesysid.service.live.points import Points
from livesysid.service.store import heads, samples, summaries
from livesysid.service.store.database import Database
from livesysid.service.store.heads import Head
from livesysid.service.store.samples import Samples
from livesysid.service.store.summaries import Tile
from livesysid.service.threads import Threads, give_way

FINEST = 32
"""Samples in a point of level 0. Anything finer is read from the samples."""
FAN = 4
TILE = 128
"""Points in a tile."""
WRITE_BYTES = 2**19
LATE_BACKLOG = 100
"""Late entries after which a tile that none of them touched is stored again, so that they are not checked for ever."""
BUILD_EVERY = 2**15
"""Samples. It bounds what a reader must summarise for itself."""


def _width(level: int) -> int:
    return int(FINEST * FAN**level)


class Pyramid:
    """As of one head, for a thread. Each call to the database is short, however much is missing."""

    def __init__(self, database: Database, head: Head, spec: Spec) -> None:
        self._database, self._head, self._records = database, head, samples.layout_of(spec)
        self._layout = points.layout(len(spec.inputs) + 3 * len(spec.outputs))
        self._unsaved: list[Tile] = []

    def samples(self, start: int, stop: int) -> Samples:
        def query(connection: Connection) -> Samples:
            heads.check_unpruned(connection, self._head)
            return samples.read(connection, self._head, self._records, start, stop)

        return self._database.reading(query)

    def points(self, start: int, stop: int, width: int) -> Points:
        """`width` is a power of two, and the offsets are multiples of it."""
        if width < FINEST:
            step = FINEST * TILE
            return self._joined([self._read(at, min(at + step, stop), width) for at in range(start, stop, step)])
        level = 0
        while _width(level + 1) <= width:
            level += 1
        found = self._level(level, start, stop)
        self._save()
        return points.merged(found[(found["offset"] >= start) & (found["offset"] < stop)], width)

    def _joined(self, parts: list[Points]) -> Points:
        return np.concatenate([np.empty(0, self._layout), *parts])

    def _read(self, start: int, stop: int, width: int) -> Points:
        give_way()
        return points.merged(points.of_samples(self.samples(start, stop)), width)

    def _level(self, level: int, start: int, stop: int) -> Points:
        """The points of all the tiles that hold these offsets."""
        head, span = self._head, _width(level) * TILE
        start, stop = max(start, head.first_offset) // span * span, min(stop, head.next_offset)
        stored = {tile.start: tile for tile in self._database.reading(summaries.current, head, level, start, stop)}
        return self._joined([self._tile(level, at, at + span, stored.get(at)) for at in range(start, stop, span)])

    def _tile(self, level: int, start: int, stop: int, stored: Tile | None) -> Points:
        head = self._head
        # A tile from before a pruning would show samples that are gone, and one past the head samples yet to come.
        whole = head.first_offset <= start and stop <= head.next_offset
        if stored and whole:
            found = np.frombuffer(stored.points, self._layout)
        elif level:
            found = points.merged(self._level(level - 1, start, stop), _width(level))
        else:
            found = self._read(start, stop, FINEST)
        if whole and (not stored or head.last_late - stored.last_late > LATE_BACKLOG):
            self._unsaved.append(Tile(head.session, level, start, stop, head.last_late, found.tobytes()))
            if len(self._unsaved) * found.nbytes > WRITE_BYTES:
                self._save()
        return found

    def _save(self) -> None:
        tiles, self._unsaved = self._unsaved, []
        if tiles:
            with suppress(ServiceError, StaleError):
                self._database.writing(summaries.put, self._head, tiles)


class Builder:
    """Keeps the tiles abreast of the samples, in the background, so that the first look is as quick as any."""

    def __init__(self, database: Database) -> None:
        self._database, self._thread = database, Threads(1, "summary")
        self._waiting: dict[int, tuple[Head, Spec]] = {}

    def note(self, before: Head, head: Head, spec: Spec) -> None:
        if before.next_offset // BUILD_EVERY != head.next_offset // BUILD_EVERY:
            self._waiting[head.session] = head, spec
            self._thread.submit(self._build, head.session)

    def _build(self, key: int) -> None:
        if waiting := self._waiting.pop(key, None):
            head, spec = waiting
            everything = 1 << head.next_offset.bit_length()
            with suppress(ServiceError, StaleError):
                Pyramid(self._database, head, spec).points(0, everything, max(FINEST, everything // TILE))

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
