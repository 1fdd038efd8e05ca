"""Trial forecasts, which set the forecast weights and calibrate the bands.

A trial runs beside the stream with the parameters and lags as they were at its start, so its errors are those that a
user would have seen.
"""

import math

from livesysid.core.blend import FORECAST_BLENDING, is_trained, weigh
from livesysid.core.freerun import blend_members, copy, run_member, trust_all
from livesysid.core.jit import Floats, kernel
from livesysid.core.scale import scaled
from livesysid.core.state import FORECAST, HORIZON, Learned, Live, Score, Spread
from livesysid.core.wiring import Wiring, Work

SPREAD_MEMORY = 30
RECENT_FORECASTS = 200
SETTLED = 200
"""Trials after which a lone network, which needs them for its bands alone, makes fewer."""


@kernel
def _begin(learned: Learned, live: Live, inputs: int) -> None:
    copy(live.trial_theta, learned.theta)
    copy(live.trial_windows, live.windows)
    for output in range(len(live.scores)):
        live.scores[output].trial_origin = live.signals[inputs + output].last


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
    spread.count += 1
    # Twice the share of a plain mean lets the cold start fade.
    spread.variance += max(2 / (spread.count + 1), 1 / SPREAD_MEMORY) * (error**2 - spread.variance)


@kernel
def step_trial(wiring: Wiring, learned: Learned, live: Live, sample: Floats, learning: bool, work: Work) -> None:
    """Takes the trial past one sample, whose inputs are already in the windows."""
    settings, clock = wiring.settings[0], live.clock[0]
    if clock.trial_age < 0:
        clock.trial_age += 1
        return
    if clock.trial_age == 0:
        trained = False
        for standing in learned.standings:
            trained |= is_trained(standing)
        if not trained or clock.clean == 0:
            return
        _begin(learned, live, settings.inputs)
    trust_all(wiring, work)
    now = clock.tick & (live.windows.shape[1] - 1)
    for member in range(settings.members):
        for s in range(settings.inputs):
            live.trial_windows[member, now, s] = live.windows[member, now, s]
        run_member(
            wiring,
            learned,
            live.signals,
            live.trial_theta,
            live.trial_windows,
            member,
            clock.tick,
            sample[:0],
            False,
            work,
        )
    for output in range(len(live.scores)):
        s = settings.inputs + output
        forecast = blend_members(wiring, learned, live.trial_windows, output, clock.tick, work)
        measured, errors = scaled(learned.scales[s], sample[s]), live.trial_errors[output, clock.trial_age]
        for member in range(settings.members):
            errors[member] = 0.0 if math.isnan(sample[s]) else work.errors[member] - measured
        if math.isnan(sample[s]):
            continue
        error = forecast - sample[s]
        _score(live.scores[output], error, live.scores[output].trial_origin - sample[s])
        if not clock.resting:
            _calibrate(live.spreads[output, clock.trial_age], error)
    clock.trial_age += 1
    if clock.trial_age < HORIZON:
        return
    clock.trials += 1
    # A trial and its pause last a prime number of samples, so that regular lab results fall on every horizon in turn.
    clock.trial_age = -3 if settings.members > 1 or clock.trials < SETTLED else -81
    for output in range(len(live.scores) if learning else 0):
        if live.signals[settings.inputs + output].unmeasured < HORIZON - 1 or not math.isnan(
            sample[settings.inputs + output]
        ):
            blend, gram = learned.blends[output, FORECAST], learned.grams[output, FORECAST]
            weigh(
                FORECAST_BLENDING, blend, gram, learned.weights[output, FORECAST], live.trial_errors[output], work.pull
            )
