"""The process model's compiled part of a member's contract."""

import math
from typing import Any, NamedTuple

from livesysid.core.conditioning.scale import scaled
from livesysid.core.conditioning.stage import Sample
from livesysid.core.conditioning.state import RECENT, Purpose, Stream, Verdict
from livesysid.core.jit import Floats, Table, copy, entry, kernel, view
from livesysid.core.member import Step
from livesysid.core.process import live
from livesysid.core.process.disturbance import carried, plus, shown
from livesysid.core.process.live import Bank, Delays, Tracker
from livesysid.core.process.memory import BLOCKS, FULL, add_value, forget_repeats, remember
from livesysid.core.process.state import DELAYS, INSTALLED, Move, ProcessState, Search, memory_of

NOTICE = 8
"""Samples between the call for a round and its first step, so that callers can see work coming."""
SURPRISE = 100.0
"""Squared innovations beyond twice their variance, summed, that call for a round."""
CREDIT = 20_000
"""Samples whose payment for the search may be spent before they come."""
GUESSED = 1e3
ACTIVE = 1.5
"""A round is also due when an input's sum of squares has grown this many times, as at a first test after a rest."""


class Work(NamedTuple):
    future: Floats
    values: Floats
    slopes: Floats
    steps: Floats
    covariance: Floats


@view
def _bank(state: ProcessState, output: int) -> Bank:
    filters, modes = state.filters[output], state.modes[output]
    return Bank(state.heads[output], filters, modes, state.consequents[output], state.multipliers[output])


@view
def _run_bank(state: ProcessState, lane: int, output: int) -> Bank:
    head, filters, modes = state.run_heads[lane, output], state.run_filters[lane, output], state.run_modes[lane, output]
    return Bank(head, filters, modes, state.run_consequents[lane, output], state.run_multipliers[lane, output])


@kernel
def _follow(state: ProcessState, work: Work, output: int, tick: int, value: float, learning: bool) -> live.Outcome:
    covariances = state.covariances[output], state.sensitivities[output], state.multiplier_covariances[output]
    tracker = Tracker(covariances[0], covariances[1], covariances[2], work.slopes, work.steps)
    delays = Delays(state.ring[0], state.delayed, work.future)
    return live.follow(_bank(state, output), tracker, delays, tick, value, learning)


@kernel
def _start_cold(state: ProcessState, work: Work, output: int, tick: int, lost: bool) -> None:
    live.steady(_bank(state, output), Delays(state.ring[0], state.delayed, work.future), tick)
    live.lose_level(state.heads[output], state.covariances[output], lost)


@kernel
def _is_affordable(state: ProcessState, search: Search) -> bool:
    """Whether a round may come before its time."""
    now: int = state.filling[0].samples
    return search.ended_at > 0 and now >= search.ended_at + search.patience


@kernel
def _call_round(state: ProcessState, search: Search) -> None:
    if search.move == Move.NONE and state.filling[0].samples >= search.owed - CREDIT:
        search.move = Move.REFIT
        state.schedule[0].due_at = min(state.schedule[0].due_at, state.filling[0].samples + NOTICE)


@kernel
def _count(state: ProcessState, search: Search) -> None:
    search.measured += 1
    if search.measured >= search.next_round:
        _call_round(state, search)


@kernel
def _take_inputs(state: ProcessState, sample: Sample, values: Floats) -> None:
    """Notes how much each input has moved. One that comes late is taken to have had its first value all along."""
    count, active = state.filling[0].samples + 1, False
    for s in range(len(state.activities)):
        activity, value = state.activities[s], values[s]
        if math.isnan(value):
            values[s] = activity.mean
            continue
        for at in range(0 if activity.seen else state.filling[0].blocks):
            state.input_blocks[at, s].mean = value
        if not activity.seen:
            activity.seen, activity.mean = True, value
        departure = value - activity.mean
        activity.mean += departure / count
        activity.energy += departure * (value - activity.mean)
        # Steady movement adds to it in step with the samples, which call for rounds themselves.
        active |= activity.energy > ACTIVE * activity.energy_known and departure**2 * count > 9 * activity.energy
    for search in state.searches[: len(state.searches) * active]:
        if _is_affordable(state, search):
            _call_round(state, search)


@kernel
def _remember(state: ProcessState, work: Work, sample: Sample) -> None:
    inputs, memory, values = len(state.activities), memory_of(state), work.values
    if state.filling[0].blocks >= BLOCKS:
        return
    copy(values, sample.values)
    _take_inputs(state, sample, values)
    remember(memory, values, sample.tick, sample.after_break)
    for output in range(len(state.searches)):
        if not math.isnan(values[inputs + output]):
            _count(state, state.searches[output])


@kernel
def enter(wiring: Any, state: ProcessState, work: Work, stream: Stream, sample: Sample, seats: Table) -> None:
    ring = state.ring[0]
    if ring.end != sample.tick or ring.end == ring.first:
        ring.first = sample.tick
    ring.end = sample.tick + 1
    for s in range(state.delayed.shape[1]):
        value, before = sample.values[s], state.delayed[(sample.tick - 1) & (DELAYS - 1), s]
        late = sample.tick > ring.first and math.isnan(before) and not math.isnan(value)
        for tick in range(max(ring.first, ring.end - DELAYS) if late else sample.tick, ring.end):
            state.delayed[tick & (DELAYS - 1), s] = value
    for output in range(len(state.heads)):
        head, seat = state.heads[output], seats[0, output]
        seat.settling, seat.strained, seat.resolution = head.settling, head.strained, head.resolution * head.span
        seat.revision = state.structures[output, INSTALLED].revision
        seat.answered = state.searches[output].held_since > 0
        if ring.first == sample.tick:
            _start_cold(state, work, output, sample.tick, True)
        elif sample.after_break:
            live.lose_level(head, state.covariances[output], False)


