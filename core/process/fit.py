"""The most probable parameters of one structure, and that structure's evidence.

The likelihood is that of the disturbance's innovations, so a drifting load is not taken for dynamics. With the white
noise's variance solved for, it is a sum of squares, which Levenberg and Marquardt's method lowers.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from livesysid.core.jit import Floats, Table, entry, summing_kernel
from livesysid.core.process import model as m
from livesysid.core.process.disturbance import LEVEL, RAMP, STATES, STRETCH_FIELDS, whiten
from livesysid.core.process.model import Branch, Model, Part
from livesysid.core.process.modes import Modes
from livesysid.core.process.record import Record, is_stale

LEAST_VARIANCE = 1e-12
"""Of the white noise. Simulated plants can have none."""
UNKNOWN = 1e6
"""A variance, in multiples of the noise's, that says nothing."""
CONVERGED = 0.05
"""A gain in log probability that is not worth another step."""
NUDGE = 1e-4
"""The step of a finite difference."""
SHORTEST_LAG = 0.05
LARGEST_BEND = 1.5
"""More would let a curve stand in for the gain, and swing wildly between the values that were seen."""


@summing_kernel
def _add_products(target: Floats, factors: tuple[float, float, float, float], rows: Floats) -> None:
    a, b, c, d = rows[0], rows[1], rows[2], rows[3]
    for j in range(len(target)):
        target[j] += factors[0] * a[j] + factors[1] * b[j] + factors[2] * c[j] + factors[3] * d[j]


@entry
def _lower_gram(columns: Floats, gram: Floats) -> None:
    for start in range(0, len(columns), 4):
        rows = columns[start : start + 4]
        for i in range(len(gram)):
            _add_products(gram[i, : i + 1], (rows[0, i], rows[1, i], rows[2, i], rows[3, i]), rows)


def gram_of(columns: Floats) -> Floats:
    """XᵀX. BLAS would share it among threads, and its sums would then depend on the machine's cores."""
    gram, whole = np.zeros((columns.shape[1],) * 2), len(columns) // 4 * 4
    _lower_gram(np.ascontiguousarray(columns[:whole]), gram)
    return np.asarray(gram + np.tril(gram, -1).T + columns[whole:].T @ columns[whole:])


class Whitened(NamedTuple):
    columns: Floats
    log_variances: float
    covariance: Floats
    states: Floats
    """This and the covariance are the disturbance filter's, after the last row."""


class Regression(NamedTuple):
    information: Floats
    pull: Floats
    """The log likelihood's slope by the new coefficients."""
    shifts: Floats
    """By fitted number and column: how far a unit coefficient would move the number back, in its prior's deviations."""


