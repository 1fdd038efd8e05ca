"""One output's process model: its structure, its parameters and their priors.

    y = g(Σ G_b(f_b(u_b))) + d

Each branch b takes one input through a curve f and low-order dynamics G with a flexible correction. An input's path is
the sum of its branches. g is a curve, and d the disturbance. Signals are scaled to their ranges, and times are samples.
"""

import cmath
import math
from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from livesysid.core.jit import Floats
from livesysid.core.process.curves import BENDS, curve
from livesysid.core.process.modes import Modes

CORRECTIONS = 6
LOADS = 3
LONGEST_DEAD_TIME = 2400

GAIN, LEAD, LAG, SHAPE, DEAD_TIME, TIME_SCALE, BALANCE, RIVAL_DEAD_TIME = range(8)
"""A branch's numbers. It is (GAIN + LEAD·Ts) / (1 + Ts + ρT²s²), with T = exp(LAG) and ρ = exp(SHAPE), or else
(GAIN / s + LEAD) / (1 + Ts) on the input less its BALANCE. TIME_SCALE places the correction's lags, and RIVAL_DEAD_TIME
is how far the dead time would move in another form that fits nearly as well."""
CORRECTION = slice(8, 8 + CORRECTIONS)
LINEAR = [GAIN, LEAD, *range(CORRECTION.start, CORRECTION.stop)]
"""The numbers that a branch's response is proportional to."""
BEND = slice(CORRECTION.stop, CORRECTION.stop + BENDS)
WIDTH = BEND.stop

DRIVE_TIME, LOAD_TIME, DRIVE_NOISE, LOAD_NOISE, BLUR, UNSETTLED, VARIANCE, CURVE_CENTRE, CURVE_SPAN = range(9)
"""The output's numbers, before its own BEND. The first six are logarithms, and their variances are multiples of the
white noise's VARIANCE. BLUR is the error of using block means, and UNSETTLED that of not knowing a start's state."""
NOISE = slice(DRIVE_TIME, UNSETTLED + 1)

_CORRECTION_LAGS = 2.0 ** np.arange(-3, CORRECTIONS - 3)


def _correction_residues() -> Floats:
    """By lag and function. Function j is a lag behind all-passes at the shorter lags, which makes them orthogonal."""
    lags, residues = _CORRECTION_LAGS, np.zeros((CORRECTIONS, CORRECTIONS))
    for j in range(CORRECTIONS):
        for i in range(j + 1):
            residues[i, j] = np.prod(1 + lags[:j] / lags[i]) / np.prod(1 - np.delete(lags[: j + 1], i) / lags[i])
    return residues


_CORRECTION_RESIDUES = _correction_residues()


@dataclass
class Part:
    """Some of a model's numbers. One whose prior deviation is 0 is not fitted."""

    values: Floats = field(default_factory=lambda: np.zeros(WIDTH))
    priors: Floats = field(default_factory=lambda: np.zeros(WIDTH))

    @property
    def fitted(self) -> Floats:
        """The priors of the numbers that a fit may move."""
        return self.priors

    def copy(self) -> Self:
        return replace(self, values=self.values.copy(), priors=self.priors.copy())

    def set_prior(self, group: slice | int, deviations: Floats | float) -> None:
        """Turning a group off also clears it."""
        self.priors[group] = deviations
        self.values[group] *= np.any(deviations)


@dataclass
class Branch(Part):
    input: int = 0
    integrates: bool = False
    held: bool = False
    """Only its gain is fitted for now, which keeps the trials of another branch cheap."""

    @property
    def fitted(self) -> Floats:
        return self.priors * (np.arange(WIDTH) == GAIN) if self.held else self.priors

    @property
    def has_second_lag(self) -> bool:
        return bool(self.priors[SHAPE])

    @property
    def lag(self) -> float:
        """The sum of its lags or, if it rings, the time constant of its envelope."""
        return math.exp(self.values[LAG]) * max(1.0, 2 * math.exp(self.values[SHAPE]) * self.has_second_lag)

    @property
    def settling(self) -> float:
        return float(self.values[DEAD_TIME] + 4 * self.lag)

    def modes(self) -> Modes:
        gain, lead, log_lag, shape, dead_time, time_scale = self.values[:BALANCE].tolist()
        lag, direct, slope = math.exp(log_lag), 0.0, 0.0
        lags: list[complex] = [lag]
        residues: list[complex]
        if self.integrates:
            slope, residues = gain, [lead - gain * lag]
        elif not self.has_second_lag:
            direct, residues = lead, [gain - lead]
        else:
            # Equal lags have no partial fractions, so they are held a little apart.
            spread = 1 - 4 * math.exp(shape)
            apart = cmath.sqrt(math.copysign(max(abs(spread), 1e-6), spread))
            slow, quick = lag * (1 + apart) / 2, lag * (1 - apart) / 2
            first = (gain * slow - lead * lag) / (slow - quick)
            lags, residues = ([slow], [2 * first]) if spread < 0 else ([slow, quick], [first, gain - first])
        if self.values[CORRECTION].any():
            lags += (time_scale * _CORRECTION_LAGS).tolist()
            residues += (_CORRECTION_RESIDUES @ self.values[CORRECTION]).tolist()
        return Modes(dead_time, direct, slope, np.array(lags, np.complex128), np.array(residues, np.complex128))

    def drive(self, u: Floats) -> Floats:
        """What the dynamics take in."""
        return np.asarray(curve(self.values[BEND], u) - self.values[BALANCE])


class Load(NamedTuple):
    """A sudden change in the disturbance's level, on the memory's clock."""

    time: int
    variance: float
    lag: float


@dataclass
class Model:
    output: Part
    branches: list[Branch]
    loads: tuple[Load, ...] = ()

    @property
    def parts(self) -> list[Part]:
        return [self.output, *self.branches]

    @property
    def integrates(self) -> bool:
        return any(branch.integrates for branch in self.branches)

    def copy(self) -> "Model":
        return Model(self.output.copy(), [branch.copy() for branch in self.branches], self.loads)

    def holding(self, but: Container[int]) -> "Model":
        """With all branches held but these."""
        model = self.copy()
        for n, branch in enumerate(model.branches):
            branch.held = n not in but
        return model

    def without(self, branch: int) -> "Model":
        model = self.copy()
        del model.branches[branch]
        if not model.branches:
            model.output.set_prior(BEND, 0.0)
        return model

    def path(self, input: int) -> Iterator[tuple[int, Branch]]:
        return ((n, branch) for n, branch in enumerate(self.branches) if branch.input == input)

    def bent(self, x: Floats) -> Floats:
        """g of the branches' sum."""
        values = self.output.values
        if not values[BEND].any():
            return x
        return np.asarray(values[CURVE_SPAN] * curve(values[BEND], (x - values[CURVE_CENTRE]) / values[CURVE_SPAN]))

    def bent_slope(self, x: Floats) -> Floats:
        return (self.bent(x + 1e-5) - self.bent(x - 1e-5)) / 2e-5
