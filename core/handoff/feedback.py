"""A linear plant under a PID controller that acts once a sample: its margins and its responses. Times are samples.

Everything comes from the exact frequency response, so a dead time is never approximated.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from livesysid.core.jit import Floats
from livesysid.core.process.modes import Complexes, Modes

FREQUENCIES = np.geomspace(1e-10, math.pi, 3000)
"""In radians a sample."""
AXIS: Complexes = np.asarray(1j * FREQUENCIES, np.complex128)
FILTER = 0.1
"""The derivative's filter, as a share of its time."""
SETTLED = 0.02
RESPONSE_POINTS = 2**14


class Plant(NamedTuple):
    """The sum of some branches."""

    branches: Sequence[Modes]

    @property
    def integrates(self) -> bool:
        return any(branch.slope for branch in self.branches)

    @property
    def dead_time(self) -> float:
        return max(branch.dead_time for branch in self.branches)

    def at(self, s: Complexes) -> Complexes:
        """At z = exp(s). A controller reads before it acts, so it sees no effect sooner than the next sample."""
        total, rise = np.zeros(len(s), complex), np.expm1(s)
        for branch in self.branches:
            lagged = branch.slope / rise
            for share, residue in zip(-np.expm1(-1 / branch.lags), branch.residues / 2, strict=True):
                lagged += residue * share / (rise + share) + np.conj(residue * share) / (rise + np.conj(share))
            total += lagged * _delayed(s, branch.dead_time) + branch.direct * _delayed(s, max(branch.dead_time, 1))
        return total

    def varied(self, later: float, slower: float) -> "Plant":
        """With more dead time, and with its lags longer by a factor. An integrator's ramp then trails by that too."""
        branches = (b._replace(dead_time=max(b.dead_time + later, 0), lags=b.lags * slower) for b in self.branches)
        return Plant([b._replace(residues=b.residues * slower) if b.slope else b for b in branches])


def _delayed(s: Complexes, dead_time: float) -> Complexes:
    whole = math.ceil(dead_time)
    return np.asarray(np.exp(-whole * s) * (1 + (whole - dead_time) * np.expm1(s)))


class Pid(NamedTuple):
    """The ideal form. The integral is by the trapezoid rule, and the derivative by a filtered difference."""

    gain: float
    integral_time: float
    """Infinite for no integral action."""
    derivative_time: float

    def at(self, s: Complexes) -> Complexes:
        change = -np.expm1(-s)
        derivative = self.derivative_time * change / (1 + FILTER * self.derivative_time * change)
        return np.asarray(self.gain * (1 + (1 / change - 0.5) / self.integral_time + derivative))


class Robustness(NamedTuple):
    """A margin with no limit is infinite. So is the sensitivity peak of an unstable loop."""

    sensitivity_peak: float
    gain_margin: float
    phase_margin: float
    delay_margin: float


