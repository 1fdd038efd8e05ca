"""A reading's way to the disk: the sampler closes periods, the model learns them, and all is committed as one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from livesysid.core import Identifier, InputError
from livesysid.migrations.checksums import checksum
from livesysid.readings import (
    LabResults,
    Outcome,
    ReadingError,
    Readings,
    Sampler,
    Spelling,
    TooManyError,
    messages,
    microseconds,
    spelled,
)
from livesysid.readings.lines import Precision, from_lines
from livesysid.readings.series import NEVER, SECOND, Floats, distinct
from livesysid.schema import limits
from livesysid.schema.readings import IntakeReport, ReadingBatch, Receipt
from livesysid.service.errors import StaleError, TooLargeError
from livesysid.service.live import intake, labs, recovery
from livesysid.service.live.batches import by_name
from livesysid.service.live.session import LiveSession
from livesysid.service.live.state import State
from livesysid.service.store import late, readings, samples
from livesysid.service.store.heads import Head
from livesysid.service.store.readings import Closed, Intake
from livesysid.service.store.samples import Block, Records, Samples

FEW = 2_000
"""Readings that are quicker to sample than to hand to a thread."""
LINE_BYTES = 10
"""The fewest that a reading takes in line protocol, near enough."""


Expect = Callable[[int], None]
"""Takes a share of the memory budget for this many more values, or refuses the request."""


class Given(NamedTuple):
    readings: Readings
    spelling: Spelling
    flush: bool = False
    restart: bool = False
    skipped: int = 0
    fault: str | None = None
    """What was wrong with lines that were left out."""


class _Step(NamedTuple):
    """What a request comes to, before the model has seen any of it."""

    outcome: Outcome
    records: Records
    stamps: list[str]
    placed: late.Placed
    intake: Intake
    closed: list[Closed]
    kept: range | None
    late_inputs: list[int]


@contextmanager
def refusals() -> Iterator[None]:
    try:
        yield
    except TooManyError as error:
        raise TooLargeError(str(error)) from None
    except ReadingError as error:
        raise InputError(error.field, error.message, error.row) from None


async def post(session: LiveSession, batch: ReadingBatch, expect: Expect) -> Receipt:
    def read(signals: Sequence[str]) -> Given:
        return Given(*messages.from_batch(batch, signals), batch.flush, batch.restart)

    return (await _run(session, read, expect, sum(len(series.t) for series in batch.readings.values())))[0]


async def write(session: LiveSession, body: bytes, precision: Precision, now: float, expect: Expect) -> None:
    """Line protocol. The lines that can be read are kept, even if others are refused."""

    def read(signals: Sequence[str]) -> Given:
        lines = from_lines(body, signals, precision, now)
        fault = lines.fault and f"{lines.fault} Lines left out: {lines.refused:,}. All others are stored."
        return Given(lines.readings, Spelling.INSTANT, skipped=lines.skipped, fault=fault)

    if fault := (await _run(session, read, expect, len(body) // LINE_BYTES))[1]:
        raise InputError("body", fault)


async def report(session: LiveSession) -> IntakeReport:
    async def operation(state: State) -> IntakeReport:
        with refusals():
            own, sampler = await intake.resume(state)
        newest = spelled(np.array([sampler.clock.newest / SECOND]), sampler.spelling).tolist()[0]
        counts = {name: getattr(own, name) for name in ("accepted", "late", "skipped")}
        newest = None if sampler.clock.newest == NEVER else newest
        return IntakeReport(newest=newest, waiting=sampler.unlearned, ahead=sampler.ahead, **counts)

    return await session.run(operation)


async def _run(
    session: LiveSession, read: Callable[[Sequence[str]], Given], expect: Expect, size: int
) -> tuple[Receipt, str | None]:
    async def operation(state: State) -> tuple[Receipt, str | None]:
        spec = state.model.spec
        with refusals():
            resumed = await intake.resume(state)
            given = await state.backend.json_work.run_unless(size < FEW, read, spec.inputs + spec.outputs)
            # One reading can make a whole sample, so a small request to a wide session can take much memory.
            expect(min(_empty_cells(resumed.sampler, given.readings), limits.VALUES))
            return await _take(state, given, *resumed), given.fault

    return await session.run(operation, trusts=lambda _: True)


def _empty_cells(sampler: Sampler, new: Readings) -> int:
    grid = sampler.grid
    periods = min(len(new), int(np.ptp(new.t) / grid.period) + 1) if len(new) else 0
    return periods * (grid.inputs + grid.outputs) - len(new)


async def _take(state: State, given: Given, own: Intake, sampler: Sampler) -> Receipt:
    backend, new, outputs = state.backend, given.readings, state.model.spec.outputs
    # Readings for closed periods need the database, which the event loop never waits for.
    few = len(new) + len(sampler.waiting) < FEW and not len(sampler.past_needed(new))
    step = await backend.threads_for(len(new)).run_unless(few, _plan, state, given, own, sampler)
    records, outcome = step.records, step.outcome
    if step.intake != state.intake or step.closed:
        await _learn_and_commit(state, step)
    elif not await state.is_current():
        raise StaleError
    backend.metrics.samples.inc(len(records))
    for fate in ("accepted", "repeated", "late"):
        backend.metrics.readings.labels(fate).inc(getattr(outcome, fate))
    backend.metrics.readings.labels("skipped").inc(given.skipped)
    return messages.receipt(outcome, state.head.next_offset, records["t"], by_name(outputs, records["predicted"]))


def _records(state: State, u: Floats | float, y: Floats, t: Floats, restart: bool = False) -> Records:
    records = np.zeros(len(t), state.layout)
    records["u"], records["y"], records["t"], records["frozen"] = u, y, t, not state.head.learning
    records["restart"][:1] = restart
    return records


def _plan(state: State, given: Given, own: Intake, sampler: Sampler) -> _Step:
    revision, new, parts, stamps = state.head.revision + 1, given.readings, list[Records](), list[str]()

    def take(records: Records, spelling: Spelling) -> None:
        parts.append(records)
        stamps.extend(spelled(records["t"].copy(), spelling).tolist() if spelling else [""] * len(records))

    if given.restart and (not len(new) or own.opening != checksum(new.to_bytes())):
        ending = sampler.add(new[:0], flush=True)
        take(_records(state, *ending.samples[:4]), sampler.spelling)
        sampler, own = ending.sampler.restarted(), own._replace(since=revision, opening=checksum(new.to_bytes()))
    past = intake.past(state, own, sampler, new, sampler.past_needed(new))
    outcome = sampler.add(new, spelling=given.spelling, past=past, flush=given.flush)
    placed = np.empty(0, late.PLACED)
    if len(outcome.labs.t):
        outcome, placed, alone = _with_labs(state, sampler, outcome)
        take(alone, outcome.sampler.spelling)
    take(_records(state, *outcome.samples[:4]), outcome.sampler.spelling)
    own = own._replace(
        next_offset=state.head.next_offset + len(stamps),
        accepted=own.accepted + outcome.accepted,
        late=own.late + outcome.late,
        skipped=own.skipped + given.skipped,
        sampler=outcome.sampler.to_bytes(),
    )
    closed = intake.closed_by(own.session, revision, sampler, outcome.sampler, outcome.news)
    kept = intake.slots_kept(sampler, outcome.sampler)
    news = outcome.news if outcome.late else new[:0]
    tardy = news[sampler.grid.is_input(news) & (sampler.grid.periods(news) < sampler.open)]
    return _Step(outcome, np.concatenate(parts), stamps, placed, own, closed, kept, distinct(tardy.signal).tolist())


def _with_labs(state: State, before: Sampler, outcome: Outcome) -> tuple[Outcome, late.Placed, Records]:
    """Places the lab results. Those from the silence since the newest sample become samples of their own."""
    grid, results, news = before.grid, outcome.labs, outcome.news
    periods = grid.nearest(microseconds(results.t))
    old, alone = periods <= before.last, (periods > before.last) & ~np.isnan(results.value)
    placed, lost = labs.place(state, grid, LabResults._make(column[old] for column in results))
    unplaced = int((~grid.is_input(news) & np.isin(grid.periods(news), periods[old][lost])).sum())
    own = distinct(periods[alone])
    y = np.full((len(own), grid.outputs), np.nan)
    y[np.searchsorted(own, periods[alone]), results.output[alone]] = results.value[alone]
    outcome = replace(
        outcome,
        sampler=replace(outcome.sampler, last=int(own.max(initial=outcome.sampler.last))),
        accepted=outcome.accepted - unplaced,
        lab_results=outcome.lab_results - unplaced,
        late=outcome.late + unplaced,
    )
    return outcome, placed, _records(state, np.nan, y, grid.start(own) / SECOND)


async def _learn_and_commit(state: State, step: _Step) -> None:
    backend, records = state.backend, step.records
    head, entries = late.revised(state.head, step.placed)

    def learn(model: Identifier) -> None:
        for entry in entries:
            recovery.learn_late(model, entry)
        recovery.learn_all(model, records, records["predicted"])

    def extended() -> tuple[Head, list[Block]]:
        return samples.extend(head, Samples(head.next_offset, records, step.stamps)) if len(records) else (head, [])

    quick = not entries and state.model.is_quick(len(records), records["t"])
    threads = backend.late_work if len(step.placed) > FEW else backend.threads_for(len(records))
    lesson, _ = await state.learn(learn, threads, quick)
    for input in step.late_inputs:
        lesson.notes.late_input(state.model.spec.inputs[input])
    also = partial(readings.store, intake=step.intake, rows=step.closed, kept=step.kept)
    await state.commit(lesson, *await backend.work.run_unless(len(records) < FEW, extended), entries, also)
    state.intake = step.intake
