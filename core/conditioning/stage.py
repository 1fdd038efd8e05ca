"""A sample's way through conditioning: `condition` before the members see it, and `conclude` after."""

import math
from typing import NamedTuple

from livesysid.core.conditioning.freezing import is_frozen
from livesysid.core.conditioning.rest import is_resting, watch_rest
from livesysid.core.conditioning.spikes import LASTING, judge, widen
from livesysid.core.conditioning.state import EVER, MEMORY, RECENT, Moments, Purpose, Stream, Verdict, count_inputs
from livesysid.core.jit import Floats, Table, kernel


class Sample(NamedTuple):
    """One sample period as members get it. A gap in time is filled with samples whose values are all missing."""

    values: Floats
    """In the user's units. Inputs are held, and NaN only before their first value. Outputs are NaN unless believed."""
    verdicts: Table
    """A `Verdict` for each value."""
    tick: int
    after_break: bool
    """Nothing is known of the time just before it. That is so of the first sample too."""
    learning: bool
    """False while frozen."""
    resting: bool
    """All outputs are at rest. One alone has the verdict `AT_REST`."""
    cautious: bool
    """Whether the committee has several members, and so a use for their `unsureness`."""


@kernel
def is_believed(verdict: int) -> bool:
    return verdict != Verdict.MISSING and verdict != Verdict.SPIKE and verdict != Verdict.STUCK


@kernel
def condition(stream: Stream, fits: Table, raw: Floats, values: Floats, verdicts: Table) -> None:
    """Gives each raw value its verdict and the value to use. `fits` is as for `judge`."""
    clock, inputs = stream.clock[0], count_inputs(stream)
    for s in range(len(raw)):
        signal, verdict = stream.signals[s], judge(stream, fits, s, raw[s])
        if s >= inputs and verdict == Verdict.BELIEVED and is_frozen(stream, s - inputs, raw[s]):
            signal.stuck, verdict = True, Verdict.STUCK.value
        held = s < inputs and (signal.seen > 0 or verdict != Verdict.MISSING)
        values[s], verdicts[s] = raw[s] if is_believed(verdict) else signal.last if held else math.nan, verdict
        if clock.unbroken == 0 if signal.seen else not math.isnan(values[s]):
            signal.unmeasured = EVER
    watch_rest(clock, stream.scales, stream.signals, values, inputs)
    for s in range(len(raw)):
        idle = clock.resting if s < inputs else is_resting(clock, stream.signals[s]) or stream.signals[s].learned
        if idle and is_believed(verdicts[s]):
            verdicts[s] = Verdict.AT_REST


@kernel
def _follow(moments: Moments, value: float) -> None:
    """Equations (7) and (8) of the `dafm` paper."""
    moments.counted = min(moments.counted + 1, moments.window)
    share = 1 / moments.counted
    moments.mean += share * (value - moments.mean)
    moments.variance += share * ((value - moments.mean) ** 2 - moments.variance)


@kernel
def accept(stream: Stream, s: int, value: float, learning: bool) -> None:
    signal = stream.signals[s]
    signal.seen, signal.last, signal.unmeasured = signal.seen + 1, value, 0
    if stream.moments[s].window and not stream.clock[0].resting and not 0 < signal.wild <= LASTING:
        _follow(stream.moments[s], value)
    if learning:
        widen(stream.scales[s], signal, stream.progress[0], value)


@kernel
def _remember(stream: Stream, row: int) -> None:
    progress = stream.progress[0]
    at = progress.remembered % MEMORY
    for s in range(stream.recent.shape[1]):
        stream.memory[at, s] = math.nan if stream.signals[s].stuck else stream.recent[row, s]
    stream.memory_marks[at] = stream.recent_marks[row]
    progress.remembered += 1


@kernel
def conclude(stream: Stream, values: Floats) -> None:
    """Takes in the values that were used, puts predictions in place of the other outputs, and moves the clock on."""
    clock, inputs = stream.clock[0], count_inputs(stream)
    row, learning = clock.tick % RECENT, clock.learning and not clock.resting
    for s in range(len(values)):
        if not math.isnan(values[s]):
            accept(stream, s, values[s], learning)
        elif s >= inputs:
            stream.signals[s].unmeasured += 1
            values[s] = stream.recent_predicted[row, s - inputs]
    clock.offsetting |= clock.purpose == Purpose.STREAM
    if learning:
        _remember(stream, row)
    clock.tick, clock.unbroken, clock.clean = clock.tick + 1, clock.unbroken + 1, clock.clean + 1
