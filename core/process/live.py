"""The model on live samples: it responds to the inputs, and makes one update for each measurement.

The update is a Kalman filter in two stages. One follows the disturbance. The other follows the branches' sizes, from
their responses as the first has whitened them, so that a load moves the level and not the gains.
"""

import math
from typing import NamedTuple

from livesysid.core.jit import Floats, Table, kernel, view
from livesysid.core.process.curves import curved
from livesysid.core.process.disturbance import (
    LEVEL,
    RAMP,
    Stretch,
    Vector,
    advance,
    carried,
    one_sample,
    plus,
    shown,
    store,
    vector,
)
from livesysid.core.process.state import DELAYS, LARGE, Filter, Head, Ring

BIAS_SHARE = 0.1
LOAD = 1.0
"""A mean innovation of this many deviations, over four times what chance gives, is a load."""
SURPRISING = 6.0
"""An innovation counts as no more than this many deviations."""
WANDER = 1e-5
"""The level's variance grows by this much a sample, so that no offset is too small to be taken up in the end."""
EXCESS_SHARE = 0.02
UNKNOWN = 1e8
MULTIPLIERS = 0.5, 2.0
"""The box that the projection keeps them in. A larger change is for the search to find."""


class Bank(NamedTuple):
    """One output's filters, live or in a free run."""

    head: Head
    filters: Table
    modes: Table
    consequents: Floats
    multipliers: Floats


class Delays(NamedTuple):
    ring: Ring
    past: Floats
    future: Floats
    """The inputs from the ring's end on, in a forecast."""


@kernel
def _bounded(value: float) -> float:
    return min(max(value, -LARGE), LARGE) if value == value else 0.0


@kernel
def _drive(own: Filter, consequents: Floats, delays: Delays, tick: int) -> float:
    tick = max(tick, delays.ring.first, delays.ring.end - DELAYS)
    value = (delays.past if tick < delays.ring.end else delays.future)[tick & (DELAYS - 1), own.input]
    x = min(max((value - own.centre) / own.span, -own.reach), own.reach) if own.span > 0 and value == value else 0.0
    return (curved(consequents, x) if own.curved else x) - own.balance


@kernel
def steady(bank: Bank, delays: Delays, tick: int) -> None:
    """Puts the filters at rest, at the inputs that are reaching them."""
    for n in range(bank.head.branches):
        own = bank.filters[n]
        drive, own.integral = _drive(own, bank.consequents[1 + n], delays, tick - own.delay), 0.0
        for mode in bank.modes[n]:
            mode.real, mode.imag = drive, 0.0


@kernel
def respond(bank: Bank, delays: Delays, tick: int) -> float:
    """Takes the filters past a sample, and returns their weighted sum at it."""
    total = 0.0
    for n in range(bank.head.branches):
        own, consequents = bank.filters[n], bank.consequents[1 + n]
        drive = _drive(own, consequents, delays, tick - own.delay)
        if own.fraction:
            drive += own.fraction * (_drive(own, consequents, delays, min(tick - own.delay + 1, tick)) - drive)
        response = own.direct * drive + own.slope * own.integral
        own.integral = _bounded(own.integral + drive) if own.slope else 0.0
        for mode in bank.modes[n, : own.modes]:
            response += mode.residue_real * mode.real - mode.residue_imag * mode.imag
            # The small number keeps the decay clear of denormal ones, which are slow.
            real, imag = mode.real - drive + 1e-100, mode.imag + 1e-100
            mode.real = _bounded(drive + mode.pole_real * real - mode.pole_imag * imag)
            mode.imag = _bounded(mode.pole_real * imag + mode.pole_imag * real)
        own.response = _bounded(response)
        total += bank.multipliers[n] * own.response
    return total


@kernel
def bent(bank: Bank, total: float) -> float:
    head = bank.head
    if not (head.curved and head.curve_span > 0):
        return total
    return head.curve_span * curved(bank.consequents[0], (total - head.curve_centre) / head.curve_span)


@kernel
def stretch_of(head: Head) -> Stretch:
    return one_sample(head.drive_time, head.load_time, head.drive_noise, head.load_noise)


@kernel
def disturbance_of(head: Head) -> Vector:
    return head.level, head.ramp, head.drive, head.load


@kernel
def disturb(head: Head, x: Vector) -> None:
    head.level, head.ramp, head.drive, head.load = _bounded(x[0]), _bounded(x[1]), _bounded(x[2]), _bounded(x[3])


@kernel
def lose_level(head: Head, covariance: Floats, wholly: bool) -> None:
    covariance[LEVEL, LEVEL] += UNKNOWN if wholly or head.integrates else head.unsettled


@kernel
def innovation_of(head: Head, value: float, predicted: float) -> float:
    """By how much the scaled prediction missed the value, or NaN if that says nothing, as `coarse` explains."""
    if value != value:
        return math.nan
    reading, before, half = min(max((value - head.centre) / head.span, -1e6), 1e6), head.reading, head.resolution / 2
    head.reading = reading
    if half < abs(reading - before) < 3 * half:
        return (reading + before) / 2 - predicted
    missed = reading - predicted
    return math.nan if abs(missed) < half else missed - math.copysign(half, missed)


