"""Simulated plants for the core's tests."""

import numpy as np

from livesysid.core import Identifier

KINDS = ["auto", "hfnn", "fnn", "dafm", "arx"]


def lag(u, pole=0.5, gain=1.0, start=0.0):
    """y(k) = pole·y(k−1) + gain·u(k−1). With the defaults this is plant P."""
    y = [start]
    for value in np.asarray(u)[:-1].tolist():
        y.append(pole * y[-1] + gain * value)
    return np.array(y)


def uniform(n, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, n)


def steps(n, hold, seed=0):
    return np.repeat(uniform(n // hold + 1, seed), hold)[:n]


def noise(n, size, seed=1):
    return np.random.default_rng(seed).normal(0, size, n)


def new(kind="auto", **options):
    return Identifier(["u"], ["y"], model={"kind": kind}, **options)


def trained(kind="auto", n=2000, size=0.0, **options):
    """A model of plant P, and the plant's next output."""
    u = uniform(n + 1)
    y = lag(u)
    model = new(kind, **options)
    model.learn(u[:n], y[:n] + noise(n, size))
    return model, y[n]


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def errors(model, u, y, truth=None):
    return model.learn(u, y)[:, 0] - (y if truth is None else truth)


def step_response(model, n=30, size=1.0):
    """The forecast's response to a step, apart from whatever the present state adds."""
    return (model.predict(np.full(n, size)).y - model.predict(np.zeros(n)).y)[:, 0] / size
