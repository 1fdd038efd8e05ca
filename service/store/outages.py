"""A database that does not answer: a deadline for each call, and quick refusals until it is back."""

import logging
import threading
from collections.abc import Callable
from time import monotonic

from livesysid.service.errors import UnavailableError

log = logging.getLogger(__name__)

AWAY = "The database is unavailable. Send the request again; with an offset that is safe."
DOUBT = 0.5
"""Seconds for which calls wait to hear whether one connection has failed, or the whole database."""
PROBE_EVERY = 0.2


class Watchdog:
    """Cuts off calls that are past their deadline.

    A server that has stopped still takes what is sent to it, so neither its own timeouts nor those of TCP end the wait.
    """

    def __init__(self, period: float) -> None:
        self._deadlines: dict[Callable[[], None], float] = {}
        self._lock = threading.Lock()
        self._closed = threading.Event()
        threading.Thread(target=self._patrol, args=(period,), name="watchdog", daemon=True).start()

    def watch(self, cut: Callable[[], None], seconds: float) -> None:
        with self._lock:
            if self._closed.is_set():
                raise UnavailableError(AWAY)
            self._deadlines[cut] = monotonic() + seconds

    def release(self, cut: Callable[[], None]) -> None:
        """Once this returns, the connection will not be cut."""
        with self._lock:
            self._deadlines.pop(cut, None)

    def close(self) -> None:
        """Cuts off every call, and refuses later ones."""
        self._closed.set()
        self._cut_before(float("inf"))

    def _cut_before(self, now: float) -> int:
        with self._lock:
            overdue = [cut for cut, deadline in self._deadlines.items() if deadline <= now]
            for cut in overdue:
                del self._deadlines[cut]
                cut()
        return len(overdue)

    def _patrol(self, period: float) -> None:
        while not self._closed.wait(period):
            if cut := self._cut_before(monotonic()):
                log.warning("The database did not answer in time", extra={"connections_dropped": cut})


class Outage:
    """Begins when a connection fails, and lasts until a new one answers."""

    def __init__(self, answers: Callable[[], bool]) -> None:
        self._answers = answers
        self._lock = threading.Lock()
        self._over, self._closed = threading.Event(), threading.Event()
        self._over.set()
        self._began = 0.0

    def begin(self) -> None:
        with self._lock:
            if self._over.is_set():
                self._began = monotonic()
                self._over.clear()
                threading.Thread(target=self._probe, name="probe", daemon=True).start()

    def refuse_if_known(self) -> None:
        """Never waits, so it suits the event loop."""
        if self._closed.is_set() or (not self._over.is_set() and monotonic() > self._began + DOUBT):
            raise UnavailableError(AWAY)

    def refuse_unless_over(self) -> None:
        if not (self._over.is_set() or self._over.wait(self._began + DOUBT - monotonic())):
            raise UnavailableError(AWAY)

    def close(self) -> None:
        self._closed.set()

    def _probe(self) -> None:
        while not self._closed.is_set():
            if self._answers():
                log.info("The database answers again", extra={"seconds": round(monotonic() - self._began, 3)})
                self._over.set()
                return
            self._closed.wait(PROBE_EVERY)
