"""The state that belongs to the stream and its signals, whatever members a model has."""

from enum import IntEnum
from typing import Annotated, NamedTuple

import numpy as np

from livesysid.core.jit import Floats, Table, kernel
from livesysid.core.state.fields import (
    CARRIED,
    LARGEST_SQUARE,
    LARGEST_VALUE,
    LIVE,
    MOST_COUNT,
    REBUILT,
    Field,
    Life,
    Rescale,
    Square,
    take,
)

MEMORY = 3000
"""Samples kept to learn from again when a scale changes."""
RECENT = 1600
"""Samples kept for late measurements and diagnostics. It covers the longest delay plus the largest lag."""
EVER = 2**52
"""More samples than any stream has."""


class Verdict(IntEnum):
    """What was made of one value. If it is missing, a spike or stuck, an input holds and an output is NaN."""

    BELIEVED = 0
    MISSING = 1
    SPIKE = 2
    """Far outside the range learned, and so far too brief to be a change."""
    STUCK = 3
    """It repeats one such value, as a logger's error code does, or it has frozen within its range."""
    LEVEL_CHANGE = 4
    """Far outside the range learned, and believed since it has lasted."""
    AT_REST = 5
    """Believed, but it only jitters, so there is nothing to learn from it."""


class Purpose(IntEnum):
    """Why samples are going through a model. All but the first are a twin's."""

    STREAM = 0
    START_OVER = 1
    """Relearning the remembered samples from nothing."""
    REFINE = 2
    """Relearning them from the present parameters."""
    LEAD_UP = 3
    """Filling the lags, frozen, from recent samples or a `history`."""
    LATE = 4
    """The same, and then learning late values."""


def _take_unset(mine: Table, other: Table) -> None:
    mine[mine["values"] == 0] = other[mine["values"] == 0]


def _at_most_one(mine: Table, other: Table) -> None:
    np.minimum(other, 1, out=mine)


_SCALED = Life(twin=take, restore=take, rebuild=_take_unset)


class Scale:
    """The committee and the networks see (value − centre) / span."""

    centre: Annotated[float, Field(start=lambda plan: plan.ranges.mean(axis=1))]
    span: Annotated[float, Field(start=lambda plan: np.ptp(plan.ranges, axis=1) / 2, low=0, high=LARGEST_VALUE)]
    """0 until the signal has moved."""
    step: Annotated[float, Field(start=1.0, low=1e-6, high=2)]
    """A typical change from one sample to the next, in spans."""
    low: float
    """With `high`, the range that has been learned from, in the user's units."""
    high: float
    values: Annotated[int, Field(_SCALED._replace(twin=_at_most_one))]
    """A twin knows too few to call any value wild, so it believes them all."""
    fixed: Annotated[bool, Field(start=lambda plan: np.ptp(plan.ranges, axis=1) > 0)]
    looped: Annotated[bool, Field(high=lambda plan: [s in plan.needs.may_loop for s in range(len(plan.signals))])]
    """A controller sets this input from the same sample's output, so its lag 1 is read in place of its lag 0."""
    controlled: bool
    """A controller sets this input from an output, whichever of its lags the model reads."""
    pulsed: bool
    """This input comes in real pulses, so only a far larger one is wild."""
    restraint: Annotated[float, Field(low=0)]
    """The networks take it 1 / restraint ranges, at most, past the range learned from. 0 sets no limit."""


class Progress:
    """Counts of remembered samples."""

    remembered: int
    review_at: Annotated[int, Field(start=2, low=1)]
    relearned_at: int
    grown_at: int
    """When a signal last outgrew its scale."""
    replayed_until: int
    """Relearning is paid for by later samples, up to this count."""
    misled: bool
    """Values that were learned have since been taken back, so the rest must be relearned."""


class Mark:
    """Where a logged sample stands in the stream."""

    offset: Annotated[int, Field(low=-1)]
    """−1 for a sample that fills a gap in time."""
    tick: int
    after_break: bool


class Clock:
    next_offset: int
    tick: int
    """Sample periods so far, those in gaps included."""
    time: float
    timed: bool
    """Whether the latest sample came with a time."""
    learning: Annotated[bool, Field(start=True)]
    purpose: Annotated[int, Field(start=Purpose.STREAM, stored=False)]
    unbroken: int
    """Samples since the latest break."""
    clean: Annotated[int, Field(low=-1)]
    """How many samples lie between the present one and the latest break or wild value. See `taint`."""
    calm: int
    """Sample periods since any signal last made a move."""
    tested_at: int
    """The value of `calm` at the latest test for `answering`."""
    answering: bool
    """Whether, calm as they are, the outputs answer the inputs."""
    resting: bool
    offsetting: bool
    """Whether errors made while frozen show a load: in a stream once it has a sample, and in its `history`."""
    trial_age: int
    """Samples since trial forecasts last began afresh."""
    trial_wait: Annotated[int, Field(stored=False)]
    """Samples before they begin."""


@kernel
def taint(clock: Clock) -> None:
    """Counts the present sample as wild, so that the next has no clean one behind it."""
    clock.clean = -1


@kernel
def restart_trials(clock: Clock) -> None:
    clock.trial_age = clock.trial_wait = 0


