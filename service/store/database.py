"""Connections and transactions, and all that differs between SQLite and Postgres."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, TypeVarTuple

from sqlalchemy import URL, Connection, create_engine, event, make_url
from sqlalchemy.engine.interfaces import DBAPICursor
from sqlalchemy.exc import ArgumentError, DBAPIError

from livesysid import migrations
from livesysid.service.errors import StartError, UnavailableError
from livesysid.service.threads import Threads

T = TypeVar("T")
Args = TypeVarTuple("Args")
log = logging.getLogger(__name__)

PATIENCE = 10
"""Seconds to wait for a lock or a silent server."""


class Dialect(NamedTuple):
    driver: str
    options: dict[str, Any]
    setup: list[str]
    begin_read: str
    begin_write: str
    placeholder: str


_SQLITE = Dialect(
    "sqlite+pysqlite",
    {"timeout": PATIENCE},
    [
        "PRAGMA journal_mode = WAL",
        "PRAGMA synchronous = FULL",
        "PRAGMA fullfsync = ON",  # On macOS a plain fsync leaves the data in the drive's cache.
        "PRAGMA foreign_keys = ON",
        "PRAGMA secure_delete = FAST",
        "PRAGMA journal_size_limit = 67108864",
    ],
    "BEGIN",
    "BEGIN IMMEDIATE",
    "?",
)
_POSTGRES = Dialect(
    "postgresql+psycopg",
    {"connect_timeout": 5, "tcp_user_timeout": PATIENCE * 1000, "keepalives_idle": 5, "keepalives_interval": 2},
    [
        f"SET lock_timeout = '{PATIENCE}s'",
        "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'",
    ],
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    # A replica that hangs in mid-write must not hold its sessions' rows for ever.
    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '30s'",
    "%s",
)
_DIALECTS = {"sqlite": _SQLITE, "postgresql": _POSTGRES, "postgres": _POSTGRES}


def _parse(text: str) -> tuple[URL, Dialect]:
    """No message here may echo the text, which can hold a password."""
    try:
        url = make_url(text)
        dialect = _DIALECTS[url.get_backend_name()]
    except (ArgumentError, KeyError, ValueError):
        raise StartError("The database must be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME.") from None
    if dialect is _POSTGRES and "@" in f"{url.host}{url.database}":
        raise StartError("In the database's password, write @ as %40 and / as %2F.")
    if dialect is _SQLITE:
        if not url.database or url.database == ":memory:":
            raise StartError("SQLite needs a file, as in sqlite:///livesysid.db.")
        url = url.set(database=str(Path(url.database).expanduser().absolute()))
    return url.set(drivername=dialect.driver), dialect


class Database:
    def __init__(self, url: str) -> None:
        address, self.dialect = _parse(url)
        self.name = address.set(drivername=address.get_backend_name(), query={}).render_as_string()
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
        self._errors: tuple[type[Exception], ...] = (DBAPIError, self.engine.dialect.loaded_dbapi.Error)
        # SQLite has one writer, and makes the others poll. Threads queue here instead.
        self._turn = threading.Lock() if self.dialect is _SQLITE else None
        self._readers = Threads(4, "read")
        self.writers = Threads(4, "write")

    def _set_up(self, connection: Any, _: object) -> None:
        for statement in self.dialect.setup:
            connection.execute(statement)

    def open(self, wait: float) -> None:
        """Brings the schema up to date, waiting for a database that is itself still starting."""
        if self.dialect is _SQLITE and not (folder := Path(str(self.engine.url.database)).parent).is_dir():
            raise StartError(f"The database's folder {folder} does not exist.")
        deadline = time.monotonic() + wait
        while True:
            try:
                return self.writing(migrations.upgrade)
            except migrations.NewerDatabaseError as error:
                raise StartError(str(error)) from None
            except UnavailableError as error:
                reason = _reason(error.__cause__)
                if time.monotonic() >= deadline or (self.dialect is _SQLITE and "locked" not in reason):
                    raise StartError(f"Cannot use the database {self.name}: {reason}") from None
                time.sleep(0.5)

    def close(self) -> None:
        self._readers.shutdown(cancel_futures=True)
        self.writers.shutdown(cancel_futures=True)
        self.engine.dispose()

    def _unavailable(self, error: Exception) -> UnavailableError:
        log.warning("The database failed", extra={"reason": _reason(error)})
        # After a restart of the server every pooled connection is dead, and each would fail one request.
        self.engine.pool.dispose()
        return UnavailableError("The database is unavailable. Send the request again; with an offset that is safe.")

    @contextmanager
    def _turn_to_write(self) -> Iterator[None]:
        if self._turn and not self._turn.acquire(timeout=PATIENCE):
            raise UnavailableError("The database is busy. Send the request again.")
        try:
            yield
        finally:
            if self._turn:
                self._turn.release()

    def _transact(self, begin: str | None, query: Callable[[Connection, *Args], T], *args: *Args) -> T:
        try:
            with self.engine.begin() as connection:
                if begin:
                    connection.exec_driver_sql(begin)
                return query(connection, *args)
        except self._errors as error:
            raise self._unavailable(error) from error

    def reading(self, query: Callable[[Connection, *Args], T], *args: *Args) -> T:
        """All of the query's statements see the database as of one moment."""
        return self._transact(self.dialect.begin_read, query, *args)

    def writing(self, query: Callable[[Connection, *Args], T], *args: *Args) -> T:
        with self._turn_to_write():
            return self._transact(self.dialect.begin_write, query, *args)

    async def look(self, query: Callable[[Connection, *Args], T], *args: *Args) -> T:
        """For a query of one statement, which needs no transaction."""
        return await self._readers.run(lambda: self._transact(None, query, *args))

    async def read(self, query: Callable[[Connection, *Args], T], *args: *Args) -> T:
        return await self._readers.run(lambda: self.reading(query, *args))

    async def write(self, query: Callable[[Connection, *Args], T], *args: *Args) -> T:
        return await self.writers.run(lambda: self.writing(query, *args))

    def _directly(self, query: Callable[[DBAPICursor, Dialect, *Args], T], *args: *Args) -> T:
        """On the driver's own cursor, for the statements of every request, where SQLAlchemy would cost the most."""
        try:
            connection = self.engine.raw_connection()
            try:
                return query(connection.cursor(), self.dialect, *args)
            except self._errors:
                # SQLite keeps a closed connection's locks for as long as a traceback holds one of its cursors.
                with suppress(*self._errors):
                    connection.rollback()
                connection.invalidate()
                raise
            finally:
                connection.close()
        except self._errors as error:
            raise self._unavailable(error) from error

    def writing_directly(self, query: Callable[[DBAPICursor, Dialect, *Args], T], *args: *Args) -> T:
        """The query begins and ends its own transaction."""
        with self._turn_to_write():
            return self._directly(query, *args)

    async def glance(self, query: Callable[[DBAPICursor, Dialect, *Args], T], *args: *Args) -> T:
        """For one row by its key. SQLite's readers wait for no writer, so there it needs no thread."""
        return await self._readers.run_unless(self.dialect is _SQLITE, lambda: self._directly(query, *args))


def _reason(error: BaseException | None) -> str:
    return " ".join(str(getattr(error, "orig", error)).split())
