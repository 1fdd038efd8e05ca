"""Small plants whose dynamics are known, for the process model's tests."""

import numpy as np
from scipy.signal import lfilter

from livesysid.core import Identifier


def steps(random, rows, hold, low=-1.0, high=1.0):
    """Levels that are each held for about `hold` samples."""
    holds = np.maximum(random.uniform(0.5, 1.5, 2 * rows // hold + 2) * hold, 1).astype(int)
    return np.repeat(random.uniform(low, high, len(holds)), holds)[:rows]


def lagged(u, gain, lag, dead_time=0):
    """It starts at rest."""
    pole = np.exp(-1 / lag)
    return gain * (u[0] + lfilter([0] * (dead_time + 1) + [1 - pole], [1, -pole], u - u[0]))


def drift(random, rows, size):
    walk = lagged(np.cumsum(random.normal(size=rows)), 1, 30)
    return size * walk / walk.std()


def first_order(seed=0, rows=3000, gain=2.0, lag=30, dead_time=10, noise=0.05):
    random = np.random.default_rng(seed)
    u = 50 + 10 * steps(random, rows, 3 * lag + dead_time)
    return u, 100 + lagged(u, gain, lag, dead_time) + 10 * noise * random.normal(size=rows)


def pi_loop(seed, set_points, gain=2.0, lag=20, dead_time=4):
    """The controller acts on the same sample's reading."""
    random, rows, pole = np.random.default_rng(seed), len(set_points), np.exp(-1 / lag)
    upsets = lagged(random.normal(size=rows), 3, 100) + 0.03 * random.normal(size=rows)
    u, y, state, integral = np.zeros(rows), np.zeros(rows), 0.0, 0.0
    for k in range(rows):
        y[k] = state + upsets[k]
        integral += (set_points[k] - y[k]) / lag
        u[k] = (set_points[k] - y[k] + integral) / gain
        state = pole * state + (1 - pole) * gain * u[max(k - dead_time, 0)]
    return 40 + u, 60 + y


def learned(u, y, kind="auto", **options):
    u, y = np.column_stack([u]), np.column_stack([y])
    inputs, outputs = ([f"{letter}{n + 1}" for n in range(x.shape[1])] for letter, x in (("u", u), ("y", y)))
    model = Identifier(inputs, outputs, model={"kind": kind}, **options)
    model.learn(u, y)
    return model


def holds(estimate, truth):
    return estimate.lower <= truth <= estimate.upper


def forecast_gain(model, u, step, horizon):
    """By output: what a forecast makes of a step from the inputs `u`, for each unit of the step."""
    held, moved = (model.predict(np.tile(x, (horizon, 1))).y[-1] for x in (u, np.add(u, step)))
    return (moved - held) / np.sum(step)
