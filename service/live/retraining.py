"""More passes over the stored samples, on a copy, while the session streams on."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from sqlalchemy import Connection

from livesysid.core import InputError
from livesysid.schema import limits
from livesysid.schema.problem import ProblemType
from livesysid.schema.sessions import Retrained
from livesysid.service.errors import ConflictError, ServiceError, UnavailableError
from livesysid.service.live.changes import adopting
from livesysid.service.live.session import LiveSession
from livesysid.service.live.state import State
from livesysid.service.live.trainee import Trainee
from livesysid.service.store import heads, retrains
from livesysid.service.store.heads import Head
from livesysid.service.store.retrains import Ticket

NEARLY_THERE = 1_000
"""The last pass ends under the session's lock, once it is this few samples behind."""
REPORT_EVERY = 0.5
"""Seconds between reports of progress, each of which also finds out whether the retrain is still wanted."""
REJOIN = 5
"""Seconds for which a retrain with a key outlives its client, who may only have lost the connection."""


class _Retrain:
    def __init__(self, session: LiveSession, passes: int, key: str | None) -> None:
        self._session, self._passes, self._key = session, passes, key
        self._backend, self._database = session.backend, session.backend.database
        self._trainee: Trainee | None = None
        self._samples = 1
        self._landing = False

    async def run(self) -> Retrained:
        # Before it takes its turn, so that neither a refusal nor a repeat waits for another retrain.
        if result := await self._session.run(self._admit):
            return result
        ticket = await self._database.write(retrains.announce, self._session.id, self._passes)
        training = asyncio.create_task(self._train_in_turn(ticket))
        try:
            while not (await asyncio.wait([training], timeout=REPORT_EVERY))[0]:
                try:
                    await self._report(ticket)
                except ServiceError:
                    # What stopped it may have come just after it had landed.
                    if not (self._landing or training.done()):
                        raise
            return training.result()
        finally:
            training.cancel()
            with suppress(ServiceError):
                await self._database.write(retrains.withdraw, ticket)

    async def _report(self, ticket: Ticket) -> None:
        covered = self._trainee.covered if self._trainee else 0
        with suppress(UnavailableError):
            await self._database.write(retrains.report, ticket, min(1, covered / (self._samples * self._passes)))

    async def _earlier_result(self, state: State) -> Retrained | None:
        return None if self._key is None else await self._database.look(retrains.find, state.head, self._key)

    async def _admit(self, state: State) -> Retrained | None:
        if result := await self._earlier_result(state):
            return result
        if not (stored := state.head.next_offset - state.head.first_offset):
            raise ConflictError(ProblemType.NO_SAMPLES, "There are no stored samples to retrain on.")
        if stored * self._passes > limits.RETRAIN:
            raise InputError("passes", f"times the {stored} stored samples may be at most {limits.RETRAIN}")
        self._samples = stored
        return None

    async def _begin(self, state: State) -> Retrained | Trainee:
        return await self._admit(state) or Trainee(self._session, state.head, state.model.trainee())

    async def _train_in_turn(self, ticket: Ticket) -> Retrained:
        async with self._session.retraining:
            while True:
                self._landing = False
                await self._database.write(retrains.begin, ticket)
                if isinstance(begun := await self._session.run(self._begin), Retrained):
                    return begun
                try:
                    # One that has landed on another replica meanwhile must not be lost, so this one starts over on it.
                    with suppress(retrains.OvertakenError):
                        return await self._train(begun, ticket)
                finally:
                    begun.dismissed = True

    async def _train(self, trainee: Trainee, ticket: Ticket) -> Retrained:
        self._trainee, stop = trainee, trainee.head.next_offset
        for _ in range(self._passes):
            trainee.rewind()
            await trainee.advance(stop, self._backend.retraining)
        # A stream that outruns the copy is waited for only as long as the distance shrinks.
        distance = limits.RETRAIN
        while NEARLY_THERE < (behind := trainee.head.next_offset - trainee.offset) < distance:
            distance = behind
            await trainee.advance(trainee.head.next_offset, self._backend.retraining)
        self._landing = True
        return await self._session.run(lambda state: self._land(state, trainee, ticket))

    async def _land(self, state: State, trainee: Trainee, ticket: Ticket) -> Retrained:
        trainee.check(state.head)
        if earlier := await self._earlier_result(state):
            return earlier
        await trainee.advance(state.head.next_offset, self._backend.work)
        result = Retrained(next_offset=state.head.next_offset, passes=self._passes, samples=trainee.learned)

        def record(connection: Connection, head: Head) -> Head:
            retrains.land(connection, ticket)
            if self._key is not None:
                retrains.remember(connection, head, self._key, result)
            return head._replace(warning=None)

        await state.change(await adopting(state, trainee.model), record)
        return result


async def retrain(
    session: LiveSession, passes: int, key: str | None, departure: Callable[[], Awaitable[object]]
) -> Retrained:
    """Runs for as long as a client waits for it. Requests with one key wait for the same retrain."""

    async def given_up() -> None:
        await departure()
        await asyncio.sleep(REJOIN if key else 0)

    name = key or object()
    if not (job := session.retrains.get(name)) or job[0].done():
        job = session.retrains[name] = asyncio.create_task(_Retrain(session, passes, key).run()), set()
    task, clients = job
    clients.add(client := asyncio.create_task(given_up()))
    try:
        await asyncio.wait([task, client], return_when=asyncio.FIRST_COMPLETED)
        if not task.done():
            raise ConflictError(ProblemType.RETRAIN_STOPPED, "The client left before the retrain was done.")
        return task.result()
    finally:
        client.cancel()
        clients.remove(client)
        if not clients:
            task.cancel()
            if session.retrains.get(name) is job:
                del session.retrains[name]


async def cancel(session: LiveSession) -> None:
    def stop(connection: Connection) -> None:
        retrains.stop_all(connection, heads.get(connection, session.id), by="a request to cancel it")

    await session.backend.database.write(stop)
