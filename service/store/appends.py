"""Group commit: the appends that arrive during one commit share the next."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from queue import SimpleQueue
from time import monotonic
from typing import Any, NamedTuple

from sqlalchemy import Table
from sqlalchemy.engine.interfaces import DBAPICursor

from livesysid.migrations.checksums import checksum
from livesysid.service.errors import LockedError, StaleError, UnavailableError
from livesysid.service.store import late, tables, watches
from livesysid.service.store.database import Database
from livesysid.service.store.dialects import Dialect
from livesysid.service.store.heads import Head
from livesysid.service.store.samples import Block

GROUP = 128
"""Appends in one commit."""
_HEADS = tables.heads.name

Also = Callable[[DBAPICursor, Dialect], None]


class Append(NamedTuple):
    head: Head
    """As it is to be stored, one revision after the one that it was built on, and with nothing staged."""
    blocks: Sequence[Block] = ()
    entries: Sequence[late.Entry] = ()
    also: Also | None = None
    """Writes whatever else must be durable with it."""
    report: watches.Report | None = None


class _Waiting(NamedTuple):
    append: Append
    done: asyncio.Future[None]


def _values(rows: int, columns: int, placeholder: str) -> str:
    return "VALUES " + ", ".join([f"({', '.join([placeholder] * columns)})"] * rows)


@lru_cache(maxsize=GROUP)
def _advancing(rows: int, placeholder: str, skip_locked: str) -> str:
    free = f" AND EXISTS (SELECT FROM {_HEADS} AS h WHERE h.session = v.column1 {skip_locked})" if skip_locked else ""
    return (
        f"UPDATE {_HEADS} SET revision = v.column2, next_offset = v.column3, last_late = v.column4, "
        "records = v.column5, stamps = v.column6, checksum = v.column7, tail_checksum = v.column8, staged = false, "
        "heard = v.column9 "
        f"FROM ({_values(rows, 9, placeholder)}) AS v WHERE session = v.column1 AND revision = v.column2 - 1{free}"
    )


def _advance(cursor: DBAPICursor, dialect: Dialect, appends: list[Append]) -> bool:
    """Compares and swaps all the heads in one statement, since a driver gives up the GIL for each."""
    values: list[object] = []
    for head, *_ in appends:
        values += (head.session, head.revision, head.next_offset, head.last_late, head.records, head.stamps)
        values += (*head.checksums(), head.heard)
    cursor.execute(_advancing(len(appends), dialect.placeholder, dialect.skip_locked), values)
    return cursor.rowcount == len(appends)


def _insert(cursor: DBAPICursor, dialect: Dialect, table: Table, rows: Sequence[Block | late.Entry]) -> None:
    if rows:
        columns = (*rows[0]._fields, "checksum")
        cursor.execute(
            f"INSERT INTO {table.name} ({', '.join(columns)}) {_values(len(rows), len(columns), dialect.placeholder)}",
            [value for row in rows for value in (*row, checksum(*row))],
        )


def _finish(cursor: DBAPICursor, dialect: Dialect, appends: list[Append]) -> bool:
    """Ends an open transaction with all of the appends, or with none if any is stale or locked."""
    if advanced := bool(appends) and _advance(cursor, dialect, appends):
        _insert(cursor, dialect, tables.blocks, [block for append in appends for block in append.blocks])
        _insert(cursor, dialect, tables.late_values, [entry for append in appends for entry in append.entries])
        for append in appends:
            if append.also:
                append.also(cursor, dialect)
            if append.report:
                watches.put_directly(cursor, dialect.placeholder, append.head.session, append.report)
    cursor.execute("COMMIT" if advanced else "ROLLBACK")
    return advanced


def _revisions(cursor: DBAPICursor, dialect: Dialect, appends: list[Append], locking: str = "") -> dict[Any, Any]:
    keys = ", ".join([dialect.placeholder] * len(appends))
    query = f"SELECT session, revision FROM {_HEADS} WHERE session IN ({keys}) {locking}"
    cursor.execute(query, [append.head.session for append in appends])
    return {session: revision for session, revision in cursor.fetchall()}  # noqa: C416


def _commit(cursor: DBAPICursor, dialect: Dialect, appends: list[Append]) -> Sequence[Exception | None]:
    if len(appends) == 1 and not (appends[0].blocks or appends[0].entries or appends[0].also or appends[0].report):
        committed = _advance(cursor, dialect, appends)
    else:
        cursor.execute(dialect.begin_write)
        committed = _finish(cursor, dialect, appends)
    if committed:
        return [None] * len(appends)
    # Some are stale or locked, and must not hold up the others.
    cursor.execute(dialect.begin_write)
    free, stored = _revisions(cursor, dialect, appends, dialect.skip_locked), _revisions(cursor, dialect, appends)
    errors: list[Exception | None] = []
    for head, *_ in appends:
        if stored.get(head.session) != head.revision - 1:
            errors.append(StaleError())
        else:
            errors.append(LockedError() if free.pop(head.session, None) is None else None)
    if _finish(cursor, dialect, [append for append, error in zip(appends, errors, strict=True) if not error]):
        return errors
    return [error or StaleError() for error in errors]


def commit(database: Database, appends: list[Append]) -> Sequence[Exception | None]:
    """Each append's error, or None once it is durable."""
    try:
        return database.writing_directly(_commit, appends)
    except Exception as error:
        return [error] * len(appends)


class Committer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: list[_Waiting] = []
        self._busy = False
        self._began = 0.0
        self._groups: SimpleQueue[list[_Waiting]] = SimpleQueue()
        # A thread of its own, which spares each commit an executor's futures and locks.
        self._thread = threading.Thread(target=self._serve, name="commit", daemon=True)
        self._thread.start()

    async def append(self, append: Append) -> None:
        """Returns once it is durable."""
        self._database.refuse_if_away()
        # A large append would hold up the group, and a locked one would make it commit in two steps.
        if len(append.blocks) <= 1:
            try:
                return await self._in_group(append)
            except LockedError:
                # SQLite's lock is on the whole file, and the group has already waited for it.
                if self._database.dialect.embedded:
                    raise
        return await self._database.once_unlocked(lambda: self._alone(append))

    def check_ready(self) -> None:
        """Other connections may answer while the one that all appends wait for does not."""
        if self._busy and monotonic() - self._began > self._database.prompt:
            raise UnavailableError("The database is slow to commit.")

    def close(self) -> None:
        self._groups.put([])
        self._thread.join()

    async def _alone(self, append: Append) -> None:
        if error := (await self._database.writers.run(commit, self._database, [append]))[0]:
            raise error

    def _in_group(self, append: Append) -> asyncio.Future[None]:
        loop = asyncio.get_running_loop()
        self._waiting.append(waiting := _Waiting(append, loop.create_future()))
        if not self._busy:
            # The other requests that the loop has ready join in first.
            self._busy, self._began = True, monotonic()
            loop.call_soon(self._hand_over)
        return waiting.done

    def _hand_over(self) -> None:
        self._began = monotonic()
        self._groups.put(self._waiting[:GROUP])
        del self._waiting[:GROUP]

    def _serve(self) -> None:
        while group := self._groups.get():
            errors = commit(self._database, [waiting.append for waiting in group])
            group[0].done.get_loop().call_soon_threadsafe(self._settle, group, errors)

    def _settle(self, group: list[_Waiting], errors: Sequence[Exception | None]) -> None:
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
