"""More passes over the stored samples, on a copy, while the session streams on."""

from sqlalchemy import Connection

from livesysid.core import Identifier, InputError
from livesysid.schema import limits
from livesysid.schema.sessions import Retrained
from livesysid.service.errors import ConflictError, NotFoundError
from livesysid.service.live import recovery
from livesysid.service.live.changes import adopting
from livesysid.service.live.session import LiveSession
from livesysid.service.live.state import State
from livesysid.service.store import heads, retrains, samples
from livesysid.service.store.heads import Head
from livesysid.service.store.samples import Samples
from livesysid.service.threads import Threads

NEARLY_THERE = 1_000
"""The last pass ends under the session's lock, once it is this few samples behind."""


class _Trainee:
    def __init__(self, session: LiveSession, head: Head, model: Identifier) -> None:
        self.session, self.head, self.model = session, head, model
        self.model.learning = True
        self.layout = samples.layout_of(model.spec)
        self.rewind()

    def rewind(self) -> None:
        self.offset, self.learned, self._broken = self.head.first_offset, 0, True

    def check(self, head: Head) -> None:
        if head.session != self.head.session:
            raise NotFoundError("The session was deleted.")

    def _read(self, connection: Connection, stop: int) -> Samples:
        head = heads.get(connection, self.session.id)
        self.check(head)
        self.head, start = head, max(self.offset, head.first_offset)
        return samples.read(connection, head, self.layout, start, min(stop, start + samples.page_length(self.layout)))

    def _learn(self, page: Samples) -> None:
        self._broken |= page.start != self.offset
        for run in recovery.runs(page.records):
            frozen = bool(run["frozen"][0])
            if not frozen:
                recovery.learn_run(self.model, run, restart=self._broken)
                self.learned += len(run)
            self._broken = frozen
        self.offset = page.stop

    async def advance(self, stop: int, threads: Threads) -> None:
        while self.offset < stop:
            await threads.run(self._learn, await self.session.backend.database.read(self._read, stop))
            stop = min(stop, self.head.next_offset)


async def retrain(session: LiveSession, passes: int, key: str | None) -> Retrained:
    backend = session.backend

    async def earlier_result(state: State) -> Retrained | None:
        return None if key is None else await backend.database.look(retrains.find, state.head, key)

    async def begin(state: State) -> Retrained | _Trainee:
        if result := await earlier_result(state):
            return result
        stored = state.head.next_offset - state.head.first_offset
        if not stored:
            raise ConflictError("There are no stored samples to retrain on.")
        if stored * passes > limits.RETRAIN:
            raise InputError("passes", f"times the {stored} stored samples may be at most {limits.RETRAIN}")
        return _Trainee(session, state.head, state.model.copy())

    async def swap(state: State) -> Retrained:
        trainee.check(state.head)
        if result := await earlier_result(state):
            return result
        await trainee.advance(state.head.next_offset, backend.work)
        result = Retrained(next_offset=state.head.next_offset, passes=passes, samples=trainee.learned)

        def record(connection: Connection, head: Head) -> Head:
            if key is not None:
                retrains.remember(connection, head, key, result)
            return head._replace(warning=None)

        await state.change(await adopting(state, trainee.model), record)
        return result

    async with session.retraining:
        begun = await session.run(begin)
        if isinstance(begun, Retrained):
            return begun
        trainee, stop = begun, begun.head.next_offset
        for _ in range(passes):
            trainee.rewind()
            await trainee.advance(stop, backend.retraining)
        # A stream that outruns the copy is waited for only as long as the distance shrinks.
        distance = limits.RETRAIN
        while NEARLY_THERE < (behind := trainee.head.next_offset - trainee.offset) < distance:
            distance = behind
            await trainee.advance(trainee.head.next_offset, backend.retraining)
        return await session.run(swap)
