"""Linear dynamics as a sum of first-order modes behind a dead time, and their exact response to the memory's blocks.

    G(s) = e^(−θs) (direct + slope / s + Re Σ residue / (lag·s + 1))

The input is held over each sample. A dead time between whole samples interpolates between their responses.
"""

import cmath
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from livesysid.core.jit import Floats, Table, entry, kernel

Complexes = NDArray[np.complex128]
POWERS = 128
"""Powers of a pole that are tabled. An exponential costs as much as the rest of a block's work."""


class Modes(NamedTuple):
    """Times are in samples. A complex lag stands for a pair."""

    dead_time: float
    direct: float
    slope: float
    lags: Complexes
    residues: Complexes

    def step_response(self, t: Floats) -> Floats:
        """The direct part rises over the sample before the dead time, as interpolating makes it."""
        since = np.maximum(t - self.dead_time, 0)
        rises = (self.residues * -np.expm1(-since[:, None] / self.lags)).real.sum(axis=1)
        return np.asarray(self.direct * np.clip(t + 1 - self.dead_time, 0, 1) + self.slope * since + rises)


class Point:
    """A time at which a response is needed, less the dead time: so many whole samples into a block."""

    block: int
    into: int
    total: float
    """The response's sum up to that time."""


@kernel
def _power(powers: Complexes, rate: complex, count: int) -> Any:
    return powers[count] if count < POWERS else cmath.exp(-rate * count)


@kernel
def _locate(edges: Table, u: Floats, times: Table, modes: Modes, steady: float, points: Table) -> None:
    """Places the times, and sums the part of the response that has no transient."""
    whole = math.ceil(modes.dead_time)
    fraction = whole - modes.dead_time
    block, once, twice = 0, 0.0, 0.0
    for i in range(len(times)):
        while block < len(u) - 1 and edges[block + 1] <= times[i] - whole:
            length = edges[block + 1] - edges[block]
            twice += length * (once + (length - 1) / 2 * u[block])
            once += length * u[block]
            block += 1
        point, into = points[i], times[i] - whole - edges[block]
        point.block, point.into = block, max(into, 0)
        integral = twice + into * (once + (into - 1) / 2 * u[block]) + fraction * (once + into * u[block])
        point.total = steady * (once + (into + fraction) * u[block]) + modes.slope * integral


@entry
def sum_response(edges: Table, u: Floats, times: Table, modes: Modes, points: Table, powers: Complexes) -> None:
    """Fills in the response's sum up to each of the rising times, but for a constant. It starts from a steady state.

    For a mode z ← p·z + (1 − p)·u, Σz = Σu − z / (1 − p).
    """
    steady = modes.direct
    for residue in modes.residues:
        steady += residue.real
    _locate(edges, u, times, modes, steady, points)
    fraction = math.ceil(modes.dead_time) - modes.dead_time
    for mode in range(len(modes.lags)):
        rate, residue = 1 / modes.lags[mode], modes.residues[mode]
        pole, powers[0] = cmath.exp(-rate), 1
        for n in range(1, POWERS):
            powers[n] = powers[n - 1] * pole if abs(powers[n - 1].real) + abs(powers[n - 1].imag) > 1e-30 else 0
        by_state = residue / (1 - pole)
        by_distance, block, distance = residue * fraction - by_state, 0, 0j
        for i in range(len(times)):
            point = points[i]
            while block < point.block:
                distance = distance * _power(powers, rate, edges[block + 1] - edges[block]) + (u[block] - u[block + 1])
                # Denormal numbers are slow.
                distance, block = distance + (1e-100 + 1e-100j), block + 1
            point.total += (by_distance * distance * _power(powers, rate, point.into)).real - by_state.real * u[block]
