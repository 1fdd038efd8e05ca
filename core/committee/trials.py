"""Trial forecasts, which set the forecast weights and calibrate the bands.

A trial runs beside the stream with the parameters and lags as they were at its start, so its errors are those that a
user would have seen.
"""

import math

from livesysid.core.block import dot
from livesysid.core.committee.blend import FORECAST_BLENDING, fading, is_trained, weigh
from livesysid.core.committee.freerun import blend_members, copy, run_member, trust_all
from livesysid.core.conditioning.scale import scaled
from livesysid.core.jit import Floats, kernel
from livesysid.core.planning.wiring import Wiring, Work
from livesysid.core.state.tables import FORECAST, HORIZON, LANES, Learned, Live, Score, Spread

PERIOD = 23
"""From one trial to the next in its lane. Being prime, it puts regular lab results on every horizon in turn."""
LONE_PERIOD = 101
SETTLED = 50 * LONE_PERIOD
"""Samples after which a lone network, which needs trials for its bands alone, makes fewer."""
SPREAD_DISCOUNT = 0.9
RECENT_FORECASTS = 200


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
def _step(wiring: Wiring, learned: Learned, live: Live, lane: int, step: int, sample: Floats, work: Work) -> None:
    settings, clock = wiring.settings[0], live.clock[0]
    theta, windows, origin = live.trial_theta[lane], live.trial_windows[lane], live.trial_origins[lane]
    if step == 0:
        copy(theta, learned.theta)
        copy(windows, live.windows)
        for output in range(len(origin)):
            origin[output] = live.signals[settings.inputs + output].last
    trust_all(wiring, work)
    now = clock.tick & (windows.shape[1] - 1)
    for member in range(settings.members):
        for s in range(settings.inputs):
            windows[member, now, s] = live.windows[member, now, s]
        run_member(wiring, learned, live.signals, theta, windows, member, clock.tick, sample[:0], False, work)
    for output in range(len(origin)):
        value, errors = sample[settings.inputs + output], live.trial_errors[lane, output, step]
        forecast = blend_members(wiring, learned, windows, output, clock.tick, work)
        measured = scaled(learned.scales[settings.inputs + output], value)
        for member in range(len(errors)):
            errors[member] = 0.0 if math.isnan(value) else work.errors[member] - measured
        if not math.isnan(value):
            _score(live.scores[output], forecast - value, origin[output] - value)
            if not clock.resting:
                _calibrate(live.spreads[output, step], forecast - value)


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
def step_trials(wiring: Wiring, learned: Learned, live: Live, sample: Floats, work: Work) -> None:
    """Takes the trials past one sample, whose inputs are already in the windows. A committee's overlap in two lanes."""
    settings, clock = wiring.settings[0], live.clock[0]
    age = clock.trial_age
    if age == 0:
        trained = False
        for standing in learned.standings:
            trained |= is_trained(standing)
        if not trained or clock.clean <= 0:
            return
    clock.trial_age += 1
    for lane in range(LANES if settings.members > 1 else 1):
        since = age - lane * (PERIOD // 2)
        step = since % LONE_PERIOD if settings.members == 1 and age >= SETTLED else since % PERIOD
        if since < 0 or step >= HORIZON:
            continue
        _step(wiring, learned, live, lane, step, sample, work)
        for output in range(len(live.scores) if clock.learning and step == HORIZON - 1 else 0):
            errors, weights = live.trial_errors[lane, output], learned.weights[output, FORECAST]
            blended, best = _losses(errors, weights)
            # Rest cannot tell good members apart. It can still show up one that runs away on the noise.
            if blended > (2 * best if clock.resting else 0.0):
                blend, gram = learned.blends[output, FORECAST], learned.grams[output, FORECAST]
                weigh(FORECAST_BLENDING, blend, gram, weights, errors, work.pull)
