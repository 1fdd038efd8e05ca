"""How well the record pins down each path, whether or not the model has a branch for it."""

from typing import Annotated, NamedTuple

import numpy as np

from livesysid.core.jit import Floats, Table, table
from livesysid.core.process import model as m
from livesysid.core.process.fit import Fit, gram_of
from livesysid.core.process.model import Model
from livesysid.core.process.paths import Path
from livesysid.core.process.screen import screen
from livesysid.core.state.fields import Field, Square

POINTS = np.linspace(-1, 1, 9)
"""The values of an input at which its gain's deviation is kept."""
TIMES = np.linspace(0, 1, 17) ** 2
"""The same for its step response, as shares of the path's horizon."""
STRETCHES = 12
"""The record is cut into this many, whose disagreement shows errors that the disturbance model misses."""
WIDENING = 1.15
"""For having chosen the structure and the disturbance on the same record."""
ALIKE = 0.9
"""Inputs that correlate more than this might stand in for each other."""


class Doubt:
    """The standard deviations of one path's scaled figures, and what limits them."""

    absent_gain: float
    """With no branch: the gain that one would have."""
    spread: Square
    """The input's deviation over the output's, which makes a gain a share of the output's movement."""
    dead_time: Square
    time_constant: Square
    mirrors: Annotated[int, Field(high=lambda process: process.inputs)]
    """1 more than another input that could stand in for this one, or 0."""


class Doubts(NamedTuple):
    paths: Table
    gains: Floats
    """By input and point."""
    responses: Floats
    """By input and time."""
    promising: bool
    """Some input without a branch seems to deserve one."""


def _figures(model: Model, input: int, u: Floats, horizon: float) -> Floats:
    path = Path(model, input, u)
    return np.concatenate(
        [path.gains(POINTS), path.step_response(TIMES * horizon), [path.dead_time, path.time_constant]]
    )


def _slopes(fit: Fit, input: int, u: Floats) -> Floats:
    """By figure and fitted number, in the priors' deviations."""
    model = fit.model.copy()
    horizon, parts = Path(model, input, u).horizon, {0, *(n + 1 for n, _ in model.path(input))}
    figures = _figures(model, input, u, horizon)
    slopes = np.zeros((len(figures), len(fit.places)))
    for column, (part, place) in enumerate(fit.places):
        if part in parts:
            values = model.parts[part].values
            kept, values[place] = values[place], values[place] + 1e-4 * model.parts[part].priors[place]
            slopes[:, column] = (_figures(model, input, u, horizon) - figures) / 1e-4
            values[place] = kept
    return slopes


def _variances(fit: Fit, slopes: Floats) -> Floats:
    """The posterior's or, where it is larger, that which the scatter between stretches of the record implies."""
    influence = np.linalg.solve(fit.information, slopes.T)
    scores = fit.jacobian[:, :-1] * fit.jacobian[:, -1:]
    stretches = np.add.reduceat(scores, np.unique(np.arange(STRETCHES) * len(scores) // STRETCHES))
    scatter = np.sum((stretches @ influence) ** 2, axis=0)
    few = len(fit.record) / max(len(fit.record) - len(fit.places) - 4, 1)
    return np.asarray(np.maximum(np.sum(slopes.T * influence, axis=0), scatter) * few * WIDENING**2)


def _truncation(model: Model, input: int, u: Floats) -> Floats:
    """A curve has only so many bends. Those left out might matter as much as the last two do."""
    smoother, horizon = model.copy(), Path(model, input, u).horizon
    for part in smoother.parts:
        part.values[m.BEND][-2:] = 0
    return np.asarray(_figures(smoother, input, u, horizon) - _figures(model, input, u, horizon)) / 2


def _stand_in(fit: Fit, n: int, input: int) -> tuple[float, float]:
    """If branch n also acted on another input: the mean squares of that one's gain and of the share that n cedes."""
    branch = fit.model.branches[n].copy()
    branch.input, gain = input, branch.values[m.GAIN] or 1.0
    branch.values[m.BALANCE] = np.sum(fit.record.shares * fit.record.u[input]) * branch.integrates
    information, pull, shifts = fit.regress(fit.problem.respond(branch)[:, None])
    variance = 1 / (max(information.item(), 0) + 1)
    square, ceded = variance + (pull.item() * variance) ** 2, shifts[fit.places.index((n + 1, m.GAIN)), 0]
    return square * gain**2, square * (ceded * branch.priors[m.GAIN] / gain) ** 2


def _absent(fit: Fit, input: int, instant: bool) -> tuple[float, float, bool]:
    """A branch's likely gain and its deviation, over dynamics no slower than the others', and if it is promising."""
    screening = screen(fit, input, instant)
    slowest = max((branch.settling for branch in fit.model.branches), default=fit.record.duration / 8)
    plausible = screening.grid.dead_times + 3 * screening.grid.lags <= max(slowest, 2)
    weights = np.exp(screening.evidence[plausible] - screening.evidence[plausible].max())
    gains, deviations = screening.gains[plausible], screening.deviations[plausible]
    gain = np.average(gains, weights=weights)
    variance = np.average((gains - gain) ** 2 + deviations**2, weights=weights)
    return float(gain), float(np.sqrt(variance)) * WIDENING, bool(screening.evidence.max() > 10)


def assess(fit: Fit, instant: Table) -> Doubts:
    """At the latest inputs."""
    record, model, u = fit.record, fit.model, fit.record.u[:, -1].copy()
    paths, promising = table(Doubt, len(u)), False
    variances = np.zeros((len(u), len(POINTS) + len(TIMES) + 2))
    centred = (record.u - np.sum(record.u * record.shares, axis=1, keepdims=True)) * np.sqrt(record.shares)
    covariance = gram_of(np.ascontiguousarray(centred.T))
    deviations = np.sqrt(np.diag(covariance))
    paths["spread"] = deviations / (np.sqrt(record.variance_of(record.y)) or 1.0)
    alike = np.abs(covariance) > ALIKE * np.outer(deviations, deviations)

    for input in np.flatnonzero(record.spans).tolist():
        if any(model.path(input)):
            variances[input] += _variances(fit, _slopes(fit, input, u))
            variances[input] += _truncation(model, input, u) ** 2
            variances[input, -2:] += (Path(model, input, u).first.values[m.RIVAL_DEAD_TIME] / 2) ** 2
        else:
            paths["absent_gain"][input], deviation, promise = _absent(fit, input, instant[input])
            variances[input, :-2] += deviation**2
            promising |= promise
    for n, branch in enumerate(model.branches):
        own = branch.input
        for other in np.flatnonzero(alike[own]).tolist():
            if other == own:
                continue
            figures = _figures(model, own, u, Path(model, own, u).horizon)[:-2] ** 2
            if not any(model.path(other)):
                gain, share = _stand_in(fit, n, other)
                variances[other, :-2] = np.maximum(variances[other, :-2], gain)
                variances[own, :-2] += share * figures
            if variances[own, len(POINTS) // 2] > 0.1**2 * figures[len(POINTS) // 2]:
                paths["mirrors"][[own, other]] = other + 1, own + 1
    gains, responses, times = np.split(np.sqrt(variances), [len(POINTS), -2], axis=1)
    paths["dead_time"], paths["time_constant"] = times.T
    return Doubts(paths, gains, responses, promising)