class Problem:
    """What stays fixed while a structure is fitted. Making one also suits the model's priors to the record."""

    def __init__(self, record: Record, model: Model) -> None:
        self.record, self.model = record, model
        self._blur, self._rows = np.zeros(len(record)), record.rows.copy()
        self._variances = 1 / record.counts + record.rounding / model.output.values[m.VARIANCE]
        total = np.zeros(len(record))
        for branch in model.branches:
            total += self._suit(branch)
        values, duration = model.output.values, math.log(record.duration + 1)
        centre, span = (total.max() + total.min()) / 2, np.ptp(total) / 2 + 1e-9
        if not values[m.BEND].any() or is_stale(values[m.CURVE_CENTRE], values[m.CURVE_SPAN], centre, span):
            values[m.CURVE_CENTRE], values[m.CURVE_SPAN] = centre, span
        self._unsettled, self._lost = self._after_breaks()
        self._ramp = sum((0.3 * b.values[m.GAIN]) ** 2 for b in model.branches if b.integrates) / values[m.VARIANCE]

        self.means, self.lows, self.highs = np.zeros((3, len(model.parts), m.WIDTH))
        self.lows[:], self.highs[:] = -np.inf, np.inf
        model.output.priors[m.NOISE] = 2, 2.5, 6, 4, 4, 5
        self.means[0, m.NOISE] = duration - 2, duration - 2, -3 * duration, -duration, 3, 3
        self.lows[0, m.NOISE], self.highs[0, m.NOISE] = (-1, -1, -60, -30, -10, -10), (20, 20, 16, 18, 24, 24)
        self.means[1:, m.LAG], self.means[1:, m.SHAPE] = duration / 2 - 1, math.log(0.15)
        self.lows[1:, m.LAG], self.highs[1:, m.LAG] = math.log(SHORTEST_LAG), duration - 0.7
        self.lows[:, m.BEND], self.highs[:, m.BEND] = -LARGEST_BEND, LARGEST_BEND
        self.lows[1:, m.SHAPE], self.highs[1:, m.SHAPE] = -6, 7
        self.lows[1:, m.DEAD_TIME], self.highs[1:, m.DEAD_TIME] = 0, min(m.LONGEST_DEAD_TIME, record.duration / 2)

    def _suit(self, branch: Branch) -> Floats:
        """A gain's prior lets the branch explain all of the output, and no more. Returns the branch's response."""
        record, values, u = self.record, branch.values, self.record.u[branch.input]
        lag = math.exp(values[m.LAG])
        values[m.BALANCE] = 0.0
        values[m.BALANCE] = np.sum(record.shares * branch.drive(u)) * branch.integrates
        if not values[m.CORRECTION].any():
            values[m.TIME_SCALE] = branch.lag + 0.3
        unit = branch.copy()
        unit.values[m.GAIN], unit.values[m.LEAD], unit.values[m.CORRECTION] = 1, 0, 0
        widest = 1.5 * record.y.std() / (self.respond(unit).std() + 1e-3) + 1e-6
        branch.priors[m.GAIN], branch.priors[m.LAG] = widest, 2.5
        branch.priors[m.DEAD_TIME] = max(lag, values[m.DEAD_TIME]) + 1
        if branch.priors[m.LEAD]:
            branch.priors[m.LEAD] = widest * (3 * branch.lag if branch.integrates else 0.5)
        hidden = record.blur[branch.input] / (1 + (lag / np.diff(record.edges)) ** 2)
        if hidden.any():
            smear = Modes(values[m.DEAD_TIME], 0.0, 0.0, np.array([lag + 0j]), np.ones(1, np.complex128))
            self._blur += (values[m.GAIN] * (lag if branch.integrates else 1)) ** 2 * abs(record.means(smear, hidden))
        return self.respond(branch)

    def _after_breaks(self) -> tuple[Floats, Floats]:
        """A plant may be in mid-move after a break, which shows as a level that shifts until it has settled.

        Returns each row's share of that shift, and the variance of other shifts: loads, and an integrator's lost
        level.
        """
        record, branches = self.record, self.model.branches
        dead_time = max((branch.values[m.DEAD_TIME] for branch in branches), default=0.0) + 1
        lag, age = max((branch.lag for branch in branches), default=1.0), record.stops - record.began
        left = np.maximum(1 - age / dead_time, 0) / 2 + np.exp(
            -np.minimum(2 * np.maximum(age - dead_time, 0) / lag, 99)
        )
        first = np.diff(record.began, prepend=-1) > 0
        lost = first * self.model.integrates / self.model.output.values[m.VARIANCE]
        for load in self.model.loads:
            arrived = -np.expm1(-2 * np.maximum(record.stops - load.time, 0) / (load.lag + 1e-3))
            lost += np.diff(arrived, prepend=0) * load.variance / self.model.output.values[m.VARIANCE]
        return np.where(first, 2.0, np.roll(left, 1)) - left, lost

    def respond(self, branch: Branch) -> Floats:
        if not branch.held:
            return self._simulate(branch)
        shape = branch.input, branch.integrates, branch.values[m.GAIN + 1 :].tobytes()
        if shape not in self.record.known:
            trial = branch.copy()
            trial.values[m.GAIN] = 0
            rest, trial.values[m.GAIN] = self._simulate(trial), 1
            self.record.known[shape] = rest, self._simulate(trial) - rest
        rest, unit = self.record.known[shape]
        return np.asarray(rest + branch.values[m.GAIN] * unit)

    def _simulate(self, branch: Branch) -> Floats:
        return self.record.means(branch.modes(), branch.drive(self.record.u[branch.input]))

    def whiten(self, output: Part, columns: Floats) -> Whitened:
        """The columns go by row, and are overwritten."""
        noise, record, rows = np.exp(output.values[m.NOISE]), self.record, self._rows
        rows["variance"] = self._variances + noise[m.BLUR] * self._blur
        rows["shift"] = noise[m.UNSETTLED] * self._unsettled + self._lost
        covariance, states = np.zeros((STATES, STATES)), np.zeros((STATES, columns.shape[1]))
        covariance[LEVEL, LEVEL], covariance[RAMP, RAMP], states[LEVEL] = UNKNOWN, min(self._ramp, UNKNOWN), columns[0]
        scratch = np.empty((len(record.lengths), STRETCH_FIELDS))
        logs = whiten(noise, record.lengths, rows, columns, covariance, states, scratch)
        return Whitened(columns, logs - math.log(UNKNOWN), covariance, states)


