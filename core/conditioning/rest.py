"""Telling when a plant is at rest, so that its samples say nothing."""

import math

from livesysid.core.conditioning.state import Clock, Scale, Signal
from livesysid.core.jit import Floats, Table, kernel

SETTLING = 16
"""Calm values before their spread means anything."""
MOVE = 0.5
"""Until then, a value this many spans from the calm mean is a move."""
JUMP = 6.0
"""So is one this many standard deviations away, which noise alone all but never is."""
QUIET = 0.15
"""A resting signal's standard deviation is less than this many spans."""
STILL = 1e-3
"""A change of less than this many spans is none."""
SMOOTH = 25.0
"""An output whose variance is this many times its mean squared change is moving, however slowly."""
EXPLAINED = 0.35
"""An output that the model predicts with less than this share of its jitter is answering small moves."""
MEMORY = 500
"""Calm values after which older ones fade."""
TREND = 0.05
"""Each value's share in the quicker mean, which shows a slow departure before the spread has grown with it."""
TESTED = 512
"""Samples in a test of whether the outputs answer the inputs."""
CALM = 60
"""Calm values of an output before it is at rest."""


@kernel
def _is_move(scale: Scale, signal: Signal, value: float, is_input: bool) -> bool:
    """Follows a signal through a calm stretch, and tells whether this value ends it."""
    departure, still = value - signal.calm_mean, (STILL * scale.span) ** 2
    settled, spread = signal.calm_values >= SETTLING, signal.calm_variance + still
    if departure**2 > JUMP**2 * spread + (0.0 if settled else (MOVE * scale.span) ** 2):
        return True
    signal.calm_values += 1
    share = 1 / min(signal.calm_values, MEMORY)
    signal.calm_mean += share * departure
    signal.calm_variance += share * ((1 - share) * departure**2 - signal.calm_variance)
    signal.calm_roughness += share * ((value - signal.last) ** 2 - signal.calm_roughness)
    signal.calm_trend += max(share, TREND) * (value - signal.calm_trend)
    if signal.calm_variance > (QUIET * scale.span) ** 2:
        return settled or signal.calm_variance > (MOVE * scale.span) ** 2
    # A controller wanders with the disturbances, while the output that it holds only jitters.
    gliding = signal.calm_variance > SMOOTH * signal.calm_roughness + still
    leaving = (signal.calm_trend - signal.calm_mean) ** 2 > spread
    jitter = min(signal.calm_variance, signal.calm_roughness)
    explained = signal.calm_values <= CALM and signal.calm_error + still < EXPLAINED * jitter
    return signal.calm_values >= CALM // 2 and not is_input and (gliding or leaving or explained)


@kernel
def note_error(signal: Signal, error: float) -> None:
    signal.calm_error += (error**2 - signal.calm_error) / max(signal.calm_values, 1)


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
        signals[s].calm_variance = signals[s].calm_roughness = 0.0
    clock.calm += 1
    if moved:
        clock.calm, clock.tested_at, clock.answering = 0, 0, False
    clock.resting = True
    for s in range(inputs, len(sample)):
        clock.resting &= is_resting(clock, signals[s])


@kernel
def is_resting(clock: Clock, signal: Signal) -> bool:
    return signal.calm_values >= CALM and not clock.answering


@kernel
def is_test_due(clock: Clock) -> bool:
    return clock.calm - clock.tested_at >= min(max(clock.tested_at, TESTED // 2), 2 * TESTED)
