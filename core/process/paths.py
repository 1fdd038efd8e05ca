"""What a model says of one input's effect, at an operating point. Everything is scaled, and times are samples."""

import math

import numpy as np

from livesysid.core.jit import Floats
from livesysid.core.process import model as m
from livesysid.core.process.curves import slope
from livesysid.core.process.model import Branch, Model

RISEN = 1 - math.exp(-1)


def steady_gain(branch: Branch) -> float:
    """For an integrator, its slope."""
    return float(branch.values[m.GAIN] + (0.0 if branch.integrates else branch.values[m.CORRECTION].sum()))


def steady_total(model: Model, u: Floats) -> float:
    """Where the branches' sum settles with the inputs held, integrators aside."""
    settling = (branch for branch in model.branches if not branch.integrates)
    return sum(steady_gain(branch) * float(branch.drive(u[branch.input : branch.input + 1])[0]) for branch in settling)


class Path:
    """It needs at least one branch."""

    def __init__(self, model: Model, input: int, u: Floats) -> None:
        self.model, self.input, self.u = model, input, u
        self.branches = [branch for _, branch in model.path(input)]
        self.integrates = any(branch.integrates for branch in self.branches)
        self.horizon = max(branch.settling for branch in self.branches) * 1.5 + 2
        self._at, self._total = u[input : input + 1], steady_total(model, u)
        self.through = float(model.bent_slope(np.array([self._total]))[0])
        self.weights = [self.through * self.slope_of(branch) for branch in self.branches]
        """What the curves multiply each branch by."""

    def slope_of(self, branch: Branch) -> float:
        return float(slope(branch.values[m.BEND], self._at)[0])

    def _totals(self, values: Floats, integrating: bool) -> Floats:
        alike = (branch for branch in self.branches if branch.integrates == integrating)
        return sum((steady_gain(b) * (b.drive(values) - b.drive(self._at)) for b in alike), np.zeros(len(values)))

    def outcomes(self, values: Floats) -> Floats:
        """By how much the output, or its slope, would end up changed with the input held at each of these values."""
        if self.integrates:
            return self.through * self._totals(values, True)
        return self.model.bent(self._total + self._totals(values, False)) - self.model.bent(np.array([self._total]))

    def gains(self, values: Floats) -> Floats:
        """With the input held at each of these values in place of its own."""
        alike = (branch for branch in self.branches if branch.integrates == self.integrates)
        gains = sum(steady_gain(branch) * slope(branch.values[m.BEND], values) for branch in alike)
        return np.asarray(gains * self.model.bent_slope(self._total + self._totals(values, False)))

    @property
    def gain(self) -> float:
        return float(self.gains(self._at)[0])

    def step_response(self, t: Floats) -> Floats:
        parts = (
            weight * branch.modes().step_response(t) for weight, branch in zip(self.weights, self.branches, strict=True)
        )
        return sum(parts, np.zeros(len(t)))

    @property
    def first(self) -> Branch:
        """The earliest branch that is not negligible."""
        sizes = [abs(branch.values[m.GAIN]) * (branch.lag if branch.integrates else 1) for branch in self.branches]
        notable = (branch for branch, size in zip(self.branches, sizes, strict=True) if size >= 0.1 * max(sizes))
        return min(notable, key=lambda branch: branch.values[m.DEAD_TIME])

    @property
    def dead_time(self) -> float:
        return float(self.first.values[m.DEAD_TIME])

    @property
    def time_constant(self) -> float:
        """From the dead time until 63% of the gain is reached, or how far an integrator's ramp trails it."""
        gain = self.gain or 1.0
        if self.integrates:
            late = np.array([4 * self.horizon])
            return float(late[0] - self.step_response(late)[0] / gain) - self.dead_time
        t = np.append(0, np.geomspace(1e-4, 2, 160)) * self.horizon
        risen = np.maximum.accumulate(self.step_response(self.dead_time + t) / gain)
        return float(np.interp(RISEN, risen, t))

    @property
    def settling_time(self) -> float:
        """Until the response, or an integrator's slope, stays within 2% of where it ends."""
        t = np.linspace(0, 3 * self.horizon, 1500)
        response = self.step_response(t)
        response = np.gradient(response, t) if self.integrates else response
        outside = np.flatnonzero(np.abs(response - self.gain) > 0.02 * max(abs(self.gain), np.abs(response).max() / 5))
        return float(t[min(outside[-1] + 1, len(t) - 1)]) if len(outside) else 0.0
