"""A sample's way to the disk: compare with what is stored, learn, commit."""

from functools import partial
from typing import NamedTuple

import numpy as np

from livesysid.core import InputError
from livesysid.schema import limits
from livesysid.schema.problem import ProblemType
from livesysid.schema.samples import Acknowledgement, Advised, Batch
from livesysid.service.errors import ConflictError, GoneError, NotFoundError
from livesysid.service.live import intake, pace
from livesysid.service.live.batches import Floats, Table, as_table, by_name
from livesysid.service.live.session import LiveSession
from livesysid.service.live.state import State
from livesysid.service.store import readings, samples
from livesysid.service.store.heads import Head
from livesysid.service.store.samples import Block, Records, Samples

SMALL_TABLE = 20_000
"""Values that are quicker to convert than to hand to a thread."""


class Appended(NamedTuple):
    start: int
    """The offset of the batch's first sample."""
    previous_offset: int
    """The session's `next_offset` before it."""
    outputs: list[str]
    predicted: Floats
    warning: str | None = None

    def acknowledge(self, first: int, stop: int) -> Acknowledgement:
        """For some of the batch's rows."""
        reply = Acknowledgement.model_construct(
            next_offset=max(self.previous_offset, self.start + stop),
            predicted=by_name(self.outputs, self.predicted[first:stop]),
        )
        return Advised.model_construct(**vars(reply), warning=self.warning) if self.warning else reply


async def append(session: LiveSession, batch: Batch, key: int | None = None) -> Appended:
    """`key` binds the batch to one life of the session's id."""
    return await session.run(
        lambda state: _append(state, batch, key),
        trusts=lambda state: batch.offset is None or batch.offset == state.head.next_offset,
    )


async def _append(state: State, batch: Batch, key: int | None) -> Appended:
    head, outputs = state.head, state.model.spec.outputs
    if key not in (None, head.session):
        raise NotFoundError("The session was deleted.")
    small = sum(map(len, batch.u.values())) + sum(map(len, batch.y.values())) < SMALL_TABLE
    table = await state.backend.work.run_unless(small, as_table, state.model, batch)
    start = head.next_offset if batch.offset is None else batch.offset
    if start == head.next_offset:
        times = pace.recent_times(state, table.t, table.restart)
        predicted = await _learn_and_commit(state, table)
    else:
        times = pace.recent_times(state, table.t, restart=True)
        predicted = await _stored_predictions(state, start, table)
        if (known := len(predicted)) < len(table.y):
            try:
                predicted = np.concatenate([predicted, await _learn_and_commit(state, table.after(known))])
            except InputError as error:
                raise InputError(error.field, error.message, None if error.row is None else error.row + known) from None
    warning = None if times is None else pace.warning(state, times, start + len(predicted))
    return Appended(start, head.next_offset, outputs, predicted, warning)


async def _learn_and_commit(state: State, table: Table) -> Floats:
    backend, rows = state.backend, len(table.y)
    afresh = await intake.before_rows(state, table.restart)
    lesson, predicted = await state.learn(
        lambda model: model.learn(table.u, table.y, table.t, table.restart),
        backend.threads_for(_periods(table, state.model.spec.sample_time)),
        state.model.is_quick(rows, table.t),
    )
    small = table.u.size + table.y.size < SMALL_TABLE
    also = partial(readings.store, intake=afresh, rows=(), kept=None) if afresh else None
    await state.commit(lesson, *await backend.work.run_unless(small, _extended, state, table, predicted), also=also)
    state.intake = afresh or state.intake
    backend.metrics.samples.inc(rows)
    return predicted


def _periods(table: Table, sample_time: float | None) -> float:
    """About how many the model must step through, since it fills the gaps."""
    if table.t is None or sample_time is None:
        return len(table.y)
    return max(len(table.y), min(float(table.t[-1] - table.t[0]) / sample_time, len(table.y) * limits.LAG))


def _extended(state: State, table: Table, predicted: Floats) -> tuple[Head, list[Block]]:
    return samples.extend(state.head, Samples(state.head.next_offset, _records(state, table, predicted), table.stamps))


def _records(state: State, table: Table, predicted: Floats) -> Records:
    records = np.zeros(len(predicted), state.layout)
    records["u"], records["y"], records["predicted"] = table.u, table.y, predicted
    records["t"] = np.nan if table.t is None else table.t
    if table.restart:
        records["restart"][0] = True
    if not state.head.learning:
        records["frozen"] = True
    return records


async def _stored_predictions(state: State, start: int, table: Table) -> Floats:
    """For the rows that are a retry, once they are found to be just that."""
    head, expected = state.head, state.head.next_offset
    if start > expected:
        raise ConflictError(
            ProblemType.OFFSET_GAP, f"Offset {start} would leave a gap: the next sample is {expected}.", expected
        )
    if start < head.first_offset:
        raise GoneError(
            f"Samples before {head.first_offset} are not stored, so this retry cannot be checked.", expected
        )
    old, spec = (await state.read(start, start + len(table.y))).records, state.model.spec
    new = _records(state, table, np.full_like(table.y, np.nan))[: len(old)]
    if old["late"].any():
        # The first posting held another value, or null, where a late one has since been filled in.
        posted = await state.backend.database.read(samples.as_posted, head, state.layout, start, start + len(old))
        new["y"] = np.where(old["late"] & (np.isnan(new["y"]) | (new["y"] == posted.records["y"])), old["y"], new["y"])
    fields = {"u": [f"u.{name}" for name in spec.inputs], "y": [f"y.{name}" for name in spec.outputs]}
    for field, names in (fields | {"t": ["t"], "restart": ["restart"]}).items():
        differs = (old[field] != new[field]) & ~(np.isnan(old[field]) & np.isnan(new[field]))
        if differs.any():
            row, column = np.argwhere(differs.reshape(len(old), -1))[0]
            raise ConflictError(
                ProblemType.SAMPLES_DIFFER,
                f"{names[column]}, row {row}: differs from the stored sample {start + row}. "
                f"The next sample is {expected}.",
                expected,
            )
    return np.array(old["predicted"], np.float64)
