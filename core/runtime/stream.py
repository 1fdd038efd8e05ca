"""The per-sample loop. It serves a single sample, a batch, recovery and relearning alike."""

import math

from livesysid.core.committee.step import advance
from livesysid.core.committee.trials import step_trials
from livesysid.core.conditioning.rest import is_resting, is_test_due, note_error, watch_rest
from livesysid.core.conditioning.scale import scaled
from livesysid.core.conditioning.spikes import LASTING, believe, note_jump, widen
from livesysid.core.jit import Floats, Table, entry, kernel
from livesysid.core.networks import dafm
from livesysid.core.planning.wiring import Wiring, Work
from livesysid.core.state.tables import MEMORY, RECENT, Learned, Live, Score
from livesysid.schema.limits import MAGNITUDE

BREAK = -1
"""In place of a gap's length."""
REFUSED = -1
"""In place of the row that the stream stopped at."""
NEVER = 2**52


@kernel
def _too_large(values: Floats) -> bool:
    found, flat = False, values.flat
    for i in range(values.size):
        found |= bool(abs(flat[i]) > MAGNITUDE)
    return found


@kernel
def _enter(wiring: Wiring, learned: Learned, live: Live, sample: Floats) -> None:
    """Puts the inputs into the windows. After a break, the lags are padded with the latest values."""
    clock, inputs, ring = live.clock[0], wiring.settings[0].inputs, live.windows.shape[1]
    for s in range(len(sample)):
        signal = live.signals[s]
        padding = clock.unbroken == 0 or signal.seen == 0
        if (s >= inputs and not padding) or (signal.seen == 0 and math.isnan(sample[s])):
            continue
        value = scaled(learned.scales[s], sample[s] if s < inputs else signal.last)
        for member in range(len(live.windows)):
            for lag in range(ring if padding else 1):
                live.windows[member, (clock.tick - lag) & (ring - 1), s] = value
        if padding:
            signal.unmeasured = NEVER


@kernel
def _accept(wiring: Wiring, learned: Learned, live: Live, s: int, value: float, learning: bool) -> None:
    signal, window = live.signals[s], wiring.settings[0].statistics_window
    signal.seen, signal.last, signal.unmeasured = signal.seen + 1, value, 0
    if window and not live.clock[0].resting and not 0 < signal.wild <= LASTING:
        dafm.follow(signal, value, window)
    if learning:
        widen(learned.scales[s], signal, learned.progress[0], value)


@kernel
def _score(score: Score, value: float, predicted: float, last: float) -> None:
    score.steps += 1
    score.step_error += (predicted - value) ** 2
    score.step_baseline += (last - value) ** 2


@kernel
def _remember(learned: Learned, live: Live) -> None:
    progress, row = learned.progress[0], live.clock[0].tick % RECENT
    at = progress.remembered % MEMORY
    for s in range(live.recent.shape[1]):
        learned.memory[at, s] = math.nan if live.signals[s].stuck else live.recent[row, s]
    learned.memory_marks[at] = live.recent_marks[row]
    progress.remembered += 1


@kernel
def _observe(wiring: Wiring, learned: Learned, live: Live, work: Work) -> None:
    """Takes the sample that waits in the newest row of `live.recent`."""
    settings, clock = wiring.settings[0], live.clock[0]
    row = clock.tick % RECENT
    raw, sample = live.recent[row], live.recent_used[row]
    for s in range(len(sample)):
        sample[s] = believe(wiring, learned, live, s, raw[s])
    watch_rest(clock, learned.scales, live.signals, sample, settings.inputs)
    learning = clock.learning and not clock.resting
    _enter(wiring, learned, live, sample)
    step_trials(wiring, learned, live, sample, work)
    for output in range(len(live.scores)):
        s = settings.inputs + output
        signal = live.signals[s]
        predicted = advance(wiring, learned, live, output, sample[s], learning and not is_resting(clock, signal), work)
        if math.isnan(predicted) or signal.seen == 0:
            predicted = signal.last if signal.seen else math.nan
        elif not math.isnan(sample[s]):
            _score(live.scores[output], sample[s], predicted, signal.last)
            note_error(signal, predicted - sample[s])
        note_jump(signal, raw[s], predicted)
        live.scores[output].measured += not math.isnan(raw[s])
        live.recent_predicted[row, output] = predicted
    for s in range(len(sample)):
        if not math.isnan(sample[s]):
            _accept(wiring, learned, live, s, sample[s], learning)
        elif s >= settings.inputs:
            live.signals[s].unmeasured += 1
            sample[s] = live.recent_predicted[row, s - settings.inputs]
    if learning:
        _remember(learned, live)
    clock.tick, clock.unbroken, clock.clean = clock.tick + 1, clock.unbroken + 1, clock.clean + 1


@entry
def stream(
    wiring: Wiring,
    learned: Learned,
    live: Live,
    work: Work,
    u: Floats,
    y: Floats,
    gaps: Table,
    predicted: Floats,
    start: int,
    reviewing: bool,
) -> int:
    """Learns the rows from `start` on, and returns the row before which it stopped for a review, or else their number.

    `gaps` holds the unmeasured periods before each of the first rows.
    """
    clock, progress, inputs = live.clock[0], learned.progress[0], u.shape[1]
    if start == 0 and (_too_large(u) or _too_large(y)):
        return REFUSED
    for i in range(start, len(y)):
        if reviewing and clock.learning and (progress.remembered >= progress.review_at or is_test_due(clock)):
            return i
        gap = gaps[i] if i < len(gaps) else 0
        if gap == BREAK:
            clock.unbroken = clock.clean = clock.trial_age = 0
        row = 0
        for ahead in range(max(gap, 0), -1, -1):
            row = clock.tick % RECENT
            for s in range(live.recent.shape[1]):
                live.recent[row, s] = math.nan if ahead else u[i, s] if s < inputs else y[i, s - inputs]
            mark = live.recent_marks[row]
            mark.offset, mark.tick, mark.after_break = -1 if ahead else clock.next_offset, clock.tick, gap == BREAK
            _observe(wiring, learned, live, work)
        for output in range(y.shape[1]):
            predicted[i, output] = live.recent_predicted[row, output]
        clock.next_offset += 1
    return len(y)


@entry
def admit_late(wiring: Wiring, learned: Learned, live: Live, row: int, output: int, value: float) -> bool:
    """Logs and scores a value that came after its sample, and tells whether to believe it."""
    s = wiring.settings[0].inputs + output
    seen, predicted = live.signals[s].seen, live.recent_predicted[row, output]
    live.recent[row, s] = value
    live.scores[output].measured += 1
    believed = believe(wiring, learned, live, s, value)
    note_jump(live.signals[s], value, predicted)
    if math.isnan(believed):
        return False
    if seen and not math.isnan(predicted):
        _score(live.scores[output], value, predicted, live.signals[s].last)
    live.recent_used[row, s] = value
    _accept(wiring, learned, live, s, value, live.clock[0].learning)
    return True
