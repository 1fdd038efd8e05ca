"""How far past the range learned from an input's effect is known well enough to carry.

An input that has only jittered has a fitted gain that is mostly noise, which its first real move would multiply.
"""

import numpy as np

from livesysid.core.conditioning.holding import fit
from livesysid.core.conditioning.state import Scale, Signal
from livesysid.core.jit import Floats, kernel

OWN_LAGS = 3
EDGES = np.array([0, 1, 2, 4, 8, 16, 32, 64])
"""An input is read as its means over the lags between these."""
ROWS_A_TERM = 4
CHANCE = 4.0
"""Standard deviations of an effect that chance and a wrong model can give."""
CARRIES = 0.3
"""Ranges that an effect is carried for each standard deviation beyond those."""
LEAST = 0.1
OUTPUT_SHARE = 0.1
"""An output goes this share of the furthest input's way, since a young model may well be unstable."""
YOUTH = 300
"""Or it goes one range for this many samples."""


def _significance(u: Floats, y: Floats) -> Floats:
    """By input: the standard deviations by which it improves a linear fit of y."""
    inputs = u.shape[1]
    bands = int(np.clip(min(len(y) // (ROWS_A_TERM * inputs), np.sum(EDGES[1:] * 8 <= len(y))), 1, len(EDGES) - 1))
    start, sums = max(EDGES[bands], OWN_LAGS), np.cumsum(np.pad(u, ((1, 0), (0, 0))), axis=0)
    ends = np.arange(start, len(y))[:, None] + 1
    means = (sums[ends - EDGES[:bands]] - sums[ends - EDGES[1 : bands + 1]]).transpose(0, 2, 1)
    rows = np.hstack([means.reshape(len(ends), inputs * bands), y[ends - 1 - np.arange(OWN_LAGS, -1, -1)]])
    rows = rows[~np.isnan(rows).any(axis=1)]
    if len(rows) <= rows.shape[1]:
        return np.zeros(inputs)
    rows -= rows.mean(axis=0)
    rows /= np.abs(rows).max(axis=0) + 1e-300
    x, target = rows[:, :-1], rows[:, -1]
    coefficients, covariance = fit(x, target), np.linalg.inv(x.T @ x + 1e-9 * np.eye(x.shape[1]))
    noise = np.sum((target - x @ coefficients) ** 2) / (len(x) - x.shape[1]) + 1e-12
    own = [slice(s * bands, (s + 1) * bands) for s in range(inputs)]
    gained = np.array([coefficients[s] @ np.linalg.solve(covariance[s, s], coefficients[s]) for s in own])
    return np.asarray(np.sqrt(np.maximum(gained / noise - bands, 0)))


def restraints(samples: Floats, inputs: int) -> Floats:
    """Each signal's `Scale.restraint`. Outputs that are mostly missing cannot tell, and restrain nothing."""
    outputs = samples[:, inputs:].T
    if (np.isnan(outputs).mean(axis=1) > 0.5).any():
        return np.zeros(samples.shape[1])
    known = ~np.isnan(samples[:, :inputs])
    rows = np.maximum.accumulate(np.where(known, np.arange(len(samples))[:, None], known.argmax(axis=0)))
    u = np.take_along_axis(samples[:, :inputs], rows, axis=0)
    significance = np.max([_significance(np.nan_to_num(u - u[0]), y) for y in outputs], axis=0)
    reach = LEAST + CARRIES * np.maximum(significance - CHANCE, 0)
    return np.append(1 / reach, np.full(len(outputs), 1 / max(reach.max() * OUTPUT_SHARE, len(samples) / YOUTH)))


@kernel
def restrained(scale: Scale, signal: Signal, value: float) -> float:
    """A value as a free run takes it, in the user's units."""
    if not scale.restraint:
        return value
    low, high = min(scale.low, signal.last), max(scale.high, signal.last)
    margin = (high - low) / scale.restraint
    return min(max(value, low - margin), high + margin)
