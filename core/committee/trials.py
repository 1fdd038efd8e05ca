"""Trial forecasts, which set the forecast weights and calibrate the bands.

A trial runs beside the stream with the parameters and lags as they were at its start, so its errors are those that a
user would have seen.
"""

import math

from livesysid.core.block import dot
from livesysid.core.committee import dispatch
from livesysid.core.committee.anchor import apportion, band_of, enter_trial, note
from livesysid.core.committee.blend import FORECAST_BLENDING, fading, weigh
from livesysid.core.committee.dispatch import Roster
from livesysid.core.committee.freerun import anchored, blend_run
from livesysid.core.committee.state import EDGES, FAR, FORECAST, HORIZON, Committee, Score, Spread, Tally
from livesysid.core.conditioning.scale import scaled, unscaled
from livesysid.core.conditioning.state import Purpose, Stream, count_inputs
from livesysid.core.jit import Floats, copy, kernel
from livesysid.core.member import LANES, Step

PERIOD = 23
"""From one trial to the next in its lane. Being prime, it puts regular lab results on every horizon in turn."""
LONE_PERIOD = 101
SETTLED = 50 * LONE_PERIOD
"""Samples after which a lone member, which needs trials for its bands alone, makes fewer."""
SPREAD_DISCOUNT = 0.9
FAR_DISCOUNT = 0.9
FAR_HORIZON = 200
"""A long trial runs this far, or on to the end of the band in which the plant settles."""
LONE_REST = 4
"""A lone member that is `SETTLED` then waits this many times as long."""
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
def _calibrate(spread: Spread, square: float, discount: float) -> None:
    spread.weight = fading(discount, spread.count) * spread.weight + 1
    spread.count += 1
    spread.variance += (square - spread.variance) / spread.weight


@kernel
def _close_band(stream: Stream, committee: Committee, tally: Tally, lane: int, output: int, band: int) -> None:
    clock, tried = stream.clock[0], committee.tried[lane, output]
    if lane == FAR and tried.values and not clock.resting:
        _calibrate(committee.far_spreads[output, band], tried.blend / tried.values, FAR_DISCOUNT)
    if clock.learning and clock.purpose == Purpose.STREAM and len(tally.seats) > committee.weights.shape[2]:
        if not clock.resting:
            enter_trial(committee.contests[output, band], tried)
        presumed = committee.anchorings[output].presumed and tally.seats[len(tally.seats) - 1, output].settling > 0
        apportion(committee.contests[output], committee.shares[output], presumed)


@kernel
def _compare(stream: Stream, committee: Committee, tally: Tally, lane: int, step: int, values: Floats) -> None:
    """Notes how the members and their blend missed the sample."""
    band = band_of(step)
    for output in range(len(committee.scores)):
        s, tried = count_inputs(stream) + output, committee.tried[lane, output]
        if step == 0:
            committee.trial_origins[lane, output] = stream.signals[s].last
        if step == EDGES[band]:
            tried.values, tried.blend, tried.anchor, tried.shared, tried.apart = 0, 0.0, 0.0, 0.0, 0.0
        scale, value, origin = stream.scales[s], values[s], committee.trial_origins[lane, output]
        if lane == FAR and (step < HORIZON or math.isnan(value)):
            error = 0.0
        else:
            weights = committee.far_weights[output] if lane == FAR else committee.weights[output, FORECAST]
            others = blend_run(committee, tally, weights, output, False, scaled(scale, origin))
            error = (
                unscaled(scale, anchored(committee, tally, output, step, others)) - value
                if scale.span
                else origin - value
            )
            anchor, measured = tally.seats[len(tally.seats) - 1, output], scaled(scale, value)
            if anchor.ready and not math.isnan(value):
                note(tried, scale.span * (anchor.estimate - measured), scale.span * (others - measured))
            if lane == FAR:
                tried.values, tried.blend = tried.values + 1, tried.blend + error**2
            else:
                errors = committee.trial_errors[lane, output, step]
                for member in range(len(errors)):
                    errors[member] = 0.0 if math.isnan(value) else tally.answers[member] - measured
        if lane != FAR and not math.isnan(value):
            _score(committee.scores[output], error, origin - value)
            if not stream.clock[0].resting:
                _calibrate(committee.spreads[output, step], error**2, SPREAD_DISCOUNT)
        if step + 1 == EDGES[band + 1]:
            _close_band(stream, committee, tally, lane, output, band)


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
def _far_step(committee: Committee, tally: Tally, age: int) -> int:
    """The long trial's next step, or −1 between trials. It marks the members that the step needs."""
    trial, lone = committee.far_trial[0], len(tally.seats) == 1
    if age == 0 or trial.age >= trial.length * (1 + LONE_REST * (lone and age >= SETTLED)):
        trial.age, trial.length = 0, FAR_HORIZON
        for output in range(len(committee.scores)):
            copy(committee.far_weights[output], committee.weights[output, FORECAST])
            settling = min(tally.seats[len(tally.seats) - 1, output].settling, float(EDGES[-1]))
            trial.length = max(trial.length, EDGES[band_of(int(settling)) + 1])
    trial.age += 1
    for member in range(committee.weights.shape[2]):
        wanted = False
        for weights in committee.far_weights:
            wanted |= weights[member] > 0
        tally.seats[member, 0].wanted = wanted
    return int(trial.age - 1 if trial.age <= trial.length else -1)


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
    for lane in range(LANES):
        since = age - lane * (PERIOD // 2)
        k = since % LONE_PERIOD if lone and age >= SETTLED else since % PERIOD
        if lane == FAR:
            k = _far_step(committee, tally, age) if clock.purpose == Purpose.STREAM else -1
        elif since < 0 or k >= HORIZON or (lone and lane):
            k = -1
        if k < 0:
            continue
        step = Step(lane, clock.tick, values[: count_inputs(stream)], values[:0], False)
        if k == 0:
            dispatch.fork(roster, stream, step, tally.seats)
        dispatch.run(roster, stream, step, tally.seats)
        _compare(stream, committee, tally, lane, k, values)
        if clock.learning and k == HORIZON - 1 and lane != FAR:
            _reweigh(committee, tally, lane, clock.resting)
    for member in range(len(tally.seats)):
        tally.seats[member, 0].wanted = True
