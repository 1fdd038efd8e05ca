"""Group commit: the appends that arrive during one commit share the next."""

import asyncio
import threading
from functools import lru_cache
from itertools import chain
from queue import SimpleQueue
from typing import NamedTuple

from sqlalchemy.engine.interfaces import DBAPICursor

from livesysid.service.errors import StaleError
from livesysid.service.store.database import Database, Dialect
from livesysid.service.store.heads import Head
from livesysid.service.store.samples import Block

GROUP = 128
"""Appends in one commit."""
_DEADLOCK = "40P01"


class Append(NamedTuple):
    head: Head
    """With the new offset and tail, and the revision that it was built on."""
    blocks: list[Block]


class _Waiting(NamedTuple):
    append: Append
    done: asyncio.Future[None]


@lru_cache(maxsize=GROUP)
def _values(rows: int, placeholder: str) -> str:
    return "VALUES " + ", ".join([f"({', '.join([placeholder] * 5)})"] * rows)


def _advance(cursor: DBAPICursor, placeholder: str, appends: list[Append]) -> bool:
    """Compares and swaps all the heads in one statement, since a driver gives up the GIL for each."""
    cursor.execute(
        "UPDATE heads SET revision = revision + 1, next_offset = v.column3, records = v.column4, stamps = v.column5 "
        f"FROM ({_values(len(appends), placeholder)}) AS v WHERE session = v.column1 AND revision = v.column2",
        [value for h, _ in appends for value in (h.session, h.revision, h.next_offset, h.records, h.stamps)],
    )
    return cursor.rowcount == len(appends)


def _commit_all(cursor: DBAPICursor, dialect: Dialect, appends: list[Append]) -> bool:
    """Commits all of the appends, or none if any is stale."""
    placeholder = dialect.placeholder
    blocks = [block for append in appends for block in append.blocks]
    if len(appends) == 1 and not blocks:
        return _advance(cursor, placeholder, appends)
    cursor.execute(dialect.begin_write)
    try:
        current = _advance(cursor, placeholder, appends)
    except Exception as error:
        # Two replicas took the same heads in opposite orders.
        if getattr(error, "sqlstate", None) != _DEADLOCK:
            raise
        current = False
    if current and blocks:
        cursor.execute(
            f"INSERT INTO blocks (session, start, stop, records, stamps) {_values(len(blocks), placeholder)}",
            list(chain.from_iterable(blocks)),
        )
    cursor.execute("COMMIT" if current else "ROLLBACK")
    return current


def commit(database: Database, appends: list[Append]) -> list[Exception | None]:
    """Each append's error, or None once it is durable."""
    try:
        if database.writing_directly(_commit_all, appends):
            return [None] * len(appends)
    except Exception as error:
        return [error] * len(appends)
    if len(appends) == 1:
        return [StaleError()]
    return [commit(database, [append])[0] for append in appends]


class Committer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: list[_Waiting] = []
        self._busy = False
        self._groups: SimpleQueue[list[_Waiting]] = SimpleQueue()
        # A thread of its own, which spares each commit an executor's futures and locks.
        self._thread = threading.Thread(target=self._serve, name="commit", daemon=True)
        self._thread.start()

    async def append(self, head: Head, blocks: list[Block]) -> None:
        """Returns once the samples are durable, as the revision after the head's."""
        if len(blocks) > 1:
            # A large append would hold up the group.
            if error := (await self._database.writers.run(commit, self._database, [Append(head, blocks)]))[0]:
                raise error
            return
        loop = asyncio.get_running_loop()
        self._waiting.append(waiting := _Waiting(Append(head, blocks), loop.create_future()))
        if not self._busy:
            # The other requests that the loop has ready join in first.
            self._busy = True
            loop.call_soon(self._hand_over)
        await waiting.done

    def close(self) -> None:
        self._groups.put([])
        self._thread.join()

    def _hand_over(self) -> None:
        self._groups.put(self._waiting[:GROUP])
        del self._waiting[:GROUP]

    def _serve(self) -> None:
        while group := self._groups.get():
            errors = commit(self._database, [waiting.append for waiting in group])
            group[0].done.get_loop().call_soon_threadsafe(self._settle, group, errors)

    def _settle(self, group: list[_Waiting], errors: list[Exception | None]) -> None:
        self._busy = bool(self._waiting)
        if self._busy:
            self._hand_over()
        for (_, done), error in zip(group, errors, strict=True):
            if done.cancelled():
                continue
            if error:
                done.set_exception(error)
            else:
                done.set_result(None)
