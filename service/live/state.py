"""A session's model in memory, beside the stored head that it matches."""

import logging
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from sqlalchemy import Connection

from livesysid.core import Identifier, InputError
from livesysid.schema.snapshot import VERSION
from livesysid.service.errors import ServiceError, StaleError
from livesysid.service.live import recovery
from livesysid.service.live.backend import Backend
from livesysid.service.store import heads, samples, snapshots
from livesysid.service.store.appends import Also, Append
from livesysid.service.store.heads import Head
from livesysid.service.store.late import Entry
from livesysid.service.store.readings import Intake
from livesysid.service.store.samples import Block, Samples
from livesysid.service.threads import Threads

T = TypeVar("T")
log = logging.getLogger(__name__)

REPLAY_SECONDS = 0.25
"""A snapshot is due once a recovery would spend this long on its replay."""
LARGE = 4 * 2**20
"""A model of more bytes waits longer in proportion, or it would spend as long on snapshots as on learning."""
AT_ONCE = 8
"""Blocks in one transaction, a megabyte. SQLite has one writer, so every other session waits for each."""
DAY = 86_400
"""However slow its plant, a session gets a snapshot this often, to go back to after bad data."""
OVERHEAD = 24_000
"""Bytes beside a model's arrays, for a session and for each of its networks."""
NETWORK_OVERHEAD = 8_000
PROCESS_VERSION = 2
"""A session stored by an earlier version gains its process model from its stored samples, when it is first opened."""

Edit = Callable[[Connection, Head], Head]


class Lesson(NamedTuple):
    """What has been learned and is not yet committed."""

    model: Identifier
    seconds: float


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
        self.snapshot_at = model.next_offset + head.last_late
        """How far the two logs together had come at the newest snapshot."""
        self.snapshot_time = time.time()
        self.replay_seconds = 0.0
        self.pinned: tuple[int, Identifier] | None = None
        """The saved snapshot that was last asked for."""
        self.intake: Intake | None = None
        """The open periods, once they have been read for this head."""
        self.times = -1, np.empty(0)
        """An offset, and the times of the rows before it."""
        networks = sum(map(len, model.spec.networks.values()))
        self._model_bytes = model.nbytes + OVERHEAD + NETWORK_OVERHEAD * networks

    @property
    def nbytes(self) -> int:
        return self._model_bytes * (2 if self.pinned else 1) + (len(self.intake.sampler) if self.intake else 0)

    @property
    def unsaved(self) -> int:
        """The samples and the entries of late values that a recovery would replay."""
        return self.head.next_offset + self.head.last_late - self.snapshot_at

    @property
    def snapshot_due(self) -> bool:
        patience = REPLAY_SECONDS * max(1, self._model_bytes / LARGE)
        if self.replay_seconds >= patience or self.unsaved >= self.backend.settings.snapshot_every:
            return True
        return self.unsaved > 0 and time.time() - self.snapshot_time >= DAY

    def replay(self, head: Head, last_late: int) -> None:
        began, self.ahead = time.thread_time(), True
        recovery.replay(self.backend.database, head, self.model, last_late)
        self.head, self.ahead, self.pinned, self.intake = head, False, None, None
        self.replay_seconds += time.thread_time() - began

    async def is_current(self) -> bool:
        return await self.backend.database.glance(heads.is_current, self.head)

    async def read(self, start: int, stop: int) -> Samples:
        """Stored samples, as of this state's head."""

        def query(connection: Connection) -> Samples:
            heads.check_unpruned(connection, self.head)
            return samples.read(connection, self.head, self.layout, start, stop)

        return await self.backend.database.read(query)

    async def learn(self, job: Callable[[Identifier], T], threads: Threads, quick: bool = False) -> tuple[Lesson, T]:
        """Changes the model in a way that a replay can repeat. `commit` must follow."""
        # Learning what cannot be stored would cost a whole recovery, and so would losing a race with the live model.
        self.backend.database.refuse_if_away()
        model, self.ahead = (self.model.copy(), False) if self.contended else (self.model, True)

        def timed() -> tuple[Lesson, T]:
            began = time.thread_time()
            result = job(model)
            return Lesson(model, time.thread_time() - began), result

        try:
            return await threads.run_unless(quick, timed)
        except InputError:
            self.ahead = False
            raise

    async def commit(
        self,
        lesson: Lesson,
        head: Head,
        blocks: Sequence[Block] = (),
        entries: Sequence[Entry] = (),
        also: Also | None = None,
    ) -> None:
        if self.head.staged:
            await self.write(samples.unstage)
        while len(blocks) > AT_ONCE:
            await self.write(partial(samples.stage, some=blocks[:AT_ONCE]))
            blocks = blocks[AT_ONCE:]
        head = head._replace(revision=self.head.revision + 1, staged=False)
        await self.backend.committer.append(Append(head, blocks, entries, also))
        self.head, self.model, self.ahead = head, lesson.model, False
        self.replay_seconds += lesson.seconds
        if self.snapshot_due:
            await self.checkpoint()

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
        self.model = model
        self._note_snapshot()

    async def checkpoint(self) -> None:
        """Takes an automatic snapshot if it can. The samples are safe without it."""
        data = await self.backend.work.run(self.model.to_bytes)
        try:
            await self.write(lambda c, head: snapshots.checkpoint(c, head, data, self.backend.settings.retention))
        except (StaleError, ServiceError):
            return
        self._note_snapshot()

    def _note_snapshot(self) -> None:
        self.snapshot_at = self.head.next_offset + self.head.last_late
        self.snapshot_time, self.replay_seconds = time.time(), 0.0


def _recover(backend: Backend, id: str, head: Head, old: State | None) -> tuple[State, recovery.Start | None]:
    same_epoch = old and (old.head.session, old.head.epoch) == (head.session, head.epoch)
    if old and same_epoch and old.head.revision <= head.revision and old.head.next_offset >= head.first_offset:
        old.replay(head, old.head.last_late)
        return old, None
    start = recovery.find_start(backend.database, id, head)
    state = State(backend, head, start.model)
    state.snapshot_at, state.snapshot_time = start.model.next_offset + start.last_late, start.created
    state.replay(head, start.last_late)
    if head.version < PROCESS_VERSION and start.model.process_samples is not None:
        state.model.adopt_process(recovery.relearn(backend.database, head, start.model.blank_process()))
    return state, start


async def load(backend: Backend, id: str, old: State | None) -> State:
    """The session as it is stored. A model that has only fallen behind catches up from the log."""
    head = await backend.database.look(heads.get, id)
    state, start = await backend.work.run(_recover, backend, id, head, old)
    if start is None:
        return state
    backend.metrics.loads.inc()
    backend.metrics.damaged.inc(start.damaged)
    if not start.exact:
        warning = (
            f"Damaged snapshots made the service rebuild this model at offset {state.head.next_offset}, from an "
            "earlier snapshot and the stored samples. No sample was lost, but a restore or a retrain may have been."
        )
        await state.change(state.model, lambda _, head: head._replace(warning=warning))
        log.error("A model was rebuilt inexactly", extra={"session": id})
    elif start.damaged or state.head.version < VERSION:
        await state.change(state.model)
    elif state.snapshot_due:
        await state.checkpoint()
    return state
