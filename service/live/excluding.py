"""Marking a stretch as bad, or as good again. A new model learns the stored samples while the session streams on."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from livesysid.core import Identifier, InputError
from livesysid.schema import limits
from livesysid.schema.exclusions import Exclusion, NewExclusion
from livesysid.service.errors import GoneError, NotFoundError, UnavailableError
from livesysid.service.live import history, recovery
from livesysid.service.live.session import LiveSession
from livesysid.service.live.state import State
from livesysid.service.store import exclusions, heads, retrains, samples, snapshots
from livesysid.service.store.heads import Head
from livesysid.service.store.samples import Layout
from livesysid.service.store.timeline import Timeline

ATTEMPTS = 5


class _Change(NamedTuple):
    stretch: Exclusion
    after: list[Exclusion]
    store: Callable[[Connection, Head], None]


Ask = Callable[[Connection, Head, Layout, list[Exclusion]], _Change]


def _offsets(connection: Connection, head: Head, layout: Layout, new: NewExclusion) -> tuple[int, int]:
    line = Timeline(connection, head, layout)
    for field, end in (("start", new.start), ("stop", new.stop)):
        if isinstance(end, int) and end > head.next_offset:
            raise InputError(field, f"is past the next offset, {head.next_offset}; give a time as text")
    stop = new.stop if isinstance(new.stop, int) else line.offset_at(line.seconds("stop", new.stop))
    start = new.start if isinstance(new.start, int) else line.offset_at(line.seconds("start", new.start), stop)
    if start >= stop:
        raise InputError("stop", "leaves no stored sample in the stretch; mark it once its samples have come")
    if stop <= head.first_offset:
        raise GoneError(f"Samples before {head.first_offset} are not stored.")
    return max(start, head.first_offset), stop


async def _check_times(state: State, new: NewExclusion, stretch: Exclusion) -> None:
    """Where time has started afresh, other times may lie between two that were found."""
    if isinstance(new.start, str) and isinstance(new.stop, str):
        length = samples.page_length(state.layout)
        for start in range(stretch.start, stretch.stop - 1, length):
            t = (await state.read(start, min(start + length + 1, stretch.stop))).records["t"]
            if not (np.diff(t) > 0).all():
                raise InputError("start", "is not clear, since time starts afresh within the stretch; give offsets")


async def exclude(session: LiveSession, new: NewExclusion) -> Exclusion:
    def ask(connection: Connection, head: Head, layout: Layout, before: list[Exclusion]) -> _Change:
        start, stop = _offsets(connection, head, layout, new)
        if same := [old for old in before if (old.start, old.stop) == (start, stop)]:
            return _Change(same[0], before, lambda *_: None)
        if len(before) >= limits.EXCLUSIONS:
            raise InputError("start", f"a session keeps at most {limits.EXCLUSIONS} bad stretches; delete one first")
        line = Timeline(connection, head, layout)
        stretch = Exclusion(
            id=exclusions.next_id(connection, head),
            start=start,
            stop=stop,
            first_time=line.time_at(start),
            last_time=line.time_at(stop - 1),
            reason=new.reason,
            created=datetime.now(UTC),
        )
        return _Change(stretch, [*before, stretch], lambda connection, head: exclusions.add(connection, head, stretch))

    return await _change(session, ask, new)


async def lift(session: LiveSession, id: int) -> None:
    def ask(connection: Connection, head: Head, layout: Layout, before: list[Exclusion]) -> _Change:
        if not (found := [old for old in before if old.id == id]):
            raise NotFoundError(f"There is no bad stretch {id}.")
        after = [old for old in before if old.id != id]
        return _Change(found[0], after, lambda connection, head: exclusions.lift(connection, head, id))

    await _change(session, ask)


async def _change(session: LiveSession, ask: Ask, new: NewExclusion | None = None) -> Exclusion:
    async with session.excluding:
        for _ in range(ATTEMPTS):
            if (stretch := await _attempt(session, ask, new)) is not None:
                return stretch
    raise UnavailableError("This session's model keeps being changed. Send the request again.")


async def _attempt(session: LiveSession, ask: Ask, new: NewExclusion | None) -> Exclusion | None:
    """None if another change of the model came between."""
    backend, database = session.backend, session.backend.database

    async def begin(state: State) -> tuple[State, Head, list[Exclusion], _Change]:
        def query(connection: Connection) -> tuple[list[Exclusion], _Change]:
            heads.check_unpruned(connection, state.head)
            before = exclusions.standing(connection, state.head)
            return before, ask(connection, state.head, state.layout, before)

        return state, state.head, *await database.read(query)

    state, head, before, change = await session.run(begin)
    if change.after == before:
        return change.stretch
    if new:
        await _check_times(state, new, change.stretch)
    model = await _relearned(state, head, change.after, min(bad.start for bad in [*before, change.stretch]))

    def record(connection: Connection, head: Head) -> Head:
        # A retrain began from the model that is now given up, and would bring it back.
        retrains.stop_all(connection, head, by="a change of the bad stretches")
        change.store(connection, head)
        return head._replace(warning=None)

    async def land(state: State) -> Exclusion | None:
        now = state.head
        if now.session != head.session or now.first_offset > head.next_offset:
            return None
        if await database.look(exclusions.standing, now) != before:
            return None
        caught_up = model.copy()
        await backend.work.run(recovery.replay, database, now, caught_up, head.last_late)
        message = f"A stretch from offset {change.stretch.start:,} was {'marked as bad' if new else 'taken back in'}."
        await state.change(caught_up, record, ("relearned", f"{message} The model was relearned."))
        return change.stretch

    return await session.run(land)


async def _relearned(state: State, head: Head, bad: Sequence[Exclusion], first_bad: int) -> Identifier:
    """The model as it would be at this head, had the bad stretches never been measured."""
    backend = state.backend
    # What was learned from samples that are no longer stored lives on only in the snapshots.
    base = await backend.database.look(snapshots.oldest_until, head, first_bad) if head.first_offset else None
    if base:
        model = await backend.work.run(recovery.decode, base)
    else:
        model = await backend.work.run(state.model.blank, head.first_offset)

    def query(connection: Connection, start: int) -> history.Page:
        now = heads.get_by_key(connection, head.session)
        if now is None or now.first_offset > start:
            raise UnavailableError("The samples were removed while they were being learned. Send the request again.")
        return history.page(connection, head, state.layout, start, head.next_offset, bad)

    while model.next_offset < head.next_offset:
        await backend.retraining.run(_learn, model, await backend.database.read(query, model.next_offset))
    return model


def _learn(model: Identifier, page: history.Page) -> None:
    start, records, _ = page.samples
    for at, value in page.silent.items():
        recovery.learn_all(model, records[model.next_offset - start : at.offset + 1 - start])
        model.revise([at.periods], [at.output], [value], [np.nan])
    recovery.learn_all(model, records[model.next_offset - start :])
