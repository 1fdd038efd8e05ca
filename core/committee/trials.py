"""Trial forecasts, which set the forecast weights and calibrate the bands.

A trial runs beside the stream with the parameters and lags as they were at its start, so its errors are those that a
user would have seen.
"""

import math

from livesysid.core.block import dot
from livesysid.core.committee import dispatch
from livesysid.core.committee.blend import FORECAST_BLENDING, fading, weigh
from livesysid.core.committee.dispatch import Roster
from livesysid.core.committee.freerun import blend_run
from livesysid.core.committee.state import FORECAST, HORIZON, Committee, Score, Spread, Tally
from livesysid.core.conditioning.scale import scaled
from livesysid.core.conditioning.state import Purpose, Stream, count_inputs
from livesysid.core.jit import Floats, kernel
from livesysid.core.member import LANES, Step

PERIOD = 23
"""From one trial to the next in its lane. Being prime, it puts regular lab results on every horizon in turn."""
LONE_PERIOD = 101
SETTLED = 50 * LONE_PERIOD
"""Samples after which a lone member, which needs trials for its bands alone, makes fewer."""
SPREAD_DISCOUNT = 0.9
RECENT_FORECASTS = 200
SHOWN_UP = 2.0
"""Rest cannot tell good members apart. It counts only if the blend errs this many times as much as its best one."""


@kernel
def _score(score: Score, error: float, baseline: float) -> None:
    score.forecasts += 1
    score.forecast_error += error**2
    score.forecast_baseline += baseline**2
    share = 1 / min(score.forecasts, RECENT_FORECASTS)
    score.recent_forecast_error += share * (error**2 - score.recent_forecast_error)
    score.recent_forecast_baseline += share * (baseline**2 - score.recent_forecast_baseline)


@kernel
def _calibrate(spread: Spread, error: float) -> None:
    spread.weight = fading(SPREAD_DISCOUNT, spread.count) * spread.weight + 1
    spread.count += 1
    spread.variance += (error**2 - spread.variance) / spread.weight


@kernel
def _compare(stream: Stream, committee: Committee, tally: Tally, lane: int, step: int, values: Floats) -> None:
    """Notes how the members and their blend missed the sample."""
    for output in range(len(committee.scores)):
        s, errors = count_inputs(stream) + output, committee.trial_errors[lane, output, step]
        if step == 0:
            committee.trial_origins[lane, output] = stream.signals[s].last
        value, origin = values[s], committee.trial_origins[lane, output]
        forecast = blend_run(committee, tally, stream.scales[s], output, False, origin)
        measured = scaled(stream.scales[s], value)
        for member in range(len(errors)):
            errors[member] = 0.0 if math.isnan(value) else tally.answers[member] - measured
        if not math.isnan(value):
            _score(committee.scores[output], forecast - value, origin - value)
            if not stream.clock[0].resting:
                _calibrate(committee.spreads[output, step], forecast - value)


@kernel
def _losses(errors: Floats, weights: Floats) -> tuple[float, float]:
    """The squared error of the blend over one trial, and that of its best member."""
    blended, best = 0.0, math.inf
    for step in errors:
        blended += dot(weights, step) ** 2
    for member in range(len(weights)):
        best = min(best, dot(errors[:, member], errors[:, member]))
    return blended, best


@kernel
def _reweigh(committee: Committee, tally: Tally, lane: int, resting: bool) -> None:
    for output in range(len(committee.scores)):
        errors, weights = committee.trial_errors[lane, output], committee.weights[output, FORECAST]
        blended, best = _losses(errors, weights)
        if blended > (SHOWN_UP * best if resting else 0.0):
            blend, gram = committee.blends[output, FORECAST], committee.grams[output, FORECAST]
            weigh(FORECAST_BLENDING, blend, gram, weights, errors, tally.pull)


@kernel
def step_trials(stream: Stream, committee: Committee, roster: Roster, tally: Tally, values: Floats) -> None:
    """Takes the trials past one sample. Those of several members overlap in two lanes."""
    clock, lone = stream.clock[0], len(tally.seats) == 1
    age = clock.trial_age
    if clock.purpose in (Purpose.REFINE, Purpose.LEAD_UP):
        return
    if clock.trial_wait:
        clock.trial_wait -= 1
        return
    if age == 0 and (clock.clean <= 0 or not dispatch.is_any_trained(roster)):
        return
    clock.trial_age += 1
    for lane in range(1 if lone else LANES):
        since = age - lane * (PERIOD // 2)
        k = since % LONE_PERIOD if lone and age >= SETTLED else since % PERIOD
        if since < 0 or k >= HORIZON:
            continue
        step = Step(lane, clock.tick, values[: count_inputs(stream)], values[:0], False)
        if k == 0:
            dispatch.fork(roster, stream, step, tally.seats)
        dispatch.run(roster, stream, step, tally.seats)
        _compare(stream, committee, tally, lane, k, values)
        if clock.learning and k == HORIZON - 1:
            _reweigh(committee, tally, lane, clock.resting)
