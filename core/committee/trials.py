"""Trial forecasts, which set the forecast weights and calibrate the bands.

A trial runs beside the stream with the parameters and lags as they were at its start, so its errors are those that a
user would have seen.
"""

import math

from livesysid.core.block import dot
from livesysid.core.committee import dispatch
from livesysid.core.committee.blend import FORECAST_BLENDING, fading, weigh
from livesysid.core.committee.dispatch import Roster
from livesysid.core.committee.freerun import blend_run, forecast_step, heed
from livesysid.core.committee.horizons import apportion, band_of, enter_trial, mix, note
from livesysid.core.committee.state import EDGES, FAR, FORECAST, HORIZON, Committee, Score, Spread, Tally
from livesysid.core.conditioning.scale import scaled
from livesysid.core.conditioning.state import Purpose, Stream, count_inputs
from livesysid.core.jit import Floats, copy, kernel
from livesysid.core.member import LANES, Step

PERIOD = 23
"""From one trial to the next in its lane. Being prime, it puts regular lab results on every horizon in turn."""
LONE_PERIOD = 101
SETTLED = 50 * LONE_PERIOD
"""Samples after which a lone member, which needs trials for its bands alone, makes fewer."""
SPREAD_DISCOUNT = 0.9
CAUTIOUS_EVERY = 7
"""Steps between asking the members how sure they are. A forecast asks more often."""
SURE = 0.1
"""An anchor with more unsureness than this has not yet found its footing after a break."""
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
def _calibrate(spread: Spread, square: float) -> None:
    spread.weight = fading(SPREAD_DISCOUNT, spread.count) * spread.weight + 1
    spread.count += 1
    spread.variance += (square - spread.variance) / spread.weight


@kernel
def _close_band(stream: Stream, committee: Committee, tally: Tally, lane: int, output: int, band: int) -> None:
    clock, tried = stream.clock[0], committee.tried[lane, output]
    if lane == FAR and tried.values and not clock.resting:
        _calibrate(committee.far_spreads[output, band], tried.forecast / tried.values)
    if clock.learning and clock.purpose == Purpose.STREAM and len(tally.seats) > committee.weights.shape[2]:
        anchor = tally.seats[len(tally.seats) - 1, output]
        if not (clock.resting or anchor.answered):
            enter_trial(committee, tally, lane, output, band)
        if lane != FAR:
            apportion(committee, output, anchor)


@kernel
def _compare(stream: Stream, committee: Committee, tally: Tally, lane: int, step: int, output: int, y: float) -> None:
    """Notes how the members and their blends missed a measurement."""
    scale, tried = stream.scales[count_inputs(stream) + output], committee.tried[lane, output]
    origin, measured = committee.trial_origins[lane, output], scaled(scale, y)
    weights = committee.far_weights[output] if lane == FAR else committee.weights[output, FORECAST]
    blended = blend_run(committee, tally, weights, committee.confidence[lane, output], output, scaled(scale, origin))
    error = (forecast_step(committee, tally, scale, output, step, blended) if scale.span else origin) - y
    tried.values, tried.forecast = tried.values + 1, tried.forecast + error**2
    if len(tally.seats) > len(weights):
        free = mix(committee, tally, committee.band_weights[output], output, step, scale.span)
        slack = tally.seats[len(weights), output].resolution / 2
        note(tried, committee.products[lane, output], tally.sources, free, measured, scale.span, slack)
    if lane != FAR:
        for member in range(len(weights)):
            committee.trial_errors[lane, output, step, member] = tally.answers[member] - measured
        _score(committee.scores[output], error, origin - y)
        if not stream.clock[0].resting:
            _calibrate(committee.spreads[output, step], error**2)


@kernel
def _judge(stream: Stream, committee: Committee, tally: Tally, lane: int, step: int, values: Floats) -> None:
    """Takes one lane's books past a sample. A long trial leaves the short horizons to the others."""
    band = band_of(step)
    for output in range(len(committee.scores)):
        s, tried = count_inputs(stream) + output, committee.tried[lane, output]
        if step == 0:
            committee.trial_origins[lane, output] = stream.signals[s].last
            anchor = tally.seats[len(tally.seats) - 1, output]
            tried.contested = anchor.settling > 0 and anchor.unsureness < SURE
        if step == EDGES[band]:
            tried.values, tried.forecast, tried.anchor, tried.free = 0, 0.0, 0.0, 0.0
            for products in committee.products[lane, output]:
                for source in range(len(products)):
                    products[source] = 0.0
        for member in range(committee.weights.shape[2] if lane != FAR else 0):
            committee.trial_errors[lane, output, step, member] = 0.0
        if lane != FAR or step >= HORIZON:
            if not math.isnan(values[s]):
                _compare(stream, committee, tally, lane, step, output, values[s])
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
    """The long trial's next step, or −1 between trials."""
    trial, lone = committee.far_trial[0], len(tally.seats) == 1
    if age == 0 or trial.age >= trial.length * (1 + LONE_REST * (lone and age >= SETTLED)):
        trial.age, trial.length = 0, FAR_HORIZON
        for output in range(len(committee.scores)):
            copy(committee.far_weights[output], committee.weights[output, FORECAST])
            settling = min(tally.seats[len(tally.seats) - 1, output].settling, float(EDGES[-1]))
            trial.length = max(trial.length, EDGES[band_of(int(settling)) + 1])
    trial.age += 1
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
        cautious = committee.weights.shape[2] > 1 and k % (CAUTIOUS_EVERY if lane != FAR else FAR_HORIZON // 4) == 2
        step = Step(lane, clock.tick, values[: count_inputs(stream)], values[:0], cautious)
        if k == 0:
            dispatch.fork(roster, stream, step, tally.seats)
        dispatch.run(roster, stream, step, tally.seats)
        heed(tally.seats, committee.confidence[lane], k == 0, cautious)
        _judge(stream, committee, tally, lane, k, values)
        if clock.learning and k == HORIZON - 1 and lane != FAR:
            _reweigh(committee, tally, lane, clock.resting)
