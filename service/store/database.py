"""Connections and transactions. Every call has a deadline, and every failure becomes one of the service's errors."""

import asyncio
import logging
import math
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, TypeVarTuple

from sqlalchemy import Connection, create_engine, event, exists, false, select
from sqlalchemy.engine.interfaces import DBAPICursor
from sqlalchemy.exc import DBAPIError
from sqlalchemy.pool import ConnectionPoolEntry

from livesysid import migrations
from livesysid.service.errors import (
    BrokenError,
    DamagedError,
    LockedError,
    NewerReleaseError,
    ServiceError,
    StartError,
    UnavailableError,
)
from livesysid.service.store import dialects, tables
from livesysid.service.store.dialects import Dialect, Failure
from livesysid.service.store.outages import AWAY, Outage, Watchdog
from livesysid.service.store.turns import Turn
from livesysid.service.threads import Threads

T = TypeVar("T")
Args = TypeVarTuple("Args")
log = logging.getLogger(__name__)

LONGEST_PAUSE = 0.25
"""Seconds between tries of a write that finds its session locked."""
_EVERY_COLUMN = select(*(exists(select(table).where(false())) for table in tables.metadata.sorted_tables))


def _shut(handle: socket.socket) -> None:
    with suppress(OSError):
        handle.shutdown(socket.SHUT_RDWR)


def _reason(error: BaseException) -> str:
    return " ".join(str(getattr(error, "orig", error)).split())


