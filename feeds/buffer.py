"""What has arrived and the service has not yet acknowledged."""

import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

log = logging.getLogger("livesysid.feeds")

REMINDER = 60
"""Seconds before a warning is given again."""


class Reading(NamedTuple):
    plant: str
    """The session's name in the file."""
    session: str
    signal: str
    t: float
    value: float | None


class Arrival(NamedTuple):
    readings: Sequence[Reading]
    acknowledge: Callable[[], None] | None = None


class Warnings:
    """Logs each kind of trouble at once, and then once a minute with its count."""

    def __init__(self) -> None:
        self._logged: dict[str, float] = {}
        self._counts: Counter[str] = Counter()

    def warn(self, kind: str, detail: object, count: int = 1) -> None:
        self._counts[kind] += count
        if time.monotonic() - self._logged.get(kind, -REMINDER - 1) > REMINDER or kind not in self._logged:
            self._logged[kind] = time.monotonic()
            text = "".join(c if c.isprintable() else " " for c in str(detail)[:400])
            log.warning("%s (%s so far): %s", kind, f"{self._counts[kind]:,}", text)


class Buffer(Warnings):
    """One queue for all sources, so that no source's backlog closes periods before another's has been sent."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size
        self.failure: BaseException | None = None
        """Set by a source that cannot go on."""
        self._arrivals: deque[Arrival] = deque()
        self._changed = threading.Condition()

    def __len__(self) -> int:
        return len(self._arrivals)

    def put(self, arrival: Arrival) -> bool:
        """False if there is no room.

        A broker sends only so many messages that await their acknowledgement, so those have room of their own.
        """
        with self._changed:
            if len(self._arrivals) >= self.size * (2 if arrival.acknowledge else 1):
                if not arrival.acknowledge:
                    self.warn("Readings dropped", f"{self.size:,} wait for the service", len(arrival.readings))
                return False
            self._arrivals.append(arrival)
            self._changed.notify()
            return True

    def oldest(self, most: int, wait: float) -> list[Arrival]:
        with self._changed:
            self._changed.wait_for(lambda: self._arrivals, wait)
            return list(islice(self._arrivals, most))

    def release(self, count: int) -> None:
        """Once the service has the oldest ones. MQTT wants their acknowledgements in order."""
        with self._changed:
            done = [self._arrivals.popleft() for _ in range(count)]
        for arrival in done:
            if arrival.acknowledge:
                arrival.acknowledge()
