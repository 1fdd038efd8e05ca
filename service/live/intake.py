"""A session's sampler as it is stored, beside the readings of its closed periods."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from livesysid.core import InputError
from livesysid.readings import Grid, Readings, Sampler, microseconds
from livesysid.readings.series import NEVER, NO_READINGS, SECOND, Whole, distinct
from livesysid.schema import limits
from livesysid.schema.problem import ProblemType
from livesysid.service.errors import ConflictError
from livesysid.service.live.state import State
from livesysid.service.store import readings, samples
from livesysid.service.store.readings import Closed, Intake
from livesysid.service.store.timeline import spelling_of

SLOT = 128
"""Periods whose readings are looked up together."""
SLOTS_AT_ONCE = 8


class Resumed(NamedTuple):
    intake: Intake
    sampler: Sampler


def grid_of(state: State) -> Grid:
    spec = state.model.spec
    if spec.sample_time is None:
        raise InputError("readings", "need a session that has a sample_time")
    return Grid(len(spec.inputs), len(spec.outputs), spec.sample_time, spec.lateness, state.model.longest_gap)


async def stored(state: State) -> Intake:
    if state.intake is None:
        state.intake = await state.backend.database.look(readings.intake, state.head)
    return state.intake


async def before_rows(state: State, restart: bool) -> Intake | None:
    """Refuses rows that would pass over open periods. Returns what must be committed with them, if anything."""
    if state.model.spec.sample_time is None or not (intake := await stored(state)).sampler:
        return None
    if intake.next_offset == state.head.next_offset and Sampler.from_bytes(grid_of(state), intake.sampler).unlearned:
        advice = 'Readings wait in open periods, which rows would pass over. Post {"flush": true} to /readings first.'
        raise ConflictError(ProblemType.READINGS_OPEN, advice)
    return intake._replace(sampler=b"", since=state.head.revision + 1, opening=-1) if restart else None


async def resume(state: State) -> Resumed:
    """The sampler as it was left, and moved past any rows that have been posted since."""
    grid, intake, head = grid_of(state), await stored(state), state.head
    sampler = Sampler.from_bytes(grid, intake.sampler) if intake.sampler else Sampler(grid)
    if intake.next_offset == head.next_offset:
        return Resumed(intake, sampler)
    newest = await state.backend.database.look(
        samples.as_posted, head, state.layout, head.next_offset - 1, head.next_offset
    )
    afresh = intake._replace(since=head.revision + 1, opening=-1)
    if not len(newest.records):
        # The session began from a snapshot, whose clock may have been another.
        return Resumed(afresh, Sampler(grid, restart=True))
    if np.isnan(t := float(newest.records["t"][0])):
        return Resumed(afresh, Sampler(grid))
    if (period := grid.nearest(microseconds(t))) < sampler.last:
        intake, sampler = afresh, Sampler(grid)
    held = Readings.of(np.arange(grid.inputs), grid.start(period), newest.records["u"][0])
    waiting = Readings.joined(sampler.waiting, held).settled()
    sampler = replace(sampler.after(t - limits.LAB_AGE, t), waiting=waiting, spelling=spelling_of(newest.stamps[0]))
    return Resumed(intake, sampler)


def _slots(grid: Grid, t: Whole) -> Whole:
    return grid.containing(t) // SLOT


def past(state: State, intake: Intake, sampler: Sampler, new: Readings, spans: Whole) -> Readings:
    """For a thread. The stored readings within the spans, for the signals of the new ones."""
    first, last = _slots(sampler.grid, spans).T
    slots = sorted({slot for a, b in zip(first.tolist(), last.tolist(), strict=True) for slot in range(a, b + 1)})
    signals, parts = distinct(new.signal), [NO_READINGS]
    for start in range(0, len(slots), SLOTS_AT_ONCE):
        some = slots[start : start + SLOTS_AT_ONCE]
        rows = state.backend.database.reading(readings.closed, state.head, intake.since, some)
        found = Readings.joined(*map(Readings.from_bytes, rows))
        within = np.searchsorted(spans.ravel(), found.t, "right") % 2 == 1
        parts.append(found[within & np.isin(found.signal, signals)])
    return Readings.joined(*parts)


def closed_by(session: int, revision: int, before: Sampler, after: Sampler, news: Readings) -> list[Closed]:
    """The readings that a step has closed, or has added to closed periods."""
    grid = before.grid
    known = Readings.joined(before.waiting[grid.periods(before.waiting) >= before.open], news).settled()
    known = known[grid.periods(known) < after.open]
    slots = _slots(grid, known.t)
    order = np.argsort(slots, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(slots[order])) + 1) if len(order) else []
    return [Closed(session, int(slots[group[0]]), revision, known[group].to_bytes()) for group in groups]


def slots_kept(before: Sampler, after: Sampler) -> range | None:
    """Those that a lab result can still reach, once they have changed."""
    grid, newest = after.grid, after.clock.newest
    if newest == NEVER or before.open // SLOT == after.open // SLOT:
        return None
    first, last = _slots(grid, np.array([newest - limits.LAB_AGE * SECOND, newest])).tolist()
    return range(first - 1, max(last, after.open // SLOT) + 2)