class Database:
    def __init__(self, url: str, timeout: float = 10) -> None:
        address, self.dialect = dialects.parse(url, timeout)
        self.name = address.set(drivername=address.get_backend_name(), query={}).render_as_string()
        self.timeout = timeout
        self.prompt = timeout / 4
        """Seconds within which a database that is ready answers."""
        # Transactions are begun by hand, since neither driver's own BEGIN takes the locks that are needed.
        self.engine = create_engine(
            address,
            isolation_level="AUTOCOMMIT",
            connect_args={name: value for name, value in self.dialect.options.items() if name not in address.query},
            hide_parameters=True,
            pool_size=8,
            max_overflow=-1,  # The threads that use connections are few.
            pool_use_lifo=True,
        )
        event.listen(self.engine, "connect", self._set_up)
        event.listen(self.engine, "close", self._tear_down)
        self._errors: tuple[type[Exception], ...] = (DBAPIError, self.engine.dialect.loaded_dbapi.Error)
        self._turn = Turn(str(address.database), timeout) if self.dialect.embedded else nullcontext()
        self._watchdog, self._outage = Watchdog(timeout / 40), Outage(self._answers)
        self._readers = Threads(4, "read")
        self.writers = Threads(4, "write")

    def _set_up(self, connection: Any, entry: ConnectionPoolEntry) -> None:
        if self.dialect.embedded:
            cut = entry.info["cut"] = connection.interrupt
        else:
            # A handle of its own, whose number cannot pass to another socket when the driver closes the connection.
            handle = entry.info["handle"] = socket.socket(fileno=socket.dup(connection.fileno()))
            cut = entry.info["cut"] = partial(_shut, handle)
        try:
            self._watchdog.watch(cut, self.timeout / 2)
            for statement in self.dialect.setup:
                connection.execute(statement)
        except BaseException:
            self._tear_down(connection, entry)
            connection.close()
            raise
        self._watchdog.release(cut)

    def _tear_down(self, _: Any, entry: ConnectionPoolEntry) -> None:
        if cut := entry.info.pop("cut", None):
            self._watchdog.release(cut)
        if handle := entry.info.pop("handle", None):
            handle.close()

    def open(self, wait: float) -> None:
        """Brings the schema up to date, waiting for a database that is itself still starting."""
        if self.dialect.embedded and not (folder := Path(str(self.engine.url.database)).parent).is_dir():
            raise StartError(f"The database's folder {folder} does not exist.")
        deadline = time.monotonic() + wait
        while True:
            try:
                with self._turn:
                    # A migration takes as long as there is data.
                    return self._transact(self.dialect.begin_at_start, math.inf, migrations.upgrade)
            except migrations.NewerDatabaseError as error:
                raise StartError(str(error)) from None
            except self._errors as error:
                starting = self._kind(error) in (Failure.LOCKED, Failure.DISCONNECTED)
                if time.monotonic() >= deadline or not starting:
                    raise StartError(f"Cannot use the database {self.name}: {_reason(error)}") from None
                time.sleep(0.5)

    def abandon(self) -> None:
        """Ends the calls in flight and refuses others, so that no thread keeps the process from stopping."""
        self._outage.close()
        self._watchdog.close()

    def close(self) -> None:
        self.abandon()
        self._readers.shutdown(cancel_futures=True)
        self.writers.shutdown(cancel_futures=True)
        self.engine.dispose()
        if isinstance(self._turn, Turn):
            self._turn.close()

    def _transact(self, begin: str | None, seconds: float, query: Callable[[Connection, *Args], T], *args: *Args) -> T:
        with self.engine.connect() as connection:
            self._watchdog.watch(cut := connection.info["cut"], seconds)
            try:
                with connection.begin():
                    if begin:
                        connection.exec_driver_sql(begin)
                    return query(connection, *args)
            finally:
                self._watchdog.release(cut)

    def _directly(self, query: Callable[[DBAPICursor, Dialect, *Args], T], *args: *Args) -> T:
        """On the driver's own cursor, for the statements of every request, where SQLAlchemy would cost the most."""
        connection = self.engine.raw_connection()
        cut = connection.info["cut"]
        try:
            self._watchdog.watch(cut, self.timeout)
            return query(connection.cursor(), self.dialect, *args)
        except self._errors:
            # SQLite keeps a closed connection's locks for as long as a traceback holds one of its cursors.
            with suppress(*self._errors):
                connection.rollback()
            connection.invalidate()
            raise
        finally:
            self._watchdog.release(cut)
            connection.close()

    def _kind(self, error: Exception) -> Failure:
        return self.dialect.failure(getattr(error, "orig", error))

    def _answers(self) -> bool:
        # After a restart of the server, or a hang, every pooled connection is as bad as the one that failed.
        self.engine.pool.dispose()
        with suppress(UnavailableError, *self._errors):
            self._transact(None, self.prompt, lambda connection: connection.scalar(select(1)))
            return True
        return False

    def _check_release(self) -> None:
        """A table may be missing because a newer release has migrated the database."""
        try:
            with suppress(*self._errors):
                self._transact(None, self.prompt, migrations.check)
        except migrations.NewerDatabaseError as error:
            raise NewerReleaseError(str(error)) from None

    def _refusal(self, error: Exception) -> ServiceError:
        if (kind := self._kind(error)) is Failure.LOCKED:
            return LockedError()
        passing = kind in (Failure.DISCONNECTED, Failure.PASSING)
        log.log(logging.WARNING if passing else logging.ERROR, "The database failed", extra={"reason": _reason(error)})
        if kind is Failure.DISCONNECTED:
            self._outage.begin()
        if passing:
            return UnavailableError(AWAY)
        if kind is Failure.DAMAGE:
            return DamagedError("The database reports that it is damaged. Restore it from a backup.")
        self._check_release()
        return BrokenError("The database refused a query, and would do so again. The service's log has the reason.")

    def _call(self, work: Callable[[], T], writes: bool = False) -> T:
        self._outage.refuse_unless_over()
        try:
            if not writes:
                return work()
            with self._turn:
                return work()
        except self._errors as error:
            raise self._refusal(error) from error

    def refuse_if_away(self) -> None:
        """For the event loop, so that no request queues behind calls that wait for their deadline."""
        self._outage.refuse_if_known()

    def reading(self, query: Callable[[Connection, *Args], T], *args: *Args) -> T:
        """All of the query's statements see the database as of one moment."""
        return self._call(lambda: self._transact(self.dialect.begin_read, self.timeout, query, *args))

    def writing(self, query: Callable[[Connection, *Args], T], *args: *Args) -> T:
        return self._call(lambda: self._transact(self.dialect.begin_write, self.timeout, query, *args), writes=True)

    def writing_at_start(self, query: Callable[[Connection, *Args], T], *args: *Args) -> T:
        """With nothing else to serve, it may wait for a lock in place."""
        return self._call(lambda: self._transact(self.dialect.begin_at_start, self.timeout, query, *args), writes=True)

    def writing_directly(self, query: Callable[[DBAPICursor, Dialect, *Args], T], *args: *Args) -> T:
        """The query begins and ends its own transaction."""
        return self._call(lambda: self._directly(query, *args), writes=True)

    async def look(self, query: Callable[[Connection, *Args], T], *args: *Args) -> T:
        """For a query that needs no transaction."""
        self.refuse_if_away()
        return await self._readers.run(self._call, lambda: self._transact(None, self.timeout, query, *args))

    async def read(self, query: Callable[[Connection, *Args], T], *args: *Args) -> T:
        self.refuse_if_away()
        return await self._readers.run(lambda: self.reading(query, *args))

    async def write(self, query: Callable[[Connection, *Args], T], *args: *Args) -> T:
        return await self.once_unlocked(lambda: self.writers.run(lambda: self.writing(query, *args)))

    async def once_unlocked(self, write: Callable[[], Awaitable[T]]) -> T:
        """Repeats a write while another transaction is in its way, and holds no thread or connection in between."""
        deadline, pause = time.monotonic() + self.timeout, 0.002
        while True:
            self.refuse_if_away()
            try:
                return await write()
            except LockedError:
                if time.monotonic() >= deadline:
                    log.warning("A write gave up waiting for a lock")
                    raise
            await asyncio.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)

    async def glance(self, query: Callable[[DBAPICursor, Dialect, *Args], T], *args: *Args) -> T:
        """For one row by its key. SQLite's readers wait for no writer, so there it needs no thread."""
        self.refuse_if_away()
        return await self._readers.run_unless(self.dialect.embedded, self._call, lambda: self._directly(query, *args))

    async def check_ready(self) -> None:
        """Raises unless the database answers promptly, and has every table and column."""
        self.refuse_if_away()
        query = partial(self._transact, None, self.prompt, lambda connection: connection.execute(_EVERY_COLUMN).all())
        try:
            await asyncio.wait_for(self._readers.run(self._call, query), self.prompt)
        except TimeoutError:
            raise UnavailableError("The database is slow to answer.") from None
        except (BrokenError, DamagedError) as error:
            raise UnavailableError(str(error)) from None