class Family:
    """Plants that one controller must suit."""

    def __init__(self, plants: Sequence[Plant], factors: Sequence[Sequence[float]]) -> None:
        """Each plant counts once for each of its factors on the gain."""
        responses = [np.outer(np.array(own), plant.at(AXIS)) for plant, own in zip(plants, factors, strict=True)]
        self.responses, self.integrates = np.vstack(responses), plants[0].integrates
        turns = np.diff(FREQUENCIES) * max(plant.dead_time for plant in plants)
        self._resolved = 1 + int(np.sum(turns < 0.5))
        """Past these frequencies, the dead time turns the phase too fast to follow, so it is taken to be the worst."""

    def _loops(self, pid: Pid) -> tuple[Complexes, Floats]:
        loops = self.responses * pid.at(AXIS)
        return loops[:, : self._resolved], np.abs(loops[:, self._resolved :]).max(axis=1, initial=0)

    def sensitivity_peak(self, pid: Pid) -> float:
        """By Nyquist's criterion, 1 + L must end at no phase, from a quarter turn behind for each integrator."""
        loops, beyond = self._loops(pid)
        behind = (self.integrates + math.isfinite(pid.integral_time)) * math.pi / 2
        distances = 1 + loops
        start = np.angle(distances[:, 0] * np.exp(1j * behind))
        end = start - behind + np.angle(distances[:, 1:] * distances[:, :-1].conj()).sum(axis=1)
        nearest = min(np.abs(distances).min(), 1 - beyond.max())
        stable = nearest > 0 and np.all(np.abs(start) < 0.75 * math.pi) and np.all(np.abs(end) < 0.75 * math.pi)
        return max(1 / float(nearest), 1.0) if stable else math.inf

    def robustness(self, pid: Pid) -> Robustness:
        (loops, beyond), peak = self._loops(pid), self.sensitivity_peak(pid)
        # At the highest frequency the response is real, which counts as a crossing.
        ends = loops[:, -1].real * (self._resolved == len(FREQUENCIES))
        crossed = np.concatenate([-_where_zero(loops.imag, loops)[0].real, -ends, beyond])
        largest = crossed[crossed < 1].max(initial=0)
        unit, frequencies = _where_zero(np.abs(loops) - 1, loops)
        phases = np.angle(-unit)
        return Robustness(
            peak,
            1 / float(largest) if largest else math.inf,
            math.degrees(np.abs(phases).min(initial=math.inf)),
            float((phases % math.tau / frequencies).min(initial=math.inf)),
        )


def _where_zero(values: Floats, loops: Complexes) -> tuple[Complexes, Floats]:
    """The loops and the frequencies at which the values change sign."""
    rows, at = np.nonzero(values[:, :-1] * values[:, 1:] < 0)
    share = values[rows, at] / (values[rows, at] - values[rows, at + 1])
    crossing = loops[rows, at] + share * (loops[rows, at + 1] - loops[rows, at])
    return crossing, FREQUENCIES[at] + share * (FREQUENCIES[at + 1] - FREQUENCIES[at])


def noise_gain(plant: Plant, pid: Pid) -> float:
    """The input's deviation for white sensor noise of deviation 1."""
    controller = pid.at(AXIS)
    through = np.abs(controller / (1 + controller * plant.at(AXIS)))
    return math.sqrt(np.trapezoid(through**2, FREQUENCIES) / math.pi)


class Response(NamedTuple):
    t: Floats
    output: Floats
    input: Floats
    settling_time: float


def _steps(plant: Plant, pid: Pid, load: bool, duration: float) -> tuple[Floats, Floats]:
    """The times, and the output and the input at them. The z-transform is inverted on a circle just outside 1."""
    stride = math.ceil(2 * duration / RESPONSE_POINTS)
    period, bins = stride * RESPONSE_POINTS, np.arange(RESPONSE_POINTS // 2 + 1)
    damping = 14 / period
    s = np.asarray(damping + 1j * math.tau * bins / period, np.complex128)
    process, controller = plant.at(s), pid.at(s)
    step = 1 / (1 + process * controller) / -np.expm1(-s) / stride
    if stride > 1:
        # The frequencies that were left out would ring.
        step *= np.cos(math.pi * bins / RESPONSE_POINTS) ** 2
    signals = np.array([process, -process * controller] if load else [process * controller, controller])
    t = stride * np.arange(RESPONSE_POINTS // 2, dtype=float)
    return t, np.fft.irfft(signals * step)[:, : len(t)] * np.exp(damping * t)


def respond(plant: Plant, pid: Pid, load: bool, duration: float) -> Response:
    """A stable loop's answer to a unit step in the load or the set point. `duration` is a first guess at its length."""
    for _ in range(6):
        t, (output, input) = _steps(plant, pid, load, duration)
        outside = np.abs(output - output[-1]) > SETTLED * np.abs(output).max()
        settled = int(np.flatnonzero(outside).max(initial=-1)) + 1
        if settled < len(t) / 2:
            break
        duration = 4 * t[-1]
    end = max(2 * settled, 10)
    return Response(t[:end], output[:end], input[:end], float(t[settled]))
