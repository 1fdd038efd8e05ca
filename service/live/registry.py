"""The sessions in memory, the longest idle of which leave when the budget is spent."""

import asyncio
import re
import secrets
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection

from livesysid.core import Identifier
from livesysid.schema.sessions import ID_PATTERN, NewSession, Session, SessionFromSnapshot
from livesysid.service.errors import ServiceError
from livesysid.service.live.backend import Backend
from livesysid.service.live.session import LiveSession
from livesysid.service.live.silence import keep_watch
from livesysid.service.live.state import State
from livesysid.service.store import heads, removal, sessions, snapshots, watches
from livesysid.service.store.heads import Head
from livesysid.service.store.readings import Intake
from livesysid.service.store.watches import Watch

WORTH_SAVING = 0.02
"""Seconds of replay that make it cheaper to snapshot a session as it leaves memory."""
SAVING_AT_ONCE = 8
SHUTDOWN_SECONDS = 10
SWEEP_EVERY = 600
"""Seconds between looks for a deleted session whose rows another process, or an outage, has left behind."""


class Registry:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._live = OrderedDict[str, LiveSession]()
        self._bytes = 0
        self._budget = backend.settings.memory_mb * 2**20
        self._saving = set[asyncio.Task[None]]()
        self._removed = asyncio.Event()
        self._sweeping = asyncio.create_task(self._sweep())
        self._watching = asyncio.create_task(keep_watch(backend))
        backend.metrics.live_sessions.set_function(lambda: len(self._live))
        backend.metrics.live_bytes.set_function(lambda: self._bytes)

    @contextmanager
    def use(self, id: str) -> Iterator[LiveSession]:
        """A session that is in use stays in memory, so all of its requests meet at one lock."""
        if session := self._live.get(id):
            self._live.move_to_end(id)
        elif re.fullmatch(ID_PATTERN, id):
            session = self._live[id] = LiveSession(self.backend, id)
        else:
            raise heads.missing(id[:80])
        session.users += 1
        try:
            yield session
        finally:
            session.users -= 1
            size = session.state.nbytes if session.state else 0
            self._bytes += size - session.counted_bytes
            session.counted_bytes = size
            if not size and not session.users:
                del self._live[id]
            if self._bytes > self._budget:
                self._evict()

    def _evict(self) -> None:
        leaving = []
        for session in self._live.values():
            if self._bytes <= self._budget:
                break
            if not session.users:
                leaving.append(session)
                self._bytes -= session.counted_bytes
        for session in leaving:
            state = self._live.pop(session.id).state
            self.backend.metrics.evictions.inc()
            if state and not state.ahead and state.replay_seconds > WORTH_SAVING and len(self._saving) < SAVING_AT_ONCE:
                task = asyncio.create_task(state.checkpoint())
                self._saving.add(task)
                task.add_done_callback(self._saving.discard)

    async def create(self, request: NewSession | SessionFromSnapshot) -> Session:
        id, backend = request.id or secrets.token_hex(8), self.backend

        def build() -> tuple[Identifier, bytes | None]:
            if isinstance(request, NewSession):
                return Identifier.from_spec(request), None
            model = Identifier.from_snapshot(request.snapshot)
            return model, model.to_bytes()

        def store(connection: Connection) -> tuple[Head, Watch, Session]:
            head = sessions.create(connection, id, model.spec, model.next_offset, model.learning)
            if data:
                head = heads.put(connection, snapshots.open_epoch(connection, head, data, None))
            return head, watches.get(connection, head), sessions.describe(connection, id)

        model, data = await backend.work.run(build)
        head, watch, description = await backend.database.write(store)
        with self.use(id) as session:
            if session.users == 1:
                session.state = State(backend, head, watch, model)
                session.state.intake = Intake(head.session)
        return description

    async def delete(self, session: LiveSession) -> None:
        await self.backend.database.write(removal.remove, session.id)
        session.state = None
        self._removed.set()

    async def _sweep(self) -> None:
        database = self.backend.database
        while True:
            self._removed.clear()
            with suppress(ServiceError):
                while (key := await database.look(removal.next_removed)) is not None:
                    await database.write(removal.sweep, key)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._removed.wait(), SWEEP_EVERY)

    async def close(self) -> None:
        """Snapshots the sessions with the longest replays first, for as long as a shutdown can wait."""
        self._sweeping.cancel()
        self._watching.cancel()
        states = [s.state for s in self._live.values() if s.state and not s.users and not s.state.ahead]
        with suppress(TimeoutError, ServiceError):
            async with asyncio.timeout(SHUTDOWN_SECONDS):
                await asyncio.gather(*self._saving)
                for state in sorted(states, key=lambda state: -state.replay_seconds):
                    if state.unsaved:
                        self.backend.database.refuse_if_away()
                        await state.checkpoint()
