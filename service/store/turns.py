"""Taking turns to write to one SQLite file."""

import sqlite3
import threading

from livesysid.service.errors import LockedError


class Turn:
    """A lock among threads and among processes, held until a commit has also made its checkpoint.

    SQLite's own lock ends before that checkpoint. Before 3.51.3, but for 3.44.6 and 3.50.7, a write that overlaps it
    can lose commits: the "WAL-reset bug". The lock between processes is the write lock of a second, empty database,
    which works wherever SQLite does, and ends with its process.
    """

    def __init__(self, database_file: str, timeout: float) -> None:
        self._file, self._timeout = f"{database_file}-lock", timeout
        # SQLite makes those who wait poll. Threads queue here instead.
        self._threads = threading.Lock()
        self._processes: sqlite3.Connection | None = None

    def __enter__(self) -> None:
        if not self._threads.acquire(timeout=self._timeout):
            raise LockedError
        try:
            if self._processes is None:
                self._processes = sqlite3.connect(
                    self._file, timeout=self._timeout, isolation_level=None, check_same_thread=False
                )
                self._processes.execute("PRAGMA journal_mode = MEMORY")
            # This and `rollback` give up the GIL once each, where `execute` would do so three times.
            self._processes.executescript("BEGIN IMMEDIATE")
        except BaseException:
            self._threads.release()
            raise

    def __exit__(self, *_: object) -> None:
        try:
            if self._processes:
                self._processes.rollback()
        finally:
            self._threads.release()

    def close(self) -> None:
        if self._processes:
            self._processes.close()
