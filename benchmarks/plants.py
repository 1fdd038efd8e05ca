"""Simulated plants, one for each trait that real ones show. Each gives (u, y) with a column for each signal."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

Floats = NDArray[np.float64]
Record = tuple[Floats, Floats]


def _steps(random: np.random.Generator, n: int, hold: int) -> Floats:
    return np.repeat(random.uniform(-1, 1, n), random.integers(1, 2 * hold, n))[:n]


def _measured(random: np.random.Generator, u: Floats, y: Floats, noise: float) -> Record:
    y = y.reshape(len(y), -1)
    return u.reshape(len(u), -1), y + noise * y.std(axis=0) * random.normal(size=y.shape)


def hammerstein(random: np.random.Generator, n: int) -> Record:
    """An equal-percentage valve before a second-order process."""
    u = _steps(random, n, 8)
    return _measured(random, u, lfilter([0, 0.06, 0.05], [1, -1.45, 0.56], 6.0**u), 0.02)


def wiener(random: np.random.Generator, n: int) -> Record:
    """A mixing tank read through a titration curve."""
    u = _steps(random, n, 8)
    return _measured(random, u, np.arcsinh(6 * lfilter([0, 0.15], [1, -0.85], u)), 0.02)


def hysteresis(random: np.random.Generator, n: int) -> Record:
    """A valve with backlash."""
    u = lfilter([0.4], [1, -0.6], _steps(random, n, 10))
    stem = [0.0]
    for demand in u[1:]:
        stem.append(min(max(stem[-1], demand - 0.15), demand + 0.15))
    return _measured(random, u, lfilter([0, 0.25], [1, -0.75], stem), 0.02)


def dead_time(random: np.random.Generator, n: int) -> Record:
    """A conveyor of 17 samples before a lag."""
    u = _steps(random, n, 12)
    return _measured(random, u, lfilter([0] * 17 + [0.2], [1, -0.8], u), 0.03)


def drift(random: np.random.Generator, n: int) -> Record:
    """A heat exchanger that fouls, under a wandering load."""
    u = _steps(random, n, 6)
    y = lfilter([0, 0.2], [1, -0.8], u * np.linspace(1.5, 0.6, n))
    return _measured(random, u, y + 0.005 * random.normal(size=n).cumsum(), 0.02)


def output_noise(random: np.random.Generator, n: int) -> Record:
    """A lightly damped mode behind a poor sensor."""
    u = _steps(random, n, 4)
    return _measured(random, u, lfilter([0, 0.04, 0.04], [1, -1.75, 0.83], u), 0.3)


def coupled(random: np.random.Generator, n: int, inputs: int = 2, outputs: int = 2) -> Record:
    """Each output lags a mildly nonlinear mix of the inputs, and part of the output before it."""
    u = np.column_stack([_steps(random, n, 10) for _ in range(inputs)])
    mixes = random.normal(size=(outputs, inputs)) * (random.random((outputs, inputs)) < max(0.2, 2 / inputs))
    y = [np.zeros(n)]
    for k, mix in enumerate(mixes):
        pole, drive = random.uniform(0.6, 0.95), u @ mix + u[:, k % inputs]
        y.append(lfilter([0, 1 - pole], [1, -pole], drive + 0.1 * drive**2 + 0.4 * y[-1]))
    return _measured(random, u, np.column_stack(y[1:]), 0.02)


PLANTS: list[Callable[[np.random.Generator, int], Record]] = [
    hammerstein,
    wiener,
    hysteresis,
    dead_time,
    drift,
    output_noise,
    coupled,
]


def simulate(n: int = 3000, seed: int = 0) -> dict[str, Record]:
    return {plant.__name__: plant(np.random.default_rng(seed), n) for plant in PLANTS}
