"""Telling a sensor that has frozen within its range from one that has reason to repeat itself.

A coarse or sample-and-hold sensor has repeated itself before. A saturated one is at an end of its range. At rest,
nothing moves and the model expects no move.
"""

import math

from livesysid.core.conditioning.state import MEMORY, RECENT, Purpose, Repeats, Scale, Stream, count_inputs
from livesysid.core.jit import kernel

KNOWN = 30
"""Changes of value before a sensor's habits are known."""
LEAST, FEWEST, UNUSUAL = 20, 3, 4
"""A frozen run lasts this many periods and, if results are sparse, repeats. Add this many times the usual repeats."""
HABIT = 2000
"""Changes of value over which a long run is forgotten."""
LEVELS = 4
"""The model must have expected a move of this many of the sensor's smallest steps, and in spans of:"""
ABRUPT, GRADUAL = 0.1, 0.5
"""The first if the sensor stopped short, and the second if it came to a stop as a settling plant does."""
FADING = 0.9
"""Of the moves expected so far, so that a model's slight bias never adds up to one."""


@kernel
def _is_inside(scale: Scale, value: float) -> bool:
    return scale.low < value < scale.high


@kernel
def _begin_run(repeats: Repeats, scale: Scale, value: float) -> None:
    # A frozen run counts for a little, so a logger that takes to holding its values is soon believed again.
    run = min(float(repeats.count), 2 * repeats.usual + 2) if repeats.frozen else float(repeats.count)
    repeats.usual = max(repeats.usual * (1 - 1 / HABIT), run if _is_inside(scale, repeats.value) else 0.0)
    if repeats.runs:
        repeats.change = abs(value - repeats.value)
        repeats.resolution = min(repeats.resolution, repeats.change) if repeats.runs > 1 else repeats.change
    repeats.runs, repeats.value, repeats.count = repeats.runs + 1, value, 0
    repeats.driven = repeats.frozen = False
    repeats.expected = repeats.most_expected = 0.0


@kernel
def _take_back(stream: Stream, output: int) -> None:
    """Marks the run's earlier repeats as not believed, and asks for a relearning without them."""
    s, clock, progress = count_inputs(stream) + output, stream.clock[0], stream.progress[0]
    since, value = stream.repeats[output].since, stream.repeats[output].value
    for tick in range(max(since + 1, clock.tick + 1 - RECENT), clock.tick):
        if stream.recent[tick % RECENT, s] == value:
            stream.recent_used[tick % RECENT, s] = stream.recent_predicted[tick % RECENT, output]
    for row in range(min(progress.remembered, MEMORY) if clock.learning else 0):
        if since < stream.memory_marks[row].tick < clock.tick and stream.memory[row, s] == value:
            stream.memory[row, s] = math.nan
            progress.misled, progress.review_at = True, min(progress.review_at, progress.remembered + 1)


@kernel
def is_frozen(stream: Stream, output: int, value: float) -> bool:
    """Takes in an output's value that is otherwise believed."""
    repeats, clock, scale = stream.repeats[output], stream.clock[0], stream.scales[count_inputs(stream) + output]
    if clock.purpose != Purpose.STREAM:
        return False
    if value != repeats.value or not repeats.runs:
        _begin_run(repeats, scale, value)
        repeats.since = clock.tick
        return False
    repeats.count += 1
    for s in range(count_inputs(stream) if repeats.count > 1 else 0):
        repeats.driven |= abs(stream.recent[clock.tick % RECENT, s] - stream.signals[s].last) > 0
    # Between sparse results the inputs' changes go unseen here, which leaves it to `calm` to tell of them.
    repeats.driven |= count_inputs(stream) > 0 and stream.signals[count_inputs(stream) + output].unmeasured > 0
    beyond = min(repeats.count - FEWEST, clock.tick - repeats.since - LEAST)
    unusual = repeats.runs > KNOWN and beyond >= UNUSUAL * repeats.usual and _is_inside(scale, value)
    moving = repeats.driven and clock.calm < clock.tick - repeats.since - LEAST // 2
    if unusual and moving and not repeats.frozen:
        steps = LEVELS * repeats.resolution
        abrupt = repeats.change > steps + 1e-4 * scale.span
        repeats.frozen = repeats.most_expected > steps + (ABRUPT if abrupt else GRADUAL) * scale.span
        if repeats.frozen:
            _take_back(stream, output)
    return bool(repeats.frozen)


@kernel
def note_expected(repeats: Repeats, error: float) -> None:
    """The errors on a run of repeats add up to the move that the model expected."""
    if repeats.count:
        repeats.expected = FADING * repeats.expected + error
        repeats.most_expected = max(repeats.most_expected, abs(repeats.expected))