class Fit:
    """A model's innovations and cost at given parameters, and what follows from them."""

    def __init__(self, problem: Problem, model: Model, responses: list[Floats] | None = None) -> None:
        self.problem, self.record, self.model = problem, problem.record, model
        self.responses = [problem.respond(branch) for branch in model.branches] if responses is None else responses
        self.total = sum(self.responses, np.zeros(len(self.record)))
        self.residuals = self.record.y - model.bent(self.total)
        self.innovations, self._size = self._innovate(model.output)
        self.variance = float(np.sum(self.innovations**2)) / max(len(self.record) - 1, 1) + LEAST_VARIANCE
        self._values, priors = np.array([[part.values, part.fitted] for part in model.parts]).transpose(1, 0, 2)
        self.free: tuple[Table, ...] = np.nonzero(priors)
        """The parts and places of the fitted numbers. The disturbance's come first."""
        self.priors = priors[self.free]
        self._strain = (self._values - problem.means)[self.free] / self.priors
        misfit = len(self.record) * math.log(self._size) + (len(self.record) - 1) * math.log(self.variance) / 2
        self.cost = misfit + float(self._strain @ self._strain) / 2
        """The negative log of the posterior density."""

    def _innovate(self, output: Part) -> tuple[Floats, float]:
        whitened = self.problem.whiten(output, self.residuals[:, None].copy())
        return whitened.columns[:, 0], math.exp(whitened.log_variances / (2 * len(self.record)))

    def slopes(self, places: list[tuple[int, int]]) -> Floats:
        """∂ŷ/∂number by row, for numbers that are not the disturbance's."""
        model, columns = self.model, np.empty((len(self.record), len(places)))
        through = model.bent_slope(self.total)
        for column, (part, place) in enumerate(places):
            nudged = model.parts[part].copy()
            nudged.values[place] += NUDGE
            if isinstance(nudged, Branch):
                columns[:, column] = through * (self.problem.respond(nudged) - self.responses[part - 1])
            else:
                columns[:, column] = Model(nudged, []).bent(self.total) - model.bent(self.total)
        return columns / NUDGE

    def scaled(self, columns: Floats) -> Floats:
        """Whitened, and over the noise's deviation."""
        return self.problem.whiten(self.model.output, columns).columns / math.sqrt(self.variance)

    @cached_property
    def places(self) -> list[tuple[int, int]]:
        """Those of `free` that are not the disturbance's."""
        return list(zip(self.free[0].tolist(), self.free[1].tolist(), strict=True))[m.NOISE.stop :]

    @cached_property
    def jacobian(self) -> Floats:
        """Scaled slopes by `places`, in their priors' deviations, and then the scaled innovations."""
        return self.scaled(np.column_stack([self.slopes(self.places) * self.priors[m.NOISE.stop :], self.residuals]))

    @cached_property
    def information(self) -> Floats:
        """The posterior's precision by `places`, in their priors' deviations."""
        return np.asarray(gram_of(self.jacobian)[:-1, :-1] + np.eye(len(self.places)))

    @cached_property
    def evidence(self) -> float:
        """The log probability of the record under this structure, by Laplace's approximation."""
        return -self.cost - float(np.linalg.slogdet(self.information)[1]) / 2

    @cached_property
    def unexplained(self) -> float:
        """The share of the output's variance that is left to the disturbance."""
        record, residuals = self.record, self.residuals
        if self.model.integrates:
            trend = record.starts - np.average(record.starts, weights=record.counts)
            residuals = residuals - trend * np.sum(record.counts * trend * residuals) / np.sum(record.counts * trend**2)
        return record.variance_of(residuals) / record.variance_of(record.y)

    def regress(self, columns: Floats, apart_from: Sequence[tuple[int, int]] = ()) -> "Regression":
        """Of the residuals on more columns, which are overwritten, while the fitted numbers but these make way."""
        count, kept = columns.shape[1], [n for n, place in enumerate(self.places) if place not in apart_from]
        gram = gram_of(np.column_stack([self.scaled(columns), self.jacobian[:, [*kept, -1]]]))
        shared, descent = gram[count:-1, :count], gram[count:-1, -1] - self._strain[m.NOISE.stop :][kept]
        shifts = np.asarray(np.linalg.solve(gram[count:-1, count:-1] + np.eye(len(kept)), shared), np.float64)
        return Regression(gram[:count, :count] - shared.T @ shifts, gram[:count, -1] - descent @ shifts, shifts)

    def _noise_slopes(self) -> Floats:
        columns = np.empty((len(self.record), m.NOISE.stop))
        for place in range(m.NOISE.stop):
            nudged = self.model.output.copy()
            nudged.values[place] += 10 * NUDGE
            innovations, size = self._innovate(nudged)
            columns[:, place] = (self.innovations - innovations * (size / self._size)) * self.priors[place]
        return columns / (10 * NUDGE * math.sqrt(self.variance))

    def _moved(self, step: Floats) -> "Fit":
        values, model = self._values.copy(), self.model.copy()
        values[self.free] += step * self.priors
        for part, row in zip(model.parts, np.clip(values, self.problem.lows, self.problem.highs), strict=True):
            part.values = row
        return Fit(self.problem, model)

    def improved(self, steps: int) -> "Fit":
        fit, damping = self, 1e-4
        for _ in range(steps):
            gram = gram_of(np.column_stack([fit._noise_slopes(), fit.jacobian]))
            curvature, descent = gram[:-1, :-1] + np.eye(len(fit.priors)), gram[:-1, -1] - fit._strain
            bound = np.where(descent < 0, fit.problem.lows[fit.free], fit.problem.highs[fit.free])
            moving = np.flatnonzero(fit._values[fit.free] != bound)
            curvature, step = curvature[np.ix_(moving, moving)], np.zeros(len(descent))
            while True:
                step[moving] = np.linalg.solve(curvature + damping * np.diag(np.diag(curvature)), descent[moving])
                if not step @ descent > 2 * CONVERGED:
                    return fit
                # No step goes further than the prior's deviation.
                trial = fit._moved(step / max(1, np.abs(step).max()))
                if trial.cost < fit.cost:
                    break
                damping = max(10 * damping, 1e-3)
            fit, damping, gained = trial, damping / 20, fit.cost - trial.cost
            if gained < CONVERGED:
                break
        return fit


