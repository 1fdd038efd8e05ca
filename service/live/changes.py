"""Changes that no replay could repeat. Each works on a copy of the model, and commits a snapshot of its result."""

from sqlalchemy import Connection

from livesysid.core import Identifier
from livesysid.schema.sessions import SnapshotInfo
from livesysid.service.live import recovery
from livesysid.service.live.session import LiveSession
from livesysid.service.live.state import State
from livesysid.service.live.watching import Action
from livesysid.service.store import retrains, snapshots
from livesysid.service.store.heads import Head


async def set_learning(session: LiveSession, learning: bool) -> None:
    async def operation(state: State) -> None:
        if state.model.learning != learning:
            model = state.model.copy()
            model.learning = learning
            event: tuple[Action, str] = (
                ("thawed", "Learning was resumed.") if learning else ("frozen", "Learning was frozen.")
            )
            await state.change(model, event=event)

    await session.run(operation)


async def adopting(state: State, source: Identifier) -> Identifier:
    """A copy of the live model with what the source has learned."""
    model = state.model.copy()
    await state.backend.work.run(model.adopt, source)
    return model


async def restore(session: LiveSession, id: int) -> None:
    def record(connection: Connection, head: Head) -> Head:
        # A retrain began from the model that is now given up, and would bring it back.
        retrains.stop_all(connection, head, by=f"a restore of snapshot {id}")
        return head._replace(warning=None)

    async def operation(state: State) -> None:
        stored = await state.backend.database.look(snapshots.get, state.head, id)
        model = await adopting(state, await state.backend.work.run(recovery.decode, stored))
        await state.change(model, record, ("restored", f"Snapshot {id} was restored."))

    await session.run(operation)


async def save(session: LiveSession, label: str | None, key: str | None) -> SnapshotInfo:
    async def operation(state: State) -> SnapshotInfo:
        if key and (earlier := await state.backend.database.look(snapshots.saved_with, state.head, key)):
            return earlier
        data, saved = await state.backend.work.run(state.model.to_bytes), list[SnapshotInfo]()

        def store(connection: Connection, head: Head) -> Head:
            head = snapshots.save(connection, head, data, label, key)
            saved.append(snapshots.info(connection, head, head.last_snapshot))
            return head

        await state.write(store)
        return saved[0]

    return await session.run(operation)


async def discard(session: LiveSession, id: int) -> None:
    async def operation(state: State) -> None:
        await state.write(lambda connection, head: snapshots.remove(connection, head, id))
        state.pinned = None

    await session.run(operation)
