"""Skogestad's SIMC rule, on any linear plant, slowed until a whole family of plants is robust. Times are samples."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar, nnls

from livesysid.core.handoff.feedback import AXIS, FREQUENCIES, Family, Pid, Plant
from livesysid.core.jit import Floats

BAND = 40
"""The rule's model matches the plant from the frequency of half a turn's lag down to this many times less."""
HALF_SAMPLE = 0.5
"""The hold between samples is this much dead time, and no lag counts as less."""
PEAK = 2.0
"""The largest sensitivity peak in the family, up to a speed of 1."""
SLOWER, TRIES = 1.5, 24


class Reduced(NamedTuple):
    """exp(−dead_time × s) / (constant + first × s + second × s²). With no constant, it integrates."""

    constant: float
    first: float
    second: float
    dead_time: float

    def lags(self) -> tuple[float, float]:
        """The slow lag's inverse, and the quick lag. A pair that rings counts as equal lags with the same sum."""
        spread = self.first**2 - 4 * self.constant * self.second
        if spread <= 0:
            return 2 * self.constant / self.first, self.first / (2 * self.constant)
        root = self.first + math.sqrt(spread)
        return 2 * self.constant / root, 2 * self.second / root

    def effective_dead_time(self, derivative: bool) -> float:
        """By the half rule, the lag that a PI controller cannot cancel is shared with the slow one."""
        return self.dead_time + (0.0 if derivative else self.lags()[1] / 2)

    def settings(self, closed_loop_time: float, derivative: bool) -> Pid:
        (rate, quick), total = self.lags(), closed_loop_time + self.effective_dead_time(derivative)
        if derivative and self.first**2 < 4 * self.constant * self.second:
            # The controller's zeros cancel the pair that rings.
            return Pid(self.first / total, self.first / self.constant, self.second / self.first)
        stretch = 1.0 if derivative else 1 + rate * quick / 2
        gain = self.first / (1 + rate * quick) * stretch / total
        integral_time = 1 / max(rate / stretch, 1 / (4 * total))
        # From the series form to the ideal one.
        series = 1 + derivative * quick / integral_time
        return Pid(gain * series, integral_time * series, derivative * quick / series)


def reduce(plant: Plant) -> Reduced:
    """For a plant whose gain is positive. It is fitted where the loop's stability is decided."""
    phases = np.unwrap(np.angle(plant.at(AXIS)))
    highest = FREQUENCIES[np.argmax(np.append(phases[:-1], -math.pi) <= -math.pi)]
    s = 1j * np.geomspace(1 / BAND, 1, 60)
    columns = plant.at(s * highest)[:, None] * s[:, None] ** np.arange(plant.integrates, 3)

    def fit(turn: float) -> tuple[Floats, float]:
        turned = columns * np.exp(turn * s)[:, None]
        coefficients, misfit = nnls(np.vstack([turned.real, turned.imag]), np.repeat([1.0, 0.0], len(s)))
        return coefficients, misfit

    turn = minimize_scalar(lambda turn: fit(turn)[1], bounds=(0, math.pi), method="bounded").x
    constant, first, second = np.append([0.0] * plant.integrates, fit(turn)[0]) / highest ** np.arange(3)
    first = max(first, HALF_SAMPLE * constant, 0.1 * math.sqrt(constant * second), 1e-3 * second * highest)
    return Reduced(float(constant), float(first), float(second), max(float(turn / highest), HALF_SAMPLE))


def closed_loop_time(model: Reduced, family: Family, speed: float, derivative: bool) -> float:
    """The one that the speed asks for, or the shortest after it that is robust, or else nearly the most robust."""
    asked, limit = model.effective_dead_time(derivative) / speed, PEAK * math.sqrt(max(speed, 1))

    def peak(time: float) -> float:
        return family.sensitivity_peak(model.settings(time, derivative))

    peaks = []
    for n in range(TRIES):
        peaks.append(peak(asked * SLOWER**n))
        if peaks[-1] <= limit:
            break
    else:
        limit = 1.05 * min(peaks)
    if not (first := int(np.argmax(np.array(peaks) <= limit))):
        return asked
    quick, slow = asked * SLOWER ** (first - 1), asked * SLOWER**first
    for _ in range(6):
        middle = math.sqrt(quick * slow)
        quick, slow = (quick, middle) if peak(middle) <= limit else (middle, slow)
    return slow
