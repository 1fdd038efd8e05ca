"""One session's turn-taking: with other requests by a lock, and with other processes by the stored revision."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from livesysid.core import InputError, NotMeasuredError
from livesysid.schema.sessions import Retrained
from livesysid.service.errors import ServiceError, StaleError, UnavailableError
from livesysid.service.live.backend import Backend
from livesysid.service.live.state import State, load

T = TypeVar("T")
ATTEMPTS = 30
CONTENDED = 100
COPIES = 2
"""Slow questions that a session answers at once. Each holds a copy of its model."""


class LiveSession:
    def __init__(self, backend: Backend, id: str) -> None:
        self.backend = backend
        self.id = id
        self.state: State | None = None
        self.users = 0
        self.counted_bytes = 0
        self.retraining = asyncio.Lock()
        self.excluding = asyncio.Lock()
        self.retrains: dict[object, tuple[asyncio.Task[Retrained], set[asyncio.Task[None]]]] = {}
        """By key, each retrain that has been asked for here, and the clients that wait for it."""
        self.copies = asyncio.Semaphore(COPIES)
        self._lock = asyncio.Lock()

    async def run(self, operation: Callable[[State], Awaitable[T]], trusts: Callable[[State], bool] | None = None) -> T:
        """Runs an operation alone on the state as it is stored, and again if its write loses to another process.

        The lock is held until the commit, so no request sees what is not yet stored. An operation that `trusts` the
        state in memory is sure to write, so its compare-and-swap can stand in for reading the revision first.
        """
        self.backend.database.refuse_if_away()
        async with self._lock:
            for attempt in range(ATTEMPTS):
                state = self.state
                trusted = not attempt and state and not (state.ahead or state.contended) and trusts and trusts(state)
                try:
                    return await operation(state if state and trusted else await self._current())
                except StaleError:
                    self.backend.metrics.conflicts.inc()
                except (InputError, NotMeasuredError, ServiceError) as refusal:
                    # A refusal that rests on unchecked memory may be wrong.
                    if not trusted or isinstance(refusal, UnavailableError):
                        raise
        raise UnavailableError("Other replicas keep changing this session. Send the request again.")

    async def _current(self) -> State:
        old = self.state
        sound = None if old is None or old.ahead else old
        if sound is not None and await sound.is_current():
            sound.contended = max(0, sound.contended - 1)
            return sound
        self.state = None
        self.state = await load(self.backend, self.id, sound)
        self.state.contended = CONTENDED if old else 0
        return self.state