@kernel
def observe(wiring: Any, state: ProcessState, work: Work, stream: Stream, sample: Sample, seats: Table) -> None:
    inputs, purpose = state.delayed.shape[1], stream.clock[0].purpose
    learning, row = sample.learning and purpose == Purpose.STREAM, sample.tick % RECENT
    for output in range(len(state.heads)):
        s, seat, search = inputs + output, seats[0, output], state.searches[output]
        value, predicted = sample.values[s], math.nan
        if purpose == Purpose.LATE:
            predicted = state.logged[row, output]
        elif state.heads[output].ready:
            resizing = learning and not search.held_since
            predicted, square, step_gain = _follow(state, work, output, sample.tick, value, resizing)
            if learning and not math.isnan(value):
                search.gain, search.largest_gain = step_gain, max(search.largest_gain, step_gain)
                search.surprise = max(search.surprise + square - 2, 0.0)
                if search.surprise > SURPRISE and _is_affordable(state, search):
                    _call_round(state, search)
        if purpose == Purpose.STREAM:
            state.logged[row, output] = predicted
        seat.ready, seat.unsureness = not math.isnan(predicted), 0.0
        seat.estimate = scaled(stream.scales[s], predicted) if seat.ready else 0.0
        seat.updated = sample.learning and sample.verdicts[s] != Verdict.AT_REST and not math.isnan(value)
        search.updates += seat.updated
        if learning and sample.verdicts[s] == Verdict.STUCK and stream.signals[s].unmeasured == 0:
            forget_repeats(memory_of(state), output, stream.recent[row, s])
            _call_round(state, search)
    if learning:
        _remember(state, work, sample)


@kernel
def fork(wiring: Any, state: ProcessState, work: Work, stream: Stream, step: Step, seats: Table) -> None:
    for output in range(len(state.heads)):
        state.run_heads[step.lane, output] = state.heads[output]
        source, target = _bank(state, output), _run_bank(state, step.lane, output)
        copy(target.consequents[: 1 + source.head.branches], source.consequents)
        for n in range(source.head.branches):
            target.filters[n], target.multipliers[n] = source.filters[n], source.multipliers[n]
            for mode in range(source.filters[n].modes):
                target.modes[n, mode] = source.modes[n, mode]


@kernel
def run(wiring: Any, state: ProcessState, work: Work, stream: Stream, step: Step, seats: Table) -> None:
    ring, inputs = state.ring[0], len(step.u)
    for s in range(inputs if step.tick >= ring.end else 0):
        work.future[step.tick & (DELAYS - 1), s] = step.u[s]
    for output in range(len(state.heads)):
        bank, seat = _run_bank(state, step.lane, output), seats[0, output]
        head = bank.head
        seat.ready = head.ready
        if not head.ready:
            continue
        total = live.respond(bank, Delays(ring, state.delayed, work.future), step.tick)
        stretch, x = live.stretch_of(head), live.disturbance_of(head)
        predicted = live.bent(bank, total) + shown(stretch, x)
        x, estimate = carried(stretch, x), head.centre + head.span * predicted
        if len(step.measured) and not math.isnan(step.measured[output]):
            innovation, estimate = live.innovation_of(head, step.measured[output], predicted), step.measured[output]
            copy(work.covariance, state.covariances[output])
            gain = live.weigh_in(head, work.covariance, innovation)[0]
            x = x if math.isnan(innovation) else plus(x, innovation, gain)
        live.disturb(head, x)
        seat.estimate = scaled(stream.scales[inputs + output], estimate if estimate == estimate else head.centre)
        # After a break, or a `history` that is short beside the settling time, the filters' states are a guess.
        clock = stream.clock[0]
        guessed = (
            GUESSED
            if clock.purpose == Purpose.LEAD_UP
            else min(head.unsettled, GUESSED) * (clock.unbroken < clock.tick)
        )
        seat.unsureness = guessed * math.exp(-10 * clock.unbroken / (head.settling + 1))


@kernel
def is_trained(state: ProcessState) -> bool:
    ready = False
    for head in state.heads:
        ready |= head.ready
    return ready


@kernel
def due_in(state: ProcessState) -> int:
    filling = state.filling[0]
    return int(min(state.schedule[0].due_at - filling.samples, FULL - filling.blocks))


@entry
def replay(state: ProcessState, work: Work, output: int, values: Floats, breaks: Table, cold: bool) -> None:
    """Takes one output's filters through the latest samples, whose values these are. The multipliers stay."""
    first = state.ring[0].end - len(values)
    if cold:
        _start_cold(state, work, output, first, False)
    for i in range(len(values)):
        if breaks[i]:
            live.lose_level(state.heads[output], state.covariances[output], False)
        _follow(state, work, output, first + i, values[i], False)


@entry
def add_late(state: ProcessState, blocks: Table, times: Table, y: Floats) -> None:
    """Adds outputs to the blocks that hold their times. A block of −1 is none."""
    for i in range(len(y)):
        for output in range(y.shape[1]):
            if blocks[i] >= 0 and not math.isnan(y[i, output]):
                add_value(state.output_blocks[blocks[i], output], times[i], y[i, output])
                _count(state, state.searches[output])
