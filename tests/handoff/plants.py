"""Plants for the hand-off's tests, each with a model that has learned it."""

from functools import cache

import numpy as np

from livesysid.core import Identifier
from tests.core.process_plants import drift, first_order, lagged, learned, steps

HOSTILE = ['a "b" */ ??/ \\n <c>&', "tank.level", "Temp (°C) $name", "tank_level"]


def oven_record(seed=0, rows=1500):
    """A gain of 2, a lag of 30 samples and a dead time of 10."""
    return first_order(seed, rows)


@cache
def oven():
    model = Identifier(["heater"], ["temp"], sample_time=2.0, model={"kind": "process"})
    model.learn(*oven_record())
    return model


@cache
def tank():
    """It fills by 0.02 a sample for each unit, behind a lag of 8 and a dead time of 3."""
    random = np.random.default_rng(1)
    u = np.repeat(np.tile([0.0, 1.0, -1.0, -0.5, 0.5], 8), 50)
    return learned(30 + u, 50 + 0.02 * np.cumsum(lagged(u, 1, 8, 3)) + 0.01 * random.normal(size=len(u)), "process")


@cache
def valve():
    """Its gain is exp(u)."""
    random = np.random.default_rng(2)
    u = np.append(steps(random, 2400, 60), np.full(100, -0.8))
    return learned(u, lagged(np.exp(u), 1, 15, 5) + 0.01 * random.normal(size=len(u)), "process")


@cache
def column():
    """Two inputs to two outputs, with the gains [[2, 1], [1, 2]], so the relative gain of the diagonal is 4/3."""
    random = np.random.default_rng(3)
    a, b = steps(random, 2000, 50), steps(random, 2000, 50)
    y = [lagged(a, 2, 10, 2) + lagged(b, 1, 15, 4), lagged(a, 1, 20, 1) + lagged(b, 2, 8, 3)]
    return learned(np.transpose([a, 100 * b]), np.transpose(y) + 0.02 * random.normal(size=(2000, 2)), "process")


@cache
def everything():
    """Curves on an input and an output, a pair that rings, an instant part, a drift, and names that are not code."""
    random, rows = np.random.default_rng(4), 3000
    a, b, pole = steps(random, rows, 50), steps(random, rows, 70), np.exp(-0.04 + 0.15j)
    ringing = np.convolve(b, (pole ** np.arange(300)).imag)[:rows] * 0.15
    first = lagged(np.exp(a), 1, 12, 7) + ringing + drift(random, rows, 0.1)
    second = np.tanh(1.5 * (0.4 * a + lagged(a, 0.6, 25)))
    model = Identifier(HOSTILE[:2], HOSTILE[2:], sample_time=0.1, model={"kind": "process"})
    noise = 0.005 * random.normal(size=(rows, 2))
    model.learn(np.transpose([40 + 5 * a, 1e-3 * b]), 7 + np.transpose([first, second]) + noise)
    return model
