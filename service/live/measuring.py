"""Late values. Like samples, they are learned in place and logged, and a recovery replays them."""

import numpy as np

from livesysid.core import InputError
from livesysid.schema.samples import Measured, Measurement
from livesysid.service.errors import GoneError, StaleError
from livesysid.service.live.batches import Floats
from livesysid.service.live.session import LiveSession
from livesysid.service.live.state import State
from livesysid.service.store import exclusions, late

FEW_VALUES = 32
"""Values that are learned as quickly as other short jobs are done."""


async def measure(session: LiveSession, measurement: Measurement) -> Measured:
    return await session.run(lambda state: _measure(state, measurement), trusts=lambda _: True)


async def _measure(state: State, measurement: Measurement) -> Measured:
    start = measurement.offset
    if start < state.head.first_offset:
        raise GoneError(f"Samples before {state.head.first_offset} are not stored.")
    y = {name: np.array(column, np.float64) for name, column in measurement.y.items()}
    # Marking a stretch opens an epoch, so most sessions are spared the query.
    for bad in await state.backend.database.look(exclusions.standing, state.head) if state.head.epoch else ():
        if any(not np.isnan(c[max(bad.start - start, 0) : max(bad.stop - start, 0)]).all() for c in y.values()):
            raise InputError("y", f"has a value for bad stretch {bad.id}, from offset {bad.start} up to {bad.stop}")
    try:
        learned = await _learn_and_commit(state, start, y)
    except InputError:
        # A retry must not be refused for having succeeded.
        if not await _drop_repeats(state, start, y):
            raise
        if not all(np.isnan(column).all() for column in y.values()):
            learned = await _learn_and_commit(state, start, y)
        elif await state.is_current():
            learned = 0
        else:
            raise StaleError from None
    return Measured(next_offset=state.head.next_offset, learned=learned)


async def _learn_and_commit(state: State, start: int, y: dict[str, Floats]) -> int:
    backend, rows = state.backend, max(map(len, y.values()), default=0)
    few = sum(np.count_nonzero(~np.isnan(column)) for column in y.values()) <= FEW_VALUES
    threads = backend.work if few else backend.late_work
    lesson, learned = await state.learn(lambda model: model.measure(start, y), threads)
    values = np.column_stack([y.get(name, np.full(rows, np.nan)) for name in state.model.spec.outputs])
    head, entry = late.extend(state.head, start, values)
    await state.commit(lesson, head, entries=[entry])
    return learned


async def _drop_repeats(state: State, start: int, y: dict[str, Floats]) -> bool:
    """Blanks the values that have come before, and tells whether there were any."""
    outputs, rows = state.model.spec.outputs, max(map(len, y.values()), default=0)
    if not y.keys() <= set(outputs):
        return False
    records, repeated = (await state.read(start, start + rows)).records, False
    if any(len(column) != len(records) for column in y.values()):
        return False
    for name, column in y.items():
        output = outputs.index(name)
        again = records["late"][:, output] & (column == records["y"][:, output])
        column[again], repeated = np.nan, repeated or bool(again.any())
    return repeated
