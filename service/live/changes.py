"""Changes other than new samples. Each works on a copy of the model, and commits a snapshot of its result."""

import numpy as np
from sqlalchemy import Connection

from livesysid.core import Identifier
from livesysid.schema.samples import Measured, Measurement
from livesysid.schema.sessions import SnapshotInfo
from livesysid.service.errors import GoneError
from livesysid.service.live import recovery
from livesysid.service.live.session import LiveSession
from livesysid.service.live.state import State
from livesysid.service.store import samples, snapshots
from livesysid.service.store.heads import Head


async def set_learning(session: LiveSession, learning: bool) -> None:
    async def operation(state: State) -> None:
        if state.model.learning != learning:
            model = state.model.copy()
            model.learning = learning
            await state.change(model)

    await session.run(operation)


async def measure(session: LiveSession, measurement: Measurement) -> Measured:
    async def operation(state: State) -> Measured:
        head, start = state.head, measurement.offset
        if start < head.first_offset:
            raise GoneError(f"Samples before {head.first_offset} are not stored.")
        stored = await state.read(start, start + max(map(len, measurement.y.values()), default=0))
        records, outputs = stored.records.copy(), state.model.spec.outputs
        y = {name: np.array(column, np.float64) for name, column in measurement.y.items()}
        known = [(y[name], j) for j, name in enumerate(outputs) if name in y and len(y[name]) == len(records)]
        repeated = False
        for column, j in known:
            # A retry must not be refused for having succeeded.
            again = records["late"][:, j] & (column == records["y"][:, j])
            column[again], repeated = np.nan, repeated or bool(again.any())
        if repeated and len(known) == len(y) and all(np.isnan(column).all() for column in y.values()):
            return Measured(next_offset=head.next_offset, learned=0)
        model = state.model.copy()
        learned = await state.backend.work.run(model.measure, start, y)
        for column, j in known:
            given = ~np.isnan(column)
            records["y"][given, j], records["late"][given, j] = column[given], True
        await state.change(model, lambda c, head: samples.overwrite(c, head, stored._replace(records=records)))
        return Measured(next_offset=head.next_offset, learned=learned)

    return await session.run(operation)


async def adopting(state: State, source: Identifier) -> Identifier:
    """A copy of the live model with what the source has learned."""
    model = state.model.copy()
    await state.backend.work.run(model.adopt, source)
    return model


async def restore(session: LiveSession, id: int) -> None:
    async def operation(state: State) -> None:
        stored = await state.backend.database.look(snapshots.get, state.head, id)
        model = await adopting(state, await state.backend.work.run(recovery.decode, stored))
        await state.change(model, lambda _, head: head._replace(warning=None))

    await session.run(operation)


async def save(session: LiveSession, label: str | None) -> SnapshotInfo:
    async def operation(state: State) -> SnapshotInfo:
        data, saved = await state.backend.work.run(state.model.to_bytes), list[SnapshotInfo]()

        def store(connection: Connection, head: Head) -> Head:
            head = snapshots.save(connection, head, data, label)
            saved.append(snapshots.newest(connection, head))
            return head

        await state.write(store)
        return saved[0]

    return await session.run(operation)


async def discard(session: LiveSession, id: int) -> None:
    async def operation(state: State) -> None:
        await state.write(lambda connection, head: snapshots.remove(connection, head, id))
        state.pinned = None

    await session.run(operation)
