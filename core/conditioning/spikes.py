"""Which values to believe: telling a spike from a change of level, and both from a change of scale."""

import math

from livesysid.core.conditioning.rest import CALM
from livesysid.core.jit import kernel
from livesysid.core.planning.wiring import Wiring
from livesysid.core.state.tables import MEMORY, STEP, Learned, Live, Progress, Scale, Signal

FENCE = 1.0
"""A value is wild if it lies this many ranges outside the range learned so far."""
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


@kernel
def is_young(progress: Progress) -> bool:
    """Whether the memory holds all that was learned on the present scale, so that relearning loses nothing."""
    return progress.remembered - progress.grown_at < MEMORY


@kernel
def _is_wild(scale: Scale, value: float) -> bool:
    margin = FENCE * (scale.high - scale.low)
    if scale.low - margin <= value <= scale.high + margin:
        return False
    return scale.values >= KNOWN and margin > 0 and abs(value - scale.centre) > STRAY * scale.span


@kernel
def _is_unexplained(wiring: Wiring, learned: Learned, live: Live, s: int) -> bool:
    """Whether a model that fits this output has seen nothing in the inputs to account for a wild value."""
    settings, progress = wiring.settings[0], learned.progress[0]
    fitted: bool = 0 < learned.blends[s - settings.inputs, STEP].level < FITTED
    for i in range(settings.inputs):
        fitted &= live.signals[i].wild == 0
    return fitted and progress.remembered - progress.grown_at > 2 * LASTING


@kernel
def _is_error_code(wiring: Wiring, learned: Learned, live: Live, s: int, value: float) -> bool:
    """Whether an input repeats one absurd value, such as a logger's −9999, while no output has answered it."""
    scale, signal = learned.scales[s], live.signals[s]
    absurd: bool = signal.wild > 0 and value == signal.wild_value and abs(value - scale.centre) > ABSURD * scale.span
    for output in range(len(live.scores)):
        fitted = 0 < learned.blends[output, STEP].level < FITTED
        absurd &= fitted and live.signals[wiring.settings[0].inputs + output].wild == 0
    return absurd


@kernel
def _rezero(learned: Learned, live: Live, s: int, value: float) -> None:
    """If an output carries on as before at another level, all that is known of it moves to that level."""
    scale, signal, clock = learned.scales[s], live.signals[s], live.clock[0]
    margin = (scale.high - scale.low) / 4
    if scale.fixed or not clock.learning or not scale.low - margin <= value - signal.jump <= scale.high + margin:
        return
    for row in range(MEMORY):
        if not _is_wild(scale, learned.memory[row, s]) and row < learned.progress[0].remembered:
            learned.memory[row, s] += signal.jump
    scale.centre, scale.low, scale.high = scale.centre + signal.jump, scale.low + signal.jump, scale.high + signal.jump
    signal.mean += signal.jump
    signal.wild = 0
    clock.trial_age = 0


@kernel
def believe(wiring: Wiring, learned: Learned, live: Live, s: int, value: float) -> float:
    """The value to use: an input that is missing or a spike holds its last value, and such an output is NaN."""
    signal: Signal = live.signals[s]
    clock, scale = live.clock[0], learned.scales[s]
    is_input = s < wiring.settings[0].inputs
    if math.isnan(value):
        return signal.last if is_input and signal.seen else math.nan
    signal.stuck = False
    if scale.values == 0:
        scale.values, scale.low, scale.high = 1, value, value
        scale.centre = scale.centre if scale.fixed else value
    if signal.seen == 0:
        clock.clean, signal.last = 0, value
    if not _is_wild(scale, value):
        signal.wild = 0
        return value
    if is_input and _is_error_code(wiring, learned, live, s, value):
        signal.stuck, clock.clean = True, -1
        return signal.last
    unexplained = not is_input and _is_unexplained(wiring, learned, live, s)
    # A sensor that repeats one wild value while the inputs move is stuck, however long that lasts.
    moving = wiring.settings[0].inputs > 0 and live.signals[0].calm_values < CALM
    if unexplained and moving and signal.wild and value == signal.wild_value:
        signal.stuck = True
        return math.nan
    signal.wild += 1
    if signal.wild == 1:
        signal.wild_value, signal.jump = value, 0.0
    if unexplained and signal.wild == SPIKE + 1:
        _rezero(learned, live, s, value)
    if signal.wild > (0 if is_input else SPIKE):
        clock.clean = -1
    if 0 < signal.wild <= SPIKE:
        return signal.last if is_input else math.nan
    return value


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
