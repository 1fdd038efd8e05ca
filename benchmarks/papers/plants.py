"""The papers' plants, signals and networks."""

from typing import Any

import numpy as np

from livesysid.core.jit import Floats

HIERARCHY: dict[str, Any] = {
    "kind": "hfnn",
    "blocks": [
        {"name": "fs1", "inputs": ["y@1", "y@2", "y@3"], "rules": 2},
        {"name": "fs2", "inputs": ["u@1", "u@2"], "rules": 2},
        {"name": "fs3", "inputs": ["fs1", "fs2"], "rules": 2},
    ],
}
RATIONAL_LAGS = {"y": [1, 2, 3], "u": [1, 2]}
SINES_LAGS = {"y": [], "u": [0]}


def rational(u: Floats) -> Floats:
    """y(k+1) = [y(k) y(k−1) y(k−2) u(k−1) (y(k−2) − 1) + u(k)] / [1 + y(k−1)² + y(k−2)²], from rest."""
    y, inputs = [0.0, 0.0, 0.0], [0.0, *u.tolist()]
    for k in range(len(u) - 1):
        y.append((y[-1] * y[-2] * y[-3] * inputs[k] * (y[-3] - 1) + inputs[k + 1]) / (1 + y[-2] ** 2 + y[-3] ** 2))
    return np.array(y[2:])


def sines(u: Floats) -> Floats:
    """The unknown part g(u) of the plant y(k+1) = 0.3 y(k) + 0.6 y(k−1) + g(u(k))."""
    return 0.6 * np.sin(np.pi * u) + 0.3 * np.sin(3 * np.pi * u) + 0.1 * np.sin(5 * np.pi * u)


def known_part(g: Floats) -> Floats:
    """0.3 y(k) + 0.6 y(k−1) along that plant's run. Adding g, or an estimate of it, gives y(k+1)."""
    y = [0.0, 0.0]
    for value in g.tolist():
        y.append(0.3 * y[-1] + 0.6 * y[-2] + value)
    return np.array(y[2:]) - g


def uniform(seed: int, samples: int = 1000) -> Floats:
    return np.random.default_rng(seed).uniform(-1, 1, samples)


def slow_sine(samples: int, ripple: float = 0.0, during: tuple[int, int] = (0, 0)) -> Floats:
    """sin(2πk/250), of which the share `ripple` gives way to sin(2πk/25) for a while."""
    k = np.arange(samples)
    share = ripple * ((during[0] < k) & (k <= during[1]))
    return (1 - share) * np.sin(2 * np.pi * k / 250) + share * np.sin(2 * np.pi * k / 25)


def hostile(seed: int, samples: int) -> tuple[Floats, Floats]:
    """The rational plant with noise and spikes, through stretches of rest, and jumps in level and in size."""
    random, stretch = np.random.default_rng(seed), 5000
    stretches = samples // stretch

    def each(values: Any) -> Floats:
        return np.repeat(values, stretch)

    u = np.where(each(random.random(stretches) < 0.3), 0.5, uniform(seed, stretches * stretch))
    signals = np.array([u, rational(u) + each(random.choice([0, 0.01, 0.3], stretches)) * random.normal(size=len(u))])
    for signal in signals:
        signal *= each(random.choice([1, 1, 1, 1e-3, 1e3], stretches))
        signal += each(random.choice([0, 0, 3, -50, 1e4], stretches))
        spikes = np.flatnonzero(random.random(len(u)) < 1e-3)
        signal[spikes] += random.choice([-1, 1], len(spikes)) * 10 ** random.uniform(0, 12, len(spikes))
    return signals[0], signals[1]
