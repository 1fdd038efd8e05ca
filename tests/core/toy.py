"""A toy kind of member, which uses the whole contract: ŷ = ȳ + pole (y(k − 1) − ȳ) + gains · (u − ū).

The means and the gains are learned from each sample, and the pole is refitted in Python now and then.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from livesysid.core.conditioning.scale import scaled
from livesysid.core.conditioning.state import Verdict
from livesysid.core.jit import Floats, Table, copy, kernel
from livesysid.core.member import LANES, TRAINED, Kernels, Members, Report, Tangent
from livesysid.core.state.fields import LARGEST_SQUARE, LEARNED, LIVE, REBUILT, Field, Square
from livesysid.schema.limits import MAGNITUDE

REFIT_EVERY = 25
RATE = 0.05
LARGEST_GAIN = 1e3


class Fit:
    updates: int
    mean: float
    variance: Square
    covariance: Annotated[float, Field(low=-LARGEST_SQUARE, high=LARGEST_SQUARE)]
    pole: Annotated[float, Field(start=0.5, low=-0.99, high=0.99)]


class Schedule:
    samples: int
    refitted_at: int


class ToyState(NamedTuple):
    fits: Annotated[Table, Field(LEARNED, lambda toy: (toy.outputs,), Fit)]
    input_means: Annotated[Floats, Field(LEARNED, lambda toy: (toy.inputs,))]
    gains: Annotated[
        Floats, Field(LEARNED, lambda toy: (toy.outputs, toy.inputs), low=-LARGEST_GAIN, high=LARGEST_GAIN)
    ]
    schedule: Annotated[Table, Field(LEARNED, of=Schedule)]
    latest: Annotated[Floats, Field(REBUILT, lambda toy: (toy.outputs,))]
    runs: Annotated[Floats, Field(LIVE, lambda toy: (LANES, toy.outputs), per_run=True)]


@kernel
def _move(state, u, s):
    return 0.0 if math.isnan(u[s]) else u[s] - state.input_means[s]


@kernel
def _predict(state, output, latest, u):
    fit = state.fits[output]
    estimate = fit.mean + fit.pole * (latest - fit.mean)
    for s in range(len(state.input_means)):
        estimate += state.gains[output, s] * _move(state, u, s)
    return min(max(estimate, -MAGNITUDE), MAGNITUDE)


@kernel
def _learn(state, output, u, y, error):
    fit, gains, size = state.fits[output], state.gains[output], 1.0
    fit.updates += 1
    fit.mean += max(RATE, 1 / fit.updates) * (y - fit.mean)
    fit.variance += RATE * ((y - fit.mean) ** 2 - fit.variance)
    fit.covariance += RATE * ((y - fit.mean) * (state.latest[output] - fit.mean) - fit.covariance)
    for s in range(len(gains)):
        size += _move(state, u, s) ** 2
    for s in range(len(gains) if fit.updates > 1 else 0):
        gains[s] = min(max(gains[s] - RATE * error * _move(state, u, s) / size, -LARGEST_GAIN), LARGEST_GAIN)


@kernel
def observe(wiring, state, work, stream, sample, seats):
    inputs = len(state.input_means)
    for output in range(len(state.fits)):
        s, seat = inputs + output, seats[0, output]
        y, estimate = sample.values[s], _predict(state, output, state.latest[output], sample.values)
        seat.estimate = scaled(stream.scales[s], estimate)
        seat.ready = state.fits[output].updates >= TRAINED and not sample.after_break
        seat.updated = sample.learning and not math.isnan(y) and sample.verdicts[s] != Verdict.AT_REST
        if seat.updated:
            _learn(state, output, sample.values, y, estimate - y)
        state.latest[output] = estimate if math.isnan(y) else y
    if sample.learning and not sample.resting:
        state.schedule[0].samples += 1
        for s in range(inputs):
            state.input_means[s] += max(RATE, 1 / state.schedule[0].samples) * _move(state, sample.values, s)


@kernel
def fork(wiring, state, work, stream, step, seats):
    copy(state.runs[step.lane], state.latest)


@kernel
def run(wiring, state, work, stream, step, seats):
    latest = state.runs[step.lane]
    for output in range(len(latest)):
        known = len(step.measured) > 0 and not math.isnan(step.measured[output])
        latest[output] = step.measured[output] if known else _predict(state, output, latest[output], step.u)
        seats[0, output].estimate = scaled(stream.scales[len(step.u) + output], latest[output])
        seats[0, output].ready = state.fits[output].updates >= TRAINED


@kernel
def is_trained(state):
    return state.fits[0].updates >= TRAINED


@kernel
def due_in(state):
    return state.schedule[0].refitted_at + REFIT_EVERY - state.schedule[0].samples


class Toy(Members):
    name = "toy"
    declared = ToyState
    kernels = Kernels(observe, fork, run, None, is_trained, due_in)
    depth = 1
    cost = 100

    def work_off(self, state, stream):
        fits = state.fits
        fits["pole"] = np.clip(
            fits["covariance"] / (np.maximum(fits["variance"], abs(fits["covariance"])) + 1e-300), -0.99, 0.99
        )
        state.schedule["refitted_at"] = state.schedule["samples"]

    def updates(self, state):
        return state.fits["updates"][None]

    def tangent(self, state, stream, u, shares):
        mean, a, b = state.fits["mean"], np.diag(state.fits["pole"]), state.gains
        following = mean + a @ (state.latest - mean) + b @ (u - state.input_means)
        names = [f"{name}@1 (toy)" for name in self.spec.outputs]
        return Tangent.of(names, (a, b, a, b), state.latest, following, stream.scales, shares)

    def report(self, state, member, output):
        return Report("toy", "means", state.fits[output].updates, self.inputs + 2, math.hypot(*state.gains[output]))
