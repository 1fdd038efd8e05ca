"""How wide a forecast's band is, from the errors of the session's own trial forecasts."""

from statistics import NormalDist

import numpy as np

from livesysid.core.committee.state import EDGES, HORIZON, Committee
from livesysid.core.jit import Floats, Table

ROUNDING = 1e-9
"""The least standard deviation, in spans."""
PRESUMED = 1.0
"""The trials that the growth of the short ones' errors counts as, against those that the long ones have shown."""
_MIDDLES = (EDGES[:-1] + EDGES[1:] + 1) / 2


def _deviations(spreads: Table, far: Table, span: float, steps: int) -> Floats:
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
    # Past the short trials, the growth of their second half goes on, towards the error of knowing nothing.
    power = np.clip(np.log2(tested[-1] / tested[HORIZON // 2 - 1]), 0.05, 1.0)

    def grown(at: Table) -> Floats:
        growth, room = tested[-1] * ((at / HORIZON) ** power - 1), max(span, tested[-1])
        return np.asarray(tested[-1] + growth * room / (growth + room))

    deviations, reached = grown(horizon[HORIZON:]), np.flatnonzero(far["count"] * (_MIDDLES > HORIZON))
    if len(reached):
        weights, middles = far["weight"][reached], _MIDDLES[reached]
        ratios = (weights * far["variance"][reached] / grown(middles) ** 2 + PRESUMED) / (weights + PRESUMED)
        # A long trial's errors go together, so it tells no more than one value does.
        ratios *= 1 + 2 / (weights + PRESUMED)
        deviations *= np.exp(
            np.interp(np.log(horizon[HORIZON:]), np.log([HORIZON, *middles]), np.log([1, *ratios])) / 2
        )
    return np.maximum.accumulate(np.concatenate([tested, deviations]))


def tried_variances(committee: Committee, scales: Table, steps: int) -> Floats:
    """By step and output."""
    spans = np.where(scales["span"] > 0, scales["span"], scales["high"] - scales["low"])
    outputs = zip(committee.spreads, committee.far_spreads, spans.tolist(), strict=True)
    return np.array([_deviations(*output, steps) for output in outputs]).T ** 2


def quantiles(committee: Committee, level: float) -> Floats:
    """By output: Student's t to first order, since each deviation rests on few trials."""
    z, trials = -NormalDist().inv_cdf((1 - level) / 2), np.maximum(committee.spreads["weight"].max(axis=1), 2.0)
    return np.asarray(z * (1 + (z**2 + 1) / (4 * trials)))
