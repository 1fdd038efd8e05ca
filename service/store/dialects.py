"""All that differs between SQLite and Postgres: addresses, settings, locks and what their errors mean."""

import sqlite3
from collections.abc import Callable
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

import psycopg
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from livesysid.service.errors import StartError

OLDEST_SQLITE = (3, 33)
"""The first with `UPDATE … FROM`."""


class Failure(Enum):
    LOCKED = auto()
    """Another transaction is in the way, and nothing was written."""
    DISCONNECTED = auto()
    PASSING = auto()
    """The database cannot do it now, as when its disk is full."""
    DAMAGE = auto()
    LASTING = auto()
    """Sending it again would not help, as when a table is missing."""


class Dialect(NamedTuple):
    driver: str
    options: dict[str, Any]
    setup: list[str]
    begin_read: str
    begin_write: str
    begin_at_start: str
    skip_locked: str
    """Ends a query of heads, which then locks them, and leaves out those that another transaction holds."""
    placeholder: str
    failure: Callable[[BaseException], Failure]

    @property
    def embedded(self) -> bool:
        return self.driver.startswith("sqlite")


_SQLITE_FAILURES = {
    sqlite3.SQLITE_BUSY: Failure.LOCKED,
    sqlite3.SQLITE_LOCKED: Failure.LOCKED,
    sqlite3.SQLITE_PROTOCOL: Failure.LOCKED,
    sqlite3.SQLITE_CANTOPEN: Failure.PASSING,
    sqlite3.SQLITE_FULL: Failure.PASSING,
    sqlite3.SQLITE_INTERRUPT: Failure.PASSING,
    sqlite3.SQLITE_IOERR: Failure.PASSING,
    sqlite3.SQLITE_NOMEM: Failure.PASSING,
    sqlite3.SQLITE_CORRUPT: Failure.DAMAGE,
    sqlite3.SQLITE_NOTADB: Failure.DAMAGE,
}
_POSTGRES_FAILURES = {
    "08": Failure.DISCONNECTED,
    "25006": Failure.DISCONNECTED,  # Read-only: after a failover, a new connection may find the new primary.
    "25P03": Failure.DISCONNECTED,  # Idle in a transaction for too long.
    "40001": Failure.LOCKED,
    "40P01": Failure.LOCKED,
    "40": Failure.PASSING,
    "53": Failure.PASSING,
    "55P03": Failure.LOCKED,
    "57014": Failure.PASSING,  # The statement was cancelled, or timed out.
    "57": Failure.DISCONNECTED,
    "58": Failure.PASSING,
    "XX001": Failure.DAMAGE,
    "XX002": Failure.DAMAGE,
}
"""By SQLSTATE, or else by its class."""


def _sqlite_failure(error: BaseException) -> Failure:
    # The low byte of an extended result code is the primary one.
    return _SQLITE_FAILURES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, Failure.LASTING)


def _postgres_failure(error: BaseException) -> Failure:
    if state := getattr(error, "sqlstate", None):
        return _POSTGRES_FAILURES.get(state) or _POSTGRES_FAILURES.get(state[:2], Failure.LASTING)
    return Failure.DISCONNECTED if isinstance(error, psycopg.OperationalError) else Failure.LASTING


def _sqlite(timeout: float) -> Dialect:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        needed = ".".join(map(str, OLDEST_SQLITE))
        raise StartError(f"This Python has SQLite {sqlite3.sqlite_version}. Use {needed} or newer, or Postgres.")
    return Dialect(
        driver="sqlite+pysqlite",
        options={"timeout": timeout},
        setup=[
            "PRAGMA journal_mode = WAL",
            "PRAGMA synchronous = FULL",
            "PRAGMA fullfsync = ON",  # On macOS a plain fsync leaves the data in the drive's cache.
            "PRAGMA foreign_keys = ON",
            "PRAGMA secure_delete = FAST",
            "PRAGMA journal_size_limit = 67108864",
        ],
        begin_read="BEGIN",
        begin_write="BEGIN IMMEDIATE",
        begin_at_start="BEGIN IMMEDIATE",
        skip_locked="",
        placeholder="?",
        failure=_sqlite_failure,
    )


def _postgres(timeout: float) -> Dialect:
    milliseconds, begin = round(timeout * 1000), "BEGIN ISOLATION LEVEL READ COMMITTED"
    return Dialect(
        driver="postgresql+psycopg",
        options={
            "connect_timeout": 5,
            "tcp_user_timeout": milliseconds,
            "keepalives_idle": 5,
            "keepalives_interval": 2,
        },
        setup=[
            # The server gives up too, and does not work on for a connection that was dropped.
            f"SET statement_timeout = {milliseconds}",
            f"SET lock_timeout = {milliseconds // 2}",
            # A replica that hangs in mid-write must not hold its sessions' rows for ever.
            f"SET idle_in_transaction_session_timeout = {milliseconds}",
            "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'",
        ],
        begin_read="BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
        # A write waits for a lock on the event loop, where it holds no thread that other sessions need.
        begin_write=f"{begin}; SET LOCAL lock_timeout = 200",
        begin_at_start=f"{begin}; SET LOCAL statement_timeout = 0",
        skip_locked="FOR NO KEY UPDATE SKIP LOCKED",
        placeholder="%s",
        failure=_postgres_failure,
    )


_DIALECTS = {"sqlite": _sqlite, "postgresql": _postgres, "postgres": _postgres}


def parse(text: str, timeout: float) -> tuple[URL, Dialect]:
    """No message here may echo the text, which can hold a password."""
    try:
        url = make_url(text)
        dialect = _DIALECTS[url.get_backend_name()](timeout)
    except (ArgumentError, KeyError, ValueError):
        raise StartError("The database must be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME.") from None
    if dialect.embedded:
        if not url.database or url.database == ":memory:":
            raise StartError("SQLite needs a file, as in sqlite:///livesysid.db.")
        url = url.set(database=str(Path(url.database).expanduser().resolve()))
    elif "@" in f"{url.host}{url.database}":
        raise StartError("In the database's password, write @ as %40 and / as %2F.")
    return url.set(drivername=dialect.driver), dialect
