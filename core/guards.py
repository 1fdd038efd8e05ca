"""Which values to believe, and which samples say nothing."""

import math

from livesysid.core.jit import Floats, Table, kernel
from livesysid.core.state import MEMORY, Clock, Progress, Scale, Signal

FENCE = 2.0
"""A value is wild if it lies this many ranges outside the range learned so far."""
KNOWN = 16
"""Values needed before any can be called wild."""
SPIKE = 2
"""Wild values in a row that are taken for a spike. More are a real change."""
LASTING = 32
"""Wild values in a row after which a model that has outgrown its memory is rescaled."""
STRAY = 4.0
"""A believed value this many spans from the centre calls for a review of the scale."""

MOVE = 0.5
"""A value this many spans from the calm mean is a move."""
QUIET = 0.2
"""A resting signal's standard deviation is less than this many spans."""
STILL = 1e-3
"""A change of less than this many spans is none."""
CALM = 60
"""Calm values of an output before it is at rest."""


@kernel
def is_wild(scale: Scale, value: float) -> bool:
    margin = FENCE * (scale.high - scale.low)
    if scale.low - margin <= value <= scale.high + margin:
        return False
    return scale.values >= KNOWN and margin > 0 and abs(value - scale.centre) > STRAY * scale.span


@kernel
def is_young(progress: Progress) -> bool:
    """Whether the memory holds all that was learned on the present scale, so that relearning loses nothing."""
    return progress.remembered - progress.grown_at < MEMORY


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


@kernel
def _is_move(scale: Scale, signal: Signal, value: float, is_input: bool) -> bool:
    """Follows a signal through a calm stretch, and tells whether this value ends it."""
    departure = value - signal.calm_mean
    allowed = signal.calm_variance + (STILL * scale.span) ** 2
    if signal.calm_values and abs(departure) > MOVE * scale.span + 3 * math.sqrt(allowed):
        return True
    if signal.calm_values >= KNOWN:
        if departure**2 > 36 * allowed:
            return True
        # A controller wanders with the disturbances, while the output that it holds does not.
        if not is_input and (signal.calm_trend - signal.calm_mean) ** 2 > allowed:
            return True
    signal.calm_values += 1
    share = 1 / min(signal.calm_values, 500)
    signal.calm_mean += share * departure
    signal.calm_variance += share * (departure * (value - signal.calm_mean) - signal.calm_variance)
    signal.calm_trend += max(share, 0.05) * (value - signal.calm_trend)
    return signal.calm_values >= KNOWN and signal.calm_variance > (QUIET * scale.span) ** 2


@kernel
def watch_rest(clock: Clock, scales: Table, signals: Table, sample: Floats, inputs: int) -> None:
    """A plant is at rest while every signal only jitters about one level, by little beside what has been learned.

    Such samples would wear away the model. Under feedback they would teach it the controller in place of the plant.
    """
    moved = False
    for s in range(len(sample)):
        if not moved and not math.isnan(sample[s]):
            moved = _is_move(scales[s], signals[s], sample[s], s < inputs)
    for s in range(len(sample) if moved else 0):
        signals[s].calm_values = 0
        signals[s].calm_mean = signals[s].calm_trend = signals[s].last if math.isnan(sample[s]) else sample[s]
        signals[s].calm_variance = 0.0
    clock.resting = True
    for s in range(inputs, len(sample)):
        clock.resting &= is_resting(signals[s])


@kernel
def is_resting(signal: Signal) -> bool:
    return signal.calm_values >= CALM
