"""The per-sample loop. It serves a single sample, a batch, recovery and relearning alike."""

import math

from livesysid.core.committee import dispatch
from livesysid.core.committee.dispatch import Roster
from livesysid.core.committee.retraction import mark, retract
from livesysid.core.committee.state import STEP, Committee, Tally
from livesysid.core.committee.step import blend_step, score_step
from livesysid.core.committee.trials import step_trials
from livesysid.core.conditioning.freezing import note_expected
from livesysid.core.conditioning.rest import is_test_due, note_error
from livesysid.core.conditioning.spikes import judge, note_jump
from livesysid.core.conditioning.stage import Sample, accept, conclude, condition, is_believed
from livesysid.core.conditioning.state import RECENT, Stream, count_inputs, restart_trials
from livesysid.core.jit import Floats, Table, entry, kernel, view
from livesysid.schema.limits import MAGNITUDE

BREAK = -1
"""In place of a gap's length."""
REFUSED = -1
"""In place of the row that the loop stopped at."""


@kernel
def _too_large(values: Floats) -> bool:
    found, flat = False, values.flat
    for i in range(values.size):
        found |= bool(abs(flat[i]) > MAGNITUDE)
    return found


@kernel
def _predict(stream: Stream, committee: Committee, tally: Tally, row: int) -> None:
    """Blends, scores and logs each output's prediction. Without one, it repeats the last value."""
    for output in range(len(committee.scores)):
        s, score = count_inputs(stream) + output, committee.scores[output]
        signal, raw, value = stream.signals[s], stream.recent[row, s], stream.recent_used[row, s]
        predicted = blend_step(committee, tally, stream.scales[s], output, value)
        if math.isnan(predicted) or signal.seen == 0:
            predicted = signal.last if signal.seen else math.nan
        elif not math.isnan(value):
            score_step(score, value, predicted, signal.last)
            note_error(signal, predicted - value)
            note_expected(stream.repeats[output], predicted - value)
        if stream.repeats[output].count == 0:
            mark(score, stream.unrepeated_scores[output])
        elif stream.repeats[output].frozen and signal.stuck and signal.unmeasured == 0:
            retract(score, stream.unrepeated_scores[output])
        note_jump(signal, raw, predicted)
        score.measured += not math.isnan(raw)
        stream.recent_predicted[row, output] = predicted


@view
def _observe(stream: Stream, committee: Committee, roster: Roster, tally: Tally, verdicts: Table, row: int) -> None:
    """Takes the sample that waits in this row of `stream.recent`."""
    clock, values = stream.clock[0], stream.recent_used[row]
    condition(stream, committee.blends[:, STEP], stream.recent[row], values, verdicts)
    cautious = committee.weights.shape[2] > 1
    sample = Sample(values, verdicts, clock.tick, clock.unbroken == 0, clock.learning, clock.resting, cautious)
    dispatch.enter(roster, stream, sample, tally.seats)
    step_trials(stream, committee, roster, tally, values)
    dispatch.observe(roster, stream, sample, tally.seats)
    _predict(stream, committee, tally, row)
    conclude(stream, values)


@entry
def loop(
    stream: Stream,
    committee: Committee,
    roster: Roster,
    tally: Tally,
    verdicts: Table,
    u: Floats,
    y: Floats,
    gaps: Table,
    predicted: Floats,
    start: int,
    stopping: bool,
) -> int:
    """Learns the rows from `start` on. Returns their number or, if `stopping`, the row before which Python has work.

    `gaps` holds the unmeasured periods before each of the first rows.
    """
    clock, progress, inputs = stream.clock[0], stream.progress[0], u.shape[1]
    if start == 0 and (_too_large(u) or _too_large(y)):
        return REFUSED
    for i in range(start, len(y)):
        due = progress.remembered >= progress.review_at or is_test_due(clock) or dispatch.is_work_due(roster)
        if due and stopping and clock.learning:
            return i
        gap = gaps[i] if i < len(gaps) else 0
        if gap == BREAK:
            clock.unbroken = clock.clean = 0
            restart_trials(clock)
        row = 0
        for ahead in range(max(gap, 0), -1, -1):
            row = clock.tick % RECENT
            for s in range(stream.recent.shape[1]):
                stream.recent[row, s] = math.nan if ahead else u[i, s] if s < inputs else y[i, s - inputs]
            place = stream.recent_marks[row]
            place.offset, place.tick, place.after_break = -1 if ahead else clock.next_offset, clock.tick, gap == BREAK
            _observe(stream, committee, roster, tally, verdicts, row)
        for output in range(y.shape[1]):
            predicted[i, output] = stream.recent_predicted[row, output]
        clock.next_offset += 1
    return len(y)


@kernel
def _admit(stream: Stream, committee: Committee, row: int, output: int, value: float) -> bool:
    """Logs and scores a value that came after its sample, and tells whether to believe it."""
    s = count_inputs(stream) + output
    signal, predicted = stream.signals[s], stream.recent_predicted[row, output]
    stream.recent[row, s] = value
    committee.scores[output].measured += 1
    verdict = judge(stream, committee.blends[:, STEP], s, value)
    note_jump(signal, value, predicted)
    if not is_believed(verdict):
        return False
    if signal.seen and not math.isnan(predicted):
        score_step(committee.scores[output], value, predicted, signal.last)
    stream.recent_used[row, s] = value
    accept(stream, s, value, stream.clock[0].learning)
    return True


@entry
def admit_late(stream: Stream, committee: Committee, rows: Table, y: Floats) -> None:
    """Takes outputs for these rows of the recent samples, and makes NaN of those that are not believed."""
    for i in range(len(rows)):
        for output in range(y.shape[1]):
            if not math.isnan(y[i, output]) and not _admit(stream, committee, rows[i], output, y[i, output]):
                y[i, output] = math.nan
