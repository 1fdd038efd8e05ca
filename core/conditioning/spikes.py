"""Which values to believe: telling a spike from a change of level, and both from a change of scale."""

import math

from livesysid.core.conditioning.rest import CALM
from livesysid.core.conditioning.state import (
    MEMORY,
    Progress,
    Purpose,
    Scale,
    Signal,
    Stream,
    Verdict,
    count_inputs,
    restart_trials,
    taint,
)
from livesysid.core.jit import Table, kernel

FENCE = 1.0
"""A value is wild if it lies this many ranges outside the range learned so far."""
PULSE_FENCE = 10.0
"""The same for an input that comes in pulses."""
ANSWER = 32
"""Samples after an input's spike at which a review looks for the outputs' answer."""
KNOWN = 16
"""Values needed before any can be called wild."""
SPIKE = 2
"""Wild values in a row that are taken for a spike. More are a real change."""
LASTING = 32
"""Wild values in a row after which a model that has outgrown its memory is rescaled."""
STRAY = 3.0
"""A believed value this many spans from the centre calls for a review of the scale."""
ABSURD = 30.0
"""An input this many spans out would drive a fitted output out of its range."""
FITTED = 0.1
"""A mean squared error, in spans, below which a model explains most of its output."""
REZERO_MARGIN = 0.25
"""An output carries on as before if, less its jump, it lies within this share of its range from that range."""


@kernel
def is_young(progress: Progress) -> bool:
    """Whether the memory holds all that was learned on the present scale, so that relearning loses nothing."""
    return progress.remembered - progress.grown_at < MEMORY


@kernel
def _is_wild(scale: Scale, value: float) -> bool:
    margin = (PULSE_FENCE if scale.pulsed else FENCE) * (scale.high - scale.low)
    if scale.low - margin <= value <= scale.high + margin:
        return False
    return scale.values >= KNOWN and margin > 0 and abs(value - scale.centre) > STRAY * scale.span


@kernel
def _is_unexplained(stream: Stream, fits: Table, s: int) -> bool:
    """Whether a model that fits this output has seen nothing in the inputs to account for a wild value."""
    inputs, progress = count_inputs(stream), stream.progress[0]
    fitted: bool = 0 < fits[s - inputs].level < FITTED
    for i in range(inputs):
        fitted &= stream.signals[i].wild == 0
    return fitted and progress.remembered - progress.grown_at > 2 * LASTING


@kernel
def _is_error_code(stream: Stream, fits: Table, s: int, value: float) -> bool:
    """Whether an input repeats one absurd value, such as a logger's −9999, while no output has answered it."""
    scale, signal = stream.scales[s], stream.signals[s]
    absurd: bool = signal.wild > 0 and value == signal.wild_value and abs(value - scale.centre) > ABSURD * scale.span
    for output in range(len(fits)):
        absurd &= 0 < fits[output].level < FITTED and stream.signals[count_inputs(stream) + output].wild == 0
    return absurd


@kernel
def _rezero(stream: Stream, s: int, value: float) -> None:
    """If an output carries on as before at another level, all that is known of it moves to that level."""
    scale, signal, clock = stream.scales[s], stream.signals[s], stream.clock[0]
    margin = REZERO_MARGIN * (scale.high - scale.low)
    if scale.fixed or not clock.learning or not scale.low - margin <= value - signal.jump <= scale.high + margin:
        return
    for row in range(MEMORY):
        if not _is_wild(scale, stream.memory[row, s]) and row < stream.progress[0].remembered:
            stream.memory[row, s] += signal.jump
    scale.centre, scale.low, scale.high = scale.centre + signal.jump, scale.low + signal.jump, scale.high + signal.jump
    stream.moments[s].mean += signal.jump
    signal.wild = 0
    restart_trials(clock)


@kernel
def _judge_wild(stream: Stream, fits: Table, s: int, value: float) -> int:
    signal, inputs = stream.signals[s], count_inputs(stream)
    if s < inputs and _is_error_code(stream, fits, s, value):
        signal.stuck = True
        taint(stream.clock[0])
        return Verdict.STUCK.value
    unexplained = s >= inputs and _is_unexplained(stream, fits, s)
    # A sensor that repeats one wild value while the inputs move is stuck, however long that lasts.
    moving = inputs > 0 and stream.signals[0].calm_values < CALM
    if unexplained and moving and signal.wild and value == signal.wild_value:
        signal.stuck = True
        return Verdict.STUCK.value
    signal.wild += 1
    if signal.wild == 1:
        signal.wild_value, signal.jump, signal.spikes = value, 0.0, signal.spikes + 1
        # Ever more rarely, so that a sensor which keeps spiking costs few reviews.
        due = signal.spikes <= 8 or signal.spikes & (signal.spikes - 1) == 0
        if s < inputs and signal.spikes > SPIKE and due and stream.clock[0].learning:
            progress = stream.progress[0]
            progress.review_at = min(progress.review_at, progress.remembered + ANSWER)
    if unexplained and signal.wild == SPIKE + 1:
        _rezero(stream, s, value)
    if signal.wild > (0 if s < inputs else SPIKE):
        taint(stream.clock[0])
    return Verdict.SPIKE.value if 0 < signal.wild <= SPIKE else Verdict.LEVEL_CHANGE.value


@kernel
def judge(stream: Stream, fits: Table, s: int, value: float) -> int:
    """The value's `Verdict`, but for rest. Each output's row of `fits` has the `level` of its squared error."""
    signal, scale = stream.signals[s], stream.scales[s]
    if math.isnan(value):
        return Verdict.MISSING.value
    signal.stuck = False
    if scale.values == 0:
        scale.values, scale.low, scale.high = 1, value, value
        scale.centre = scale.centre if scale.fixed else value
    if signal.seen == 0:
        stream.clock[0].clean, signal.last = 0, value
    if _is_wild(scale, value) and stream.clock[0].purpose != Purpose.LATE:
        return _judge_wild(stream, fits, s, value)
    signal.wild = 0
    return Verdict.BELIEVED.value


@kernel
def note_jump(signal: Signal, value: float, predicted: float) -> None:
    if signal.wild == 1 and abs(value - predicted) > 0:
        signal.jump = value - predicted


@kernel
def widen(scale: Scale, signal: Signal, progress: Progress, value: float) -> None:
    """Takes a value into the range learned from, and asks for a review if the scale no longer suits it."""
    if signal.wild:
        if signal.wild % LASTING == 0 or (signal.wild == SPIKE + 1 and is_young(progress)):
            progress.review_at = min(progress.review_at, progress.remembered + 1)
        return
    scale.values += 1
    if not scale.low <= value <= scale.high:
        scale.low, scale.high = min(scale.low, value), max(scale.high, value)
        if abs(value - scale.centre) > STRAY * scale.span:
            soon = 1 if scale.span == 0 or scale.values < KNOWN else KNOWN
            progress.review_at = min(progress.review_at, progress.remembered + soon)
