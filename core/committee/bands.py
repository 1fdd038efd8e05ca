"""How wide a forecast's band is, from the errors of the session's own trial forecasts."""

from statistics import NormalDist

import numpy as np

from livesysid.core.committee.state import HORIZON
from livesysid.core.jit import Floats, Table

ROUNDING = 1e-9
"""The least standard deviation, in spans."""


def _deviations(spreads: Table, span: float, steps: int) -> Floats:
    tried, horizon = spreads["count"].nonzero()[0], np.arange(1, max(steps, HORIZON) + 1)
    if len(tried) == HORIZON:
        variance = spreads["variance"]
    elif len(tried):
        variance = np.interp(np.arange(HORIZON), tried, spreads["variance"][tried])
    else:
        variance = span**2 * (1 + horizon[:HORIZON] / HORIZON)
    # The mean of the two rising envelopes never narrows, and is not biased by the noise in single horizons.
    rising = (np.maximum.accumulate(variance) + np.minimum.accumulate(variance[::-1])[::-1]) / 2
    tested: Floats = np.sqrt(rising) + ROUNDING * span * np.sqrt(horizon[:HORIZON])
    if steps <= HORIZON:
        return tested[:steps]
    if tested[0] == 0:
        return np.zeros(steps)
    # Past the trials, the growth of their second half goes on, towards the error of knowing nothing.
    power = np.clip(np.log2(tested[-1] / tested[HORIZON // 2 - 1]), 0.05, 1.0)
    room = max(span, tested[-1])
    growth = tested[-1] * ((horizon[HORIZON:] / HORIZON) ** power - 1)
    return np.concatenate([tested, tested[-1] + growth * room / (growth + room)])


def half_widths(spreads: Table, scales: Table, steps: int, level: float) -> Floats:
    """By step and output."""
    spans = np.where(scales["span"] > 0, scales["span"], scales["high"] - scales["low"])
    deviations = [_deviations(spread, span, steps) for spread, span in zip(spreads, spans.tolist(), strict=True)]
    z = -NormalDist().inv_cdf((1 - level) / 2)
    # Student's t to first order, since each deviation rests on few trials.
    trials = np.maximum(spreads["weight"].max(axis=1), 2.0)
    widths: Floats = z * (1 + (z**2 + 1) / (4 * trials)) * np.array(deviations).T
    return widths