def _noise_starts(model: Model, duration: int) -> list[Floats]:
    """A noise that has faded to nothing has no slope by which to come back, so other disturbances are tried afresh."""
    present, long = model.output.values[m.NOISE], math.log(duration + 1)
    lag = math.log(max((branch.lag for branch in model.branches), default=math.sqrt(duration)) + 1)
    starts = [(long - 1, long - 1, -3 * long, size - long) for size in (0, 4, 8, 12)]
    starts += [(long - 2, lag, size - long - 2 * lag, -long) for size in (3, 7, 11)]
    starts += [(long - 2, 1, -2 * long, 2), (1, long - 1, 0, 0)]
    return [np.array([*start, *present[m.BLUR :]]) for start in starts]


def refit(record: Record, model: Model, steps: int = 12, afresh: bool = False) -> Fit:
    """`afresh` first looks for a better disturbance to start from. The model is left as it was."""
    model = model.copy()
    problem = Problem(record, model)
    for part, low, high in zip(model.parts, problem.lows, problem.highs, strict=True):
        part.values = np.clip(part.values, low, high)
    fit = Fit(problem, model)

    def trying(group: slice | int, values: Floats | float) -> Fit:
        output = fit.model.output.copy()
        output.values[group] = values
        output.values = np.clip(output.values, problem.lows[0], problem.highs[0])
        trial = Fit(problem, replace(model, output=output), fit.responses)
        return trial if trial.cost < fit.cost - CONVERGED else fit

    if afresh:
        for size in 0.0, 6.0, 12.0:
            fit = trying(m.UNSETTLED, size)
        for start in _noise_starts(fit.model, record.duration):
            fit = trying(m.NOISE, start)
    fit = fit.improved(steps)
    fit.model.output.values[m.VARIANCE] = fit.variance
    return fit


def blank() -> Model:
    """A model with no branch."""
    output = Part()
    output.values[m.NOISE], output.values[m.VARIANCE] = (3, 3, -12, -3, 3, 3), 1e-2
    return Model(output, [])
