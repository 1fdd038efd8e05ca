"""How wide a forecast's band is, from the errors of the session's own trial forecasts."""

from statistics import NormalDist

import numpy as np

from livesysid.core.jit import Floats, Table
from livesysid.core.state import HORIZON, Scale

ROUNDING = 1e-9
"""The least standard deviation, in spans."""


def _deviations(spreads: Table, scale: Scale, steps: int) -> Floats:
    span = scale.span or scale.high - scale.low
    tried, horizon = np.flatnonzero(spreads["count"]), np.arange(1, max(steps, HORIZON) + 1)
    if len(tried):
        variance = np.interp(np.arange(HORIZON), tried, spreads["variance"][tried])
    else:
        variance = span**2 * (1 + horizon[:HORIZON] / HORIZON)
    # The mean of the two rising envelopes never narrows, and is not biased by the noise in single horizons.
    rising = (np.maximum.accumulate(variance) + np.minimum.accumulate(variance[::-1])[::-1]) / 2
    tested = np.sqrt(rising) + ROUNDING * span * np.sqrt(horizon[:HORIZON])
    if steps <= HORIZON or tested[0] == 0:
        return np.resize(tested, steps)
    # Past the trials, the growth of their second half goes on, towards the error of knowing nothing.
    power = np.clip(np.log2(tested[-1] / tested[HORIZON // 2 - 1]), 0.05, 1.0)
    room = max(span, tested[-1])
    growth = tested[-1] * ((horizon[HORIZON:] / HORIZON) ** power - 1)
    return np.concatenate([tested, tested[-1] + growth * room / (growth + room)])


def half_widths(spreads: Table, scales: Table, steps: int, level: float) -> Floats:
    """By step and output."""
    deviations = [_deviations(spread, scale, steps) for spread, scale in zip(spreads, scales, strict=True)]
    return -NormalDist().inv_cdf((1 - level) / 2) * np.stack(deviations, axis=1)