@kernel
def weigh_in(head: Head, covariance: Floats, innovation: float) -> tuple[Vector, float]:
    """The disturbance filter's gain and the innovation's variance, after making way for a load. NaN is no value."""
    stretch = stretch_of(head)
    covariance[LEVEL, LEVEL] += WANDER
    if head.integrates:
        covariance[RAMP, RAMP] += WANDER**2
    if innovation == innovation:
        spread = shown(stretch, vector(covariance[LEVEL])) + shown(stretch, vector(covariance[3])) + 1
        size = min(max(innovation / math.sqrt(head.variance * max(spread, 1.0) + 1e-100), -SURPRISING), SURPRISING)
        head.excess += EXCESS_SHARE * (size**2 - head.excess)
        head.bias += BIAS_SHARE * (size - head.bias)
        if abs(head.bias) > LOAD * math.sqrt(max(head.excess / 4, 1.0)) and size * head.bias > 0:
            covariance[LEVEL, LEVEL] += spread * size**2 / 4
            covariance[RAMP, RAMP] += spread * head.integrates / (head.settling + 10) ** 2
    gain, total = advance(stretch, covariance, 1.0 if innovation == innovation else math.inf)
    for i in range(len(covariance)):
        for j in range(len(covariance)):
            covariance[i, j] = _bounded(covariance[i, j])
    return gain, total


@kernel
def resize(bank: Bank, covariance: Floats, slopes: Floats, innovation: float, variance: float, steps: Floats) -> float:
    """One update of the multipliers, whose changes it leaves in `steps`. Returns its step gain, which is below 1."""
    count, uncertainty = bank.head.branches, 0.0
    for i in range(count):
        steps[i] = 0.0
        for j in range(count):
            steps[i] += covariance[i, j] * slopes[j]
        uncertainty += slopes[i] * steps[i]
    uncertainty = max(uncertainty, 0.0)
    # As in Huber's loss, a large error counts for less.
    size = abs(innovation) / math.sqrt(variance + uncertainty)
    total = variance * max(size / 2, 1.0) ** 2 + uncertainty * (1 + 1e-12)
    for i in range(count):
        for j in range(count):
            covariance[i, j] = _bounded(covariance[i, j] - steps[i] * steps[j] / total)
    for i in range(count):
        moved = min(max(bank.multipliers[i] + _bounded(steps[i] * innovation / total), MULTIPLIERS[0]), MULTIPLIERS[1])
        steps[i], bank.multipliers[i] = moved - bank.multipliers[i], moved
    return _bounded(uncertainty / total)


class Tracker(NamedTuple):
    """What one output's live filter has beside its bank."""

    covariance: Floats
    sensitivities: Floats
    multiplier_covariance: Floats
    slopes: Floats
    steps: Floats
    """Both are scratch space, by branch."""


class Outcome(NamedTuple):
    prediction: float
    """In the user's units."""
    square: float
    """Of the innovation, over its variance."""
    step_gain: float


@view
def follow(bank: Bank, tracker: Tracker, delays: Delays, tick: int, value: float, learning: bool) -> Outcome:
    """Predicts a sample and then takes in its output, which may be NaN."""
    head, total, slopes = bank.head, respond(bank, delays, tick), tracker.slopes
    stretch, x = stretch_of(head), disturbance_of(head)
    predicted = bent(bank, total) + shown(stretch, x)
    innovation = innovation_of(head, value, predicted)
    measured = innovation == innovation
    gain, variance = weigh_in(head, tracker.covariance, innovation)
    variance = variance * head.variance + 1e-100
    through = (bent(bank, total + 1e-5) - bent(bank, total)) / 1e-5 if measured else 0.0
    for n in range(head.branches):
        slopes[n] = through * bank.filters[n].response - shown(stretch, vector(tracker.sensitivities[n]))
    square, step_gain = 0.0, 0.0
    if measured:
        # A filter that keeps making way for loads has small innovations, and is no less surprised.
        square = min(innovation**2 / variance + 10 * max(head.bias**2 - 0.25, 0.0), SURPRISING**2)
        if learning:
            variance *= max(head.excess, 1.0)
            step_gain = resize(bank, tracker.multiplier_covariance, slopes, innovation, variance, tracker.steps)
            for n in range(head.branches):
                x = plus(x, -tracker.steps[n], vector(tracker.sensitivities[n]))
                innovation -= slopes[n] * tracker.steps[n]
    disturb(head, plus(carried(stretch, x), innovation if measured else 0.0, gain))
    for n in range(head.branches):
        s = plus(carried(stretch, vector(tracker.sensitivities[n])), slopes[n], gain)
        store(tracker.sensitivities[n], (_bounded(s[0]), _bounded(s[1]), _bounded(s[2]), _bounded(s[3])))
    return Outcome(head.centre + head.span * min(max(_bounded(predicted), -1e6), 1e6), square, step_gain)
