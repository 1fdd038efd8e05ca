"""A session's model in memory, beside the stored head that it matches."""

import logging
from collections.abc import Callable
from time import thread_time

from sqlalchemy import Connection

from livesysid.core import Identifier
from livesysid.schema.snapshot import VERSION
from livesysid.service.errors import StaleError, UnavailableError
from livesysid.service.live import recovery
from livesysid.service.live.backend import Backend
from livesysid.service.store import heads, samples, sessions, snapshots
from livesysid.service.store.heads import Head
from livesysid.service.store.samples import Samples

log = logging.getLogger(__name__)

REPLAY_SECONDS = 0.25
"""A snapshot is due once a recovery would spend this long on its replay."""
LARGE = 4 * 2**20
"""A model of more bytes waits longer in proportion, or it would spend as long on snapshots as on learning."""
OVERHEAD = 24_000
"""Bytes beside a model's arrays, for a session and for each of its networks."""
NETWORK_OVERHEAD = 8_000

Edit = Callable[[Connection, Head], Head]


class State:
    def __init__(self, backend: Backend, head: Head, model: Identifier) -> None:
        self.backend = backend
        self.head = head
        self.model = model
        self.layout = samples.layout_of(model.spec)
        self.ahead = False
        """The model holds something that may not be stored, so it must not be used again."""
        self.contended = 0
        """Another process wrote lately. For this many appends, expect it to again."""
        self.snapshot_offset = model.next_offset
        self.replay_seconds = 0.0
        self.pinned: tuple[int, Identifier] | None = None
        """The saved snapshot that was last asked for."""
        networks = sum(map(len, model.spec.networks.values()))
        self._model_bytes = model.nbytes + OVERHEAD + NETWORK_OVERHEAD * networks

    @property
    def nbytes(self) -> int:
        return self._model_bytes * (2 if self.pinned else 1)

    @property
    def unsaved(self) -> int:
        """The samples that a recovery would replay."""
        return self.head.next_offset - self.snapshot_offset

    @property
    def snapshot_due(self) -> bool:
        patience = REPLAY_SECONDS * max(1, self._model_bytes / LARGE)
        return self.replay_seconds >= patience or self.unsaved >= self.backend.settings.snapshot_every

    def replay(self, connection: Connection, head: Head) -> None:
        began, self.ahead = thread_time(), True
        recovery.replay(connection, head, self.model)
        self.head, self.ahead, self.pinned = head, False, None
        self.replay_seconds += thread_time() - began

    async def read(self, start: int, stop: int) -> Samples:
        """Stored samples, as of this state's head."""

        def query(connection: Connection) -> Samples:
            if heads.first_offset(connection, self.head) != self.head.first_offset:
                raise StaleError
            return samples.read(connection, self.head, self.layout, start, stop)

        return await self.backend.database.read(query)

    async def write(self, edit: Edit) -> None:
        """Commits an edit as the next revision, unless another process has written first."""

        def transaction(connection: Connection) -> Head:
            claimed = heads.claim(connection, self.head)
            return heads.put(connection, edit(connection, claimed))

        self.head = await self.backend.database.write(transaction)

    async def change(self, model: Identifier, edit: Edit = lambda _, head: head) -> None:
        """Commits a changed copy of the model, which only then takes the live one's place."""
        data = await self.backend.work.run(model.to_bytes)

        def store(connection: Connection, head: Head) -> Head:
            head = edit(connection, head)._replace(learning=model.learning, version=VERSION)
            return snapshots.open_epoch(connection, head, data, self.backend.settings.retention)

        await self.write(store)
        self.model, self.snapshot_offset, self.replay_seconds = model, model.next_offset, 0.0

    async def checkpoint(self) -> None:
        """Takes an automatic snapshot if it can. The samples are safe without it."""
        data = await self.backend.work.run(self.model.to_bytes)
        try:
            await self.write(lambda c, head: snapshots.checkpoint(c, head, data, self.backend.settings.retention))
        except (StaleError, UnavailableError):
            return
        self.snapshot_offset, self.replay_seconds = self.head.next_offset, 0.0


def _recover(
    connection: Connection, backend: Backend, id: str, old: State | None
) -> tuple[State, recovery.Start | None]:
    head = heads.get(connection, id)
    sessions.check_version(head.version)
    same_epoch = old and (old.head.session, old.head.epoch) == (head.session, head.epoch)
    if old and same_epoch and old.head.revision <= head.revision and old.head.next_offset >= head.first_offset:
        state, start = old, None
    else:
        start = recovery.find_start(connection, id, head)
        state = State(backend, head, start.model)
    state.replay(connection, head)
    return state, start


async def load(backend: Backend, id: str, old: State | None) -> State:
    """The session as it is stored. A model that has only fallen behind catches up from the log."""
    state, start = await backend.work.run(lambda: backend.database.reading(_recover, backend, id, old))
    if start is None:
        return state
    backend.metrics.loads.inc()
    backend.metrics.damaged.inc(start.damaged)
    if not start.exact:
        warning = (
            f"Damaged snapshots made the service rebuild this model at offset {state.head.next_offset}, from an "
            "earlier snapshot and the stored samples. No sample was lost, but a restore or a retrain may have been, "
            "and late measurements were learned as if they had come on time."
        )
        await state.change(state.model, lambda _, head: head._replace(warning=warning))
        log.error("A model was rebuilt inexactly", extra={"session": id})
    elif start.damaged or state.head.version < VERSION:
        await state.change(state.model)
    elif state.snapshot_due:
        await state.checkpoint()
    return state