class Signal:
    seen: int
    last: Annotated[float, Field(CARRIED._replace(rebuild=take))]
    """The latest value that was believed."""
    unmeasured: Annotated[int, Field(REBUILT, high=EVER + MOST_COUNT)]
    """Samples since then. A break or the first value comes after `EVER`."""
    wild: int
    """Wild values in a row."""
    stuck: bool
    """The latest value only repeats a wild or a frozen one, which is no evidence of a change."""
    spikes: int
    """Runs of wild values so far."""
    learned: Annotated[bool, Field(stored=False)]
    """In a twin that learns late values: this one came in time, and must not be learned twice."""
    wild_value: float
    """The first of them."""
    jump: float
    """By how much it missed its prediction."""
    calm_values: Annotated[int, Field(LIVE)]
    """Values since any signal last made a move."""
    calm_mean: float
    calm_variance: Square
    calm_roughness: Square
    """The mean squared change from one value to the next."""
    calm_error: Square
    """The mean squared error of its predictions."""
    calm_trend: float
    """A quicker mean than `calm_mean`."""


class Repeats:
    """An output's runs of equal values."""

    runs: int
    usual: Square
    """The repeats in its longest run of late."""
    resolution: Square
    """Its smallest change."""
    value: float
    """Of the present run, as all that follows is."""
    since: int
    """The tick of its first value."""
    change: Square
    """From the value before that."""
    count: int
    expected: Annotated[float, Field(low=-LARGEST_SQUARE, high=LARGEST_SQUARE)]
    """How far the model has lately expected it to move."""
    most_expected: Square
    driven: bool
    """An input has changed meanwhile."""
    frozen: bool


class Moments:
    """A signal's running mean and variance."""

    window: Annotated[int, Field(start=lambda plan: plan.needs.moments, stored=False)]
    """Values after which older ones fade, or 0 if no member needs them."""
    counted: int
    """It stops at the window."""
    mean: float
    variance: Square


def _take_fuller(mine: Table, other: Table) -> None:
    """Retraining fits a model to the moments of all its passes. A saved snapshot's rest on fewer values."""
    fuller = other["counted"] > mine["counted"]
    mine[fuller] = other[fuller]


def _by_signal(life: Life, row: type, stored: str | bool = True) -> Field:
    return Field(life, lambda plan: (len(plan.signals),), row, stored=stored)


_MEMORY = Field(Life(restore=take), filled=lambda stream: stream.progress["remembered"][0])
_RECENT = Field(LIVE, filled=lambda stream: stream.clock["tick"][0])
_RECENT_VALUES = _RECENT._replace(shape=lambda plan: (RECENT, len(plan.signals)), missing=True)


class Stream(NamedTuple):
    """Members may read it, and never write to it. Signals go inputs first."""

    clock: Annotated[Table, Field(LIVE, of=Clock)]
    scales: Annotated[Table, _by_signal(_SCALED, Scale)]
    signals: Annotated[Table, _by_signal(CARRIED, Signal)]
    moments: Annotated[Table, _by_signal(Life(take, _take_fuller, Rescale.RELEARN), Moments, stored="signals")]
    progress: Annotated[Table, Field(Life(twin=take, restore=take), of=Progress)]
    memory: Annotated[Floats, _MEMORY._replace(shape=lambda plan: (MEMORY, len(plan.signals)), missing=True)]
    """A ring of the samples that were learned from, as they came."""
    memory_marks: Annotated[Table, _MEMORY._replace(shape=lambda plan: (MEMORY,), of=Mark)]
    recent: Annotated[Floats, _RECENT_VALUES]
    """A ring of the latest samples, as they came."""
    recent_used: Annotated[Floats, _RECENT_VALUES]
    """The same with held inputs and predicted outputs in place of what was missing or wild."""
    recent_predicted: Annotated[Floats, _RECENT_VALUES._replace(shape=lambda plan: (RECENT, plan.outputs))]
    recent_marks: Annotated[Table, _RECENT._replace(shape=lambda plan: (RECENT,), of=Mark)]
    repeats: Annotated[Table, Field(LIVE, lambda plan: (plan.outputs,), Repeats)]
    unrepeated_scores: Annotated[Floats, Field(LIVE, lambda plan: (plan.outputs, 8), low=0, high=LARGEST_SQUARE)]
    """By output: its scores before the present run's repeats."""


@kernel
def count_inputs(stream: Stream) -> int:
    return int(stream.recent.shape[1] - stream.recent_predicted.shape[1])


def in_order(count: int, size: int) -> Table:
    """The rows of a ring that `count` values were written to, the oldest first."""
    return np.arange(max(0, count - size), count) % size


def consistency(stream: Stream) -> dict[str, Table]:
    """What must hold between a stored stream's fields."""
    tick, progress = stream.clock[0].tick, stream.progress[0]
    ticks, offsets = stream.recent_marks["tick"][:tick], stream.recent_marks["offset"][:tick]
    offsets = np.append(np.sort(offsets[offsets >= 0]), stream.clock[0].next_offset)
    return {
        "scales.low": stream.scales["low"] <= stream.scales["high"],
        "recent_marks.tick": (ticks < tick) & (ticks >= tick - len(ticks)),
        "recent_marks.offset": np.diff(offsets) > 0,
        "progress.grown_at": progress.grown_at <= progress.remembered,
        "progress.relearned_at": progress.relearned_at <= progress.remembered,
        "progress.replayed_until": progress.replayed_until <= progress.remembered + 2 * MEMORY,
    }
